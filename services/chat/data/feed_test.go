package data_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	generation = "generation-a"
	patience   = 30 * time.Second
)

func TestFeed(t *testing.T) {
	t.Parallel()
	cases{
		"each generation tracks every source until it is retired":   generations,
		"a change after the read stays pending":                     lateChange,
		"what was taken away is hidden until it is confirmed":       hiding,
		"claims take turns between tenants, and expire":             fairClaims,
		"a census counts what memory may hold, and can be requeued": census,
		"failed work stays pending, and is counted":                 failures,
	}.run(t, openStores)
}

func (f fixture) open(generationID string) {
	f.t.Helper()
	require.NoError(f.t, f.Feed.OpenGeneration(f.t.Context(), generationID))
}

func (f fixture) claim(limit, perTenant int, lease time.Duration) []domain.Work {
	f.t.Helper()
	work, err := f.Feed.Claim(f.t.Context(), domain.WorkClaim{Limit: limit, PerTenant: perTenant, Lease: lease})
	require.NoError(f.t, err)
	return work
}

// receipt stands for reading all of a chat now.
func (f fixture) receipt(target domain.ChatTarget) domain.Receipt {
	f.t.Helper()
	now, err := f.Feed.Now(f.t.Context())
	require.NoError(f.t, err)
	receipt := domain.Receipt{SourceID: target.ChatID, Revision: domain.GoneRevision, ReadAt: now}
	if log := f.read(target); log.Found {
		receipt.Revision = log.Chat.Revision
	}
	return receipt
}

func (f fixture) confirm(receipts ...domain.Receipt) {
	f.t.Helper()
	require.NoError(f.t, f.Feed.Confirm(f.t.Context(), f.tenant, generation, receipts))
}

func (f fixture) unindexed(userID string) domain.Unindexed {
	f.t.Helper()
	unindexed, err := f.Feed.Unindexed(f.t.Context(), f.tenant, domain.FeedScope{GenerationID: generation, AgentID: "support", UserID: userID})
	require.NoError(f.t, err)
	return unindexed
}

func (f fixture) backlog(generationID string) domain.Backlog {
	f.t.Helper()
	backlog, err := f.Feed.Backlog(f.t.Context(), f.tenant, domain.FeedScope{GenerationID: generationID})
	require.NoError(f.t, err)
	return backlog
}

func generations(f fixture) {
	ctx, old := f.t.Context(), f.chat("ana", "before any generation")
	f.chat("ana")
	f.otherTenant().chat("ana", "elsewhere")
	f.open(generation)
	f.open("generation-b")
	f.confirm(f.receipt(old))
	f.open(generation)
	require.Zero(f.t, f.backlog(generation).Pending, "opening again queues nothing")
	require.EqualValues(f.t, 1, f.backlog("generation-b").Pending)
	everyone := f
	everyone.tenant = ""
	require.EqualValues(f.t, 2, everyone.backlog("generation-b").Pending)

	for _, step := range [][2]int64{{5, 0}, {3, 5}, {6, 5}} {
		previous, err := f.Feed.MarkGeneration(ctx, generation, step[0])
		require.NoError(f.t, err)
		require.Equal(f.t, step[1], previous)
	}

	require.NoError(f.t, f.Feed.RetireGeneration(ctx, "generation-b"))
	open, err := f.Feed.Generations(ctx)
	require.NoError(f.t, err)
	require.Equal(f.t, []domain.TrackedGeneration{{ID: generation, OpenedAt: open[0].OpenedAt, Queued: true}}, open)
	require.Len(f.t, f.claim(10, 10, time.Hour), 1)
	_, err = f.Feed.Unindexed(ctx, f.tenant, domain.FeedScope{GenerationID: "generation-b"})
	require.ErrorIs(f.t, err, domain.ErrGenerationNotOpen)
	_, err = f.Feed.MarkGeneration(ctx, "generation-b", 1)
	require.ErrorIs(f.t, err, domain.ErrGenerationNotOpen)
}

func lateChange(f fixture) {
	f.open(generation)
	target := f.chat("ana", "one")
	caughtUp := func(asOf time.Time) bool {
		done, err := f.Feed.CaughtUp(f.t.Context(), f.tenant, domain.FeedScope{GenerationID: generation}, asOf)
		require.NoError(f.t, err)
		return done
	}
	early := f.unindexed("ana")
	require.True(f.t, early.Pending)
	require.False(f.t, f.unindexed("ben").Pending)
	require.Len(f.t, f.claim(10, 10, time.Hour), 1)

	partial := f.receipt(target)
	partial.More = true
	f.confirm(partial)
	require.False(f.t, caughtUp(early.AsOf))
	require.Len(f.t, f.claim(10, 10, time.Hour), 1)

	receipt := f.receipt(target)
	f.append(target, said("two"))
	require.Empty(f.t, f.claim(10, 10, time.Hour), "an append keeps the claim")
	late := f.unindexed("ana")
	f.confirm(receipt)
	require.True(f.t, caughtUp(early.AsOf), "a later change does not hold an earlier wait back")
	require.False(f.t, caughtUp(late.AsOf))
	require.Len(f.t, f.claim(10, 10, time.Hour), 1)

	f.confirm(f.receipt(target))
	require.True(f.t, caughtUp(late.AsOf))
	require.False(f.t, f.unindexed("ana").Pending)
}

