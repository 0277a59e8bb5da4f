package client

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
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

// A Format names another library's form of a message.
type Format string

// The formats.
const (
	FormatOpenAI          Format = "openai"
	FormatOpenAIResponses Format = "openai-responses"
	FormatAnthropic       Format = "anthropic"
	FormatAISDK           Format = "ai-sdk"
)

// FormattedMessages is an append of a library's own messages.
type FormattedMessages struct {
	Messages []json.RawMessage `json:"messages"`
	// OnConflict is "replace" to edit the messages whose AI SDK ids are stored.
	OnConflict string `json:"onConflict,omitempty"`
	// ParentSeq is the message that the first one follows; new(int64(0)) starts the chat anew.
	ParentSeq *int64 `json:"parentSeq,omitempty"`
}

// AppendAs is [Client.Append] for a library's own messages. Each is stored as one message.
func (c *Client) AppendAs(ctx context.Context, chatID string, format Format, in FormattedMessages) ([]Message, error) {
	request := post("/v1/chats/{}/messages", in, chatID)
	request.query = query{"format": string(format)}.values()
	stored, err := call[Page[Message]](ctx, c, request)
	return stored.Items, err
}

// ListMessagesAs returns one page of a chat in a library's format. The limit counts stored messages, not items.
func (c *Client) ListMessagesAs(ctx context.Context, chatID string, format Format, q MessageQuery) (Page[json.RawMessage], error) {
	params := q.query()
	params["format"] = string(format)
	return call[Page[json.RawMessage]](ctx, c, get("/v1/chats/{}/messages", params, chatID))
}

// MessagesAs iterates over a chat in a library's format.
func (c *Client) MessagesAs(ctx context.Context, chatID string, format Format, q MessageQuery) iter.Seq2[json.RawMessage, error] {
	return paginate(q.Cursor, func(cursor string) (Page[json.RawMessage], error) {
		q.Cursor = cursor
		return c.ListMessagesAs(ctx, chatID, format, q)
	})
}
