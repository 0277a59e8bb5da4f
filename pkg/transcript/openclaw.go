package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

// What OpenClaw's gateway adds to a user's message. Left in, its recalled memories would be indexed again.
var (
	injectedBlocks = regexp.MustCompile(strings.Join([]string{
		// A marked header, or an older unmarked one, and its fenced block.
		"(?m)^.*(?:⟦openclaw:ctx⟧|\\(untrusted[^)\n]*\\):)[ \t]*\r?\n\\s*```(?s:.*?)\n```[ \t]*(?:\r?\n|$)",
		"^(?:.*⟦openclaw:ctx⟧\\s*|Context:\\s*|Untrusted context.*:\\s*)?<active_memory_plugin>(?s:.*?)</active_memory_plugin>",
		// A marked header and its paragraph.
		"^.*⟦openclaw:ctx⟧[ \t]*(?:\r?\n[ \t]*\\S.*)*",
	}, "|"))
	injectedTime = regexp.MustCompile(`^\[[A-Z][a-z]{2} \d{4}-\d{2}-\d{2} \d{2}:\d{2}[^\]\n]*\] *`)

	housekeeping = regexp.MustCompile(`^(?:(?:HEARTBEAT_OK|NO_REPLY)\.?$|Read HEARTBEAT\.md\b(?s:.*)HEARTBEAT_OK)`)
)

// openClaw reads the session logs of OpenClaw and pi. Entries are taken in the
// order written and not by their tree, so that a growing file only ever adds messages.
type openClaw struct {
	session  Chat
	position int
}

func (o *openClaw) read(record []byte) (found content, err error) {
	var kind struct{ Type string }
	if err := json.Unmarshal(record, &kind); err != nil {
		return found, err
	}
	// Other types are not decoded further, since nothing is known of their fields.
	switch strings.ToLower(strings.TrimSpace(kind.Type)) {
	case "session":
		return found, o.startSession(record)
	case "message":
		return o.readMessage(record)
	default:
		found.skip(SkipOther)
		return found, nil
	}
}

type openClawEntry struct {
	ID        label
	Timestamp moment
}

func (o *openClaw) startSession(record []byte) error {
	var header openClawEntry
	if err := json.Unmarshal(record, &header); err != nil {
		return err
	}
	if header.ID == "" {
		return errors.New("the session has no id")
	}
	*o = openClaw{session: Chat{ID: string(header.ID), CreatedAt: header.Timestamp.Time}}
	return nil
}

func (o *openClaw) readMessage(record []byte) (found content, err error) {
	var entry struct {
		openClawEntry

		Message struct {
			Role      string
			Content   speech
			Timestamp moment
		}
	}
	if err := json.Unmarshal(record, &entry); err != nil {
		return found, err
	}
	o.position++
	found.chat = o.session
	role, _ := parseRole(entry.Message.Role)
	text := entry.Message.Content.text
	if role == User {
		text = withoutInjected(text)
	}
	switch {
	case role == toolRole, text == "" && entry.Message.Content.usesTools:
		found.skip(SkipTool)
	case role != User && role != Assistant:
		found.skip(SkipRole)
	case housekeeping.MatchString(strings.TrimSpace(text)):
		found.skip(SkipHousekeeping)
	default:
		err = found.add(Message{
			ID: cmp.Or(string(entry.ID), derivedID(o.position, string(role), text)), Role: role, Text: text,
			CreatedAt: firstKnown(entry.Timestamp, entry.Message.Timestamp, moment{o.session.CreatedAt}),
		})
	}
	return found, err
}

func withoutInjected(text string) string {
	// The time may stand before the blocks or after them.
	stripped := injectedTime.ReplaceAllString(text, "")
	if without := injectedBlocks.ReplaceAllString(stripped, ""); without != stripped {
		return injectedTime.ReplaceAllString(strings.TrimSpace(without), "")
	}
	return stripped
}
