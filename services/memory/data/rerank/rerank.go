// Package rerank scores texts against a query with a cross-encoder, either in
// process on ONNX Runtime or through an HTTP endpoint.
package rerank

import (
	"context"
	"fmt"
	"net/url"
	"time"
)

// Scorer is one reranking model. It is safe for concurrent use.
type Scorer interface {
	// Score returns, for each text in order, the log-odds that it answers the query.
	Score(ctx context.Context, query string, texts []string) ([]float64, error)
	// Close frees the model.
	Close() error
}

// The values of Settings.Provider.
const (
	ProviderNone  = "none"
	ProviderLocal = "local"
	ProviderHTTP  = "http"
)

const maxCandidates = 100

// Settings choose a reranker and bound its cost.
type Settings struct {
	Provider string `env:"RERANK_PROVIDER" envDefault:"none"`
	// Model is a folder, absolute or under ModelDir, or the name that the endpoint knows.
	Model string `env:"RERANK_MODEL"`
	// URL is the whole address of the endpoint, such as http://localhost:8080/v1/rerank.
	URL    string `env:"RERANK_URL"`
	APIKey string `env:"RERANK_API_KEY"`
	// Candidates is how many of the best hits are scored.
	Candidates int `env:"RERANK_CANDIDATES" envDefault:"20"`
	// Timeout is how long a search waits for the scores before it goes on without.
	Timeout time.Duration `env:"RERANK_TIMEOUT" envDefault:"1s"`

	ModelDir       string `env:"MODEL_DIR"`
	RuntimeLibrary string `env:"ONNXRUNTIME_LIBRARY"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string {
	var problems []string
	switch s.Provider {
	case ProviderNone:
		if s.Model != "" || s.URL != "" {
			problems = append(problems, "RERANK_MODEL and RERANK_URL need RERANK_PROVIDER to be local or http")
		}
	case ProviderLocal:
		if s.Model == "" {
			problems = append(problems, "RERANK_PROVIDER=local needs RERANK_MODEL, a folder with tokenizer.json and model.onnx")
		}
	case ProviderHTTP:
		if u, err := url.Parse(s.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			problems = append(problems, "RERANK_PROVIDER=http needs RERANK_URL, an http or https URL")
		}
	default:
		problems = append(problems, fmt.Sprintf("RERANK_PROVIDER must be none, local or http, not %q", s.Provider))
	}
	if s.Candidates < 2 || s.Candidates > maxCandidates {
		problems = append(problems, fmt.Sprintf("RERANK_CANDIDATES must be from 2 to %d", maxCandidates))
	}
	if s.Timeout <= 0 {
		problems = append(problems, "RERANK_TIMEOUT must be above zero")
	}
	return problems
}

// Open returns the scorer that the settings name. An endpoint is not contacted yet.
func Open(settings Settings) (Scorer, error) {
	if settings.Provider == ProviderHTTP {
		return newRemote(settings), nil
	}
	scorer, err := openLocal(settings)
	if err != nil {
		return nil, fmt.Errorf("open RERANK_MODEL: %w", err)
	}
	return scorer, nil
}
