// Package lease holds and renews a chat's lease, so that only one replica at a time runs a turn, or a job, in it.
package lease

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// TTL is how long a crash leaves a chat busy.
	TTL = 10 * time.Second
	// renewEvery is also how soon a cancel from any replica is noticed.
	renewEvery = 500 * time.Millisecond
)

var errLeaseLost = apperr.ErrUnavailable.Saying("The chat store could not be reached for too long, so the turn was stopped.")

// Lease is the sole right to run a turn, or a job, in one chat.
type Lease struct {
	store  domain.ILeaseGateway
	caller access.Caller
	terms  chat.ChatLease
}

// New returns a lease that is not yet acquired. It fills in the terms' holder and time to live.
func New(store domain.ILeaseGateway, tenant access.Tenant, terms chat.ChatLease) Lease {
	terms.Holder, terms.TTL = rand.Text(), TTL
	return Lease{store: store, caller: access.TenantCaller(tenant), terms: terms}
}

// Holder names this one attempt to hold the lease.
func (l Lease) Holder() string { return l.terms.Holder }

// Acquire takes the lease if it is free, and says who has it.
func (l Lease) Acquire(ctx context.Context) (chat.LeaseState, error) {
	return l.store.AcquireLease(ctx, l.caller, l.terms)
}

// Keep renews an acquired lease until release is called, and calls stop if the
// lease is cancelled or lost. It renews a cancelled lease too, because the
// holder still has its last writes to make.
func (l Lease) Keep(ctx context.Context, stop context.CancelCauseFunc) (release func()) {
	ctx = context.WithoutCancel(ctx)
	renewing, finish := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		l.renew(renewing, stop)
	}()
	return func() {
		finish()
		<-done
		l.Release(ctx)
	}
}

func (l Lease) renew(ctx context.Context, stop context.CancelCauseFunc) {
	expiry := time.Now().Add(TTL)
	for wait.For(ctx, renewEvery) == nil {
		asked := time.Now()
		// Not ctx: ending a query halfway costs the pool its connection.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), TTL/2)
		state, err := l.store.RenewLease(call, l.caller, l.terms)
		cancel()
		switch {
		case err != nil && time.Now().Before(expiry):
		case err != nil:
			stop(errLeaseLost)
		case state.Cancelled:
			stop(domain.ErrCancelled)
		case !state.Held:
			stop(errLeaseLost)
		default:
			expiry = asked.Add(TTL)
		}
	}
}

// Release gives the lease up, even if ctx has ended.
func (l Lease) Release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), TTL/2)
	defer cancel()
	// A lease that cannot be released expires.
	_ = l.store.ReleaseLease(ctx, l.caller, l.terms)
}
