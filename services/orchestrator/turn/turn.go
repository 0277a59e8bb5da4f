package turn

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Turn is a running turn. It never waits for its reader, and goes on without one.
type Turn struct {
	ChatID        string
	UserMessageID string

	cancel  context.CancelCauseFunc
	updated chan struct{}
	done    chan struct{}
	result  domain.TurnResult
	err     error
	// streamed is true once somebody waits for the events.
	streamed atomic.Bool

	mu     sync.Mutex
	unread []domain.Event
}

// Updated signals that Events has more to return.
func (t *Turn) Updated() <-chan struct{} {
	t.streamed.Store(true)
	return t.updated
}

// Events returns the events since it was last called.
func (t *Turn) Events() []domain.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	events := t.unread
	t.unread = nil
	return events
}

// Done is closed once the result is stored and the chat is free again.
func (t *Turn) Done() <-chan struct{} { return t.done }

// Wait returns the result, or ctx's error while the turn goes on.
func (t *Turn) Wait(ctx context.Context) (domain.TurnResult, error) {
	select {
	case <-t.done:
		return t.result, t.err
	case <-ctx.Done():
		return domain.TurnResult{}, ctx.Err()
	}
}

// Cancel stops the turn, which then stores what it has as an interrupted reply.
func (t *Turn) Cancel() { t.cancel(domain.ErrCancelled) }

func (t *Turn) publish(event domain.Event) {
	t.mu.Lock()
	t.unread = append(t.unread, event)
	t.mu.Unlock()
	select {
	case t.updated <- struct{}{}:
	default:
	}
}
