package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// openClaw reads the session logs of OpenClaw and pi. Entries are taken in the
// order written, so that a growing file only ever adds messages.
type openClaw struct {
	session  transcript.Chat
	position int
	// lastReply is what a mirror of a delivery may repeat.
	lastReply string
	rewinds   rewinds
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
		found, err = o.readMessage(record)
	default:
		found.Skip(transcript.SkipOther)
	}
	fields := transcript.AsObject(record)
	o.rewinds.note(fields.Text("id"), fields.Text("parentid"), found.Messages)
	return found, err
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
			Role, Model          string
			ToolCallID, ToolName transcript.Label
			IsError              bool
			Content              transcript.Speech
			Timestamp            transcript.Moment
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
	said, parts := entry.Message, entry.Message.Content.Parts
	if role == transcript.Tool {
		text, parts = "", []transcript.Part{transcript.Result(string(said.ToolCallID), string(said.ToolName), transcript.Quote(said.Content.Text), said.IsError)}
	}
	// A reply that only thinks and then stays silent is housekeeping too.
	acts := slices.ContainsFunc(parts, func(p transcript.Part) bool { return p.Type == msgformat.ToolCall || p.Type == msgformat.ToolResult })
	switch {
	case role == "", role == transcript.System:
		found.Skip(transcript.SkipRole)
	case mirrored, text == "" && said.Content.Text != "" && !acts:
		found.Skip(transcript.SkipHousekeeping)
	default:
		err = found.Add(transcript.Message{
			ID: cmp.Or(string(entry.ID), transcript.DeriveID(o.position, string(role), text)), Role: role, Text: text, Parts: parts,
			CreatedAt: transcript.FirstKnown(entry.Timestamp, entry.Message.Timestamp, transcript.Moment{Time: o.session.CreatedAt}),
		})
	}
	return found, err
}
