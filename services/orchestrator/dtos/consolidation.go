package dtos

import (
	"time"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// NewConsolidation names one chat, or else an agent and perhaps a user.
type NewConsolidation struct {
	ChatID  string `json:"chatId,omitempty" minLength:"1" doc:"The chat to read and summarise."`
	AgentID string `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Without chatId: extract facts from each of this agent's chats that has unread messages."`
	UserID  string `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"Only this user's chats."`
}

// ConsolidationPath names a consolidation.
type ConsolidationPath struct {
	ID string `path:"id"`
}

// Consolidation reports how far a consolidation has come.
type Consolidation struct {
	ID           string    `json:"id"`
	ChatID       string    `json:"chatId,omitempty" doc:"Set if it is for one chat."`
	Status       string    `json:"status" enum:"pending,failed,done" doc:"It is failed if any chat failed, once none is pending."`
	Chats        int       `json:"chats" doc:"All of its chats, the pending and the failed included."`
	PendingChats int       `json:"pendingChats"`
	FailedChats  int       `json:"failedChats"`
	Facts        int       `json:"facts" doc:"New facts or candidates."`
	Summaries    int       `json:"summaries"`
	Failure      string    `json:"failure,omitempty" doc:"Why the last failed chat failed."`
	CreatedAt    time.Time `json:"createdAt"`
}

// FromConsolidation returns the wire shape of a consolidation.
func FromConsolidation(c chat.Consolidation) Consolidation {
	status := "done"
	if c.Pending > 0 {
		status = "pending"
	} else if c.Failed > 0 {
		status = "failed"
	}
	return Consolidation{
		ID: c.ID, ChatID: c.ChatID, Status: status, Chats: c.Chats, PendingChats: c.Pending, FailedChats: c.Failed,
		Facts: c.Facts, Summaries: c.Summaries, Failure: c.Failure, CreatedAt: c.CreatedAt,
	}
}
