package embedding

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// The values of Settings.Provider.
const (
	ProviderLocal  = domain.ProviderLocal
	ProviderOpenAI = "openai"
)

// The models used when Settings.Model is empty.
const (
	DefaultLocalModel  = MiniLMInt8
	DefaultOpenAIModel = "text-embedding-3-small"
)

// Settings choose a model and say where to find it. The zero value is the
// default local model.
type Settings struct {
	Provider string `env:"EMBEDDING_PROVIDER" envDefault:"local"`
	Model    string `env:"EMBEDDING_MODEL"`

	// BaseURL and APIKey reach an OpenAI-compatible endpoint.
	BaseURL string `env:"EMBEDDING_BASE_URL"`
	APIKey  string `env:"EMBEDDING_API_KEY"`

	// ModelDir holds local models, each in a subfolder named after it. It
	// defaults to threadkeep/models in the user's cache folder.
	ModelDir string `env:"MODEL_DIR"`
	// HubURL is where missing local models are downloaded from.
	HubURL string `env:"HF_ENDPOINT"`
	// RuntimeLibrary is the path of ONNX Runtime's shared library. If it is
	// empty, the system's loader looks for the library.
	RuntimeLibrary string `env:"ONNXRUNTIME_LIBRARY"`
	// Threads is how many passages a local model embeds at once. The default is
	// the number of processors, and at most four.
	Threads int `env:"EMBEDDING_THREADS"`
}

// ModelID is what Embedder.Model returns for these settings.
func (s Settings) ModelID() string {
	return s.provider() + "/" + s.model()
}

// WithModel returns the settings for another model, named as by Embedder.Model.
// An index keeps answering with its old model while a new one is being built.
func (s Settings) WithModel(id string) Settings {
	s.Provider, s.Model, _ = strings.Cut(id, "/")
	return s
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string {
	var problems []string
	if provider := s.provider(); provider != ProviderLocal && provider != ProviderOpenAI {
		problems = append(problems, fmt.Sprintf("EMBEDDING_PROVIDER must be local or openai, not %q", provider))
	}
	if s.provider() == ProviderOpenAI && s.BaseURL == "" && s.APIKey == "" {
		problems = append(problems, "EMBEDDING_PROVIDER=openai needs EMBEDDING_API_KEY, or EMBEDDING_BASE_URL for a server without keys")
	}
	if s.BaseURL != "" && !isHTTPURL(s.BaseURL) {
		problems = append(problems, "EMBEDDING_BASE_URL must be an http or https URL")
	}
	if s.HubURL != "" && !isHTTPURL(s.HubURL) {
		problems = append(problems, "HF_ENDPOINT must be an http or https URL")
	}
	if s.Threads < 0 {
		problems = append(problems, "EMBEDDING_THREADS must not be negative")
	}
	return problems
}

func (s Settings) provider() string {
	if s.Provider == "" {
		return ProviderLocal
	}
	return s.Provider
}

func (s Settings) model() string {
	switch {
	case s.Model != "":
		return s.Model
	case s.provider() == ProviderOpenAI:
		return DefaultOpenAIModel
	default:
		return DefaultLocalModel
	}
}

func isHTTPURL(raw string) bool {
	u, err := url.Parse(raw)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
