package queue_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/testenv"
	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

func TestEveryTaskIsCountedAlsoAfterRedisWasEmptied(t *testing.T) {
	t.Parallel()
	redis, err := queue.Dial(testenv.Redis(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, redis.Close()) })
	tasks := queue.New(redis)

	for range 2 {
		for want := range 3 {
			waiting, err := tasks.Waiting(t.Context())
			require.NoError(t, err)
			require.Equal(t, want, waiting)
			require.NoError(t, tasks.Enqueue(t.Context(), domain.Task{Tenant: "acme", SourceIDs: []string{"the same chat"}}))
		}
		require.NoError(t, redis.FlushDB(t.Context()).Err())
	}
}

func TestABadURLIsNotRepeated(t *testing.T) {
	t.Parallel()
	_, err := queue.Dial("redis://:hunter2@127.0.0.1:port/0")
	require.ErrorContains(t, err, "REDIS_URL")
	require.NotContains(t, err.Error(), "hunter2")
}
