// Package orchestrator is the slice for turns, brain tools and model jobs.
package orchestrator

import (
	"log/slog"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/pkg/health"
	"github.com/threadkeep/threadkeep/pkg/httpapi"
	"github.com/threadkeep/threadkeep/pkg/settings"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/metrics"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Module runs turns and serves their routes. It needs a domain.IChatGateway,
// a domain.IMemoryGateway and a domain.IRecallGateway.
var Module = fx.Module("orchestrator",
	settings.Provide[Settings](),
	tracing,
	outsideTools,
	ProvideTools(domain.MemoryTools),
	fx.Provide(
		fx.Annotate(metrics.New, fx.As(new(domain.IMetricsGateway))),
		fx.Annotate(domain.NewToolbox, fx.ParamTags(`group:"brain tools"`)),
		newModels,
		newJobs,
		newService,
		domain.NewConversations,
	),
	httpapi.Provide(NewController),
	httpapi.Provide(NewSimpleController),
	health.Provide(modelChecks),
)

// ProvideTools registers a constructor that returns brain tools, as []domain.Tool.
func ProvideTools(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.ResultTags(`group:"brain tools,flatten"`)))
}

// ProvideObserver registers a constructor that returns a domain.IChatObserver.
func ProvideObserver(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(domain.IChatObserver)), fx.ResultTags(`group:"chat observers"`)))
}

func newJobs(lifecycle fx.Lifecycle, chats domain.IChatGateway, traces domain.ITraceGateway, metrics domain.IMetricsGateway, log *slog.Logger) *domain.Jobs {
	jobs := domain.NewJobs(chats, traces, metrics, log)
	lifecycle.Append(fx.StopHook(jobs.Stop))
	return jobs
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
	Jobs      *domain.Jobs
	Observers []domain.IChatObserver `group:"chat observers"`
}

func newService(p serviceParts) *domain.Service {
	service := domain.NewService(domain.Parts{
		Chats: p.Chats, Recaller: p.Recaller, Outside: p.Outside, Traces: p.Traces, Metrics: p.Metrics,
		Models: p.Models, Toolbox: p.Toolbox, Jobs: p.Jobs, Observers: p.Observers,
		Limits: p.Settings.limits(), Log: p.Log,
	})
	p.Lifecycle.Append(fx.StopHook(service.Stop))
	return service
}
