// Package msgformat holds the parts that a message is made of, and converts
// messages to and from the formats of other libraries.
package msgformat

import (
	"bytes"
	"encoding/json"
)

// PartType says what a part holds. A caller may use types of its own.
type PartType string

// The known types of part.
const (
	Text       PartType = "text"
	Reasoning  PartType = "reasoning"
	ToolCall   PartType = "toolCall"
	ToolResult PartType = "toolResult"
	File       PartType = "file"
)

// Part is one piece of a message. Its JSON names are stored.
//
// A part that was read from JSON is written out as it came, unknown fields
// included. To change one, make a new Part.
type Part struct {
	Type PartType `json:"type"`
	// Text is set for Text and Reasoning.
	Text string `json:"text,omitempty"`

	// ID and Arguments are set for a ToolCall.
	ID        string          `json:"id,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Name is a tool's or a file's.
	Name string `json:"name,omitempty"`

	// CallID, Result and IsError are set for a ToolResult.
	CallID  string          `json:"callId,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	IsError bool            `json:"isError,omitempty"`

	// A File has a FileID or a URL.
	FileID    string `json:"fileId,omitempty"`
	URL       string `json:"url,omitempty"`
	MediaType string `json:"mediaType,omitempty"`

	given json.RawMessage
}

// partFields is a Part without its JSON methods.
type partFields Part

// UnmarshalJSON implements json.Unmarshaler. It takes any JSON, and leaves to Check what is wrong with it.
func (p *Part) UnmarshalJSON(data []byte) error {
	var fields partFields
	// A field of the wrong type is skipped, and a part of an unknown type may well have one.
	_ = json.Unmarshal(data, &fields)
	*p = Part(fields)
	p.given = bytes.Clone(data)
	return nil
}

// MarshalJSON implements json.Marshaler.
func (p Part) MarshalJSON() ([]byte, error) {
	if p.given != nil {
		return p.given, nil
	}
	if p.Type == Text || p.Type == Reasoning {
		return marshal(struct {
			Type PartType `json:"type"`
			Text string   `json:"text"`
		}{p.Type, p.Text})
	}
	return marshal(partFields(p))
}

// Original is a message as another library wrote it, kept so that it reads back equal. Its JSON names are stored.
type Original struct {
	Format Format          `json:"format"`
	JSON   json.RawMessage `json:"json"`
}

// Format names another library's form of a message.
type Format string

// The formats.
const (
	OpenAI          Format = "openai"
	OpenAIResponses Format = "openai-responses"
	Anthropic       Format = "anthropic"
	AISDK           Format = "ai-sdk"
)

// marshal leaves <, > and & as they are.
func marshal[T any](value T) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}
