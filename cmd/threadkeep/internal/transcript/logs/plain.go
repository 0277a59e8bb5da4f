// Package logs reads what agents and people write themselves: session logs, lists of messages and decision state.
package logs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"strconv"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// plain reads one message a line: {role, content, timestamp?, metadata?, id?, name?, chat?}.
type plain struct {
	// fileChat is the chat of the lines that name none.
	fileChat string
	// counts holds the messages read so far by a hash of their chat, to stay small with many chats.
	counts map[uint64]int32
	seed   maphash.Seed
}

// Plain returns the reader of a file.
func Plain(name string) transcript.ReadFunc {
	return (&plain{fileChat: transcript.NameWithoutExtension(name), counts: map[uint64]int32{}, seed: maphash.MakeSeed()}).read
}

// spoken is a message as plain transcripts, OpenAI and the AI SDK have it.
type spoken struct {
	Role       string
	ID, Name   transcript.Label
	Chat, User transcript.Label
	Content    transcript.Speech
	Time       transcript.Moment
	Metadata   json.RawMessage
	CallsTools bool
}

// UnmarshalJSON takes each field under the names that people give it.
func (s *spoken) UnmarshalJSON(value []byte) error {
	fields := transcript.AsObject(value)
	s.Metadata, s.CallsTools = fields["metadata"], fields.Has("toolcalls", "functioncall")
	when := fields.First("timestamp", "createdat", "createtime", "created", "sentat", "datetime", "ts", "date", "time")
	// A day and its time may stand in two fields.
	if day, clock := fields.Word("date"), fields.Word("time"); bytes.Equal(when, fields["date"]) && !strings.Contains(day, ":") && strings.Index(clock, ":") > 0 && len(clock) < 16 {
		when = json.RawMessage(strconv.Quote(day + " " + clock))
	}
	// What names a chat or a user is text or a number. Under these names, anything else is something else.
	_ = json.Unmarshal(fields.First("chat", "chatid", "conversationid", "threadid", "sessionid", "conversation", "thread", "session"), &s.Chat)
	_ = json.Unmarshal(fields.First("userid", "user"), &s.User)
	for _, field := range []struct {
		name   string
		value  json.RawMessage
		target any
	}{
		{"role", fields.First("role"), &s.Role}, {"id", fields.First("id"), &s.ID}, {"name", fields.First("name"), &s.Name},
		{"content", fields.First("content", "parts"), &s.Content}, {"time", when, &s.Time},
	} {
		err := json.Unmarshal(field.value, field.target)
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%s must not be of type %s", field.name, mismatch.Value)
		} else if err != nil {
			return err
		}
	}
	s.Content.Given = fields.Has("content", "parts")
	return nil
}

// addTo completes the message from the fields, unless it is a tool's.
func (s spoken) addTo(found *transcript.Content, message transcript.Message) (err error) {
	if message.Role, err = transcript.ParseRole(s.Role); err != nil {
		return err
	}
	message.Name, message.Text, message.CreatedAt = string(s.Name), s.Content.Text, transcript.FirstKnown(s.Time, transcript.Moment{Time: message.CreatedAt})
	if message.Role == transcript.User && s.User != "" {
		found.User = string(s.User)
	}
	if message.Role != transcript.Tool && !s.Content.Given && !s.CallsTools {
		return errors.New("content is missing")
	}
	if message.Role == transcript.Tool || (message.Text == "" && (s.Content.UsesTools || s.CallsTools)) {
		found.Skip(transcript.SkipTool)
		return nil
	}
	return found.Add(message)
}

func (p *plain) read(record []byte) (found transcript.Content, err error) {
	var line spoken
	if err := json.Unmarshal(record, &line); err != nil {
		return found, err
	}
	message := transcript.Message{ID: string(line.ID)}
	if message.Metadata, err = metadataObject(line.Metadata); err != nil {
		return found, err
	}
	if err := line.addTo(&found, message); err != nil {
		return found, err
	}
	if len(found.Messages) == 0 {
		return found, nil
	}

	added := &found.Messages[0]
	if p.fileChat == "" {
		// With no file name, a conversation is known by how it starts.
		p.fileChat = "transcript-" + transcript.Digest(added.Text, added.CreatedAt.Format(time.RFC3339))
	}
	found.Chat = transcript.Chat{ID: cmp.Or(string(line.Chat), p.fileChat), Unnamed: line.Chat == "", Plain: true}
	found.Chat.Title = found.Chat.ID
	key := maphash.String(p.seed, found.Chat.ID)
	p.counts[key]++
	if added.ID == "" {
		added.ID = transcript.DeriveID(int(p.counts[key]), string(added.Role), added.Text)
	}
	return found, nil
}

// metadataObject also takes an object inside a string, as programs on SQLite write it.
func metadataObject(written json.RawMessage) (object json.RawMessage, err error) {
	var inString string
	if json.Unmarshal(written, &inString) == nil {
		written = json.RawMessage(strings.TrimSpace(inString))
	}
	if len(written) > 0 {
		if written[0] != '{' || !json.Valid(written) {
			return nil, errors.New("metadata must be a JSON object")
		}
		object = written
	}
	return object, nil
}
