package orchestrator

import (
	"errors"
	"log/slog"
	"strings"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/anthropic"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/builtin"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/openai"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
)

func newModels(lifecycle fx.Lifecycle, settings Settings, metrics domain.IMetricsGateway, log *slog.Logger) (*llm.Models, error) {
	profiles, problems := readProfiles(settings.ProfilesFile)
	if len(problems) > 0 {
		return nil, errors.New(strings.Join(problems, "; "))
	}
	client := modelhttp.NewClient()
	lifecycle.Append(fx.StopHook(client.CloseIdleConnections))

	gateways := map[domain.Provider]domain.IModelGateway{}
	if settings.hasProvider(domain.ProviderOpenAI) {
		gateways[domain.ProviderOpenAI] = openai.New(client, settings.OpenAIURL, settings.OpenAIKey)
	}
	if settings.hasProvider(domain.ProviderAnthropic) {
		gateways[domain.ProviderAnthropic] = anthropic.New(client, settings.AnthropicURL, settings.AnthropicKey)
	}
	if settings.BuiltinResponder {
		gateways[domain.ProviderBuiltin] = builtin.Responder{}
	}
	config := llm.Config{
		Default: settings.defaultModel(), Fallbacks: settings.fallbacks(),
		ContextTokens: settings.ContextTokens, Profiles: profiles, Gateways: gateways,
	}
	return llm.NewModels(config, llm.RetryPolicy{Retries: settings.Retries, StallTimeout: settings.StallTimeout}, metrics, log), nil
}

// modelChecks stays out of /readyz: a provider's outage must not take the brain
// tools and the chats' history down with it.
func modelChecks(models *llm.Models) []health.Check {
	return []health.Check{{
		Name:   "model provider",
		Remedy: "Check DEFAULT_MODEL_PROVIDER, DEFAULT_MODEL and FALLBACK_MODELS, and each provider's API key and base URL.",
		Run:    models.Check,
	}}
}
