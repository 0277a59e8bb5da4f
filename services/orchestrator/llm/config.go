package llm

import (
	"cmp"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// defaultOutputTokens is within the limit of nearly every model.
	defaultOutputTokens = 8192
	// thinkingOutputTokens is for the models whose thinking counts against the limit.
	thinkingOutputTokens = 32_000
)

// thinks matches the hosted models that think unasked, all of which take thinkingOutputTokens.
var thinks = regexp.MustCompile(`claude-[a-z]+-[5-9]|(^|/)(gpt-[5-9][.\d]*($|-[^c]|-codex)|o\d)|gemini-(2\.5|[3-9])|deepseek-(reasoner|v[4-9])`)

// builtinProfile has room for any message, since no model reads the prompt.
var builtinProfile = domain.Profile{Model: domain.Model{Provider: domain.ProviderBuiltin, Name: "responder"}, ContextTokens: 1 << 20, MaxOutputTokens: defaultOutputTokens}

// Config is the operator's choice of models.
type Config struct {
	// Default has an empty name when no model is set.
	Default   domain.Model
	Fallbacks []domain.Model
	Profiles  map[domain.Model]domain.Profile
	// ContextTokens is the window of a model whose profile gives none.
	ContextTokens int
	// Gateways holds only the providers that are set up.
	Gateways map[domain.Provider]domain.IModelGateway

	// windows holds a reportedWindow for each model whose server has a smaller one than is set here.
	windows *sync.Map
}

// windowLifetime is how soon it is noticed that a server was given a larger window.
const windowLifetime = 10 * time.Minute

type reportedWindow struct {
	tokens int
	at     time.Time
}

// profile returns the model's profile with its defaults filled in.
func (c Config) profile(model domain.Model) domain.Profile {
	p := c.Profiles[model]
	p.Model = model
	p.ContextTokens = cmp.Or(p.ContextTokens, c.ContextTokens)
	stored, _ := c.windows.Load(model)
	if reported, ok := stored.(reportedWindow); ok && time.Since(reported.at) < windowLifetime {
		p.ContextTokens = min(p.ContextTokens, reported.tokens)
	}
	output := defaultOutputTokens
	if thinks.MatchString(model.Name) {
		output = thinkingOutputTokens
	}
	p.MaxOutputTokens = min(cmp.Or(p.MaxOutputTokens, min(output, p.ContextTokens/4)), p.ContextTokens/2)
	return p
}

// Chain returns the models to try, in order. An empty name means the default.
func (m *Models) Chain(name string) ([]domain.Profile, error) {
	c := m.config
	first := c.Default
	if name != "" {
		if first = domain.ParseModel(name, c.Default.Provider); first.Name == "" {
			return nil, apperr.Field("model", "must name a model after the provider")
		}
	}
	switch {
	case c.Gateways[first.Provider] == nil:
		return nil, domain.ErrNoModel.Saying("No model is set up. Set %s, or choose another DEFAULT_MODEL_PROVIDER, and set DEFAULT_MODEL.",
			first.Provider.Setup())
	case first.Name == "":
		return nil, domain.ErrNoModel.Saying("No model is chosen. Set DEFAULT_MODEL.")
	}
	chain := []domain.Profile{c.profile(first)}
	for _, fallback := range c.Fallbacks {
		if fallback != first {
			chain = append(chain, c.profile(fallback))
		}
	}
	return chain, nil
}

// TurnChain is Chain, with the built-in responder standing in for a missing default.
// An outputTokens that is not zero replaces each model's room for a reply, within the limit that its profile sets.
func (m *Models) TurnChain(name string, outputTokens int) ([]domain.Profile, error) {
	chain, err := m.Chain(name)
	if err != nil && name == "" && m.config.Gateways[domain.ProviderBuiltin] != nil {
		return []domain.Profile{builtinProfile}, nil
	}
	for i, model := range chain {
		if outputTokens > 0 {
			chain[i].MaxOutputTokens = min(outputTokens, cmp.Or(m.config.Profiles[model.Model].MaxOutputTokens, outputTokens), model.ContextTokens/2)
		}
	}
	return chain, err
}

// label is the model as metrics name it. Callers may name any model, and each
// new label would be a new series.
func (c Config) label(model domain.Model) domain.Model {
	_, profiled := c.Profiles[model]
	if !profiled && model != c.Default && model.Provider != domain.ProviderBuiltin && !slices.Contains(c.Fallbacks, model) {
		model.Name = "other"
	}
	return model
}
