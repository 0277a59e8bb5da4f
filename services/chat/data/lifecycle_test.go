package data_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

func TestLifecycle(t *testing.T) {
	t.Parallel()
	all := openStores(t)
	cases{
		"rows make way for an object, and come back all or none":     archiveAndRestore,
		"an object that lacks a message is not committed":            incompleteObject,
		"an erasure hides at once, and is cleaned step by step":      erasureSteps,
		"an import keeps seqs, stores only the new, and is exported": importAndExport,
	}.run(t, shared(all))
}

// pagesOf yields the pages, and then the error if there is one.
func pagesOf(failure error, pages ...[]domain.Message) domain.Pages {
	return func(yield func([]domain.Message, error) bool) {
		for _, page := range pages {
			if !yield(page, nil) {
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}

// commit claims that an object holds so many of a chat's messages.
func (f fixture) commit(target domain.ChatTarget, messages int) (domain.Object, bool) {
	f.t.Helper()
	key, err := f.Archives.Reserve(f.t.Context(), f.tenant, f.read(target).Chat)
	require.NoError(f.t, err)
	object := domain.Object{Key: key, Blocks: []domain.Block{{Messages: messages, SHA256: []byte{1}}}}
	committed, err := f.Archives.Commit(f.t.Context(), f.tenant, f.read(target).Chat, object)
	require.NoError(f.t, err)
	return object, committed
}

func archiveAndRestore(f fixture) {
	ctx, target := f.t.Context(), f.chat("ana", "one", "two")
	messages := f.messages(target)
	object, committed := f.commit(target, 2)
	require.True(f.t, committed)
	stored, archived, err := f.Archives.Object(ctx, f.tenant, target.ChatID)
	require.NoError(f.t, err)
	require.True(f.t, archived)
	require.Equal(f.t, object, stored)
	_, err = f.tryAppend(target, said("three"))
	require.Equal(f.t, domain.ArchivedError{ChatID: target.ChatID}, err)

	broken := errors.New("the bucket went away")
	require.ErrorIs(f.t, f.Archives.Restore(ctx, f.tenant, target.ChatID, object.Key, pagesOf(broken, messages[:1])), broken)
	require.NoError(f.t, f.Archives.Restore(ctx, f.tenant, target.ChatID, "an older object", pagesOf(nil, messages[:1])))
	require.True(f.t, f.read(target).Chat.Archived())
	require.Empty(f.t, f.messages(target))

	for range 2 {
		require.NoError(f.t, f.Archives.Restore(ctx, f.tenant, target.ChatID, object.Key, pagesOf(nil, messages[:1], messages[1:])))
		require.Equal(f.t, messages, f.messages(target))
	}
	_, archived, err = f.Archives.Object(ctx, f.tenant, target.ChatID)
	require.NoError(f.t, err)
	require.False(f.t, archived)
}

func incompleteObject(f fixture) {
	target := f.chat("ana", "one", "two")
	_, committed := f.commit(target, 1)
	require.False(f.t, committed)
	require.Len(f.t, f.messages(target), 2)
}

func erasureSteps(f fixture) {
	ctx, erased, kept := f.t.Context(), f.chat("ana", "hers"), f.chat("ben", "his")
	erasure, err := f.Erasures.Accept(ctx, f.tenant, access.Filter{UserID: "ana"})
	require.NoError(f.t, err)
	require.False(f.t, f.read(erased).Found)
	require.Len(f.t, f.messages(kept), 1)

	for _, left := range []bool{true, false} {
		remainder, err := f.Erasures.Progress(ctx, f.tenant, erasure.ID)
		require.NoError(f.t, err)
		require.Equal(f.t, left, remainder.Messages)
		more, err := f.Erasures.Clean(ctx, f.tenant, erasure.ID)
		require.NoError(f.t, err)
		require.Equal(f.t, left, more)
	}
	ref, stores := domain.TenantRef{Tenant: f.tenant, ID: erasure.ID}, []domain.StoreReport{{Name: "chats", Status: domain.ErasureDone}}
	unfinished, err := f.Erasures.Unfinished(ctx)
	require.NoError(f.t, err)
	require.Contains(f.t, unfinished, ref)

	require.NoError(f.t, f.Erasures.Finish(ctx, f.tenant, erasure.ID, stores))
	finished, err := f.Erasures.Get(ctx, f.tenant, access.Filter{UserID: "ana"}, erasure.ID)
	require.NoError(f.t, err)
	require.Equal(f.t, stores, finished.Stores)
	require.NotZero(f.t, finished.DoneAt)
	_, err = f.Erasures.Get(ctx, f.tenant, access.Filter{AgentID: "support"}, erasure.ID)
	require.ErrorIs(f.t, err, domain.ErrErasureNotFound)
}

func importAndExport(f fixture) {
	chats := []domain.ImportedChat{{
		Record: domain.ChatRecord{ID: "elsewhere", AgentID: "support", UserID: "ana"},
		Entries: []domain.ImportedEntry{
			{Message: domain.Message{ID: "a", Seq: 2, Draft: said("two")}},
			{Message: domain.Message{ID: "b", Seq: 5}, Deleted: true},
		},
	}}
	for _, want := range []domain.ImportReport{
		{Chats: domain.Tally{Stored: 1}, Messages: domain.Tally{Stored: 1, Deleted: 1}},
		{Chats: domain.Tally{Existing: 1}, Messages: domain.Tally{Existing: 1, Deleted: 1}},
	} {
		report, err := f.Transfers.Import(f.t.Context(), f.tenant, chats)
		require.NoError(f.t, err)
		require.Equal(f.t, want, report)
	}
	later := f.chat("ben")

	exported, err := f.Transfers.ExportChats(f.t.Context(), f.tenant, domain.ExportQuery{}, "", 1)
	require.NoError(f.t, err)
	require.Len(f.t, exported, 1)
	require.EqualValues(f.t, 5, exported[0].Deleted[0].Seq)
	require.EqualValues(f.t, 2, f.messages(domain.ChatTarget{ChatID: exported[0].Chat.ID})[0].Seq)
	exported, err = f.Transfers.ExportChats(f.t.Context(), f.tenant, domain.ExportQuery{}, exported[0].Chat.ID, 9)
	require.NoError(f.t, err)
	require.Equal(f.t, []domain.ExportedChat{{Chat: f.read(later).Chat, OriginHash: domain.OriginHash(later.ChatID)}}, exported)
}
