package domain

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	agent "github.com/threadkeep/threadkeep/services/agent/domain"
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
	// DegradedTemperature means that the model takes no temperature.
	DegradedTemperature = "temperature"
	// DegradedToolChoice means that the model did not make the call that it was told to.
	DegradedToolChoice = "tool_choice"
	// DegradedImages means that the provider refused the prompt's images, and got only their names.
	DegradedImages = "images"
)

// TurnInput is a user's message for the agent to answer.
type TurnInput struct {
	// ChatID is empty to open a chat for AgentID and UserID.
	ChatID     string
	AgentID    string
	UserID     string
	Message    chat.Content
	ExternalID string
	// Name, Metadata and Now are the message's. The zone of Now is the user's.
	Name     string
	Metadata json.RawMessage
	Now      time.Time
	// Stream says that somebody reads the turn's events.
	Stream bool
	Overrides
}

// Overrides is what a turn sets in place of its agent's record. A restricted key may set none of it.
type Overrides struct {
	System     string
	Model      string
	MCPServers []string
	Options
}

// IsZero reports whether nothing is set.
func (o Overrides) IsZero() bool {
	return o.System == "" && o.Model == "" && len(o.MCPServers) == 0 && o.Options == Options{}
}

// Over returns the overrides, with what they leave open taken from an agent's definition.
func (o Overrides) Over(defaults agent.Definition) Overrides {
	o.System, o.Model = cmp.Or(o.System, defaults.System), cmp.Or(o.Model, defaults.Model)
	o.Temperature, o.MaxOutputTokens = cmp.Or(o.Temperature, defaults.Temperature), cmp.Or(o.MaxOutputTokens, defaults.MaxOutputTokens)
	if o.MCPServers == nil {
		o.MCPServers = defaults.MCPServers
	}
	return o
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

// Event is a step of a running turn: a piece of the reply or of the model's reasoning, or news of a tool call. It has one of the three.
type Event struct {
	Token     string
	Reasoning string
	Tool      chat.ToolRef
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
