package client

import (
	"context"
	"encoding/json"
	"iter"
	"strings"
	"time"
)

// A Role says who wrote a message.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleSystem    Role = "system"
	RoleTool      Role = "tool"
)

// A MessageKind tells what was said from the notes kept in the same log.
type MessageKind string

// The kinds of message.
const (
	KindMessage        MessageKind = "message"
	KindHandoffContext MessageKind = "handoff_context"
	KindSummary        MessageKind = "summary"
	KindFailure        MessageKind = "failure"
	KindEvent          MessageKind = "event"
	// KindAll selects every kind in a [MessageQuery].
	KindAll MessageKind = "all"
)

// A MessageStatus says whether a reply was finished.
type MessageStatus string

// The statuses of a message.
const (
	MessageComplete      MessageStatus = "complete"
	MessageInterrupted   MessageStatus = "interrupted"
	MessageStreaming     MessageStatus = "streaming"
	MessageAwaitingTools MessageStatus = "awaiting_tools"
)

// A Message is one entry in a chat's log.
type Message struct {
	ID     string `json:"id"`
	ChatID string `json:"chatId"`
	// Seq orders the log. It starts at 1 and is never used twice.
	Seq        int64           `json:"seq"`
	Role       Role            `json:"role"`
	Kind       MessageKind     `json:"kind"`
	Status     MessageStatus   `json:"status"`
	Name       string          `json:"name,omitempty"`
	Content    Content         `json:"content"`
	ExternalID string          `json:"externalId,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	Memory     bool            `json:"memory"`
	Model      string          `json:"model,omitempty"`
	Provider   string          `json:"provider,omitempty"`
	Usage      Usage           `json:"usage,omitzero"`
	Budget     Budget          `json:"budget,omitzero"`
	Recalled   []Recalled      `json:"recalled,omitempty"`
	TraceID    string          `json:"traceId,omitempty"`
	TraceURL   string          `json:"traceUrl,omitempty"`
	CreatedAt  time.Time       `json:"createdAt"`
	// Deleted is set when an append repeats the ExternalID of a deleted message.
	// Only ID and Seq come with it.
	Deleted bool `json:"deleted,omitempty"`
	// Truncated is set on a preview that is shorter than its message.
	Truncated bool `json:"truncated,omitempty"`
	// ReplyToSeq is the message that a turn's reply or failure notice answers.
	ReplyToSeq int64 `json:"replyToSeq,omitempty"`
	// CoversSeq is the last message that a summary covers.
	CoversSeq int64    `json:"coversSeq,omitempty"`
	AuthorID  string   `json:"authorId,omitempty"`
	Mentions  []string `json:"mentions,omitempty"`
	// Revision counts the message's edits.
	Revision int64     `json:"revision,omitempty"`
	EditedAt time.Time `json:"editedAt,omitzero"`
	Feedback *Feedback `json:"feedback,omitempty"`
	// ParentSeq is the message that it follows, or 0 for none. Nil means the last one before it of [KindMessage].
	ParentSeq *int64 `json:"parentSeq,omitempty"`
	// SiblingSeqs lists its alternatives, itself included, if it has any.
	SiblingSeqs []int64 `json:"siblingSeqs,omitempty"`
	OffBranch   bool    `json:"offBranch,omitempty"`
}

// Content is what a message says.
type Content struct {
	Text        string       `json:"text"`
	ToolRefs    []ToolRef    `json:"toolRefs,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Parts is the whole of a structured message. The server derives the fields above from it, if they are empty.
	Parts []Part `json:"parts,omitempty"`
}

// Text returns content that is text alone.
func Text(text string) Content { return Content{Text: text} }

// A ToolRef records that a reply called a tool. The result is in the trace.
type ToolRef struct {
	CallID string `json:"callId"`
	Name   string `json:"name"`
	Status string `json:"status"`
}

// An Attachment refers to an upload by its FileID, or to a URL, which the server never fetches.
type Attachment struct {
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	URL       string `json:"url"`
	Size      int64  `json:"size,omitempty"`
	FileID    string `json:"fileId,omitempty"`
}

