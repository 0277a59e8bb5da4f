package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// openClaw reads the session logs of OpenClaw and pi. Entries are taken in the
// order written and not by their tree, so that a growing file only ever adds messages.
type openClaw struct {
	session  transcript.Chat
	position int
	// lastReply is what a mirror of a delivery may repeat.
	lastReply string
}

// OpenClaw takes the session's id from the file's name, until a header gives it.
func OpenClaw(name string) transcript.ReadFunc {
	id, _, _ := strings.Cut(transcript.NameWithoutExtension(name), ".jsonl")
	return (&openClaw{session: transcript.Chat{ID: cmp.Or(id, "openclaw"), Unnamed: id == ""}}).read
}

func (o *openClaw) read(record []byte) (found transcript.Content, err error) {
	var kind struct{ Type string }
	if err := json.Unmarshal(record, &kind); err != nil {
		return found, err
	}
	// Other types are not decoded further, since nothing is known of their fields.
	switch transcript.Keyword(kind.Type) {
	case "session":
		return found, o.startSession(record)
	case "message":
		return o.readMessage(record)
	default:
		found.Skip(transcript.SkipOther)
		return found, nil
	}
}

type openClawEntry struct {
	ID        transcript.Label
	Timestamp transcript.Moment
}

func (o *openClaw) startSession(record []byte) error {
	var header openClawEntry
	if err := json.Unmarshal(record, &header); err != nil {
		return err
	}
	if header.ID == "" {
		return errors.New("the session has no id")
	}
	*o = openClaw{session: transcript.Chat{ID: string(header.ID), CreatedAt: header.Timestamp.Time}}
	return nil
}

func (o *openClaw) readMessage(record []byte) (found transcript.Content, err error) {
	var entry struct {
		openClawEntry

		Message struct {
			Role, Model string
			Content     transcript.Speech
			Timestamp   transcript.Moment
		}
	}
	if err := json.Unmarshal(record, &entry); err != nil {
		return found, err
	}
	o.position++
	found.Chat = o.session
	role, _ := transcript.ParseRole(entry.Message.Role)
	text := entry.Message.Content.Text
	if role == transcript.User {
		text = typedInOpenClaw(text)
	} else {
		text = deliveredByOpenClaw(text)
	}
	mirrored := entry.Message.Model == "delivery-mirror" && strings.TrimSpace(text) == o.lastReply
	if role == transcript.Assistant && text != "" {
		o.lastReply = strings.TrimSpace(text)
	}
	switch {
	case role == transcript.Tool, text == "" && entry.Message.Content.UsesTools:
		found.Skip(transcript.SkipTool)
	case role != transcript.User && role != transcript.Assistant:
		found.Skip(transcript.SkipRole)
	case mirrored, text == "" && entry.Message.Content.Text != "":
		found.Skip(transcript.SkipHousekeeping)
	default:
		err = found.Add(transcript.Message{
			ID: cmp.Or(string(entry.ID), transcript.DeriveID(o.position, string(role), text)), Role: role, Text: text,
			CreatedAt: transcript.FirstKnown(entry.Timestamp, entry.Message.Timestamp, transcript.Moment{Time: o.session.CreatedAt}),
		})
	}
	return found, err
}
