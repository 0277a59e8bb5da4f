package msgformat

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

// Role says who is speaking.
type Role string

// The roles. Tool is that of a message which holds only results of tools.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	System    Role = "system"
	Tool      Role = "tool"
)

// Message is a message in no library's format.
type Message struct {
	// ID is set by Decode for the AI SDK alone. Encode needs one that no other message has.
	ID   string
	Role Role
	Name string
	// Text is all that a plain message has. Encode ignores it if one of the parts is text.
	Text  string
	Parts []Part
	// Original is nil for a plain message, and for one that has been edited.
	Original *Original

	// Model and Usage are set by Decode if it is given a provider's whole reply.
	Model string
	Usage *Usage
}

// Usage counts the tokens that a reply cost. Those read from a cache are part of the input.
type Usage struct {
	InputTokens  int
	OutputTokens int
}

// codec is one format.
type codec struct {
	decode func(message object) Message
	// encode is given entries that follow one another. See entry for what it can rely on.
	encode func(entries []entry) []json.RawMessage
}

var codecs = map[Format]codec{
	OpenAI:          {decodeOpenAI, encodeOpenAI},
	OpenAIResponses: {decodeResponses, encodeResponses},
	Anthropic:       {decodeAnthropic, encodeAnthropic},
	AISDK:           {decodeAISDK, encodeAISDK},
}

// Check refuses a format that is not known, naming it as field.
func (f Format) Check(field string) error {
	if _, known := codecs[f]; !known {
		return apperr.Field(field, "must be one of %q", slices.Sorted(maps.Keys(codecs)))
	}
	return nil
}

// Decode reads one of a library's messages or items, which an error names as field.
// What has no part to stand for it, such as a signature or a block of an unknown type, is kept in Original alone.
func Decode(format Format, field string, raw json.RawMessage) (Message, error) {
	if err := format.Check("format"); err != nil {
		return Message{}, err
	}
	var fault error
	given := readObject(field, raw, &fault)
	m := codecs[format].decode(given)
	if fault != nil {
		return Message{}, fault
	}
	m.Text = TextOf(m.Parts)
	if m.Role == User && len(m.Parts) > 0 && !slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Type != ToolResult }) {
		m.Role = Tool
	}
	if isPlain(format, given, m) {
		m.Parts = nil
	} else {
		m.Original = &Original{Format: format, JSON: raw}
	}
	return m, nil
}

// isPlain reports whether Encode would write the message as it was given, from its role and its text.
func isPlain(format Format, given object, m Message) bool {
	if format == AISDK || format == Anthropic && m.Role == System {
		return false
	}
	return len(given.fields) == 2 && given.isString("content") && given.hint("role") == string(m.Role) && !isBlank(m.Text)
}

// Encode writes messages, oldest first, in a library's format.
//
// One that came in that format is written as it came. Any other gets the nearest form that the
// provider accepts, so there may be more or fewer items than messages. To encode a chat a piece
// at a time, cut it only where SameExchange is false.
func Encode(format Format, messages []Message) ([]json.RawMessage, error) {
	if err := format.Check("format"); err != nil {
		return nil, err
	}
	items, ids := []json.RawMessage{}, callIDs{}
	for exchange := range exchanges(messages) {
		items = append(items, encodeExchange(format, exchange, ids)...)
	}
	return items, nil
}

func encodeExchange(format Format, exchange []Message, ids callIDs) (items []json.RawMessage) {
	// Only Anthropic refuses an id that an earlier exchange has used.
	if format != Anthropic {
		clear(ids)
	}
	for entries := arrange(format, exchange, ids); len(entries) > 0; {
		next := slices.IndexFunc(entries, func(e entry) bool { return e.original != nil })
		if next < 0 {
			return append(items, codecs[format].encode(entries)...)
		}
		items = append(append(items, codecs[format].encode(entries[:next])...), entries[next].original)
		entries = entries[next+1:]
	}
	return items
}

// content returns the parts, with the text among them.
func (m Message) content() []Part {
	switch {
	case m.Role == Tool && !slices.ContainsFunc(m.Parts, isResult):
		if text := cmp.Or(TextOf(m.Parts), m.Text); text != "" {
			return []Part{{Type: ToolResult, Name: m.Name, Result: encode(text)}}
		}
		return nil
	case m.Text != "" && TextOf(m.Parts) == "":
		return append(textParts(m.Text), m.Parts...)
	default:
		return m.Parts
	}
}

func (m Message) cameAs(format Format) bool { return m.Original != nil && m.Original.Format == format }

func textParts(text string) []Part {
	if text == "" {
		return nil
	}
	return []Part{{Type: Text, Text: text}}
}

func reasoningParts(text string) []Part {
	if text == "" {
		return nil
	}
	return []Part{{Type: Reasoning, Text: text}}
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// encode is for values made of strings and of JSON that has been parsed, which always encode.
func encode[T any](value T) json.RawMessage {
	encoded, _ := marshal(value)
	return encoded
}
