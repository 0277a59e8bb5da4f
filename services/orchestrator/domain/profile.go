package domain

import (
	"strings"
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

// PromptTokens is the part of the window that is not kept for the reply.
func (p Profile) PromptTokens() int { return p.ContextTokens - p.MaxOutputTokens }
