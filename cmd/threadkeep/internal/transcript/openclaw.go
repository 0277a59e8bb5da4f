package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
)

// openClaw reads the session logs of OpenClaw and pi. Entries are taken in the
// order written and not by their tree, so that a growing file only ever adds messages.
type openClaw struct {
	session  Chat
	position int
	// lastReply is what a mirror of a delivery may repeat.
	lastReply string
}

// newOpenClaw takes the session's id from the file's name, until a header gives it.
func newOpenClaw(name string) *openClaw {
	id, _, _ := strings.Cut(nameWithoutExtension(name), ".jsonl")
	return &openClaw{session: Chat{ID: cmp.Or(id, "openclaw"), Unnamed: id == ""}}
}

func (o *openClaw) read(record []byte) (found content, err error) {
	var kind struct{ Type string }
	if err := json.Unmarshal(record, &kind); err != nil {
		return found, err
	}
	// Other types are not decoded further, since nothing is known of their fields.
	switch keyword(kind.Type) {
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
			Role, Model string
			Content     speech
			Timestamp   moment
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
		text = typedInOpenClaw(text)
	} else {
		text = deliveredByOpenClaw(text)
	}
	mirrored := entry.Message.Model == "delivery-mirror" && strings.TrimSpace(text) == o.lastReply
	if role == Assistant && text != "" {
		o.lastReply = strings.TrimSpace(text)
	}
	switch {
	case role == toolRole, text == "" && entry.Message.Content.usesTools:
		found.skip(SkipTool)
	case role != User && role != Assistant:
		found.skip(SkipRole)
	case mirrored, text == "" && entry.Message.Content.text != "":
		found.skip(SkipHousekeeping)
	default:
		err = found.add(Message{
			ID: cmp.Or(string(entry.ID), derivedID(o.position, string(role), text)), Role: role, Text: text,
			CreatedAt: firstKnown(entry.Timestamp, entry.Message.Timestamp, moment{o.session.CreatedAt}),
		})
	}
	return found, err
}
