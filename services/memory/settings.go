package memory

import (
	"fmt"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// StoreSettings say where the index is. Both roles read them.
type StoreSettings struct {
	DatabaseURL string `env:"MEMORY_DATABASE_URL,notEmpty"`

	HonchoURL       string        `env:"HONCHO_BASE_URL"`
	HonchoToken     string        `env:"HONCHO_TOKEN"`
	HonchoEmbedWait time.Duration `env:"HONCHO_EMBED_WAIT" envDefault:"5s"`
}

// Problems lists what is wrong with the settings.
func (s StoreSettings) Problems() []string {
	problems := slices.Concat(
		settings.CheckURL("MEMORY_DATABASE_URL", s.DatabaseURL, "postgres", "postgresql"),
		settings.CheckURL("HONCHO_BASE_URL", s.HonchoURL, "http", "https"),
	)
	if s.HonchoEmbedWait < 0 {
		problems = append(problems, "HONCHO_EMBED_WAIT must not be negative")
	}
	return problems
}

// Settings choose what the index is built with. Only the memory role reads
// them; a worker builds each generation as the generation store describes it.
type Settings struct {
	Backend   domain.Backend `env:"MEMORY_BACKEND" envDefault:"pgvector"`
	HonchoURL string         `env:"HONCHO_BASE_URL"`
	Embedding embedding.Settings
	// PreviousKey keeps the old model answering during a move to another provider.
	PreviousKey string `env:"PREVIOUS_EMBEDDING_API_KEY"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string {
	problems := s.Embedding.Problems()
	switch {
	case s.Backend != domain.BackendPgvector && s.Backend != domain.BackendHoncho:
		problems = append(problems, "MEMORY_BACKEND must be pgvector or honcho")
	case s.Backend == domain.BackendHoncho && s.HonchoURL == "":
		problems = append(problems, "HONCHO_BASE_URL is required with MEMORY_BACKEND=honcho")
	}
	return problems
}

func (s Settings) spec() domain.IndexSpec {
	if s.Backend == domain.BackendHoncho {
		return domain.IndexSpec{Backend: s.Backend}
	}
	return domain.IndexSpec{Backend: s.Backend, Model: embedders.ModelOf(s.Embedding)}
}

// WorkerSettings configure the relay and the indexer.
type WorkerSettings struct {
	RedisURL string `env:"REDIS_URL,notEmpty"`
	// Concurrency is how many tasks a worker runs at once.
	Concurrency int `env:"WORKER_CONCURRENCY" envDefault:"32"`
}

// Problems lists what is wrong with the settings.
func (s WorkerSettings) Problems() (problems []string) {
	if err := queue.CheckURL(s.RedisURL); s.RedisURL != "" && err != nil {
		problems = append(problems, err.Error())
	}
	if s.Concurrency < 1 || s.Concurrency > 1024 {
		problems = append(problems, "WORKER_CONCURRENCY must be from 1 to 1024")
	}
	return problems
}

// LocalModelSettings is the part of embedding.Settings that a worker on its own reads. It has no key.
type LocalModelSettings struct {
	ModelDir       string `env:"MODEL_DIR"`
	HubURL         string `env:"HF_ENDPOINT"`
	RuntimeLibrary string `env:"ONNXRUNTIME_LIBRARY"`
	Threads        int    `env:"EMBEDDING_THREADS"`
}

// Problems lists what is wrong with the settings.
func (s LocalModelSettings) Problems() []string { return s.embedding().Problems() }

func (s LocalModelSettings) embedding() embedding.Settings {
	return embedding.Settings{ModelDir: s.ModelDir, HubURL: s.HubURL, RuntimeLibrary: s.RuntimeLibrary, Threads: s.Threads}
}

// ContextSettings configure the context route.
type ContextSettings struct {
	DefaultTokens int `env:"MEMORY_INJECTION_TOKENS" envDefault:"500"`
}

// Problems lists what is wrong with the settings.
func (s ContextSettings) Problems() []string {
	if s.DefaultTokens < 0 || s.DefaultTokens > domain.MaxContextTokens {
		return []string{fmt.Sprintf("MEMORY_INJECTION_TOKENS must be from 0 to %d", domain.MaxContextTokens)}
	}
	return nil
}
