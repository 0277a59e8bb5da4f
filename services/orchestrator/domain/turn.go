package domain

import (
	"slices"
	"time"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// Degraded lists what a piece of work had to do without.
type Degraded []string

// Add adds the names that the list lacks.
func (d *Degraded) Add(names ...string) {
	for _, name := range names {
		if !slices.Contains(*d, name) {
			*d = append(*d, name)
		}
	}
}

// What a turn's degraded list can hold, besides what memory reports.
const (
	// DegradedMemory means that recall or a memory tool could not reach memory,
	// or that the window had room for the pinned facts alone.
	DegradedMemory = "memory"
	// DegradedHistory means that the window forced out history that no summary holds.
	DegradedHistory = "history"
	// DegradedTools means that the model was offered no tools.
	DegradedTools = "tools"
	// DegradedMCP means that one of the requested tool servers did not answer.
	DegradedMCP = "mcp"
	// DegradedToolLimit means that the model was made to answer without further calls.
	DegradedToolLimit = "tool_limit"
	// DegradedFallback means that a model other than the first choice answered.
	DegradedFallback = "fallback"
	// DegradedOutput means that the provider cut the reply at its output limit or filter.
	DegradedOutput = "output"
)

// TurnInput is a user's message for the agent to answer.
type TurnInput struct {
	// ChatID is empty to open a chat for AgentID and UserID.
	ChatID     string
	AgentID    string
	UserID     string
	Message    chat.Content
	ExternalID string
	System     string
	Model      string
	MCPServers []string
}

// TurnResult is a stored exchange. The reply is interrupted if the turn was cancelled.
type TurnResult struct {
	UserMessage chat.Message
	Reply       chat.Message
	Degraded    []string
}

// ToolStatus is how far a tool call has come.
type ToolStatus string

// The statuses of a tool call.
const (
	ToolStarted   ToolStatus = "started"
	ToolCompleted ToolStatus = "completed"
	ToolFailed    ToolStatus = "failed"
)

// Event is a step of a running turn: a piece of the reply, or news of a tool call.
type Event struct {
	Token string
	// Tool is set instead of Token.
	Tool chat.ToolRef
}

// Limits bound each turn.
type Limits struct {
	// MaxHistory is how many messages a prompt holds before older ones are summarised.
	MaxHistory    int
	MemoryTokens  int
	MaxToolRounds int
	// MaxOpenTurns is per tenant.
	MaxOpenTurns int
	TurnTimeout  time.Duration
}

// KeptMessages is how many messages a summary leaves verbatim. Compacting by
// halves changes the prompt's prefix every few turns instead of in each.
func (l Limits) KeptMessages() int { return (l.MaxHistory + 1) / 2 }

// IsCompleteReply reports whether a message is a reply that was neither interrupted nor a notice.
func IsCompleteReply(m chat.Message) bool {
	return m.Kind == chat.KindMessage && m.Role == chat.RoleAssistant && m.Status == chat.StatusComplete
}
