package queue_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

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

func open(t *testing.T) (domain.IQueueGateway, redis.UniversalClient) {
	t.Helper()
	client, err := queue.Dial(testenv.Redis(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return queue.New(client), client
}

var task = domain.Task{
	Tenant: "acme", GenerationID: "generation-1", SourceIDs: []string{"chat-1", "bank-2"},
	Since: time.Date(2024, time.March, 13, 12, 0, 0, 1000, time.UTC),
}

func requireWaiting(t *testing.T, gateway domain.IQueueGateway, want int) {
	t.Helper()
	waiting, err := gateway.Waiting(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, waiting)
}

func TestEqualTasksAllArriveWholeAndThenWaitNoMore(t *testing.T) {
	t.Parallel()
	const copies = 3
	gateway, client := open(t)
	for range copies {
		require.NoError(t, gateway.Enqueue(t.Context(), task))
	}
	tasks := work(t, queue.NewServer(client, 1, slog.New(slog.DiscardHandler)))
	for range copies {
		select {
		case got := <-tasks:
			require.Equal(t, task, got)
		case <-time.After(time.Minute):
			require.FailNow(t, "a task did not arrive")
		}
	}
	requireWaiting(t, gateway, 0)
}

func TestEveryWaitingTaskIsCountedAlsoAfterTheServerWasEmptied(t *testing.T) {
	t.Parallel()
	gateway, client := open(t)
	for range 2 {
		for want := range 3 {
			requireWaiting(t, gateway, want)
			require.NoError(t, gateway.Enqueue(t.Context(), task))
		}
		require.NoError(t, client.FlushDB(t.Context()).Err())
	}
}
