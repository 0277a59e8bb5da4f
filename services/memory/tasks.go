package memory

import (
	"context"
	"log/slog"

	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"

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

func runProcessor(lifecycle fx.Lifecycle, client redis.UniversalClient, tasks shortcut, settings WorkerSettings, worker *indexer.Indexer, log *slog.Logger) {
	life, end := context.WithCancel(context.Background())
	p, slots := processor{indexer: worker, log: log, life: life, timeout: queue.TaskTimeout}, settings.Concurrency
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
