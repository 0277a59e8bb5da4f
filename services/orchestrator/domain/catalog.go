package domain

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

// Provider names an [IModelGateway].
type Provider string

// The providers. ProviderBuiltin is the responder that stands in for a model.
const (
	ProviderAnthropic Provider = "anthropic"
	ProviderOpenAI    Provider = "openai"
	ProviderBuiltin   Provider = "builtin"
)

// Setup names the settings that switch the provider on.
func (p Provider) Setup() string {
	if p == ProviderOpenAI {
		return "OPENAI_API_KEY or OPENAI_BASE_URL"
	}
	return "ANTHROPIC_API_KEY"
}

// Model names one provider's model.
type Model struct {
	Provider Provider
	Name     string
}

// ParseModel reads "provider/name" or a bare name, which is the given
// provider's. Names may hold slashes of their own, as in "meta-llama/Llama-3".
func ParseModel(text string, bare Provider) Model {
	for _, provider := range []Provider{ProviderAnthropic, ProviderOpenAI} {
		if name, ok := strings.CutPrefix(text, string(provider)+"/"); ok {
			return Model{Provider: provider, Name: name}
		}
	}
	return Model{Provider: bare, Name: text}
}

func (m Model) String() string { return string(m.Provider) + "/" + m.Name }

// API is one of OpenAI's two APIs.
type API string

// The values of a profile's api field.
const (
	APIChat      API = "chat"
	APIResponses API = "responses"
)

// Profile is a model and what it can do.
type Profile struct {
	Model

	ContextTokens   int
	MaxOutputTokens int
	NoTools         bool
	// API and ReasoningEffort matter only to OpenAI's gateway, which chooses
	// them by the model's name when they are empty.
	API             API
	ReasoningEffort string
}

const (
	// defaultOutputTokens is within the limit of nearly every model.
	defaultOutputTokens = 8192
	// thinkingOutputTokens is for the models whose thinking counts against the limit.
	thinkingOutputTokens = 32_000
)

// thinks matches the hosted models that think unasked, all of which take thinkingOutputTokens.
var thinks = regexp.MustCompile(`claude-[a-z]+-[5-9]|(^|/)(gpt-[5-9][.\d]*($|-[^c]|-codex)|o\d)|gemini-(2\.5|[3-9])|deepseek-(reasoner|v[4-9])`)

// builtinProfile has room for any message, since no model reads the prompt.
var builtinProfile = Profile{Model: Model{Provider: ProviderBuiltin, Name: "responder"}, ContextTokens: 1 << 20, MaxOutputTokens: defaultOutputTokens}

// promptTokens is the part of the window that is not kept for the reply.
func (p Profile) promptTokens() int { return p.ContextTokens - p.MaxOutputTokens }

// Catalog is the operator's choice of models.
type Catalog struct {
	// Default has an empty name when no model is set.
	Default   Model
	Fallbacks []Model
	Profiles  map[Model]Profile
	// ContextTokens is the window of a model whose profile gives none.
	ContextTokens int
	// Gateways holds only the providers that are set up.
	Gateways map[Provider]IModelGateway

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
func (c Catalog) profile(model Model) Profile {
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

// chain returns the models to try, in order. An empty name means the default.
func (c Catalog) chain(name string) ([]Profile, error) {
	first := c.Default
	if name != "" {
		if first = ParseModel(name, c.Default.Provider); first.Name == "" {
			return nil, apperr.Field("model", "must name a model after the provider")
		}
	}
	switch {
	case c.Gateways[first.Provider] == nil:
		return nil, ErrNoModel.Saying("No model is set up. Set %s, or choose another DEFAULT_MODEL_PROVIDER, and set DEFAULT_MODEL.",
			first.Provider.Setup())
	case first.Name == "":
		return nil, ErrNoModel.Saying("No model is chosen. Set DEFAULT_MODEL.")
	}
	chain := []Profile{c.profile(first)}
	for _, fallback := range c.Fallbacks {
		if fallback != first {
			chain = append(chain, c.profile(fallback))
		}
	}
	return chain, nil
}

// turnChain is chain, with the built-in responder standing in for a missing default.
func (c Catalog) turnChain(name string) ([]Profile, error) {
	chain, err := c.chain(name)
	if err != nil && name == "" && c.Gateways[ProviderBuiltin] != nil {
		return []Profile{builtinProfile}, nil
	}
	return chain, err
}

// label is the model as metrics name it. Callers may name any model, and each
// new label would be a new series.
func (c Catalog) label(model Model) Model {
	_, profiled := c.Profiles[model]
	if !profiled && model != c.Default && model.Provider != ProviderBuiltin && !slices.Contains(c.Fallbacks, model) {
		model.Name = "other"
	}
	return model
}
