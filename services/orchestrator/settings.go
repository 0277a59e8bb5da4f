package orchestrator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// minWindow holds the system prompt, a short message and a short reply.
	minWindow = 512
	// maxHistory keeps a turn's first read of its chat to one page.
	maxHistory = 500

	defaultAnthropicModel = "claude-sonnet-5-5"
	defaultOpenAIModel    = "gpt-6.1-sol"
)

// Settings configure models and turns.
type Settings struct {
	// Provider is anthropic if empty, unless only OpenAI is set up.
	Provider     domain.Provider `env:"DEFAULT_MODEL_PROVIDER"`
	Model        string          `env:"DEFAULT_MODEL"`
	Fallbacks    []string        `env:"FALLBACK_MODELS"`
	ProfilesFile string          `env:"MODEL_PROFILES_FILE"`
	// BuiltinResponder answers turns while no model is set up.
	BuiltinResponder bool `env:"BUILTIN_RESPONDER" envDefault:"false"`

	AnthropicKey string `env:"ANTHROPIC_API_KEY"`
	AnthropicURL string `env:"ANTHROPIC_BASE_URL"`
	OpenAIKey    string `env:"OPENAI_API_KEY"`
	OpenAIURL    string `env:"OPENAI_BASE_URL"`

	Retries      int           `env:"MODEL_RETRIES" envDefault:"2"`
	StallTimeout time.Duration `env:"MODEL_STALL_TIMEOUT" envDefault:"5m"`

	ContextTokens int           `env:"CONTEXT_WINDOW_TOKENS" envDefault:"128000"`
	MaxHistory    int           `env:"MAX_CONVERSATION_HISTORY" envDefault:"20"`
	MemoryTokens  int           `env:"MEMORY_INJECTION_TOKENS" envDefault:"500"`
	MaxToolRounds int           `env:"MAX_TOOL_ROUNDS" envDefault:"8"`
	MaxOpenTurns  int           `env:"MAX_OPEN_TURNS" envDefault:"200"`
	TurnTimeout   time.Duration `env:"TURN_TIMEOUT" envDefault:"10m"`
}

// Problems lists what is wrong with the settings. Having no model is not a
// problem, since everything but turns works without one.
func (s Settings) Problems() []string {
	_, profileProblems := readProfiles(s.ProfilesFile)
	problems := slices.Concat(
		profileProblems,
		settings.CheckURL("ANTHROPIC_BASE_URL", s.AnthropicURL, "http", "https"),
		settings.CheckURL("OPENAI_BASE_URL", s.OpenAIURL, "http", "https"),
	)
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	check(s.Provider == "" || s.Provider == domain.ProviderAnthropic || s.Provider == domain.ProviderOpenAI,
		"DEFAULT_MODEL_PROVIDER must be anthropic or openai")
	for _, fallback := range s.fallbacks() {
		named := fallback.Provider != "" && fallback.Name != ""
		check(named, "FALLBACK_MODELS must list anthropic/MODEL or openai/MODEL, separated by commas")
		check(!named || s.hasProvider(fallback.Provider), "FALLBACK_MODELS names %s, which needs %s", fallback, fallback.Provider.Setup())
	}
	check(s.Retries >= 0 && s.Retries <= 10, "MODEL_RETRIES must be 0 to 10")
	check(s.StallTimeout > 0, "MODEL_STALL_TIMEOUT must be positive")
	check(s.ContextTokens >= minWindow, "CONTEXT_WINDOW_TOKENS must be at least %d", minWindow)
	check(s.MaxHistory >= 1 && s.MaxHistory <= maxHistory, "MAX_CONVERSATION_HISTORY must be 1 to %d", maxHistory)
	check(s.MemoryTokens >= 0, "MEMORY_INJECTION_TOKENS must not be negative")
	check(s.MaxToolRounds >= 1 && s.MaxToolRounds <= 50, "MAX_TOOL_ROUNDS must be 1 to 50")
	check(s.MaxOpenTurns >= 1, "MAX_OPEN_TURNS must be at least 1")
	check(s.TurnTimeout > 0, "TURN_TIMEOUT must be positive")
	return problems
}

func (s Settings) hasProvider(provider domain.Provider) bool {
	if provider == domain.ProviderOpenAI {
		return s.OpenAIKey != "" || s.OpenAIURL != ""
	}
	return s.AnthropicKey != ""
}

func (s Settings) defaultModel() domain.Model {
	provider := s.Provider
	if provider == "" && s.hasProvider(domain.ProviderOpenAI) && !s.hasProvider(domain.ProviderAnthropic) {
		provider = domain.ProviderOpenAI
	}
	provider = cmp.Or(provider, domain.ProviderAnthropic)
	switch {
	case s.Model != "" && s.Provider != "":
		// The name is the provider's whole, as in OpenRouter's "anthropic/claude-opus-5".
		return domain.Model{Provider: provider, Name: s.Model}
	case s.Model != "":
		return domain.ParseModel(s.Model, provider)
	case provider == domain.ProviderAnthropic:
		return domain.Model{Provider: provider, Name: defaultAnthropicModel}
	case s.OpenAIURL == "":
		return domain.Model{Provider: provider, Name: defaultOpenAIModel}
	default:
		// Nobody can guess what a compatible server has loaded.
		return domain.Model{Provider: provider}
	}
}

func (s Settings) fallbacks() []domain.Model {
	var models []domain.Model
	for _, name := range s.Fallbacks {
		if name = strings.TrimSpace(name); name != "" {
			models = append(models, domain.ParseModel(name, ""))
		}
	}
	return models
}

func (s Settings) limits() domain.Limits {
	return domain.Limits{
		MaxHistory: s.MaxHistory, MemoryTokens: s.MemoryTokens, MaxToolRounds: s.MaxToolRounds,
		MaxOpenTurns: s.MaxOpenTurns, TurnTimeout: s.TurnTimeout,
	}
}
