package domain

import (
	"context"
	"sync"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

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

// Turn is a running turn. It never waits for its reader, and goes on without one.
type Turn struct {
	ChatID        string
	UserMessageID string

	cancel context.CancelCauseFunc
	news   chan struct{}
	done   chan struct{}
	result TurnResult
	err    error

	mu     sync.Mutex
	unread []Event
}

// News signals that Events has more to return.
func (t *Turn) News() <-chan struct{} { return t.news }

// Events returns the events since it was last called.
func (t *Turn) Events() []Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	events := t.unread
	t.unread = nil
	return events
}

// Done is closed once the outcome is stored and the chat is free again.
func (t *Turn) Done() <-chan struct{} { return t.done }

// Wait returns the outcome, or ctx's error while the turn goes on.
func (t *Turn) Wait(ctx context.Context) (TurnResult, error) {
	select {
	case <-t.done:
		return t.result, t.err
	case <-ctx.Done():
		return TurnResult{}, ctx.Err()
	}
}

// Cancel stops the turn, which then stores what it has as an interrupted reply.
func (t *Turn) Cancel() { t.cancel(errCancelled) }

func (t *Turn) publish(event Event) {
	t.mu.Lock()
	t.unread = append(t.unread, event)
	t.mu.Unlock()
	select {
	case t.news <- struct{}{}:
	default:
	}
}
