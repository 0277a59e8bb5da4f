package rebuild

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexer"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
)

const (
	reindexPoll = 250 * time.Millisecond
	// reindexSources is how many sources a reindex without workers takes on at once.
	reindexSources = 32
)

var errSuperseded = errors.New("another rebuild has replaced this one; check that every memory role has the same MEMORY_BACKEND and EMBEDDING_MODEL")

// Reindexer rebuilds the index for an operator. It needs no running role: it
// leaves the work to the workers if there are any, and otherwise does it itself.
type Reindexer struct {
	reconciler *GenerationReconciler
	feed       domain.IFeedWork
	indexer    *indexer.Indexer
	embedding  *indexer.EmbeddingWorker
	log        *slog.Logger
}

// NewReindexer returns a Reindexer. Nothing else may be stepping the reconciler.
func NewReindexer(reconciler *GenerationReconciler, feed domain.IFeedWork, worker *indexer.Indexer, embedding *indexer.EmbeddingWorker, log *slog.Logger) *Reindexer {
	return &Reindexer{reconciler: reconciler, feed: feed, indexer: worker, embedding: embedding, log: log}
}

// Reindex fills a new generation, or joins the one that is filling, and reports
// as it goes. It returns once that one answers searches and the old one is dropped.
func (r *Reindexer) Reindex(ctx context.Context, report func(domain.Progress)) error {
	id, err := r.reconciler.rebuild(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var embedding sync.WaitGroup
	defer embedding.Wait()
	defer cancel()
	startEmbedding := sync.OnceFunc(func() { embedding.Go(func() { r.embedding.Run(ctx) }) })
	for {
		progress, done, err := r.step(ctx, id)
		if err != nil {
			return err
		}
		report(progress)
		backlog := progress.Backlog
		switch {
		case done:
			return nil
		case progress.Generation.State == domain.Filling && backlog.Failed > 0 && backlog.Failed == backlog.Pending:
			return fmt.Errorf("%d chats or banks keep failing, and the log of the worker or of this command has the cause; "+
				"the rebuild takes over once they are mended or deleted", backlog.Failed)
		case backlog.WorkerRunning || backlog.Pending == 0:
			err = wait.For(ctx, reindexPoll)
		default:
			startEmbedding()
			err = r.work(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (r *Reindexer) step(ctx context.Context, id string) (progress domain.Progress, done bool, err error) {
	if err := r.reconciler.Step(ctx); err != nil {
		return domain.Progress{}, false, err
	}
	all, err := r.reconciler.cache.Refresh(ctx)
	if err != nil {
		return domain.Progress{}, false, err
	}
	generation, known := all.ByID(id)
	if !known || generation.State == domain.Retired {
		return domain.Progress{}, false, errSuperseded
	}
	backlog, err := indexstate.ReadBacklog(ctx, r.reconciler.feed, r.reconciler.index, domain.OwnerFilter{}, generation)
	_, undropped := all.In(domain.Retired)
	progress = domain.Progress{Generation: generation, Backlog: indexstate.ToBacklog(backlog)}
	// A generation takes over when it is only a little behind. With no worker, nobody else would do the rest.
	settled := progress.Backlog.WorkerRunning || progress.Backlog.Pending == progress.Backlog.Failed
	return progress, generation.State == domain.Active && !undropped && settled, err
}

// work does one round of a worker's job, without a queue.
func (r *Reindexer) work(ctx context.Context) error {
	work, err := r.feed.Claim(ctx, chat.WorkClaim{Limit: reindexSources, Lease: indexer.ClaimLease, Wait: reindexPoll})
	var running sync.WaitGroup
	for _, task := range indexer.GroupTasks(work) {
		running.Go(func() {
			if err := r.indexer.Index(ctx, task); err != nil && ctx.Err() == nil {
				r.log.WarnContext(ctx, "indexing failed and will be tried again", "tenant", task.Tenant, "sources", task.SourceIDs, "error", err)
			}
		})
	}
	running.Wait()
	return err
}
