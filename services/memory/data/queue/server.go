package queue

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// taskPoll is how often an idle worker looks for tasks. With asynq's default
// of a second, a queued message would take up to 1.5 s longer to become searchable.
const taskPoll = 20 * time.Millisecond

// NewServer returns a server, not yet started, that runs so many of the queue's tasks at once.
func NewServer(client redis.UniversalClient, concurrency int, log *slog.Logger) *asynq.Server {
	return asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency:       concurrency,
		Queues:            map[string]int{queueName: 1},
		TaskCheckInterval: taskPoll,
		Logger:            asynqLog{log},
		LogLevel:          asynq.WarnLevel,
	})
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
