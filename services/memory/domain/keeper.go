package domain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// dropDelay lets every replica stop searching a retired generation before it is emptied.
	dropDelay = 4 * directoryTTL
	// takeoverLag is how far behind live traffic a filled generation may be when it takes over.
	takeoverLag = 3 * time.Second
)

// Keeper takes generations through their life, and keeps the catalog and the
// chat store agreed on which exist. Every replica runs one: each step is safe to
// repeat and to race. One Keeper is not for concurrent use.
type Keeper struct {
	target    IndexSpec
	catalog   ICatalogGateway
	directory *Directory
	index     IMemoryGateway
	feed      IFeedState
	log       *slog.Logger

	adopted bool
	// queued is the filling generation, from the time when all its work was seen to be pending.
	queued struct {
		id string
		at time.Time
	}
}

// NewKeeper returns a Keeper that builds generations with the target.
func NewKeeper(target IndexSpec, catalog ICatalogGateway, directory *Directory, index IMemoryGateway, feed IFeedState, log *slog.Logger) *Keeper {
	return &Keeper{target: target, catalog: catalog, directory: directory, index: index, feed: feed, log: log}
}

// Step does whatever is due.
func (k *Keeper) Step(ctx context.Context) error {
	// A generation is in the catalog before the feed has it, so reading the feed
	// first means that one which the catalog lacks is an orphan, not a newcomer.
	tracked, err := k.feed.Generations(ctx, struct{}{})
	if err != nil {
		return err
	}
	generations, err := k.adopt(ctx)
	if err != nil {
		return err
	}
	generations = slices.Clone(generations)
	for _, one := range tracked {
		if _, known := generations.ByID(one.ID); !known {
			// The catalog was lost, and a backend may still hold this generation's text.
			generations = append(generations, Generation{ID: one.ID, State: Retired, InState: dropDelay})
		}
	}
	var failures []error
	// Newest first: dropping an old generation can take long, and a new one is waited for.
	for _, generation := range slices.SortedFunc(slices.Values(generations), func(a, b Generation) int { return b.CreatedAt.Compare(a.CreatedAt) }) {
		if err := k.tend(ctx, generation); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", generation.ID, err))
		}
	}
	return errors.Join(failures...)
}

// adopt begins a generation if there is none, or if at start the settings name
// another target. Only at start, or two replicas that differ during a rolling
// restart would undo each other's work for ever.
func (k *Keeper) adopt(ctx context.Context) (Generations, error) {
	generations, err := k.directory.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	active, hasActive := generations.In(Active)
	filling, hasFilling := generations.In(Filling)
	if k.adopted && (hasActive || hasFilling) {
		return generations, nil
	}

	if err := k.catalog.Relocate(ctx, k.target.Model); err != nil {
		return nil, err
	}
	if hasFilling && !k.target.Suits(filling) {
		if err := k.catalog.Retire(ctx, filling.ID); err != nil {
			return nil, err
		}
	}
	if !hasActive || !k.target.Suits(active) {
		if err := k.catalog.Begin(ctx, k.target); err != nil {
			return nil, err
		}
	}
	k.adopted = true
	return k.directory.Refresh(ctx)
}

func (k *Keeper) tend(ctx context.Context, generation Generation) error {
	if generation.State == Retired {
		if generation.InState < dropDelay {
			return nil
		}
		return k.drop(ctx, generation)
	}
	if generation.Mark == 0 {
		if err := k.open(ctx, generation); err != nil {
			return err
		}
	}
	restored, err := k.mark(ctx, generation)
	switch {
	case err != nil:
		return err
	case restored != "":
		k.log.WarnContext(ctx, "a database was restored from a backup, so the index is rebuilt", "database", restored, "generation", generation.ID)
		return k.catalog.Retire(ctx, generation.ID)
	case generation.State == Filling:
		return k.promote(ctx, generation)
	}
	return nil
}

func (k *Keeper) open(ctx context.Context, generation Generation) error {
	if err := k.index.Prepare(ctx, generation); err != nil {
		return err
	}
	_, err := k.feed.OpenGeneration(ctx, chat.GenerationRef{GenerationID: generation.ID})
	return err
}

// mark raises the generation's counter in the chat store and then in the
// catalog, so the first is never behind and at most one ahead. If that does not
// hold, it names the database that has gone back in time.
func (k *Keeper) mark(ctx context.Context, generation Generation) (restored string, err error) {
	theirs, err := k.feed.MarkGeneration(ctx, chat.GenerationMark{GenerationID: generation.ID, Mark: generation.Mark + 1})
	if errors.Is(err, chat.ErrGenerationNotOpen) || err == nil && theirs < generation.Mark {
		return "chat", nil
	}
	if err != nil {
		return "", err
	}
	ours, err := k.catalog.Mark(ctx, generation.ID, generation.Mark+1)
	if err == nil && theirs > ours+1 {
		return "memory", nil
	}
	return "", err
}

// promote lets a filling generation take over once it holds all that existed
// when it was opened, and keeps up with what has come since.
func (k *Keeper) promote(ctx context.Context, generation Generation) error {
	backlog, err := readBacklog(ctx, k.feed, k.index, OwnerFilter{}, generation)
	if err != nil || !backlog.Queued {
		return err
	}
	if k.queued.id != generation.ID {
		k.queued.id, k.queued.at = generation.ID, time.Now()
	}
	if backlog.Pending > 0 && (backlog.Oldest > takeoverLag || time.Since(k.queued.at) < 2*takeoverLag) {
		return nil
	}
	if err := k.catalog.Promote(ctx, generation.ID); err != nil {
		return err
	}
	k.log.InfoContext(ctx, "the index is complete", "generation", generation.ID, "backend", generation.Backend, "model", generation.Model.String())
	_, err = k.directory.Refresh(ctx)
	return err
}

// drop empties the index before the feed forgets it, since an erasure takes a
// generation with nothing pending to be clean.
func (k *Keeper) drop(ctx context.Context, generation Generation) error {
	if err := k.index.Drop(ctx, generation); err != nil {
		return err
	}
	if _, err := k.feed.RetireGeneration(ctx, chat.GenerationRef{GenerationID: generation.ID}); err != nil {
		return err
	}
	return k.catalog.Forget(ctx, generation.ID)
}

// rebuild makes sure that a generation is filling with the target, and returns its id.
func (k *Keeper) rebuild(ctx context.Context) (string, error) {
	if _, err := k.adopt(ctx); err != nil {
		return "", err
	}
	if err := k.catalog.Begin(ctx, k.target); err != nil {
		return "", err
	}
	generations, err := k.directory.Refresh(ctx)
	if err != nil {
		return "", err
	}
	// A replica may have promoted it already, if there was nothing to index.
	for _, state := range []GenerationState{Filling, Active} {
		if generation, ok := generations.In(state); ok {
			return generation.ID, nil
		}
	}
	return "", ErrNoGeneration
}
