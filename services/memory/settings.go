package memory

import (
	"github.com/threadkeep/threadkeep/pkg/embedding"
	"github.com/threadkeep/threadkeep/pkg/settings"
	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// StoreSettings say where the index is. Both roles read them.
type StoreSettings struct {
	DatabaseURL string `env:"MEMORY_DATABASE_URL,notEmpty"`
}

// Problems lists what is wrong with the settings.
func (s StoreSettings) Problems() []string {
	return settings.CheckURL("MEMORY_DATABASE_URL", s.DatabaseURL, "postgres", "postgresql")
}

// Settings choose what the index is built with. Only the memory role reads
// them; a worker builds each generation as the catalog describes it.
type Settings struct {
	Backend   domain.Backend `env:"MEMORY_BACKEND" envDefault:"pgvector"`
	Embedding embedding.Settings
	// PreviousKey keeps the old model answering during a move to another provider.
	PreviousKey string `env:"PREVIOUS_EMBEDDING_API_KEY"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string {
	problems := s.Embedding.Problems()
	if s.Backend != domain.BackendPgvector {
		problems = append(problems, "MEMORY_BACKEND must be pgvector")
	}
	return problems
}

func (s Settings) target() domain.Target {
	return domain.Target{Backend: s.Backend, Model: embedders.ModelOf(s.Embedding)}
}

// WorkerSettings configure the relay and the deriver.
type WorkerSettings struct {
	RedisURL string `env:"REDIS_URL,notEmpty"`
	// Concurrency is how many tasks a worker runs at once. They mostly wait for the embedder.
	Concurrency int `env:"WORKER_CONCURRENCY" envDefault:"32"`
}

// Problems lists what is wrong with the settings.
func (s WorkerSettings) Problems() (problems []string) {
	if s.RedisURL != "" && !queue.ValidURL(s.RedisURL) {
		problems = append(problems, "REDIS_URL must be a URL such as redis://host:6379/0; rediss, redis-socket and redis-sentinel also work")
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
