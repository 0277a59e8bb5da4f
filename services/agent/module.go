// Package agent is the slice for agents' records, the tokens that they spend, and their paused turns.
package agent

import (
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/background"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/agent/agents"
	"github.com/threadkeep/threadkeep/services/agent/data/postgres"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

const dropPause = 10 * time.Minute

// Module stores agents in the chat database, and serves their routes. It offers *agents.Service and *agents.Turns to others.
var Module = fx.Module("agent",
	fx.Provide(fx.Private,
		fx.Annotate(postgres.NewGateway,
			fx.As(new(domain.IAgentGateway)), fx.As(new(domain.IUsageGateway)), fx.As(new(domain.IPausedTurnGateway)), fx.As(new(domain.IEndingGateway))),
	),
	fx.Provide(agents.NewService, agents.NewTurns),
	httpapi.Provide(NewController),
	fx.Invoke(turnCalls.Serve, dropOldPausedTurns),
)

func dropOldPausedTurns(lifecycle fx.Lifecycle, paused domain.IPausedTurnGateway, log *slog.Logger) {
	background.Loop(lifecycle, log, "drop old paused turns", dropPause, paused.DropOldPaused)
}
