package indexer

import (
	"context"
	"errors"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// ClaimLease is how long work that was lost, with Redis or with a worker, waits to be claimed again.
const ClaimLease = 15 * time.Second

const (
	claimWait = 5 * time.Second
	// taskSources is how many sources share a task, and so one round of queries.
	taskSources = 8
	// While maxWaiting tasks have no worker, work stays in the chat store, which
	// hands it out fairly. A queue would serve one tenant's import first.
	maxWaiting    = 2
	fullQueuePoll = 20 * time.Millisecond
	// releaseTimeout bounds handing work back, which also happens during shutdown.
	releaseTimeout = 3 * time.Second
)

// Relay moves pending work from the chat store to the queue. Any number may run.
type Relay struct {
	feed  domain.IFeedWork
	queue domain.IQueueGateway
	claim chat.WorkClaim
}

// NewRelay returns a relay for workers that each run so many tasks at once. A
// tenant gets half of that, so its import leaves room for the others.
func NewRelay(feed domain.IFeedWork, queue domain.IQueueGateway, concurrency int) *Relay {
	perTenant := max(concurrency/2, 1)
	return &Relay{feed: feed, queue: queue, claim: chat.WorkClaim{Limit: 2 * perTenant, PerTenant: perTenant, Lease: ClaimLease, Wait: claimWait}}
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
	tasks := GroupTasks(work)
	for i, task := range tasks {
		if err := r.queue.Enqueue(ctx, task); err != nil {
			for _, unsent := range tasks[i:] {
				err = errors.Join(err, release(ctx, unsent, r.feed, unsent.SourceIDs, true))
			}
			return err
		}
	}
	return nil
}

// GroupTasks groups work by tenant and generation. A source that has failed runs
// alone, so that it cannot fail its neighbours again.
func GroupTasks(work []chat.Work) []domain.Task {
	type group struct {
		tenant       access.Tenant
		generationID string
	}
	var tasks []domain.Task
	open := map[group]int{}
	for _, one := range work {
		key := group{one.Tenant, one.GenerationID}
		at, ok := open[key]
		if !ok || one.Attempts > 0 || len(tasks[at].SourceIDs) == taskSources {
			at = len(tasks)
			tasks = append(tasks, domain.Task{Tenant: one.Tenant, GenerationID: one.GenerationID, Since: one.Since})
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
func release(ctx context.Context, t domain.Task, feed domain.IFeedWork, sourceIDs []string, blameless bool) error {
	if len(sourceIDs) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	err := feed.Fail(ctx, chat.WorkFailure{Tenant: t.Tenant, GenerationID: t.GenerationID, SourceIDs: sourceIDs, Blameless: blameless})
	return err
}
