// Package rebuild replaces and repairs the index. A generation is one complete copy of the index, and a
// new one is built beside the old after a change of model or backend, a restore, or `threadkeep reindex`.
package rebuild

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
)

const (
	// dropDelay lets every replica stop searching a retired generation before it is emptied.
	dropDelay = 4 * indexstate.CacheTTL
	// takeoverLag is how far behind live traffic a filled generation may be when it takes over.
	takeoverLag = 3 * time.Second
)

// GenerationReconciler begins a generation when the index needs one, lets it take over once it is filled, and
// drops the one that it replaces. It also keeps the memory database and the chat store agreed on which
// generations exist. Every replica runs one, since each step is safe to repeat and to race. One
// value is not for concurrent use.
type GenerationReconciler struct {
	spec        domain.IndexSpec
	generations domain.IGenerationStore
	cache       *indexstate.GenerationCache
	index       domain.IMemoryGateway
	feed        domain.IFeedState
	log         *slog.Logger

	started bool
	// queued is the filling generation, from the time when all its work was seen to be pending.
	queued struct {
		id string
		at time.Time
	}
}

// NewGenerationReconciler returns a GenerationReconciler that builds generations with the spec.
func NewGenerationReconciler(spec domain.IndexSpec, generations domain.IGenerationStore, cache *indexstate.GenerationCache, index domain.IMemoryGateway, feed domain.IFeedState, log *slog.Logger) *GenerationReconciler {
	return &GenerationReconciler{spec: spec, generations: generations, cache: cache, index: index, feed: feed, log: log}
}

// Step does whatever is due.
func (r *GenerationReconciler) Step(ctx context.Context) error {
	// A generation is in the generation store before the feed has it, so reading the feed
	// first means that one which the generation store lacks is an orphan, not a newcomer.
	tracked, err := r.feed.Generations(ctx)
	if err != nil {
		return err
	}
	generations, err := r.ensureGeneration(ctx)
	if err != nil {
		return err
	}
	generations = slices.Clone(generations)
	for _, one := range tracked {
		if _, known := generations.ByID(one.ID); !known {
			// The generation store was lost, and a backend may still hold this generation's text.
			generations = append(generations, domain.Generation{ID: one.ID, State: domain.Retired, InState: dropDelay})
		}
	}
	var failures []error
	// Newest first: dropping an old generation can take long, and a new one is waited for.
	for _, generation := range slices.SortedFunc(slices.Values(generations), func(a, b domain.Generation) int { return b.CreatedAt.Compare(a.CreatedAt) }) {
		if err := r.advance(ctx, generation); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", generation.ID, err))
		}
	}
	return errors.Join(failures...)
}

// ensureGeneration begins a generation if there is none, or if at start the settings name
// another spec. Only at start, or two replicas that differ during a rolling
// restart would undo each other's work for ever.
func (r *GenerationReconciler) ensureGeneration(ctx context.Context) (domain.Generations, error) {
	generations, err := r.cache.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	active, hasActive := generations.In(domain.Active)
	filling, hasFilling := generations.In(domain.Filling)
	if r.started && (hasActive || hasFilling) {
		return generations, nil
	}

	if err := r.generations.Relocate(ctx, r.spec.Model); err != nil {
		return nil, err
	}
	if hasFilling && !r.spec.Suits(filling) {
		if err := r.generations.Retire(ctx, filling.ID); err != nil {
			return nil, err
		}
	}
	if !hasActive || !r.spec.Suits(active) {
		if err := r.generations.Begin(ctx, r.spec); err != nil {
			return nil, err
		}
	}
	r.started = true
	return r.cache.Refresh(ctx)
}

func (r *GenerationReconciler) advance(ctx context.Context, generation domain.Generation) error {
	if generation.State == domain.Retired {
		if generation.InState < dropDelay {
			return nil
		}
		return r.drop(ctx, generation)
	}
	if generation.Mark == 0 {
		if err := r.open(ctx, generation); err != nil {
			return err
		}
	}
	restored, err := r.mark(ctx, generation)
	switch {
	case err != nil:
		return err
	case restored != "":
		r.log.WarnContext(ctx, "a database was restored from a backup, so the index is rebuilt", "database", restored, "generation", generation.ID)
		return r.generations.Retire(ctx, generation.ID)
	case generation.State == domain.Filling:
		return r.promote(ctx, generation)
	}
	return nil
}

func (r *GenerationReconciler) open(ctx context.Context, generation domain.Generation) error {
	if err := r.index.Prepare(ctx, generation); err != nil {
		return err
	}
	err := r.feed.OpenGeneration(ctx, chat.GenerationRef{GenerationID: generation.ID})
	return err
}

// mark raises the generation's counter in the chat store and then in the
// catalog, so the first is never behind and at most one ahead. If that does not
// hold, it names the database that has gone back in time.
func (r *GenerationReconciler) mark(ctx context.Context, generation domain.Generation) (restored string, err error) {
	chatMark, err := r.feed.MarkGeneration(ctx, chat.GenerationMark{GenerationID: generation.ID, Mark: generation.Mark + 1})
	if errors.Is(err, chat.ErrGenerationNotOpen) || err == nil && chatMark < generation.Mark {
		return "chat", nil
	}
	if err != nil {
		return "", err
	}
	indexMark, err := r.generations.Mark(ctx, generation.ID, generation.Mark+1)
	if err == nil && chatMark > indexMark+1 {
		return "memory", nil
	}
	return "", err
}

// promote lets a filling generation take over once it holds all that existed
// when it was opened, and keeps up with what has come since.
func (r *GenerationReconciler) promote(ctx context.Context, generation domain.Generation) error {
	backlog, err := indexstate.ReadBacklog(ctx, r.feed, r.index, domain.OwnerFilter{}, generation)
	if err != nil || !backlog.Queued {
		return err
	}
	if r.queued.id != generation.ID {
		r.queued.id, r.queued.at = generation.ID, time.Now()
	}
	if backlog.Pending > 0 && (backlog.Oldest > takeoverLag || time.Since(r.queued.at) < 2*takeoverLag) {
		return nil
	}
	if err := r.generations.Promote(ctx, generation.ID); err != nil {
		return err
	}
	r.log.InfoContext(ctx, "the index is complete", "generation", generation.ID, "backend", generation.Backend, "model", generation.Model.String())
	_, err = r.cache.Refresh(ctx)
	return err
}

// drop empties the index before the feed forgets it, since an erasure takes a
// generation with nothing pending to be clean.
func (r *GenerationReconciler) drop(ctx context.Context, generation domain.Generation) error {
	if err := r.index.Drop(ctx, generation); err != nil {
		return err
	}
	if err := r.feed.RetireGeneration(ctx, chat.GenerationRef{GenerationID: generation.ID}); err != nil {
		return err
	}
	return r.generations.Forget(ctx, generation.ID)
}

// rebuild makes sure that a generation is filling with the spec, and returns its id.
func (r *GenerationReconciler) rebuild(ctx context.Context) (string, error) {
	if _, err := r.ensureGeneration(ctx); err != nil {
		return "", err
	}
	if err := r.generations.Begin(ctx, r.spec); err != nil {
		return "", err
	}
	generations, err := r.cache.Refresh(ctx)
	if err != nil {
		return "", err
	}
	// A replica may have promoted it already, if there was nothing to index.
	for _, state := range []domain.GenerationState{domain.Filling, domain.Active} {
		if generation, ok := generations.In(state); ok {
			return generation.ID, nil
		}
	}
	return "", domain.ErrNoGeneration
}
