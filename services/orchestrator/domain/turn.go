package domain

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/msgformat"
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
	// DegradedPinned means that the chat's pins were cut to fit.
	DegradedPinned = "pinned"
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
	// DegradedSampling means that the model refused top_p, seed, a penalty or the reasoning effort.
	DegradedSampling = "sampling"
	// DegradedToolChoice means that the model did not make the call that it was told to.
	DegradedToolChoice = "tool_choice"
	// DegradedImages means that the provider refused the prompt's images, and got only their names.
	DegradedImages = "images"
	// DegradedFiles means that a file in the message was cut to fit, or could not be read.
	DegradedFiles = "files"
	// DegradedPause means that a turn went on from its chat's messages alone, since what it had kept for the pause was gone.
	DegradedPause = "pause"
)

// TurnInput asks for a reply. It has a Transcript, or one of Message, Regenerate and ToolResults.
type TurnInput struct {
	// ChatID is empty to open a chat for AgentID and UserID.
	ChatID     string
	AgentID    string
	UserID     string
	Message    chat.Content
	ExternalID string
	// ParentSeq is the message that Message follows, or with Regenerate the one to answer again. Nil means the last.
	ParentSeq   *int64
	Regenerate  bool
	ToolResults []ToolResult
	Transcript  *Transcript
	// Name, Metadata and Now are the message's. The zone of Now is the user's.
	Name     string
	Metadata json.RawMessage
	Now      time.Time
	// Stream says that somebody reads the turn's events.
	Stream bool
	Overrides
}

// ToolResult is a caller's answer to a call of one of its own tools.
type ToolResult struct {
	CallID  string
	Result  json.RawMessage
	IsError bool
}

// Overrides is what a turn sets in place of its agent's record. A restricted key may set none of it.
type Overrides struct {
	System     string
	Model      string
	MCPServers []string
	// Tools are the caller's own, which it runs itself.
	Tools []ToolSpec
	Options
}

// IsZero reports whether nothing is set.
func (o Overrides) IsZero() bool {
	return o.System == "" && o.Model == "" && len(o.MCPServers)+len(o.Tools) == 0 && reflect.ValueOf(o.Options).IsZero()
}

// DefaultsOf returns what an agent's record says of the fields that a turn can override.
func DefaultsOf(d agent.Definition) Overrides {
	return Overrides{
		System: d.System, Model: d.Model, MCPServers: d.MCPServers,
		Options: Options{Temperature: d.Temperature, MaxOutputTokens: d.MaxOutputTokens},
	}
}

// Over returns the overrides, with what they leave open taken from others.
func (o Overrides) Over(under Overrides) Overrides {
	o.System, o.Model = cmp.Or(o.System, under.System), cmp.Or(o.Model, under.Model)
	o.Temperature, o.MaxOutputTokens = cmp.Or(o.Temperature, under.Temperature), cmp.Or(o.MaxOutputTokens, under.MaxOutputTokens)
	o.ToolChoice, o.Format = cmp.Or(o.ToolChoice, under.ToolChoice), cmp.Or(o.Format, under.Format)
	if o.MCPServers == nil {
		o.MCPServers = under.MCPServers
	}
	if o.Tools == nil {
		o.Tools = under.Tools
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
	// ToolRequested is a call that is left to the caller.
	ToolRequested ToolStatus = "requested"
)

// Event is a step of a running turn: a piece of the reply or of the model's reasoning, or news of a tool call. It has one of the three.
type Event struct {
	Token     string
	Reasoning string
	Tool      chat.ToolRef
	// Arguments is set with a Tool that the caller is to run.
	Arguments json.RawMessage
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
	return m.Kind == chat.KindMessage && m.Role == chat.RoleAssistant && (m.Status == chat.StatusComplete || m.Status == chat.StatusAwaitingTools)
}

// PendingCalls returns the calls that a reply has left to the caller.
func PendingCalls(reply chat.Message) (calls []msgformat.Part) {
	if reply.Role != chat.RoleAssistant || reply.Status != chat.StatusAwaitingTools {
		return nil
	}
	for _, part := range reply.Content.Parts {
		switch part.Type {
		case msgformat.ToolCall:
			calls = append(calls, part)
		case msgformat.ToolResult:
			calls = slices.DeleteFunc(calls, func(call msgformat.Part) bool { return call.ID == part.CallID })
		}
	}
	return calls
}
