// Package live lets callers follow a chat as it happens, from any replica: its stored messages,
// what becomes of them, and the steps of its running turn.
package live

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// idlePoll finds what no signal announces, such as a key that was revoked.
	idlePoll = time.Second
	// leastPause merges the signals of a busy server, most of which concern chats that nobody watches.
	leastPause = 20 * time.Millisecond
)

// Hub wakes the streams whose chats have changed. It asks about all of a replica's streams in one query, so an idle stream costs none.
type Hub struct {
	store   domain.ILiveGateway
	signals domain.ISignalGateway

	mu      sync.Mutex
	watched map[domain.Watch]*watchers
}

type watchers struct {
	last domain.WatchState
	// inboxes each hold the latest state that their stream has not seen.
	inboxes map[chan domain.WatchState]bool
}

// NewHub returns a Hub. It works while Run does.
func NewHub(store domain.ILiveGateway, signals domain.ISignalGateway) *Hub {
	return &Hub{store: store, signals: signals, watched: map[domain.Watch]*watchers{}}
}

// subscribe returns a channel that says when a watch has changed, until ctx ends.
func (h *Hub) subscribe(ctx context.Context, watch domain.Watch) <-chan domain.WatchState {
	inbox := make(chan domain.WatchState, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	all := cmp.Or(h.watched[watch], &watchers{inboxes: map[chan domain.WatchState]bool{}})
	h.watched[watch], all.inboxes[inbox] = all, true
	context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(all.inboxes, inbox); len(all.inboxes) == 0 {
			delete(h.watched, watch)
		}
	})
	return inbox
}

// Run looks after each signal, until ctx ends or the database fails.
func (h *Hub) Run(ctx context.Context) error {
	for {
		signalled, started := h.signals.Signalled(), time.Now()
		if err := h.look(ctx); err != nil {
			return err
		}
		// However many streams there are, looking takes at most a fifth of one connection's time.
		if err := wait.For(ctx, max(leastPause, 4*time.Since(started))); err != nil {
			return err
		}
		if err := wait.ForSignal(ctx, signalled, idlePoll); err != nil {
			return err
		}
	}
}

func (h *Hub) look(ctx context.Context) error {
	h.mu.Lock()
	watches := slices.Collect(maps.Keys(h.watched))
	h.mu.Unlock()
	if len(watches) == 0 {
		return nil
	}
	states, err := h.store.States(ctx, watches)
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, state := range states {
		all := h.watched[watches[i]]
		if all == nil || state == all.last && !state.Revoked {
			continue
		}
		all.last = state
		for inbox := range all.inboxes {
			select {
			case <-inbox:
			default:
			}
			inbox <- state
		}
	}
	return err
}
