package orchestrator

import (
	"log/slog"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/builtin"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/openai"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

func newModels(lifecycle fx.Lifecycle, settings Settings, metrics domain.IMetricsGateway, log *slog.Logger) *domain.Models {
	client := modelhttp.NewClient()
	lifecycle.Append(fx.StopHook(client.CloseIdleConnections))

	gateways := map[domain.Provider]domain.IModelGateway{}
	if settings.hasProvider(domain.ProviderOpenAI) {
		gateways[domain.ProviderOpenAI] = openai.New(client, settings.OpenAIURL, settings.OpenAIKey)
	}
	if settings.BuiltinResponder {
		gateways[domain.ProviderBuiltin] = builtin.Responder{}
	}
	catalog := domain.Catalog{
		Default: settings.defaultModel(), Fallbacks: settings.fallbacks(),
		ContextTokens: settings.ContextTokens, Gateways: gateways,
	}
	return domain.NewModels(catalog, domain.Patience{Retries: settings.Retries, StallTimeout: settings.StallTimeout}, metrics, log)
}
