package client

import (
	"context"
	"encoding/json"
	"iter"
)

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
	// Attributes, if set, has one item for each message.
	Attributes []MessageAttributes `json:"attributes,omitempty"`
}

// MessageAttributes are fields of a [NewMessage] that a library's message has no place for.
type MessageAttributes struct {
	ExternalID string `json:"externalId,omitempty"`
	Memory     *bool  `json:"memory,omitempty"`
}

// AppendAs is [Client.Append] for a library's own messages. Each is stored as one message.
func (c *Client) AppendAs(ctx context.Context, chatID string, format Format, in FormattedMessages) ([]Message, error) {
	request := post("/v1/chats/{}/formatted-messages", in, chatID)
	request.query = query{"format": string(format)}.values()
	stored, err := call[Page[Message]](ctx, c, request)
	return stored.Items, err
}

// ListMessagesAs returns one page of a chat in a library's format. The limit counts stored messages, not items.
func (c *Client) ListMessagesAs(ctx context.Context, chatID string, format Format, q MessageQuery) (Page[json.RawMessage], error) {
	params := q.query()
	params["format"] = string(format)
	return call[Page[json.RawMessage]](ctx, c, get("/v1/chats/{}/formatted-messages", params, chatID))
}

// MessagesAs iterates over a chat in a library's format.
func (c *Client) MessagesAs(ctx context.Context, chatID string, format Format, q MessageQuery) iter.Seq2[json.RawMessage, error] {
	return paginate(q.Cursor, func(cursor string) (Page[json.RawMessage], error) {
		q.Cursor = cursor
		return c.ListMessagesAs(ctx, chatID, format, q)
	})
}
