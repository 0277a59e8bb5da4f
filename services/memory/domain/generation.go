package domain

import (
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/entityid"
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

// ProviderLocal is the provider of the models that run in this process.
const ProviderLocal = "local"

// String names the model as "provider/name".
func (m Model) String() string {
	if m == (Model{}) {
		return ""
	}
	return m.Provider + "/" + m.Name
}

// IndexFormat rises whenever an index must be built again to serve every feature.
// Format 2 added events, metadata and the dates in a text.
const IndexFormat = 2

// IndexSpec is the backend and the model that a generation is built with.
type IndexSpec struct {
	Backend Backend
	Model   Model
}

// Suits reports whether a generation needs no rebuild to meet the spec. A
// model that has only moved to another server is still the same model.
func (s IndexSpec) Suits(g Generation) bool {
	return g.Format == IndexFormat && s.Backend == g.Backend && s.Model.String() == g.Model.String()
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
	Format    int             `json:"format"`
	State     GenerationState `json:"state"`
	CreatedAt time.Time       `json:"createdAt"`
	// Mark is a counter that the chat store also keeps. It is zero until the
	// chat store has opened the generation.
	Mark int64 `json:"mark"`
	// InState is how long the generation had been in its state when it was read.
	InState time.Duration `json:"inState"`
}

// Generations holds at most one active and one filling generation, and any number of retired ones.
type Generations []Generation

// In returns the first generation in a state.
func (all Generations) In(state GenerationState) (Generation, bool) {
	return all.Find(func(g Generation) bool { return g.State == state })
}

// ByID returns the generation with an id.
func (all Generations) ByID(id string) (Generation, bool) {
	return all.Find(func(g Generation) bool { return g.ID == id })
}

// Serving returns the generation that answers searches: the active one, or the
// filling one while there is no other.
func (all Generations) Serving() (Generation, bool) {
	if active, ok := all.In(Active); ok {
		return active, true
	}
	filling, ok := all.In(Filling)
	return filling, ok && filling.Mark > 0
}

// Find returns the first generation that matches.
func (all Generations) Find(matches func(Generation) bool) (Generation, bool) {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], true
	}
	return Generation{}, false
}
