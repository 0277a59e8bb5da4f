package agent

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/agents"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

var (
	turnCalls rpc.Calls[*agents.Turns]

	setupCall     = rpc.Query(&turnCalls, "agent/setup", (*agents.Turns).Setup)
	chargeCall    = rpc.Command(&turnCalls, "agent/charge", (*agents.Turns).Charge)
	setPausedCall = rpc.Command(&turnCalls, "agent/setPaused", (*agents.Turns).SetPaused)
	pausedCall    = rpc.Query(&turnCalls, "agent/paused", (*agents.Turns).Paused)

	setEndingsCall    = rpc.Command(&turnCalls, "agent/setEndings", (*agents.Turns).SetEndings)
	chatsByEndingCall = rpc.Query(&turnCalls, "agent/chatsByEnding", (*agents.Turns).ChatsByEnding)
)

// Remote is [agents.Turns] for an orchestrator that runs apart.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Setup is [agents.Turns.Setup].
func (r *Remote) Setup(ctx context.Context, caller access.Caller, in domain.SetupQuery) (domain.Setup, error) {
	return setupCall(ctx, r.client, caller, in)
}

// Charge is [agents.Turns.Charge].
func (r *Remote) Charge(ctx context.Context, caller access.Caller, in domain.Charge) error {
	return chargeCall(ctx, r.client, caller, in)
}

// SetPaused is [agents.Turns.SetPaused].
func (r *Remote) SetPaused(ctx context.Context, caller access.Caller, in domain.PausedTurn) error {
	return setPausedCall(ctx, r.client, caller, in)
}

// Paused is [agents.Turns.Paused].
func (r *Remote) Paused(ctx context.Context, caller access.Caller, chatID string) (domain.PausedTurn, error) {
	return pausedCall(ctx, r.client, caller, chatID)
}

// SetEndings is [agents.Turns.SetEndings].
func (r *Remote) SetEndings(ctx context.Context, caller access.Caller, in domain.Endings) error {
	return setEndingsCall(ctx, r.client, caller, in)
}

// ChatsByEnding is [agents.Turns.ChatsByEnding].
func (r *Remote) ChatsByEnding(ctx context.Context, caller access.Caller, in domain.EndingQuery) ([]string, error) {
	return chatsByEndingCall(ctx, r.client, caller, in)
}
