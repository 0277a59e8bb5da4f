package domain

import (
	"time"

	"github.com/threadkeep/threadkeep/pkg/entityid"
)

// GenerationEntity is the prefix of a generation's id.
const GenerationEntity entityid.Entity = "generation"

// Backend names an implementation of IMemoryGateway.
type Backend string

// The backends that MEMORY_BACKEND can name.
const (
	BackendPgvector Backend = "pgvector"
	BackendHoncho   Backend = "honcho"
)

// Model identifies an embedding model well enough to load it again after the
// settings have moved on to another. It holds no key. It is zero for a backend
// that embeds by itself.
type Model struct {
	Provider string `json:"provider"`
	Name     string `json:"name"`
	BaseURL  string `json:"baseUrl"`
}

// GenerationState is where a generation stands in its life.
type GenerationState string

// A generation fills beside the active one, takes over, and is retired when the next does.
const (
	Filling GenerationState = "filling"
	Active  GenerationState = "active"
	Retired GenerationState = "retired"
)

// Generation is one complete copy of the index, in one backend and with one
// model. Its id is never reused, so late work for an old one touches nothing.
type Generation struct {
	ID        string          `json:"id"`
	Backend   Backend         `json:"backend"`
	Model     Model           `json:"model"`
	State     GenerationState `json:"state"`
	CreatedAt time.Time       `json:"createdAt"`
}
