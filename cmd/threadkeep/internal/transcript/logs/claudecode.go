package logs

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

var (
	// claudeCodeInjected matches what the program writes under the user's name.
	claudeCodeInjected = regexp.MustCompile(transcript.TaggedBlocks("system-reminder", "local-command-stdout", "local-command-stderr",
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
	rewinds   rewinds
}

// ClaudeCode returns the reader of a file.
func ClaudeCode(name string) transcript.ReadFunc {
	return (&claudeCode{fileChat: cmp.Or(transcript.NameWithoutExtension(name), "claude-code"), summaries: map[string]string{}}).read
}

func (c *claudeCode) read(record []byte) (transcript.Content, error) {
	fields := transcript.AsObject(record)
	found, err := c.readEntry(record, fields)
	c.rewinds.note(fields.Text("uuid"), fields.Text("parentuuid"), found.Messages)
	return found, err
}

func (c *claudeCode) readEntry(record []byte, fields transcript.Object) (found transcript.Content, err error) {
	if kind := fields.Word("type"); kind != "user" && kind != "assistant" {
		var title, leaf string
		_, _ = json.Unmarshal(fields.First("customtitle", "aititle", "summary"), &title), json.Unmarshal(fields["leafuuid"], &leaf)
		if c.summaries[leaf] = title; kind == "custom-title" || c.title == "" {
			c.title = cmp.Or(title, c.title)
		}
		found.Skip(transcript.SkipOther)
		return found, nil
	}
	var entry struct {
		Type, UUID, SessionID                                    string
		Timestamp                                                transcript.Moment
		IsMeta, IsSidechain, IsCompactSummary, IsAPIErrorMessage bool
		Message                                                  struct {
			Model   string
			Content transcript.Speech
		}
	}
	if err := json.Unmarshal(record, &entry); err != nil {
		return found, err
	}
	c.position++
	c.title = cmp.Or(c.summaries[cmp.Or(entry.UUID, "none")], c.title)
	found.Chat = transcript.Chat{ID: cmp.Or(entry.SessionID, c.fileChat), Title: c.title}
	role, _ := transcript.ParseRole(entry.Type)
	text := entry.Message.Content.Text
	if role == transcript.User {
		text = typedInClaudeCode(text)
	}
	switch {
	case entry.IsSidechain:
		found.Skip(transcript.SkipOther)
	case entry.IsMeta, entry.IsCompactSummary, entry.IsAPIErrorMessage, entry.Message.Model == "<synthetic>", text == "" && !entry.Message.Content.UsesTools:
		found.Skip(transcript.SkipHousekeeping)
	default:
		id := cmp.Or(entry.UUID, transcript.DeriveID(c.position, string(role), text))
		err = found.Add(transcript.Message{ID: id, Role: role, Text: text, Parts: entry.Message.Content.Parts, CreatedAt: entry.Timestamp.Time})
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
