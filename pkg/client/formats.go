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

// A ChatContextRequest asks for a chat's prompt.
type ChatContextRequest struct {
	// MaxTokens bounds the whole prompt.
	MaxTokens int `json:"maxTokens"`
	// Format is FormatOpenAI if it is empty.
	Format Format `json:"format,omitempty"`
	// Query is what to recall for: the user's last message, if it is empty.
	Query string `json:"query,omitempty"`
}

// A ChatContext is a prompt for the caller's own model call.
type ChatContext struct {
	// System holds the instructions, the summary and the memory. In FormatOpenAI they are the first message instead.
	System   string            `json:"system,omitempty"`
	Messages []json.RawMessage `json:"messages"`
	Budget   Budget            `json:"budget"`
	Degraded []string          `json:"degraded"`
}

// ChatContext returns the summary, the memory and the history that fit, with every tool call paired.
func (c *Client) ChatContext(ctx context.Context, chatID string, in ChatContextRequest) (ChatContext, error) {
	return call[ChatContext](ctx, c, post("/v1/chats/{}/context", in, chatID))
}

// ChatCompletion sends a request of OpenAI's Chat Completions API that is not streamed, and returns
// the reply as it came. For types and streams, point OpenAI's own library at the server.
func (c *Client) ChatCompletion(ctx context.Context, request json.RawMessage) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, post("/v1/chat/completions", request))
}

// A Model is an agent, as OpenAI's protocol lists it.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// Models returns the agents that a chat interface can offer.
func (c *Client) Models(ctx context.Context) ([]Model, error) {
	list, err := call[struct{ Data []Model }](ctx, c, get("/v1/models", nil))
	return list.Data, err
}
