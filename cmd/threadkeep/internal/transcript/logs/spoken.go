package logs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// spoken is a message as plain transcripts, OpenAI and the AI SDK have it.
type spoken struct {
	Role       string
	ID, Name   transcript.Label
	Chat, User transcript.Label
	Content    transcript.Speech
	Time       transcript.Moment
	Metadata   json.RawMessage
	CallsTools bool

	fields  transcript.Object
	written json.RawMessage
}

// UnmarshalJSON takes each field under the names that people give it.
func (s *spoken) UnmarshalJSON(value []byte) error {
	fields := transcript.AsObject(value)
	s.fields, s.written = fields, bytes.Clone(value)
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

// addTo completes the message from the fields.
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
	if message.Role == transcript.Tool {
		message.Text = ""
	}
	if message.Parts, message.Original = s.decode(message.Role); message.Parts == nil {
		message.Role, message.Parts = s.looseParts(message.Role)
	}
	return found.Add(message)
}

// decode returns no parts unless the message is a well-formed one of some library, with more in it than text.
func (s spoken) decode(role transcript.Role) ([]transcript.Part, *msgformat.Original) {
	formats := []msgformat.Format{msgformat.OpenAI}
	switch {
	case s.fields.Has("parts"):
		formats = []msgformat.Format{msgformat.AISDK}
	case s.Content.UsesTools:
		formats = []msgformat.Format{msgformat.Anthropic, msgformat.AISDK}
	case role != transcript.Tool && !s.CallsTools && !s.fields.Has("reasoningcontent", "reasoning"):
		return nil, nil
	}
	var written map[string]json.RawMessage
	if json.Unmarshal(s.written, &written) != nil || written == nil {
		return nil, nil
	}
	if transcript.Keyword(s.Role) != "function" {
		written["role"] = transcript.Quote(string(role))
	}
	normal, _ := json.Marshal(written) // It has just been parsed.
	var best msgformat.Message
	for _, format := range formats {
		if m, err := msgformat.Decode(format, "message", normal); err == nil && len(m.Parts) > len(best.Parts) {
			best = m
		}
	}
	// A library skips the blocks of another program, which looseParts may know.
	if len(best.Parts) < len(s.Content.Parts) && !s.fields.Has("parts") || len(best.Parts) == 0 {
		return nil, nil
	}
	return best.Parts, best.Original
}

// looseParts reads the calls and results that people write by hand, which often have no ids.
func (s spoken) looseParts(role transcript.Role) (transcript.Role, []transcript.Part) {
	switch {
	case transcript.Keyword(s.Role) == "function_call":
		// ShareGPT has the call as JSON in the text.
		return transcript.Assistant, []transcript.Part{transcript.CallIn(transcript.AsObject([]byte(s.Content.Text)))}
	case role == transcript.Tool && !s.Content.UsesTools:
		result := transcript.Quote(s.Content.Text)
		if s.Content.Text == "" && s.fields.Has("content") {
			result = s.fields["content"]
		}
		return role, []transcript.Part{transcript.Result(s.fields.Text("toolcallid"), s.fields.Text("name", "toolname"), result, s.fields.IsTrue("iserror"))}
	}
	parts := append([]transcript.Part{transcript.Thought(s.fields.Text("reasoningcontent"))}, s.Content.Parts...)
	if s.Content.Parts == nil {
		parts = append(parts, transcript.Said(s.Content.Text))
	}
	var calls []json.RawMessage
	_ = json.Unmarshal(s.fields["toolcalls"], &calls) // Anything but a list holds none.
	for _, call := range calls {
		parts = append(parts, transcript.CallIn(transcript.AsObject(call)))
	}
	return role, parts
}
