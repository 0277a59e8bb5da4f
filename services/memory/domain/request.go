package domain

import (
	"encoding/json"
	"time"

	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// SearchScope is how far a search looks beyond one agent's chats with one user.
type SearchScope string

// The values of a search's scope field.
const (
	ScopeUser  SearchScope = "user"
	ScopeAgent SearchScope = "agent"
	ScopePeer  SearchScope = "peer"
)

// The limits of a search.
const (
	DefaultLimit = 10
	MaxLimit     = 50
	// MaxDepth bounds a search's offset and limit together.
	MaxDepth       = 200
	MaxContext     = 5
	MaxQueryLength = 16_000
	MaxWait        = 30 * time.Second
)

// SearchInput is a request to search. Only AgentID is required, unless the caller is bound to one.
type SearchInput struct {
	AgentID string      `json:"agentId"`
	UserID  string      `json:"userId"`
	Query   string      `json:"query"`
	Scope   SearchScope `json:"scope"`
	Limit   int         `json:"limit"`
	Filter  Filter      `json:"filter"`
	Offset  int         `json:"offset,omitempty"`
	// Metadata is a JSON object of the values that a hit, or its chat, must have.
	Metadata     json.RawMessage `json:"metadata,omitempty"`
	MinRelevance float64         `json:"minRelevance,omitempty"`
	// Now is the time that relative dates in the query refer to, in the user's time zone.
	Now time.Time `json:"now,omitzero"`
	// Context is the number of neighbouring messages to attach on each side of a hit.
	Context int `json:"context"`
	// Wait is how long to wait for the scope's earlier changes to be indexed.
	// If it is set, even to zero, the result says whether they were.
	Wait *time.Duration `json:"wait,omitempty"`
	// Disable lists ranking signals to leave out, to measure what each one earns.
	Disable []rank.Signal `json:"disable,omitempty"`
}

// SearchResult is the reply to a search.
type SearchResult struct {
	Hits     []Hit         `json:"hits"`
	Degraded []Degradation `json:"degraded"`
	// Fresh answers SearchInput.Wait, and is nil without it.
	Fresh *bool `json:"fresh,omitempty"`
}

// GetInput names a message in one agent's chats with one user.
type GetInput struct {
	AgentID string `json:"agentId"`
	UserID  string `json:"userId"`
	ChatID  string `json:"chatId"`
	Seq     int64  `json:"seq"`
	// Context is the number of neighbouring messages to attach on each side.
	Context int `json:"context"`
}

// GetResult is a whole message and its neighbours, in order of seq. Long neighbours are cut.
type GetResult struct {
	Message Item        `json:"message"`
	Context []Neighbour `json:"context,omitempty"`
}

// ClearInput names the agent and the user whose memory is cleared.
type ClearInput struct {
	AgentID string
	UserID  string
}

// SimilarInput asks for the chats that are most like one.
type SimilarInput struct {
	ChatID string
	Scope  SearchScope
	Limit  int
}
