package dtos

import (
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// SimpleRequest is a message to answer.
type SimpleRequest struct {
	ConversationID string `json:"conversationId,omitempty" nullable:"true" doc:"Without it the message opens a conversation."`
	Message        string `json:"message"`
	Stream         bool   `json:"stream,omitempty" hidden:"true" doc:"Reply with server-sent events."`
}

// SimpleReply is the agent's answer.
type SimpleReply struct {
	ConversationID string `json:"conversationId"`
	MessageID      string `json:"messageId"`
	Content        string `json:"content"`
	Role           string `json:"role"`
	Timestamp      int64  `json:"timestamp" doc:"Unix milliseconds."`
	// The older shape has no place to say that a reply is partial or degraded.
	Status   string   `json:"status" doc:"complete or interrupted."`
	Degraded []string `json:"degraded" nullable:"false" doc:"What the turn had to do without."`
}

// SimpleReplyFrom returns a turn's result in the simple shape.
func SimpleReplyFrom(result domain.TurnResult) SimpleReply {
	m := result.Reply
	return SimpleReply{
		ConversationID: m.ChatID, MessageID: m.ID, Content: m.Content.Text, Role: string(m.Role),
		Timestamp: m.CreatedAt.UnixMilli(), Status: string(m.Status), Degraded: result.Degraded,
	}
}

// SimpleLimit bounds a list.
type SimpleLimit struct {
	Limit int `query:"limit" default:"50" minimum:"1" maximum:"200"`
}

// SimplePath names a conversation.
type SimplePath struct {
	ConversationID string `path:"conversationId"`
}

// SimpleHistoryQuery asks for a conversation's latest messages.
type SimpleHistoryQuery struct {
	SimplePath
	SimpleLimit
}

// SimpleHandoffPath names the conversation to hand off.
type SimpleHandoffPath struct {
	ID string `path:"id"`
}

// SimpleConversation is a chat.
type SimpleConversation struct {
	ID        string `json:"id"`
	Title     string `json:"title" doc:"Empty if the conversation has none."`
	CreatedAt int64  `json:"created_at" doc:"Unix milliseconds."`
	UpdatedAt int64  `json:"updated_at" doc:"Unix milliseconds."`
}

// SimpleConversations lists chats, most recently active first.
type SimpleConversations struct {
	Conversations []SimpleConversation `json:"conversations" nullable:"false"`
}

// SimpleConversationsFrom returns chats in the simple shape.
func SimpleConversationsFrom(chats []chat.Chat) SimpleConversations {
	list := make([]SimpleConversation, len(chats))
	for i, c := range chats {
		list[i] = SimpleConversation{ID: c.ID, Title: c.Title, CreatedAt: c.CreatedAt.UnixMilli(), UpdatedAt: c.UpdatedAt.UnixMilli()}
	}
	return SimpleConversations{Conversations: list}
}

// SimpleMessage is a message.
type SimpleMessage struct {
	ID             string  `json:"id"`
	ConversationID string  `json:"conversation_id"`
	Role           string  `json:"role"`
	Content        string  `json:"content"`
	Timestamp      int64   `json:"timestamp" doc:"Unix milliseconds."`
	Metadata       *string `json:"metadata" doc:"A JSON object as text, or null."`
}

// SimpleHistory is a conversation's latest messages, oldest first.
type SimpleHistory struct {
	ConversationID string          `json:"conversationId"`
	Messages       []SimpleMessage `json:"messages" nullable:"false"`
}

// SimpleHistoryFrom returns messages in the simple shape.
func SimpleHistoryFrom(chatID string, messages []chat.Message) SimpleHistory {
	list := make([]SimpleMessage, len(messages))
	for i, m := range messages {
		list[i] = SimpleMessage{ID: m.ID, ConversationID: m.ChatID, Role: string(m.Role), Content: m.Content.Text, Timestamp: m.CreatedAt.UnixMilli()}
		if len(m.Metadata) > 0 {
			list[i].Metadata = new(string(m.Metadata))
		}
	}
	return SimpleHistory{ConversationID: chatID, Messages: list}
}

// SimpleDeletion confirms a delete.
type SimpleDeletion struct {
	Success        bool   `json:"success"`
	ConversationID string `json:"conversationId"`
}

// SimpleHandoff names the conversation that a hand-off opened.
type SimpleHandoff struct {
	TargetConversationID string `json:"targetConversationId"`
}
