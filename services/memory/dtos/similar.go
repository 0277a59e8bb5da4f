package dtos

import (
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// FindSimilar asks for the chats that are most like one.
type FindSimilar struct {
	ChatID string             `path:"id"`
	Scope  domain.SearchScope `query:"scope" enum:"user,agent,peer" doc:"As in a search by the chat's agent and user."`
	Limit  int                `query:"limit" minimum:"1" maximum:"50" default:"10"`
}

// SimilarChat is a chat on the same subjects as another.
type SimilarChat struct {
	ChatID    string  `json:"chatId"`
	AgentID   string  `json:"agentId"`
	UserID    string  `json:"userId"`
	Title     string  `json:"title,omitempty"`
	Relevance float64 `json:"relevance" doc:"From 0 to 1."`
	Excerpt   string  `json:"excerpt" doc:"From its message that is most alike."`
	Seq       int64   `json:"seq" doc:"That message's."`
}

// FromSimilar maps a chat's best hit to the wire.
func FromSimilar(hit domain.Hit) SimilarChat {
	return SimilarChat{
		ChatID: hit.ChatID, AgentID: hit.AgentID, UserID: hit.UserID, Title: hit.ChatTitle, Relevance: hit.Relevance, Excerpt: hit.Text, Seq: hit.Seq,
	}
}
