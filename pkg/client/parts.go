package client

import (
	"bytes"
	"encoding/json"
)

// A Part is one piece of a message: a JSON object with a "type". The server keeps
// unknown types and fields. The known types are those that the functions here make.
type Part map[string]any

// Type returns the part's type.
func (p Part) Type() string {
	name, _ := p["type"].(string)
	return name
}

// Parts returns content that is made of parts.
func Parts(parts ...Part) Content { return Content{Parts: parts} }

// TextPart returns a part that holds text.
func TextPart(text string) Part { return Part{"type": "text", "text": text} }

// ReasoningPart returns a part that holds a model's thinking. It is never indexed.
func ReasoningPart(text string) Part { return Part{"type": "reasoning", "text": text} }

// ToolCallPart returns a model's call of a tool.
func ToolCallPart(id, name string, arguments any) Part {
	return Part{"type": "toolCall", "id": id, "name": name, "arguments": arguments}
}

// ToolResultPart returns the answer to a call.
func ToolResultPart(callID string, result any) Part {
	return Part{"type": "toolResult", "callId": callID, "result": result}
}

// FilePart returns a part that points to a file.
func FilePart(url, name, mediaType string) Part {
	return Part{"type": "file", "url": url, "name": name, "mediaType": mediaType}
}

// UnmarshalJSON implements json.Unmarshaler. Numbers become json.Number, so that none is rounded.
func (p *Part) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(p))
}
