package domain

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// leaseTTL is how long a crash leaves a chat busy.
	leaseTTL = 10 * time.Second
	// renewEvery is also how soon a cancel from any replica is noticed.
	renewEvery = 500 * time.Millisecond
	// pollEvery paces waiting for somebody else's lease.
	pollEvery = 100 * time.Millisecond
)

var (
	errCancelled = errors.New("cancelled")
	errLeaseLost = apperr.ErrUnavailable.Saying("The chat store could not be reached for too long, so the turn was stopped.")
)

// lease is the sole right to run a turn, or a job, in one chat.
type lease struct {
	chats  IChatGateway
	caller access.Caller
	terms  chat.ChatLease
}

func newLease(chats IChatGateway, tenant access.Tenant, chatID, purpose, externalID string) lease {
	return lease{chats: chats, caller: access.TenantCaller(tenant), terms: chat.ChatLease{
		ChatID: chatID, Purpose: purpose, Holder: rand.Text(), ExternalID: externalID, TTL: leaseTTL,
	}}
}

func (l lease) acquire(ctx context.Context) (chat.LeaseState, error) {
	return l.chats.AcquireLease(ctx, l.caller, l.terms)
}

// keep renews an acquired lease until release is called, and calls stop if the
// lease is cancelled or lost. It renews a cancelled lease too, because the
// holder still has its last writes to make.
func (l lease) keep(ctx context.Context, stop context.CancelCauseFunc) (release func()) {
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
		l.release(ctx)
	}
}

func (l lease) renew(ctx context.Context, stop context.CancelCauseFunc) {
	expiry := time.Now().Add(leaseTTL)
	for wait.For(ctx, renewEvery) == nil {
		asked := time.Now()
		// Not ctx: ending a query halfway costs the pool its connection.
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTTL/2)
		state, err := l.chats.RenewLease(call, l.caller, l.terms)
		cancel()
		switch {
		case err != nil && time.Now().Before(expiry):
		case err != nil:
			stop(errLeaseLost)
		case state.Cancelled:
			stop(errCancelled)
		case !state.Held:
			stop(errLeaseLost)
		default:
			expiry = asked.Add(leaseTTL)
		}
	}
}

func (l lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTTL/2)
	defer cancel()
	// A lease that cannot be released expires.
	_, _ = l.chats.ReleaseLease(ctx, l.caller, l.terms)
}
