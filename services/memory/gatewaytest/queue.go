package gatewaytest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// Queue is an empty IQueueGateway, with its other end.
type Queue struct {
	domain.IQueueGateway

	// Work starts a worker, which sends on the channel each task that it gets.
	Work func() <-chan domain.Task
	// Lose empties the server behind the queue.
	Lose func()
}

// RunQueue checks an IQueueGateway against the contract.
func RunQueue(t *testing.T, open func(t *testing.T) Queue) {
	task := domain.Task{
		Tenant: "acme", GenerationID: "generation-1", SourceIDs: []string{"chat-1", "bank-2"},
		Since: time.Date(2024, time.March, 13, 12, 0, 0, 1000, time.UTC),
	}
	requireWaiting := func(t *testing.T, queue Queue, want int) {
		t.Helper()
		waiting, err := queue.Waiting(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, waiting)
	}

	t.Run("equal tasks all arrive whole, and then wait no more", func(t *testing.T) {
		t.Parallel()
		const copies = 3
		queue := open(t)
		for range copies {
			require.NoError(t, queue.Enqueue(t.Context(), task))
		}
		tasks := queue.Work()
		for range copies {
			select {
			case got := <-tasks:
				require.Equal(t, task, got)
			case <-time.After(time.Minute):
				require.FailNow(t, "a task did not arrive")
			}
		}
		requireWaiting(t, queue, 0)
	})

	t.Run("every waiting task is counted, also after the server was emptied", func(t *testing.T) {
		t.Parallel()
		queue := open(t)
		for range 2 {
			for want := range 3 {
				requireWaiting(t, queue, want)
				require.NoError(t, queue.Enqueue(t.Context(), task))
			}
			queue.Lose()
		}
	})
}
