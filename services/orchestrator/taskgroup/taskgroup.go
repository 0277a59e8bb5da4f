// Package taskgroup tracks work that outlives its request but not the process,
// and bounds how much of it each tenant and each bound key has open.
package taskgroup

import (
	"context"
	"sync"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Group is a set of open tasks.
type Group struct {
	limit   int
	errFull error

	lifetime  context.Context //nolint:containedctx // It is the process's lifetime, not a call's.
	cancelAll context.CancelFunc
	working   sync.WaitGroup

	mu      sync.Mutex
	open    map[access.Account]int
	stopped bool
}

// New returns a group that refuses a tenant with errFull once it has limit tasks open.
func New(limit int, errFull error) *Group {
	g := &Group{limit: limit, errFull: errFull, open: map[access.Account]int{}}
	g.lifetime, g.cancelAll = context.WithCancel(context.Background())
	return g
}

// Task is one admitted piece of work.
type Task struct {
	// Cancel ends the work's context with a cause.
	Cancel context.CancelCauseFunc
	// End must be called once, when the work is over.
	End func()
}

// Admit returns a context that keeps ctx's values but ends only when the work
// is cancelled or the process stops.
func (g *Group) Admit(ctx context.Context, caller access.Caller) (context.Context, Task, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	accounts := []access.Account{{Tenant: caller.Tenant}}
	if caller.Bound() {
		accounts = append(accounts, caller.Account())
	}
	switch {
	case g.stopped:
		return nil, Task{}, domain.ErrShuttingDown
	case g.open[accounts[0]] >= g.limit, g.open[caller.Account()] >= caller.Share(g.limit):
		return nil, Task{}, g.errFull
	}
	for _, account := range accounts {
		g.open[account]++
	}
	g.working.Add(1)

	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(g.lifetime, func() { cancel(domain.ErrShuttingDown) })
	return ctx, Task{Cancel: cancel, End: func() {
		unwatch()
		cancel(nil)
		g.leave(accounts)
	}}, nil
}

func (g *Group) leave(accounts []access.Account) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, account := range accounts {
		if g.open[account]--; g.open[account] == 0 {
			delete(g.open, account)
		}
	}
	g.working.Done()
}

// Stop admits nothing more, cancels what is still open after grace, and waits
// for that to tidy up.
func (g *Group) Stop(ctx context.Context, grace time.Duration) error {
	g.mu.Lock()
	g.stopped = true
	g.mu.Unlock()

	defer time.AfterFunc(grace, g.cancelAll).Stop()
	idle := make(chan struct{})
	go func() {
		g.working.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		g.cancelAll()
		return ctx.Err()
	}
}
