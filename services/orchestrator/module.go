// Package orchestrator is the slice for turns, brain tools and model jobs.
package orchestrator

import (
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/background"
	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/orchestrator/chatcontext"
	"github.com/threadkeep/threadkeep/services/orchestrator/completions"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/metrics"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/extraction"
	"github.com/threadkeep/threadkeep/services/orchestrator/jobs"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
	"github.com/threadkeep/threadkeep/services/orchestrator/turn"
	"github.com/threadkeep/threadkeep/services/orchestrator/usage"
)

// jobPause is how often a replica looks for jobs that are due.
const jobPause = 250 * time.Millisecond

// Module runs turns and serves their routes. It needs the agent, chat and
// memory gateways that domain/gateways.go declares.
var Module = fx.Module("orchestrator",
	settings.Provide[Settings](),
	traceOptions,
	mcpOptions,
	ProvideTools(func(search domain.IMemoryGateway, blocks domain.IRecallGateway, s Settings) []domain.Tool {
		return tools.Memory(search, blocks, s.MemoryTokens)
	}),
	fx.Provide(
		fx.Annotate(metrics.New, fx.As(new(domain.IMetricsGateway))),
		fx.Annotate(tools.NewToolbox, fx.ParamTags(`group:"brain tools"`)),
		usage.NewMeters,
		newModels,
		newServices,
		turn.NewConversations,
		newCompletions,
	),
	httpapi.Provide(NewController),
	httpapi.Provide(NewCompletionsController),
	httpapi.Provide(NewSimpleController),
	health.Provide(modelChecks),
	fx.Invoke(runJobs),
)

// ProvideTools registers a constructor that returns brain tools, as []domain.Tool.
func ProvideTools(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.ResultTags(`group:"brain tools,flatten"`)))
}

type deps struct {
	fx.In

	Settings       Settings
	Log            *slog.Logger
	Agents         domain.IAgentGateway
	Pauses         domain.IPauseGateway
	Chats          domain.IChatGateway
	Messages       domain.IMessageGateway
	Pins           domain.IPinGateway
	Files          domain.IFileGateway
	Leases         domain.ILeaseGateway
	Steps          domain.IStepGateway
	Queue          domain.IJobGateway
	Consolidations domain.IConsolidationGateway
	Recaller       domain.IRecallGateway
	Outside        domain.IOutsideToolGateway
	Traces         domain.ITraceGateway
	Metrics        domain.IMetricsGateway
	Meters         *usage.Meters
	Models         *llm.Models
	Toolbox        *tools.Toolbox
	Extractor      *extraction.Extractor `optional:"true"`
}

func newServices(lifecycle fx.Lifecycle, d deps) (*turn.Service, *jobs.Runner) {
	turns := turn.NewService(turn.Deps{
		Agents: d.Agents, Pauses: d.Pauses, Steps: d.Steps, Pins: d.Pins, Files: d.Files, Meters: d.Meters,
		Chats: d.Chats, Messages: d.Messages, Leases: d.Leases, Queue: d.Queue, Recaller: d.Recaller, Outside: d.Outside,
		Traces: d.Traces, Metrics: d.Metrics, Models: d.Models, Toolbox: d.Toolbox, Limits: d.Settings.limits(), Log: d.Log,
	})
	runner := jobs.NewRunner(jobs.Deps{
		Agents: d.Agents, Meters: d.Meters,
		Chats: d.Chats, Messages: d.Messages, Leases: d.Leases, Queue: d.Queue, Consolidations: d.Consolidations,
		Traces: d.Traces, Metrics: d.Metrics, Models: d.Models, Extractor: d.Extractor, Limits: d.Settings.limits(), Log: d.Log,
	})
	lifecycle.Append(fx.StopHook(runner.Stop))
	lifecycle.Append(fx.StopHook(turns.Stop))
	return turns, runner
}

func newCompletions(d deps, turns *turn.Service, endings domain.IEndingGateway) (*completions.Service, *chatcontext.Builder) {
	return completions.NewService(completions.Deps{Turns: turns, Chats: d.Chats, Messages: d.Messages, Endings: endings, Log: d.Log}),
		chatcontext.NewBuilder(chatcontext.Deps{Pins: d.Pins, Files: d.Files, Agents: d.Agents, Store: d.Messages, Recaller: d.Recaller, Limits: d.Settings.limits(), Log: d.Log})
}

func runJobs(lifecycle fx.Lifecycle, runner *jobs.Runner, log *slog.Logger) {
	background.Loop(lifecycle, log, "start model jobs", jobPause, runner.StartDue)
}
