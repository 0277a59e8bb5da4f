package tracesweep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// oneRemoval offers its removal until that is settled, and is a store with at most one span.
type oneRemoval struct {
	domain.IRemovalGateway

	settled, holdsSpan bool
}

func (o *oneRemoval) ClaimRemovals(context.Context, chat.RemovalClaim) ([]chat.Removal, error) {
	if o.settled {
		return nil, nil
	}
	return []chat.Removal{{ID: 1, Kind: chat.RemovedChat, ChatID: "chat-1"}}, nil
}

func (o *oneRemoval) SettleRemovals(context.Context, chat.RemovalAck) error {
	o.settled = true
	return nil
}

func (o *oneRemoval) Purge(_ context.Context, selections []domain.SpanSelection) ([]bool, error) {
	found := []bool{o.holdsSpan && selections[0].ChatID == "chat-1"}
	o.holdsSpan = o.holdsSpan && !found[0]
	return found, nil
}

func (o *oneRemoval) Lag() time.Duration { return 10 * time.Second }

func TestASpanThatArrivesAfterItsRemovalWasDoneIsStillDeleted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store := &oneRemoval{}
		sweeper := New(store, store, "")
		sweepFor := func(minutes int) {
			for range minutes {
				require.NoError(t, sweeper.SweepRemoved(t.Context()))
				time.Sleep(time.Minute)
			}
		}
		sweepFor(3)
		require.True(t, store.settled)
		store.holdsSpan = true
		sweepFor(10)
		require.False(t, store.holdsSpan)
		require.Empty(t, sweeper.finished)
	})
}
