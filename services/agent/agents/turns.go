package agents

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

// Turns serves the orchestrator's turns and jobs. It checks no binding, so nothing that it returns may go to a client as it is.
type Turns struct {
	agents  domain.IAgentGateway
	usage   domain.IUsageGateway
	paused  domain.IPausedTurnGateway
	endings domain.IEndingGateway
}

// NewTurns returns a Turns.
func NewTurns(agents domain.IAgentGateway, usage domain.IUsageGateway, paused domain.IPausedTurnGateway, endings domain.IEndingGateway) *Turns {
	return &Turns{agents: agents, usage: usage, paused: paused, endings: endings}
}

// Setup returns an agent's definition, and how much of its quota a user has spent.
func (t *Turns) Setup(ctx context.Context, caller access.Caller, in domain.SetupQuery) (domain.Setup, error) {
	return t.agents.Setup(ctx, caller.Tenant, in)
}

// Charge adds to today's usage.
func (t *Turns) Charge(ctx context.Context, caller access.Caller, in domain.Charge) error {
	return t.usage.Charge(ctx, caller.Tenant, in)
}

// SetPaused replaces or removes a chat's paused turn.
func (t *Turns) SetPaused(ctx context.Context, caller access.Caller, in domain.PausedTurn) error {
	return t.paused.SetPaused(ctx, caller.Tenant, in)
}

// Paused returns a chat's paused turn, whose state is empty if there is none.
func (t *Turns) Paused(ctx context.Context, caller access.Caller, chatID string) (domain.PausedTurn, error) {
	return t.paused.Paused(ctx, caller.Tenant, chatID)
}

// SetEndings replaces the digests by which a chat is found.
func (t *Turns) SetEndings(ctx context.Context, caller access.Caller, in domain.Endings) error {
	return t.endings.SetEndings(ctx, caller.Tenant, in)
}

// ChatsByEnding returns the ids of the chats that may end in a certain way, the likeliest first.
func (t *Turns) ChatsByEnding(ctx context.Context, caller access.Caller, in domain.EndingQuery) ([]string, error) {
	return t.endings.ChatsByEnding(ctx, caller.Tenant, in)
}
