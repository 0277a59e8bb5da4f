package domain

import (
	"context"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// IMemoryGateway is an index of messages and facts. Chunking, embedding and ranking happen behind it.
// Generations are independent of each other, and so are tenants. Every backend must pass the suite in
// test/conformance/memoryindex.
type IMemoryGateway interface {
	IIndexReader
	IIndexWriter

	// Prepare makes a generation ready for use. It is idempotent, may run in
	// several processes at once, and must not need the embedder to answer.
	Prepare(ctx context.Context, generation Generation) error

	// Drop removes a generation and all that it holds, for every tenant. It is
	// idempotent. Afterwards Apply fails with ErrNoGeneration and stores nothing.
	// Only the generation's id need be set.
	Drop(ctx context.Context, generation Generation) error

	// Tally counts what is really stored for each source, by id, trusting no
	// counter. A source without items is absent.
	Tally(ctx context.Context, tenant access.Tenant, generation Generation, sourceIDs []string) (map[string]int64, error)
}

// ICursorReader says how far an index has read its sources.
type ICursorReader interface {
	// Cursors returns the cursor of each source by id, tombstones included. A
	// source that the index has never seen is absent.
	Cursors(ctx context.Context, tenant access.Tenant, generation Generation, sourceIDs []string) (map[string]Cursor, error)
}

// IIndexWriter is the part of an index that keeps it up to date.
type IIndexWriter interface {
	ICursorReader

	// Apply stores each change together with its To cursor, on condition that
	// the source's cursor still equals From and the source is no tombstone. It
	// returns the ids of the sources for which that did not hold, and leaves
	// those untouched. A source appears at most once in changes. After an
	// error, a change's cursor and additions are stored together or not at all,
	// while its removals may have taken effect.
	Apply(ctx context.Context, tenant access.Tenant, generation Generation, changes []Change) (stale []string, err error)

	// EmbedNext makes a little more of what Apply stored searchable by meaning. Small changes go
	// first, and tenants and users take turns. It reports whether there was anything to do.
	EmbedNext(ctx context.Context, generation Generation) (found bool, err error)
}

// IIndexReader is the part of an index that answers searches.
type IIndexReader interface {
	ICursorReader

	// Search returns at most query.Limit hits, best first and one for each
	// item, from the sources that the filter covers. Filter and Hidden apply
	// before the limit. A backend that can answer without a failing part, such
	// as its embedder, does so and says which in Degraded.
	Search(ctx context.Context, owners OwnerFilter, generation Generation, query Query) (Matches, error)

	// Count counts the items, blank ones included, in the sources that the filter covers.
	Count(ctx context.Context, owners OwnerFilter, generation Generation) (Counts, error)

	// EmbeddingBacklog counts the sources that EmbedNext has yet to finish. A filter without a tenant covers all.
	EmbeddingBacklog(ctx context.Context, owners OwnerFilter, generation Generation) (Backlog, error)
}

// IGenerationStore records which generations exist. Replicas share it, so every
// change is safe to repeat and to race.
type IGenerationStore interface {
	List(ctx context.Context) (Generations, error)
	// Begin adds a filling generation, unless there is one.
	Begin(ctx context.Context, spec IndexSpec) error
	// Relocate records the address of a model on every generation that uses it.
	Relocate(ctx context.Context, model Model) error
	// Promote makes a filling generation the active one and retires its
	// predecessor, in one step. It does nothing to one in another state.
	Promote(ctx context.Context, id string) error
	// Retire takes a generation out of use for good.
	Retire(ctx context.Context, id string) error
	// Forget removes the record of a retired generation.
	Forget(ctx context.Context, id string) error
	// Mark raises a generation's mark to at least the given one, and returns the result.
	Mark(ctx context.Context, id string, mark int64) (int64, error)
}

// Task says that some sources of one tenant changed. It holds no text, agent or
// user, and may be lost, repeated or delayed without harm.
type Task struct {
	Tenant       access.Tenant `json:"tenant"`
	GenerationID string        `json:"generationId"`
	SourceIDs    []string      `json:"sourceIds"`
	// Since is when the oldest of the changes was made.
	Since time.Time `json:"since"`
}

// IQueueGateway spreads tasks over the workers.
type IQueueGateway interface {
	Enqueue(ctx context.Context, task Task) error
	// Waiting counts the tasks that no worker has started.
	Waiting(ctx context.Context) (int, error)
}
