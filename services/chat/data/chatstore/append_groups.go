package chatstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
)

const (
	// A tenant has up to busyGroups commits under way before its appends wait for one another,
	// and gets a further one whenever a whole group is waiting.
	busyGroups = 2
	groupSize  = 32
	// groupedBytes keeps a large append from slowing the small ones.
	groupedBytes = 64 << 10
)

// errGroupRefused means that Postgres rolled a group back. Each of its appends must try alone, to learn whether it was the cause.
var errGroupRefused = errors.New("the group of appends was refused")

// appendGroups commits concurrent appends together, which share one statement and one flush. An append that is alone waits for nothing.
type appendGroups struct {
	db *postgres.DB

	mu     sync.Mutex
	queues map[access.Tenant]*appendQueue
}

type appendQueue struct {
	waiting []queuedAppend
	running int
	// busy holds the chats of the groups that are under way. One chat's appends go one after another.
	busy map[string]bool
}

type queuedAppend struct {
	*appendRequest

	done chan error
}

func (g *appendGroups) commit(ctx context.Context, tenant access.Tenant, request *appendRequest) error {
	size := 0
	for _, draft := range request.drafts {
		size += draft.Size() + 256
	}
	if size > groupedBytes {
		return g.send(ctx, tenant, request)
	}
	queued := queuedAppend{request, make(chan error, 1)}
	g.mu.Lock()
	queue := cmp.Or(g.queues[tenant], &appendQueue{busy: map[string]bool{}})
	g.queues[tenant], queue.waiting = queue, append(queue.waiting, queued)
	if queue.running < busyGroups || len(queue.waiting)%groupSize == 0 {
		queue.running++
		go g.drain(context.WithoutCancel(ctx), tenant, queue)
	}
	g.mu.Unlock()
	select {
	case err := <-queued.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// drain commits groups until none is waiting.
func (g *appendGroups) drain(ctx context.Context, tenant access.Tenant, queue *appendQueue) {
	for group := g.next(tenant, queue, nil); len(group) > 0; group = g.next(tenant, queue, group) {
		requests := make([]*appendRequest, len(group))
		for i, queued := range group {
			requests[i] = queued.appendRequest
		}
		err := g.send(ctx, tenant, requests...)
		answered := group
		if err != nil && !errors.Is(err, errGroupRefused) {
			// The database is out of reach, and those that wait should not each take the time to find that out.
			g.mu.Lock()
			answered, queue.waiting = slices.Concat(group, queue.waiting), nil
			g.mu.Unlock()
		}
		for _, queued := range answered {
			queued.done <- err
		}
	}
}

// next returns the group to follow one that has ended. If there is none, its caller must stop.
func (g *appendGroups) next(tenant access.Tenant, queue *appendQueue, ended []queuedAppend) (group []queuedAppend) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, queued := range ended {
		delete(queue.busy, queued.target.ChatID)
	}
	queue.waiting = slices.DeleteFunc(queue.waiting, func(queued queuedAppend) bool {
		fits := len(group) < groupSize && !queue.busy[queued.target.ChatID]
		if fits {
			group, queue.busy[queued.target.ChatID] = append(group, queued), true
		}
		return fits
	})
	if len(group) == 0 {
		if queue.running--; queue.running == 0 {
			delete(g.queues, tenant)
		}
	}
	return group
}

func (g *appendGroups) send(ctx context.Context, tenant access.Tenant, requests ...*appendRequest) error {
	batch := chatsql.Indexed(g.db, tenant)
	queueAppends(&batch.Batch, tenant, false, requests...)
	err := batch.Send(ctx)
	// A retry that commits between the statement's snapshot and its lock shows as a unique violation.
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.SeverityUnlocalized == "ERROR" {
		return errGroupRefused
	}
	return err
}
