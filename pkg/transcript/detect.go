package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strings"
)

// format reads the records of one file, and may remember earlier ones.
type format struct {
	read func(record []byte) (content, error)
	// wholeChats is true if no record depends on another.
	wholeChats bool
}

// detect chooses by the first record.
func detect(name string, first record) (format, error) {
	var fields struct {
		Type, Schema                     json.RawMessage
		Mapping, Messages, Role, Content json.RawMessage
		ChatMessages                     json.RawMessage `json:"chat_messages"`
		Input, Body                      json.RawMessage
	}
	if err := json.Unmarshal(first.json, &fields); err != nil {
		return format{}, explain(err)
	}
	switch {
	case fields.Mapping != nil:
		return format{readChatGPT, true}, nil
	case fields.ChatMessages != nil:
		return format{readClaude, true}, nil
	case isString(fields.Type, "session"):
		return format{read: new(openClaw).read}, nil
	case isString(fields.Schema, decisionSchema):
		return format{readDecisions, true}, nil
	case fields.Role != nil:
		return format{read: newPlain(name).read}, nil
	case fields.Messages != nil, hasMessages(fields.Input), hasMessages(fields.Body):
		return format{(&openAI{copies: map[string]int{}}).read, true}, nil
	default:
		return format{}, ErrUnknownFormat
	}
}

func isString(field json.RawMessage, want string) bool {
	var value string
	return json.Unmarshal(field, &value) == nil && strings.EqualFold(strings.TrimSpace(value), want)
}

func hasMessages(field json.RawMessage) bool {
	var nested struct{ Messages json.RawMessage }
	return json.Unmarshal(field, &nested) == nil && nested.Messages != nil
}

// isExport looks at the first line without consuming it.
func isExport(text *bufio.Reader) bool {
	var header struct{ Type, Format string }
	err := json.NewDecoder(bytes.NewReader(peek(text, 4096))).Decode(&header)
	return err == nil && header.Type == "header" && header.Format == "threadkeep"
}
