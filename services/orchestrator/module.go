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
	"github.com/threadkeep/threadkeep/services/orchestrator/data/metrics"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// jobPause is how often a replica looks for jobs that are due.
const jobPause = 250 * time.Millisecond

// Module runs turns and serves their routes. It needs a domain.IChatGateway,
// a domain.IJobGateway, a domain.IMemoryGateway and a domain.IRecallGateway.
var Module = fx.Module("orchestrator",
	settings.Provide[Settings](),
	tracing,
	outsideTools,
	ProvideTools(domain.MemoryTools),
	fx.Provide(
		fx.Annotate(metrics.New, fx.As(new(domain.IMetricsGateway))),
		fx.Annotate(domain.NewToolbox, fx.ParamTags(`group:"brain tools"`)),
		newModels,
		newServices,
		domain.NewConversations,
	),
	httpapi.Provide(NewController),
	httpapi.Provide(NewSimpleController),
	health.Provide(modelChecks),
	fx.Invoke(runJobs),
)

// ProvideTools registers a constructor that returns brain tools, as []domain.Tool.
func ProvideTools(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.ResultTags(`group:"brain tools,flatten"`)))
}

type serviceParts struct {
	fx.In

	Lifecycle fx.Lifecycle
	Settings  Settings
	Log       *slog.Logger
	Chats     domain.IChatGateway
	Recaller  domain.IRecallGateway
	Outside   domain.IOutsideToolGateway
	Traces    domain.ITraceGateway
	Metrics   domain.IMetricsGateway
	Models    *domain.Models
	Toolbox   *domain.Toolbox
	Queue     domain.IJobGateway
	Extractor *domain.Extractor `optional:"true"`
}

func newServices(p serviceParts) (*domain.Service, *domain.Jobs) {
	parts := domain.Parts{
		Chats: p.Chats, Recaller: p.Recaller, Outside: p.Outside, Traces: p.Traces, Metrics: p.Metrics,
		Models: p.Models, Toolbox: p.Toolbox, Queue: p.Queue, Limits: p.Settings.limits(), Log: p.Log,
	}
	service, jobs := domain.NewService(parts), domain.NewJobs(parts, p.Extractor)
	p.Lifecycle.Append(fx.StopHook(jobs.Stop))
	p.Lifecycle.Append(fx.StopHook(service.Stop))
	return service, jobs
}

func runJobs(lifecycle fx.Lifecycle, jobs *domain.Jobs, log *slog.Logger) {
	background.Loop(lifecycle, log, "start model jobs", jobPause, jobs.StartDue)
}
