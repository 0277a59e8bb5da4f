package domain

import (
	"context"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// ITraceStoreGateway deletes traces from wherever they are kept.
type ITraceStoreGateway interface {
	// Purge starts deleting every trace that has a span in one of the selections,
	// and reports which selections had any. Deleting may take minutes, and a span
	// may arrive late: only a later Purge that finds nothing shows that they are gone.
	Purge(ctx context.Context, selections []SpanSelection) (found []bool, err error)
	// Lag is how long a span that has ended may stay invisible to Purge.
	Lag() time.Duration
}

// ITraceLinkGateway is the chat store, which makes the links to traces.
type ITraceLinkGateway interface {
	SetTraceProject(ctx context.Context, id string) error
}

// SpanSelection picks spans. Its zero fields match any.
type SpanSelection struct {
	Tenant access.Tenant
	// ChatID picks a chat's spans. AgentID is used only without it, and picks
	// the agent's tool calls from outside any chat.
	ChatID  string
	AgentID string
	UserID  string
	TraceID string
	// From and Before bound the spans' start.
	From, Before time.Time
}

// Purge implements [ITraceStoreGateway]: where nothing is recorded, nothing is found.
func (NoTraces) Purge(_ context.Context, selections []SpanSelection) ([]bool, error) {
	return make([]bool, len(selections)), nil
}

// Lag implements [ITraceStoreGateway].
func (NoTraces) Lag() time.Duration { return 0 }
