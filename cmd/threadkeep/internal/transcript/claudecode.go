package transcript

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

var (
	// claudeCodeInjected matches what the program writes under the user's name.
	claudeCodeInjected = regexp.MustCompile(taggedBlocks("system-reminder", "local-command-stdout", "local-command-stderr",
		"local-command-caveat", "command-message", "bash-stdout", "bash-stderr", "task-notification", "ide_opened_file", "ide_selection") +
		`|^\[Request interrupted by user[^\]]*\]$`)
	// A slash command is kept as it was typed, if it has arguments.
	claudeCodeCommand = regexp.MustCompile(`(?s)^<command-name>(.*?)</command-name>\s*(?:<command-args>(.*?)</command-args>)?$`)
)

// claudeCode reads a session's log. Entries are taken in the order written, so that a growing file only ever adds messages.
type claudeCode struct {
	fileChat, title string
	// summaries holds a title by the id of the entry that it describes. Some describe other sessions.
	summaries map[string]string
	position  int
}

func newClaudeCode(name string) *claudeCode {
	return &claudeCode{fileChat: cmp.Or(nameWithoutExtension(name), "claude-code"), summaries: map[string]string{}}
}

func (c *claudeCode) read(record []byte) (found content, err error) {
	fields := asObject(record)
	if kind := fields.word("type"); kind != "user" && kind != "assistant" {
		var title, leaf string
		_, _ = json.Unmarshal(fields.first("customtitle", "aititle", "summary"), &title), json.Unmarshal(fields["leafuuid"], &leaf)
		if c.summaries[leaf] = title; kind == "custom-title" || c.title == "" {
			c.title = cmp.Or(title, c.title)
		}
		found.skip(SkipOther)
		return found, nil
	}
	var entry struct {
		Type, UUID, SessionID                                    string
		Timestamp                                                moment
		IsMeta, IsSidechain, IsCompactSummary, IsAPIErrorMessage bool
		Message                                                  struct {
			Model   string
			Content speech
		}
	}
	if err := json.Unmarshal(record, &entry); err != nil {
		return found, err
	}
	c.position++
	c.title = cmp.Or(c.summaries[cmp.Or(entry.UUID, "none")], c.title)
	found.chat = Chat{ID: cmp.Or(entry.SessionID, c.fileChat), Title: c.title}
	role, _ := parseRole(entry.Type)
	text := entry.Message.Content.text
	if role == User {
		text = typedInClaudeCode(text)
	}
	switch {
	case entry.IsSidechain, text == "" && entry.Message.Content.usesTools:
		found.skip(SkipTool)
	case entry.IsMeta, entry.IsCompactSummary, entry.IsAPIErrorMessage, entry.Message.Model == "<synthetic>", text == "":
		found.skip(SkipHousekeeping)
	default:
		id := cmp.Or(entry.UUID, derivedID(c.position, string(role), text))
		err = found.add(Message{ID: id, Role: role, Text: text, CreatedAt: entry.Timestamp.Time})
	}
	return found, err
}

func typedInClaudeCode(text string) string {
	text = strings.TrimSpace(claudeCodeInjected.ReplaceAllString(text, ""))
	command := claudeCodeCommand.FindStringSubmatch(text)
	switch {
	case command == nil:
		return text
	case strings.TrimSpace(command[2]) == "":
		return ""
	default:
		return command[1] + " " + command[2]
	}
}
