package tracing

import (
	"time"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// spanKey is what a selection looks at, named as Langfuse's API names it.
type spanKey struct {
	TraceID   string    `json:"traceId"`
	UserID    string    `json:"userId"`
	SessionID string    `json:"sessionId"`
	StartTime time.Time `json:"startTime"`
}

// filter is a domain.SpanSelection in those terms. Its zero fields match any.
type filter struct {
	traceID, userID, sessionID string
	from, before               time.Time
}

func toFilter(selection domain.SpanSelection) filter {
	f := filter{traceID: selection.TraceID, from: selection.From, before: selection.Before}
	if selection.UserID != "" {
		f.userID = userID(selection.Tenant, selection.UserID)
	}
	if selection.ChatID != "" || selection.AgentID != "" {
		f.sessionID = sessionID(selection.Tenant, selection.AgentID, selection.ChatID)
	}
	return f
}

func (f filter) matches(span spanKey) bool {
	return (f.traceID == "" || f.traceID == span.TraceID) &&
		(f.userID == "" || f.userID == span.UserID) &&
		(f.sessionID == "" || f.sessionID == span.SessionID) &&
		!span.StartTime.Before(f.from) &&
		(f.before.IsZero() || span.StartTime.Before(f.before))
}
