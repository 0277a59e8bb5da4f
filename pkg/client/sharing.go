package client

import (
	"context"
	"time"
)

// A ParticipantRole says what a user may do in a shared chat.
type ParticipantRole string

// The roles. A viewer reads the chat, and a member also writes in it and runs turns. ChatOwner cannot be given.
const (
	Member    ParticipantRole = "member"
	Viewer    ParticipantRole = "viewer"
	ChatOwner ParticipantRole = "owner"
)

// A Participant is a user with whom a chat is shared.
type Participant struct {
	UserID  string          `json:"userId"`
	Role    ParticipantRole `json:"role"`
	AddedAt time.Time       `json:"addedAt"`
}

// SetParticipant shares a chat with a user, or changes their role.
func (c *Client) SetParticipant(ctx context.Context, chatID, userID string, role ParticipantRole) (Participant, error) {
	return call[Participant](ctx, c, put("/v1/chats/{}/participants/{}", map[string]ParticipantRole{"role": role}, chatID, userID))
}

// RemoveParticipant takes a chat from a participant. What they wrote stays.
func (c *Client) RemoveParticipant(ctx context.Context, chatID, userID string) error {
	return c.exec(ctx, remove("/v1/chats/{}/participants/{}", chatID, userID))
}

// ListParticipants returns a chat's participants, all on one page.
func (c *Client) ListParticipants(ctx context.Context, chatID string) (Page[Participant], error) {
	return call[Page[Participant]](ctx, c, get("/v1/chats/{}/participants", nil, chatID))
}

// MentionQuery selects the messages that mention a user.
type MentionQuery struct {
	AgentID string
	UserID  string
	// After keeps the messages that are later than it.
	After  time.Time
	Limit  int
	Cursor string
}

// ListMentions returns one page of the messages that mention a user, newest first.
func (c *Client) ListMentions(ctx context.Context, q MentionQuery) (Page[Message], error) {
	params := query{"agentId": q.AgentID, "userId": q.UserID, "limit": number(q.Limit), "cursor": q.Cursor}
	if !q.After.IsZero() {
		params["after"] = q.After.Format(time.RFC3339Nano)
	}
	return call[Page[Message]](ctx, c, get("/v1/mentions", params))
}
