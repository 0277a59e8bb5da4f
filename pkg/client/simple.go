package client

import (
	"context"
	"iter"
)

// Simple calls the older chat API under /api, where the agent is the key's and
// times are Unix milliseconds. New code is better served by [Client.Turn].
type Simple struct{ client *Client }

// Simple returns the older chat API.
func (c *Client) Simple() Simple { return Simple{c} }

// A SimpleRequest is a message to answer. Without a ConversationID it opens a conversation.
type SimpleRequest struct {
	ConversationID string `json:"conversationId,omitempty"`
	Message        string `json:"message"`
}

// A SimpleReply is the agent's answer.
type SimpleReply struct {
	ConversationID string `json:"conversationId"`
	MessageID      string `json:"messageId"`
	Content        string `json:"content"`
	Role           Role   `json:"role"`
	Timestamp      int64  `json:"timestamp"`
	// Status and Degraded are as in a [Turn].
	Status   MessageStatus `json:"status"`
	Degraded []string      `json:"degraded"`
}

// A SimpleConversation is a chat.
type SimpleConversation struct {
	ID        string `json:"id"`
	Title     string `json:"title"`
	CreatedAt int64  `json:"created_at"`
	UpdatedAt int64  `json:"updated_at"`
}

// A SimpleMessage is a message.
type SimpleMessage struct {
	ID             string `json:"id"`
	ConversationID string `json:"conversation_id"`
	Role           Role   `json:"role"`
	Content        string `json:"content"`
	Timestamp      int64  `json:"timestamp"`
	// Metadata is JSON text, or empty.
	Metadata string `json:"metadata"`
}

// Send runs a turn, which ends if the call does.
func (s Simple) Send(ctx context.Context, message SimpleRequest) (SimpleReply, error) {
	return call[SimpleReply](ctx, s.client, post("/api/chat", message))
}

// Stream is Send with the events of [Client.StreamTurn].
func (s Simple) Stream(ctx context.Context, message SimpleRequest) iter.Seq2[Event, error] {
	return s.client.stream(ctx, post("/api/chat", struct {
		SimpleRequest
		Stream bool `json:"stream"`
	}{message, true}))
}

// Conversations returns the latest conversations. A limit of 0 is the server's default.
func (s Simple) Conversations(ctx context.Context, limit int) ([]SimpleConversation, error) {
	reply, err := call[struct {
		Conversations []SimpleConversation `json:"conversations"`
	}](ctx, s.client, get("/api/chat/conversations", query{"limit": number(limit)}))
	return reply.Conversations, err
}

// Messages returns a conversation's latest messages, the oldest of them first.
func (s Simple) Messages(ctx context.Context, conversationID string, limit int) ([]SimpleMessage, error) {
	reply, err := call[struct {
		Messages []SimpleMessage `json:"messages"`
	}](ctx, s.client, get("/api/chat/{}", query{"limit": number(limit)}, conversationID))
	return reply.Messages, err
}

// Delete deletes a conversation.
func (s Simple) Delete(ctx context.Context, conversationID string) error {
	return s.client.exec(ctx, remove("/api/chat/{}", conversationID))
}

// HandOff hands a conversation to the server's hand-off agent and returns the new one's id.
func (s Simple) HandOff(ctx context.Context, conversationID string) (string, error) {
	reply, err := call[struct {
		ID string `json:"targetConversationId"`
	}](ctx, s.client, post("/api/conversations/{}/assistant-handoff", nil, conversationID))
	return reply.ID, err
}
