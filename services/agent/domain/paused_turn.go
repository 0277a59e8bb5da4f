package domain

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// PausedTurn is what a chat's turn needs to go on after its caller has run some tools.
type PausedTurn struct {
	ChatID string
	// State is the orchestrator's own, and is empty if no turn is paused.
	State []byte
}

// IPausedTurnGateway stores one paused turn for each chat. It goes with its chat.
type IPausedTurnGateway interface {
	// SetPaused replaces the chat's paused turn. An empty state removes it.
	SetPaused(ctx context.Context, tenant access.Tenant, paused PausedTurn) error
	Paused(ctx context.Context, tenant access.Tenant, chatID string) (PausedTurn, error)
	// DropOldPaused removes those that have waited for a day.
	DropOldPaused(ctx context.Context) error
}
