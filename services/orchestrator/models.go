package orchestrator

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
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

// profilesFile is the format of MODEL_PROFILES_FILE.
type profilesFile struct {
	// Models is keyed by provider/name.
	Models map[string]profileEntry `json:"models"`
}

type profileEntry struct {
	ContextTokens   int        `json:"contextTokens"`
	MaxOutputTokens int        `json:"maxOutputTokens"`
	Tools           *bool      `json:"tools"`
	API             domain.API `json:"api"`
	ReasoningEffort string     `json:"reasoningEffort"`
}

// readProfiles returns the profiles in a file, which is optional, or all that is wrong with it.
func readProfiles(path string) (map[domain.Model]domain.Profile, []string) {
	if path == "" {
		return nil, nil
	}
	file, err := decodeProfiles(path)
	if err != nil {
		return nil, []string{"MODEL_PROFILES_FILE cannot be read: " + err.Error()}
	}
	profiles := map[domain.Model]domain.Profile{}
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(file.Models)) {
		entry, model := file.Models[name], domain.ParseModel(name, "")
		if err := entry.check(model); err != nil {
			problems = append(problems, fmt.Sprintf("MODEL_PROFILES_FILE: %q %v", name, err))
		}
		profiles[model] = domain.Profile{
			ContextTokens: entry.ContextTokens, MaxOutputTokens: entry.MaxOutputTokens,
			NoTools: entry.Tools != nil && !*entry.Tools, API: entry.API, ReasoningEffort: entry.ReasoningEffort,
		}
	}
	return profiles, problems
}

func decodeProfiles(path string) (file profilesFile, err error) {
	source, err := os.Open(path)
	if err != nil {
		return file, err
	}
	defer source.Close()
	decoder := json.NewDecoder(source)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&file)
	return file, err
}

func (e profileEntry) check(model domain.Model) error {
	switch {
	case model.Provider == "" || model.Name == "":
		return errors.New("must be named anthropic/MODEL or openai/MODEL")
	case e.ContextTokens != 0 && e.ContextTokens < minWindow:
		return fmt.Errorf("needs contextTokens of at least %d", minWindow)
	case e.MaxOutputTokens < 0:
		return errors.New("needs a positive maxOutputTokens")
	case e.API != "" && e.API != domain.APIChat && e.API != domain.APIResponses:
		return errors.New("needs an api of chat or responses")
	case model.Provider != domain.ProviderOpenAI && (e.API != "" || e.ReasoningEffort != ""):
		return errors.New("cannot have api or reasoningEffort, which are for openai models")
	}
	return nil
}
