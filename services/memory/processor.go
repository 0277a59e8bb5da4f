package memory

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/background"
	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexer"
)

// shortcut is the queue as the relay sees it. One of the worker's slots takes its tasks straight from the
// relay while it is free, so that in a quiet system a message does not wait for asynq's next poll.
type shortcut struct {
	domain.IQueueGateway

	direct chan domain.Task
}

func newShortcut(tasks domain.IQueueGateway) shortcut {
	return shortcut{IQueueGateway: tasks, direct: make(chan domain.Task)}
}

// Enqueue overtakes no queued task.
func (s shortcut) Enqueue(ctx context.Context, task domain.Task) error {
	if waiting, err := s.Waiting(ctx); err == nil && waiting == 0 {
		select {
		case s.direct <- task:
			return nil
		default:
		}
	}
	return s.IQueueGateway.Enqueue(ctx, task)
}

// processor hands tasks to the indexer.
type processor struct {
	indexer *indexer.Indexer
	log     *slog.Logger
	// life ends at shutdown. asynq would let running tasks go on, and cancelling
	// them instead hands their work to another replica at once.
	life context.Context
}

// ProcessTask never reports a failure to asynq, which would only archive the
// task. The indexer has told the chat store, which offers the work again.
func (p processor) ProcessTask(ctx context.Context, queued *asynq.Task) error {
	var task domain.Task
	if err := json.Unmarshal(queued.Payload(), &task); err != nil {
		p.log.ErrorContext(ctx, "dropped an unreadable task", "type", queued.Type(), "error", err)
		return nil
	}
	p.process(ctx, task)
	return nil
}

func (p processor) process(ctx context.Context, task domain.Task) {
	ctx, cancel := context.WithTimeout(ctx, queue.TaskTimeout)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	var err error
	defer func() {
		if err != nil && p.life.Err() == nil {
			p.log.WarnContext(ctx, "indexing failed and will be tried again", "tenant", task.Tenant, "sources", task.SourceIDs, "error", err)
		}
	}()
	defer apperr.Recover(&err)
	err = p.indexer.Index(ctx, task)
}

func runProcessor(lifecycle fx.Lifecycle, client redis.UniversalClient, tasks shortcut, settings WorkerSettings, worker *indexer.Indexer, log *slog.Logger) {
	life, end := context.WithCancel(context.Background())
	p, slots := processor{indexer: worker, log: log, life: life}, settings.Concurrency
	if slots > 1 {
		slots--
		background.Go(lifecycle, func(ctx context.Context) {
			for {
				select {
				case task := <-tasks.direct:
					p.process(ctx, task)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	server := queue.NewServer(client, slots, log)
	lifecycle.Append(fx.StartStopHook(
		func() error { return server.Start(p) },
		func() {
			server.Stop()
			end()
			server.Shutdown()
		},
	))
}
