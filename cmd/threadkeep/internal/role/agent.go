package role

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/agent"
	"github.com/threadkeep/threadkeep/services/agent/agents"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	orchestrator "github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// agentStore runs beside the chat slice, whose hand-offs and exports read it.
var agentStore = fx.Options(agent.Module, bind[chat.IAgentGateway, *agents.Service]())

var (
	agentsTogether = fx.Options(
		bind[orchestrator.IAgentGateway, *agents.Turns](),
		bind[orchestrator.IUsageGateway, *agents.Turns](),
		bind[orchestrator.IPauseGateway, *agents.Turns](),
		bind[orchestrator.IEndingGateway, *agents.Turns](),
	)
	agentsApart = fx.Options(
		fx.Provide(func(client chatClient) *agent.Remote { return agent.NewRemote(client.Client) }),
		bind[orchestrator.IAgentGateway, *agent.Remote](),
		bind[orchestrator.IUsageGateway, *agent.Remote](),
		bind[orchestrator.IPauseGateway, *agent.Remote](),
		bind[orchestrator.IEndingGateway, *agent.Remote](),
	)
)