func hiding(f fixture) {
	f.open(generation)
	edited, muted, deleted := f.chat("ana", "one", "two"), f.chat("ana", "one"), f.chat("ana", "one")
	stale := []domain.Receipt{f.receipt(edited), f.receipt(muted), f.receipt(deleted)}

	id := f.deleteSeq(edited, 1)
	_, err := f.Chats.UpdateChat(f.t.Context(), f.tenant, muted, domain.ChatPatch{Memory: new(false)})
	require.NoError(f.t, err)
	require.NoError(f.t, f.Chats.DeleteChat(f.t.Context(), f.tenant, deleted))
	f.confirm(stale...)
	hidden := f.unindexed("ana")
	require.Equal(f.t, []string{id}, hidden.HiddenItems)
	require.ElementsMatch(f.t, []string{muted.ChatID, deleted.ChatID}, hidden.HiddenSources)
	require.Empty(f.t, f.unindexed("ben").HiddenSources)
	require.Empty(f.t, f.otherTenant().unindexed("ana").HiddenSources)

	f.confirm(f.receipt(edited), f.receipt(muted), f.receipt(deleted))
	hidden = f.unindexed("ana")
	require.Equal(f.t, domain.Unindexed{AsOf: hidden.AsOf}, hidden)
}

func fairClaims(f fixture) {
	f.open(generation)
	for range 5 {
		f.chat("ana", "one of many")
	}
	small := f.otherTenant()
	small.chat("ana", "the last to come")

	first := f.claim(2, 3, time.Hour)
	require.Len(f.t, first, 2)
	require.NotEqual(f.t, first[0].Tenant, first[1].Tenant)
	require.Len(f.t, f.claim(10, 3, time.Hour), 2, "the earlier claim counts towards the tenant's share")
	require.Empty(f.t, f.claim(10, 3, time.Hour))

	require.Len(f.t, f.claim(10, 10, 0), 2)
	require.Len(f.t, f.claim(10, 10, time.Hour), 2, "an expired claim is offered again")
}

func failures(f fixture) {
	f.open(generation)
	target := f.chat("ana", "one")
	failure := domain.WorkFailure{GenerationID: generation, SourceIDs: []string{target.ChatID}}
	require.NoError(f.t, f.Feed.Fail(f.t.Context(), f.tenant, failure))
	require.Eventually(f.t, func() bool { return len(f.claim(1, 1, time.Hour)) == 1 }, patience, 50*time.Millisecond)

	for _, blameless := range []bool{false, true, true} {
		failure.Blameless = blameless
		require.NoError(f.t, f.Feed.Fail(f.t.Context(), f.tenant, failure))
	}
	backlog := f.backlog(generation)
	require.Equal(f.t, domain.Backlog{Pending: 1, Oldest: backlog.Oldest, Queued: true}, backlog)
	require.Positive(f.t, backlog.Oldest)

	failure.Blameless = false
	require.NoError(f.t, f.Feed.Fail(f.t.Context(), f.tenant, failure))
	require.NoError(f.t, f.Feed.Heartbeat(f.t.Context()))
	backlog = f.backlog(generation)
	require.EqualValues(f.t, 1, backlog.Failed)
	require.NotNil(f.t, backlog.WorkerSilence)
}

func census(f fixture) {
	f.open(generation)
	indexed, pending := f.chat("ana", "one", "two"), f.chat("ana", "one")
	f.append(indexed, summary("not for memory", 0))
	f.confirm(f.receipt(indexed))

	var counted []domain.CountedSource
	for query := (domain.SourceCountQuery{GenerationID: generation, Limit: 1}); len(counted) == 0 || query.After != nil; {
		page, err := f.Feed.CountSources(f.t.Context(), query)
		require.NoError(f.t, err)
		counted, query.After = append(counted, page.Sources...), page.Next
		require.NotEmpty(f.t, counted)
	}
	require.Equal(f.t, []domain.CountedSource{
		{Tenant: f.tenant, SourceID: indexed.ChatID, Revision: 3, Items: 2},
		{Tenant: f.tenant, SourceID: pending.ChatID, Revision: 1, Items: 1, Pending: true},
	}, counted)

	const unknown = "chat-01900000-0000-7000-8000-000000000000"
	require.NoError(f.t, f.Feed.Requeue(f.t.Context(), f.tenant, generation, []string{indexed.ChatID, pending.ChatID, unknown}))
	require.Len(f.t, f.claim(10, 10, time.Hour), 3)
}
