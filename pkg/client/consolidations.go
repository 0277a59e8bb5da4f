package client

import (
	"context"
	"time"
)

// A NewConsolidation names one chat to read and summarise, or else an agent, and
// perhaps a user, from whose chats all unread messages are to be read for facts.
type NewConsolidation struct {
	ChatID  string `json:"chatId,omitempty"`
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
}

// A Consolidation is background work on chats, and how far it has come.
type Consolidation struct {
	ID     string `json:"id"`
	ChatID string `json:"chatId,omitempty"`
	// Status is "pending", and then "done" or "failed".
	Status string `json:"status"`
	// Chats includes PendingChats and FailedChats.
	Chats        int `json:"chats"`
	PendingChats int `json:"pendingChats"`
	FailedChats  int `json:"failedChats"`
	Facts        int `json:"facts"`
	Summaries    int `json:"summaries"`
	// Failure says why the last failed chat failed.
	Failure   string    `json:"failure,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
}

// Consolidate starts summarising a chat and extracting its facts, and returns without waiting.
func (c *Client) Consolidate(ctx context.Context, chatID string) error {
	_, err := c.StartConsolidation(ctx, NewConsolidation{ChatID: chatID})
	return err
}

// StartConsolidation queues a consolidation, and returns without waiting.
func (c *Client) StartConsolidation(ctx context.Context, of NewConsolidation) (Consolidation, error) {
	return call[Consolidation](ctx, c, post("/v1/consolidations", of))
}

// Consolidation returns a consolidation's progress.
func (c *Client) Consolidation(ctx context.Context, id string) (Consolidation, error) {
	return call[Consolidation](ctx, c, get("/v1/consolidations/{}", nil, id))
}
