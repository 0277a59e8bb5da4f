package memory

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// taskPoll is how often an idle worker looks for tasks. With asynq's default
// of a second, a message would take up to 1.5 s longer to become searchable.
const taskPoll = 20 * time.Millisecond

// processor hands asynq's tasks to the deriver.
type processor struct {
	deriver *domain.Deriver
	log     *slog.Logger
	// life ends at shutdown. asynq would let running tasks go on, and cancelling
	// them instead hands their work to another replica at once.
	life context.Context
}

// ProcessTask never reports a failure to asynq, which would only archive the
// task. The deriver has told the chat store, which offers the work again.
func (p processor) ProcessTask(ctx context.Context, queued *asynq.Task) error {
	var task domain.Task
	if err := json.Unmarshal(queued.Payload(), &task); err != nil {
		p.log.ErrorContext(ctx, "dropped an unreadable task", "type", queued.Type(), "error", err)
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	if err := p.deriver.Derive(ctx, task); err != nil && p.life.Err() == nil {
		p.log.WarnContext(ctx, "indexing failed and will be tried again", "tenant", task.Tenant, "sources", task.SourceIDs, "error", err)
	}
	return nil
}

func runProcessor(lifecycle fx.Lifecycle, settings WorkerSettings, client redis.UniversalClient, deriver *domain.Deriver, log *slog.Logger) {
	life, end := context.WithCancel(context.Background())
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency:       settings.Concurrency,
		Queues:            map[string]int{queue.Name: 1},
		TaskCheckInterval: taskPoll,
		Logger:            asynqLog{log},
		LogLevel:          asynq.WarnLevel,
	})
	lifecycle.Append(fx.StartStopHook(
		func() error { return server.Start(processor{deriver: deriver, log: log, life: life}) },
		func() {
			server.Stop()
			end()
			server.Shutdown()
		},
	))
}

// asynqLog sends asynq's messages to the structured log.
type asynqLog struct{ log *slog.Logger }

func (l asynqLog) Debug(args ...any) { l.write(slog.LevelDebug, args) }
func (l asynqLog) Info(args ...any)  { l.write(slog.LevelInfo, args) }
func (l asynqLog) Warn(args ...any)  { l.write(slog.LevelWarn, args) }
func (l asynqLog) Error(args ...any) { l.write(slog.LevelError, args) }
func (l asynqLog) Fatal(args ...any) { l.write(slog.LevelError, args) }

func (l asynqLog) write(level slog.Level, args []any) {
	l.log.Log(context.Background(), level, "task queue", "detail", fmt.Sprint(args...))
}
