package data_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

func TestLeases(t *testing.T) {
	t.Parallel()
	all := openStores(t)
	cases{
		"a chat's lease has one holder until it is released": oneHolder,
		"an expired lease goes to the next taker":            expiry,
		"cancelling or deleting tells the holder":            cancelling,
		"a job's lease has one holder":                       jobLease,
	}.run(t, shared(all))
}

func turn(target domain.ChatTarget, holder string, ttl time.Duration) domain.ChatLease {
	return domain.ChatLease{ChatID: target.ChatID, Purpose: domain.PurposeTurn, Holder: holder, ExternalID: "of " + holder, TTL: ttl}
}

func (f fixture) acquire(lease domain.ChatLease) domain.LeaseState {
	f.t.Helper()
	state, err := f.Leases.Acquire(f.t.Context(), f.tenant, domain.ChatTarget{ChatID: lease.ChatID}, lease)
	require.NoError(f.t, err)
	return state
}

func (f fixture) renew(lease domain.ChatLease) domain.LeaseState {
	f.t.Helper()
	state, err := f.Leases.Renew(f.t.Context(), f.tenant, lease)
	require.NoError(f.t, err)
	return state
}

func oneHolder(f fixture) {
	target := f.chat("ana")
	first, second := turn(target, "a", time.Hour), turn(target, "b", time.Hour)
	require.True(f.t, f.acquire(first).Held)
	require.NoError(f.t, f.Leases.Release(f.t.Context(), f.tenant, second))
	require.Equal(f.t, domain.LeaseState{ExternalID: "of a"}, f.acquire(second))
	require.Equal(f.t, "of a", f.read(target).Chat.ActiveTurn.ExternalID)

	job := second
	job.Purpose = "summary"
	require.True(f.t, f.acquire(job).Held)
	require.NoError(f.t, f.Leases.Release(f.t.Context(), f.tenant, first))
	require.Nil(f.t, f.read(target).Chat.ActiveTurn)
	require.True(f.t, f.acquire(second).Held)

	target.Binding = access.Filter{UserID: "ben"}
	_, err := f.Leases.Acquire(f.t.Context(), f.tenant, target, first)
	require.ErrorIs(f.t, err, domain.ErrChatNotFound)
	_, err = f.Leases.Cancel(f.t.Context(), f.tenant, target, domain.PurposeTurn)
	require.ErrorIs(f.t, err, domain.ErrChatNotFound)
}

func expiry(f fixture) {
	target := f.chat("ana")
	crashed := turn(target, "a", 0)
	f.acquire(crashed)
	require.Nil(f.t, f.read(target).Chat.ActiveTurn)
	require.True(f.t, f.acquire(turn(target, "b", time.Hour)).Held)
	require.False(f.t, f.renew(crashed).Held)
}

func cancelling(f fixture) {
	target := f.chat("ana")
	cancel := func() bool {
		running, err := f.Leases.Cancel(f.t.Context(), f.tenant, target, domain.PurposeTurn)
		require.NoError(f.t, err)
		return running
	}
	require.False(f.t, cancel())
	f.acquire(turn(target, "a", time.Hour))
	require.True(f.t, cancel())
	require.True(f.t, f.renew(turn(target, "a", 0)).Cancelled)

	next := turn(target, "b", time.Hour)
	require.Equal(f.t, domain.LeaseState{Held: true, ExternalID: "of b"}, f.acquire(next))
	require.NoError(f.t, f.Chats.DeleteChat(f.t.Context(), f.tenant, target))
	require.True(f.t, f.renew(next).Cancelled)
}

func jobLease(f fixture) {
	lease := func(holder string, ttl time.Duration) domain.JobLease {
		return domain.JobLease{Name: string(f.tenant), Holder: holder, TTL: ttl}
	}
	acquire := func(holder string, ttl time.Duration) bool {
		held, err := f.Leases.AcquireJob(f.t.Context(), lease(holder, ttl))
		require.NoError(f.t, err)
		return held
	}
	require.True(f.t, acquire("a", time.Hour))
	require.False(f.t, acquire("b", time.Hour))
	require.True(f.t, acquire("a", 0))
	require.True(f.t, acquire("b", time.Hour))
	require.NoError(f.t, f.Leases.ReleaseJob(f.t.Context(), lease("b", 0)))
	require.True(f.t, acquire("c", time.Hour))
}
