package domain

import (
	"context"
	"sync"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// crew runs work that outlives its request but not the process, and bounds how
// much of it each tenant and each bound key has open.
type crew struct {
	limit   int
	errFull error

	abandoned context.Context //nolint:containedctx // It is the process's lifetime, not a call's.
	abandon   context.CancelFunc
	working   sync.WaitGroup

	mu      sync.Mutex
	open    map[access.Account]int
	stopped bool
}

func newCrew(limit int, errFull error) *crew {
	c := &crew{limit: limit, errFull: errFull, open: map[access.Account]int{}}
	c.abandoned, c.abandon = context.WithCancel(context.Background())
	return c
}

// shift is one admitted piece of work.
type shift struct {
	// cancel ends the work's context with a cause.
	cancel context.CancelCauseFunc
	// end must be called once, when the work is over.
	end func()
}

// admit returns a context that keeps ctx's values but ends only when the work
// is cancelled or the process stops.
func (c *crew) admit(ctx context.Context, caller access.Caller) (context.Context, shift, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	accounts := []access.Account{{Tenant: caller.Tenant}}
	if caller.Bound() {
		accounts = append(accounts, caller.Account())
	}
	switch {
	case c.stopped:
		return nil, shift{}, ErrShuttingDown
	case c.open[accounts[0]] >= c.limit, c.open[caller.Account()] >= caller.Share(c.limit):
		return nil, shift{}, c.errFull
	}
	for _, account := range accounts {
		c.open[account]++
	}
	c.working.Add(1)

	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(c.abandoned, func() { cancel(ErrShuttingDown) })
	return ctx, shift{cancel: cancel, end: func() {
		unwatch()
		cancel(nil)
		c.leave(accounts)
	}}, nil
}

func (c *crew) leave(accounts []access.Account) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, account := range accounts {
		if c.open[account]--; c.open[account] == 0 {
			delete(c.open, account)
		}
	}
	c.working.Done()
}

// stop admits nothing more, cancels what is still open after grace, and waits
// for that to tidy up.
func (c *crew) stop(ctx context.Context, grace time.Duration) error {
	c.mu.Lock()
	c.stopped = true
	c.mu.Unlock()

	defer time.AfterFunc(grace, c.abandon).Stop()
	idle := make(chan struct{})
	go func() {
		c.working.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		c.abandon()
		return ctx.Err()
	}
}
