package client

import (
	"context"
	"encoding/json"
)

// Save is [Client.Append], except that a message whose ExternalID exists is edited to match.
// It suits a reply that is stored while it streams, and a history that is saved whole.
func (c *Client) Save(ctx context.Context, chatID string, messages ...NewMessage) ([]Message, error) {
	body := map[string]any{"messages": messages, "onConflict": "replace"}
	stored, err := call[Page[Message]](ctx, c, post("/v1/chats/{}/messages", body, chatID))
	return stored.Items, err
}

// A MessagePatch changes the fields that are set.
type MessagePatch struct {
	Content *Content `json:"content,omitempty"`
	// Metadata is a JSON Merge Patch of the message's metadata.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Memory   *bool           `json:"memory,omitempty"`
	Status   MessageStatus   `json:"status,omitempty"`
	// IfRevision is the revision that the message must have.
	IfRevision *int64 `json:"ifRevision,omitempty"`
}

// UpdateMessage edits a message. Text that it replaces goes from memory, as after a delete.
func (c *Client) UpdateMessage(ctx context.Context, chatID, messageID string, change MessagePatch) (Message, error) {
	return call[Message](ctx, c, patch("/v1/chats/{}/messages/{}", change, chatID, messageID))
}

// A Rating is a reader's verdict on a message.
type Rating string

// The ratings.
const (
	RatingUp   Rating = "up"
	RatingDown Rating = "down"
)

// Feedback is what a reader thought of a message.
type Feedback struct {
	Rating  Rating `json:"rating"`
	Comment string `json:"comment,omitempty"`
}

// SetFeedback rates a message.
func (c *Client) SetFeedback(ctx context.Context, chatID, messageID string, feedback Feedback) (Message, error) {
	return call[Message](ctx, c, put("/v1/chats/{}/messages/{}/feedback", feedback, chatID, messageID))
}

// DeleteFeedback takes a message's rating away.
func (c *Client) DeleteFeedback(ctx context.Context, chatID, messageID string) error {
	return c.exec(ctx, remove("/v1/chats/{}/messages/{}/feedback", chatID, messageID))
}

// A Rewind says how far to move a chat's head back.
type Rewind struct {
	Count int `json:"count"`
	// IfHeadSeq is the head that the chat must have. It makes the request safe to repeat.
	IfHeadSeq *int64 `json:"ifHeadSeq,omitempty"`
}

// Rewind takes a chat's last messages off its current branch, and returns them oldest first.
func (c *Client) Rewind(ctx context.Context, chatID string, rewind Rewind) ([]Message, error) {
	left, err := call[Page[Message]](ctx, c, post("/v1/chats/{}/rewinds", rewind, chatID))
	return left.Items, err
}
