package queue_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/gatewaytest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	gatewaytest.RunQueue(t, func(t *testing.T) gatewaytest.Queue {
		redis, err := queue.Dial(testenv.Redis(t))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, redis.Close()) })
		return gatewaytest.Queue{
			IQueueGateway: queue.New(redis),
			Work:          func() <-chan domain.Task { return work(t, queue.NewServer(redis, 1, slog.New(slog.DiscardHandler))) },
			Lose:          func() { require.NoError(t, redis.FlushDB(t.Context()).Err()) },
		}
	})
}

func work(t *testing.T, server *asynq.Server) <-chan domain.Task {
	tasks := make(chan domain.Task)
	require.NoError(t, server.Start(asynq.HandlerFunc(func(_ context.Context, queued *asynq.Task) error {
		var task domain.Task
		err := json.Unmarshal(queued.Payload(), &task)
		select {
		case tasks <- task:
		case <-t.Context().Done():
		}
		return err
	})))
	t.Cleanup(server.Shutdown)
	return tasks
}

func TestABadURLIsNotRepeated(t *testing.T) {
	t.Parallel()
	_, err := queue.Dial("redis://:hunter2@127.0.0.1:port/0")
	require.ErrorContains(t, err, "REDIS_URL")
	require.NotContains(t, err.Error(), "hunter2")
}
