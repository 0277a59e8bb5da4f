package domain

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// IMemoryGateway is an index of messages and facts. Chunking, embedding and
// ranking happen behind it. Generations are independent of each other, and so
// are tenants. Package gatewaytest holds the suite that every backend must pass.
type IMemoryGateway interface {
	// Prepare makes a generation ready for use. It is idempotent, may run in
	// several processes at once, and must not need the embedder to answer.
	Prepare(ctx context.Context, generation Generation) error

	// Drop removes a generation and all that it holds, for every tenant. It is
	// idempotent. Afterwards Apply fails with ErrNoGeneration and stores nothing.
	// Only the generation's id need be set.
	Drop(ctx context.Context, generation Generation) error

	// Cursors returns the cursor of each source by id, tombstones included. A
	// source that the index has never seen is absent.
	Cursors(ctx context.Context, tenant access.Tenant, generation Generation, sourceIDs []string) (map[string]Cursor, error)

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

	// EmbeddingBacklog counts the sources that EmbedNext has yet to finish. A scope without a tenant covers all.
	EmbeddingBacklog(ctx context.Context, scope OwnerFilter, generation Generation) (Backlog, error)

	// Search returns at most query.Limit hits, best first and one for each
	// item, from the sources that the scope covers. Filter and Hidden apply
	// before the limit. A backend that can answer without a failing part, such
	// as its embedder, does so and says which in Degraded.
	Search(ctx context.Context, scope OwnerFilter, generation Generation, query Query) (Matches, error)

	// Count counts the items, blank ones included, in the sources that the scope covers.
	Count(ctx context.Context, scope OwnerFilter, generation Generation) (Counts, error)

	// Tally counts what is really stored for each source, by id, trusting no
	// counter. A source without items is absent.
	Tally(ctx context.Context, tenant access.Tenant, generation Generation, sourceIDs []string) (map[string]int64, error)
}

// ICatalogGateway records which generations exist. Replicas share it, so every
// change is safe to repeat and to race.
type ICatalogGateway interface {
	List(ctx context.Context) (Generations, error)
	// Begin adds a filling generation, unless there is one.
	Begin(ctx context.Context, target IndexSpec) error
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
