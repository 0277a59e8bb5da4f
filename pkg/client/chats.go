package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// A Chat is one conversation between an agent and a user.
type Chat struct {
	ID         string          `json:"id"`
	AgentID    string          `json:"agentId"`
	UserID     string          `json:"userId"`
	ExternalID string          `json:"externalId,omitempty"`
	Title      string          `json:"title,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	// Memory is false for a chat that is stored but never indexed.
	Memory       bool        `json:"memory"`
	MessageCount int64       `json:"messageCount"`
	CreatedAt    time.Time   `json:"createdAt"`
	UpdatedAt    time.Time   `json:"updatedAt"`
	ArchivedAt   time.Time   `json:"archivedAt,omitzero"`
	ActiveTurn   *ActiveTurn `json:"activeTurn,omitempty"`
	// SourceChatID is the chat that this one was handed off from.
	SourceChatID string `json:"sourceChatId,omitempty"`
	// DeletedByUser is true if an untrusted key has deleted the chat, and only system messages and events are left.
	DeletedByUser bool `json:"deletedByUser,omitempty"`
	// Pins holds the ids of the messages, facts and documents that are in each prompt.
	Pins []string `json:"pins,omitempty"`
	// Shared is true while the chat has participants. Role is then that of the user whom the key or the request names.
	Shared bool            `json:"shared,omitempty"`
	Role   ParticipantRole `json:"role,omitempty"`
	// HeadSeq is the message that ends the current branch, and WindowAfterSeq the one after which prompts start.
	HeadSeq        int64 `json:"headSeq"`
	WindowAfterSeq int64 `json:"windowAfterSeq,omitempty"`
}

// An ActiveTurn is the turn that a chat is busy with.
type ActiveTurn struct {
	StartedAt  time.Time `json:"startedAt"`
	ExternalID string    `json:"externalId,omitempty"`
}

// NewChat describes a chat to create.
type NewChat struct {
	AgentID    string          `json:"agentId,omitempty"`
	UserID     string          `json:"userId,omitempty"`
	ExternalID string          `json:"externalId,omitempty"`
	Title      string          `json:"title,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	// Memory is true unless set to new(false).
	Memory    *bool     `json:"memory,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
}

// A ChatPatch changes the fields that are set.
type ChatPatch struct {
	// Title set to new("") removes the title.
	Title *string `json:"title,omitempty"`
	// Metadata is a JSON Merge Patch of the chat's metadata: null removes.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Memory   *bool           `json:"memory,omitempty"`
	// HeadSeq switches to the newest leaf under that message.
	HeadSeq *int64 `json:"headSeq,omitempty"`
	// WindowAfterSeq makes prompts start after that message. Memory keeps all of the chat.
	WindowAfterSeq *int64 `json:"windowAfterSeq,omitempty"`
	// Pins replaces the chat's, unless it is nil.
	Pins []string `json:"pins,omitzero"`
}

// ChatQuery selects chats. An empty field matches any.
type ChatQuery struct {
	AgentID    string
	UserID     string
	ExternalID string
	Limit      int
	Cursor     string
}

// CreateChat creates a chat, or returns the one that this agent and user
// already have under the same ExternalID.
func (c *Client) CreateChat(ctx context.Context, chat NewChat) (Chat, error) {
	return call[Chat](ctx, c, post("/v1/chats", chat))
}

// GetChat returns a chat.
func (c *Client) GetChat(ctx context.Context, id string) (Chat, error) {
	return call[Chat](ctx, c, get("/v1/chats/{}", nil, id))
}

// ListChats returns one page of chats, the most recently active first.
func (c *Client) ListChats(ctx context.Context, q ChatQuery) (Page[Chat], error) {
	return call[Page[Chat]](ctx, c, get("/v1/chats", query{
		"agentId": q.AgentID, "userId": q.UserID, "externalId": q.ExternalID, "limit": number(q.Limit), "cursor": q.Cursor,
	}))
}

// Chats iterates over chats, the most recently active first.
func (c *Client) Chats(ctx context.Context, q ChatQuery) iter.Seq2[Chat, error] {
	return paginate(q.Cursor, func(cursor string) (Page[Chat], error) {
		q.Cursor = cursor
		return c.ListChats(ctx, q)
	})
}

// UpdateChat changes a chat and returns it.
func (c *Client) UpdateChat(ctx context.Context, id string, change ChatPatch) (Chat, error) {
	return call[Chat](ctx, c, patch("/v1/chats/{}", change, id))
}

// DeleteChat deletes a chat and all that was derived from it.
func (c *Client) DeleteChat(ctx context.Context, id string) error {
	return c.exec(ctx, remove("/v1/chats/{}", id))
}

// A Handoff is the result of [Client.HandOff].
type Handoff struct {
	TargetChatID string `json:"targetChatId"`
}

// HandOff opens a chat between the same user and another agent, starting with
// a note on what was said.
func (c *Client) HandOff(ctx context.Context, chatID, targetAgentID string) (Handoff, error) {
	return call[Handoff](ctx, c, post("/v1/chats/{}/handoff", map[string]string{"targetAgentId": targetAgentID}, chatID))
}

// A SimilarChat is a chat on the same subjects as another.
type SimilarChat struct {
	ChatID  string `json:"chatId"`
	AgentID string `json:"agentId"`
	UserID  string `json:"userId"`
	Title   string `json:"title,omitempty"`
	// Relevance is from 0 to 1.
	Relevance float64 `json:"relevance"`
	// Excerpt is from its message that is most alike, which has Seq.
	Excerpt string `json:"excerpt"`
	Seq     int64  `json:"seq"`
}

// SimilarQuery says where to look for similar chats.
type SimilarQuery struct {
	// Scope is as in a search by the chat's agent and user.
	Scope SearchScope
	Limit int
}

// SimilarChats returns the chats that are most like one, all on one page.
func (c *Client) SimilarChats(ctx context.Context, chatID string, q SimilarQuery) (Page[SimilarChat], error) {
	return call[Page[SimilarChat]](ctx, c, get("/v1/chats/{}/similar", query{"scope": string(q.Scope), "limit": number(q.Limit)}, chatID))
}
