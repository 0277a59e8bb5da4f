package indexer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
)

const (
	// A remote model takes several requests at once. A local one is kept busy by two, and each further
	// one would only lengthen the wait of a new message.
	remoteEmbedLoops = 8
	localEmbedLoops  = 2
	// embedPoll finds the work that nobody announces: another replica's, and what is due again.
	embedPoll = 500 * time.Millisecond
)

// EmbeddingWorker gives vectors to the text that the index has stored. It runs apart from the
// indexing of words and removals, so that a slow or failing model holds up neither.
type EmbeddingWorker struct {
	index domain.IIndexWriter
	cache *indexstate.GenerationCache
	meter domain.IMeter
	log   *slog.Logger

	mu sync.Mutex
	// woken is closed, and replaced, when there is new work.
	woken chan struct{}
}

// NewEmbeddingWorker returns a worker that has not started.
func NewEmbeddingWorker(index domain.IIndexWriter, cache *indexstate.GenerationCache, meter domain.IMeter, log *slog.Logger) *EmbeddingWorker {
	return &EmbeddingWorker{index: index, cache: cache, meter: meter, log: log, woken: make(chan struct{})}
}

// Wake says that text has been stored.
func (w *EmbeddingWorker) Wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.woken)
	w.woken = make(chan struct{})
}

// Run works until ctx ends.
func (w *EmbeddingWorker) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for loop := range remoteEmbedLoops {
		loops.Go(func() {
			for ctx.Err() == nil {
				w.mu.Lock()
				woken := w.woken
				w.mu.Unlock()
				if w.step(ctx, loop < localEmbedLoops) {
					continue
				}
				_ = wait.ForSignal(ctx, woken, embedPoll)
			}
		})
	}
	loops.Wait()
}

// step gives each generation a turn, and reports whether any had work.
func (w *EmbeddingWorker) step(ctx context.Context, withLocalModels bool) (busy bool) {
	for _, generation := range w.cache.Known() {
		if generation.State == domain.Retired || generation.Model.Provider == domain.ProviderLocal && !withLocalModels {
			continue
		}
		found, err := w.index.EmbedNext(ctx, generation)
		// An outage of the database is logged by the loop that reads the generation store.
		if found && err != nil && ctx.Err() == nil && !errors.Is(err, domain.ErrNoGeneration) {
			w.meter.IndexFailed()
			w.log.WarnContext(ctx, "indexing failed and will be tried again", "error", err)
			_ = wait.For(ctx, failurePause)
		}
		busy = busy || found
	}
	return busy
}
