package transcript

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var extensions = regexp.MustCompile(`(?i)(\.(jsonl|ndjson|json|txt|gz|zst))+$`)

// plain reads one message a line: {role, content, timestamp?, metadata?, id?, name?, chat?}.
type plain struct {
	// fileChat is the chat of the lines that name none.
	fileChat string
	// counts holds the messages read so far by a hash of their chat, to stay small with many chats.
	counts map[uint64]int32
	seed   maphash.Seed
}

func newPlain(name string) *plain {
	return &plain{fileChat: nameWithoutExtension(name), counts: map[uint64]int32{}, seed: maphash.MakeSeed()}
}

func nameWithoutExtension(name string) string {
	return extensions.ReplaceAllString(name[strings.LastIndexAny(name, `/\`)+1:], "")
}

// spoken is a message as plain transcripts, OpenAI and the AI SDK have it.
type spoken struct {
	Role       string
	ID, Name   label
	Chat, User label
	Content    speech
	Time       moment
	Metadata   json.RawMessage
	CallsTools bool
}

// UnmarshalJSON takes each field under the names that people give it.
func (s *spoken) UnmarshalJSON(value []byte) error {
	fields := asObject(value)
	s.Metadata, s.CallsTools = fields["metadata"], fields.has("toolcalls", "functioncall")
	when := fields.first("timestamp", "createdat", "createtime", "created", "sentat", "datetime", "ts", "date", "time")
	// A day and its time may stand in two fields.
	if day, clock := fields.word("date"), fields.word("time"); bytes.Equal(when, fields["date"]) && !strings.Contains(day, ":") && strings.Index(clock, ":") > 0 && len(clock) < 16 {
		when = json.RawMessage(strconv.Quote(day + " " + clock))
	}
	// What names a chat or a user is text or a number. Under these names, anything else is something else.
	_ = json.Unmarshal(fields.first("chat", "chatid", "conversationid", "threadid", "sessionid", "conversation", "thread", "session"), &s.Chat)
	_ = json.Unmarshal(fields.first("userid", "user"), &s.User)
	for _, field := range []struct {
		name   string
		value  json.RawMessage
		target any
	}{
		{"role", fields.first("role"), &s.Role}, {"id", fields.first("id"), &s.ID}, {"name", fields.first("name"), &s.Name},
		{"content", fields.first("content", "parts"), &s.Content}, {"time", when, &s.Time},
	} {
		err := json.Unmarshal(field.value, field.target)
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%s must not be of type %s", field.name, mismatch.Value)
		} else if err != nil {
			return err
		}
	}
	s.Content.given = fields.has("content", "parts")
	return nil
}

// addTo completes the message from the fields, unless it is a tool's.
func (s spoken) addTo(found *content, message Message) (err error) {
	if message.Role, err = parseRole(s.Role); err != nil {
		return err
	}
	message.Name, message.Text, message.CreatedAt = string(s.Name), s.Content.text, firstKnown(s.Time, moment{message.CreatedAt})
	if message.Role == User && s.User != "" {
		found.user = string(s.User)
	}
	if message.Role != toolRole && !s.Content.given && !s.CallsTools {
		return errors.New("content is missing")
	}
	if message.Role == toolRole || (message.Text == "" && (s.Content.usesTools || s.CallsTools)) {
		found.skip(SkipTool)
		return nil
	}
	return found.add(message)
}

func (p *plain) read(record []byte) (found content, err error) {
	var line spoken
	if err := json.Unmarshal(record, &line); err != nil {
		return found, err
	}
	message := Message{ID: string(line.ID)}
	if message.Metadata, err = metadataObject(line.Metadata); err != nil {
		return found, err
	}
	if err := line.addTo(&found, message); err != nil {
		return found, err
	}
	if len(found.messages) == 0 {
		return found, nil
	}

	added := &found.messages[0]
	if p.fileChat == "" {
		// With no file name, a conversation is known by how it starts.
		p.fileChat = "transcript-" + Digest(added.Text, added.CreatedAt.Format(time.RFC3339))
	}
	found.chat = Chat{ID: cmp.Or(string(line.Chat), p.fileChat), Unnamed: line.Chat == "", Plain: true}
	found.chat.Title = found.chat.ID
	key := maphash.String(p.seed, found.chat.ID)
	p.counts[key]++
	if added.ID == "" {
		added.ID = derivedID(int(p.counts[key]), string(added.Role), added.Text)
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