// NewMessage describes a message to append.
type NewMessage struct {
	Role    Role        `json:"role"`
	Content Content     `json:"content"`
	Name    string      `json:"name,omitempty"`
	Kind    MessageKind `json:"kind,omitempty"`
	// ExternalID makes the append safe to repeat.
	ExternalID string          `json:"externalId,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	// Memory is true unless set to new(false).
	Memory    *bool         `json:"memory,omitempty"`
	TraceID   string        `json:"traceId,omitempty"`
	CreatedAt time.Time     `json:"createdAt,omitzero"`
	Status    MessageStatus `json:"status,omitempty"`
	Model     string        `json:"model,omitempty"`
	Provider  string        `json:"provider,omitempty"`
	Usage     Usage         `json:"usage,omitzero"`
	AuthorID  string        `json:"authorId,omitempty"`
	Mentions  []string      `json:"mentions,omitempty"`
	// ParentSeq is the message that it follows: the head if nil, and none if 0.
	ParentSeq *int64 `json:"parentSeq,omitempty"`
	// IfRevision is the revision that [Client.Save] expects the stored message to have.
	IfRevision *int64 `json:"ifRevision,omitempty"`
}

// UserMessage returns a message from the user.
func UserMessage(text string) NewMessage { return NewMessage{Role: RoleUser, Content: Text(text)} }

// AssistantMessage returns a message from the agent.
func AssistantMessage(text string) NewMessage {
	return NewMessage{Role: RoleAssistant, Content: Text(text)}
}

// An Order is the direction of a list of messages.
type Order string

// The orders. NewestFirst is the default.
const (
	NewestFirst Order = "desc"
	OldestFirst Order = "asc"
)

// MessageQuery selects a chat's messages.
type MessageQuery struct {
	Order Order
	// AfterSeq and BeforeSeq are exclusive bounds; 0 is no bound.
	AfterSeq  int64
	BeforeSeq int64
	// Kinds defaults to KindMessage and KindHandoffContext.
	Kinds      []MessageKind
	ExternalID string
	// Compact asks for previews instead of whole texts.
	Compact bool
	// AllBranches also lists the messages that are off the current branch.
	AllBranches bool
	// Window lists only what follows the chat's WindowAfterSeq.
	Window bool
	Limit  int
	Cursor string
}

func (q MessageQuery) query() query {
	kinds := make([]string, len(q.Kinds))
	for i, kind := range q.Kinds {
		kinds[i] = string(kind)
	}
	params := query{
		"order": string(q.Order), "afterSeq": number(q.AfterSeq), "beforeSeq": number(q.BeforeSeq),
		"externalId": q.ExternalID, "kind": strings.Join(kinds, ","), "limit": number(q.Limit), "cursor": q.Cursor,
	}
	if q.Compact {
		params["view"] = "compact"
	}
	if q.AllBranches {
		params["branch"] = "all"
	}
	if q.Window {
		params["window"] = "true"
	}
	return params
}

// Append stores up to 500 messages at the end of a chat, all or none, and
// returns them in the order given.
func (c *Client) Append(ctx context.Context, chatID string, messages ...NewMessage) ([]Message, error) {
	body := map[string][]NewMessage{"messages": messages}
	stored, err := call[Page[Message]](ctx, c, post("/v1/chats/{}/messages", body, chatID))
	return stored.Items, err
}

// ListMessages returns one page of a chat's messages.
func (c *Client) ListMessages(ctx context.Context, chatID string, q MessageQuery) (Page[Message], error) {
	return call[Page[Message]](ctx, c, get("/v1/chats/{}/messages", q.query(), chatID))
}

// Messages iterates over a chat's messages.
func (c *Client) Messages(ctx context.Context, chatID string, q MessageQuery) iter.Seq2[Message, error] {
	return paginate(q.Cursor, func(cursor string) (Page[Message], error) {
		q.Cursor = cursor
		return c.ListMessages(ctx, chatID, q)
	})
}

// GetMessage returns a message.
func (c *Client) GetMessage(ctx context.Context, chatID, messageID string) (Message, error) {
	return call[Message](ctx, c, get("/v1/chats/{}/messages/{}", nil, chatID, messageID))
}

// DeleteMessage deletes a message and all that was derived from it.
func (c *Client) DeleteMessage(ctx context.Context, chatID, messageID string) error {
	return c.exec(ctx, remove("/v1/chats/{}/messages/{}", chatID, messageID))
}
