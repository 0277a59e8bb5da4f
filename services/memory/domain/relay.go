package domain

import (
	"context"
	"errors"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// claimLease is how long work that was lost, with Redis or with a worker, waits to be claimed again.
	claimLease = 15 * time.Second
	claimWait  = 5 * time.Second
	// taskSources is how many sources share a task, and so one round of queries.
	taskSources = 8
	// While maxWaiting tasks have no worker, work stays in the chat store, which
	// hands it out fairly. A queue would serve one tenant's import first.
	maxWaiting    = 2
	fullQueuePoll = 20 * time.Millisecond
	// releaseTimeout bounds handing work back, which also happens during shutdown.
	releaseTimeout = 3 * time.Second
)

// Task says that some sources of one tenant changed. It holds no text, agent or
// user, and may be lost, repeated or delayed without harm.
type Task struct {
	Tenant       access.Tenant `json:"tenant"`
	GenerationID string        `json:"generationId"`
	SourceIDs    []string      `json:"sourceIds"`
	// Since is when the oldest of the changes was made.
	Since time.Time `json:"since"`
}

// IQueueGateway spreads tasks over the workers.
type IQueueGateway interface {
	Enqueue(ctx context.Context, task Task) error
	// Waiting counts the tasks that no worker has started.
	Waiting(ctx context.Context) (int, error)
}

// Relay moves pending work from the chat store to the queue. Any number may run.
type Relay struct {
	feed  IFeedWork
	queue IQueueGateway
	claim chat.Claim
}

// NewRelay returns a relay for workers that each run so many tasks at once. A
// tenant gets half of that, so its import leaves room for the others.
func NewRelay(feed IFeedWork, queue IQueueGateway, concurrency int) *Relay {
	perTenant := max(concurrency/2, 1)
	return &Relay{feed: feed, queue: queue, claim: chat.Claim{Limit: 2 * perTenant, PerTenant: perTenant, Lease: claimLease, Wait: claimWait}}
}

// Run relays work until ctx ends or something fails.
func (r *Relay) Run(ctx context.Context) error {
	for {
		if err := r.step(ctx); err != nil {
			return err
		}
	}
}

func (r *Relay) step(ctx context.Context) error {
	waiting, err := r.queue.Waiting(ctx)
	if err != nil {
		return err
	}
	if waiting >= maxWaiting {
		return wait.For(ctx, fullQueuePoll)
	}
	work, err := r.feed.Claim(ctx, r.claim)
	if err != nil {
		return err
	}
	tasks := toTasks(work)
	for i, task := range tasks {
		if err := r.queue.Enqueue(ctx, task); err != nil {
			for _, unsent := range tasks[i:] {
				err = errors.Join(err, unsent.release(ctx, r.feed, unsent.SourceIDs, true))
			}
			return err
		}
	}
	return nil
}

// toTasks groups work by tenant and generation. A source that has failed runs
// alone, so that it cannot fail its neighbours again.
func toTasks(work []chat.Work) []Task {
	type group struct {
		tenant       access.Tenant
		generationID string
	}
	var tasks []Task
	open := map[group]int{}
	for _, one := range work {
		key := group{one.Tenant, one.GenerationID}
		at, ok := open[key]
		if !ok || one.Attempts > 0 || len(tasks[at].SourceIDs) == taskSources {
			at = len(tasks)
			tasks = append(tasks, Task{Tenant: one.Tenant, GenerationID: one.GenerationID, Since: one.Since})
			if one.Attempts == 0 {
				open[key] = at
			}
		}
		tasks[at].SourceIDs = append(tasks[at].SourceIDs, one.SourceID)
		if one.Since.Before(tasks[at].Since) {
			tasks[at].Since = one.Since
		}
	}
	return tasks
}

// release hands some of the task's sources back to the feed, to be tried again later.
func (t Task) release(ctx context.Context, feed IFeedWork, sourceIDs []string, blameless bool) error {
	if len(sourceIDs) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_, err := feed.Fail(ctx, chat.Failure{Tenant: t.Tenant, GenerationID: t.GenerationID, SourceIDs: sourceIDs, Blameless: blameless})
	return err
}
