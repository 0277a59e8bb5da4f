package data_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

func TestChats(t *testing.T) {
	t.Parallel()
	all := openStores(t)
	// With a generation open, every change writes to the feed as well.
	require.NoError(t, all.Feed.OpenGeneration(t.Context(), "generation-a"))
	cases{
		"a chat is read back as it was stored":               chatRoundTrip,
		"an external id names one chat of an owner":          chatExternalID,
		"three ids of the greatest length fit":               longIDs,
		"chats are listed by activity, page by page":         chatOrder,
		"a failed update stores nothing":                     failedUpdate,
		"scopes are listed with their counts":                scopes,
		"a chat out of reach is missing for every method":    outOfReach,
		"a derived title goes with its message":              derivedTitle,
		"a message is read back as it was stored":            messageRoundTrip,
		"a repeat returns the stored message":                repeats,
		"a conflict stores nothing":                          conflict,
		"concurrent retries store one copy and leave no gap": concurrentRetries,
		"a deleted message keeps its seq and external id":    deletedMessage,
		"a delete takes the summaries that cover it":         coveringSummaries,
		"derived text is refused once a source is deleted":   deletedSources,
		"selections pick what they say":                      selections,
		"a clear reaches all of one owner, so far":           clearing,
		"a hand-off is refused once a source is deleted":     staleHandoff,
		"a deleted chat is missing, and frees its id":        deletedChat,
	}.run(t, shared(all))
}

func chatRoundTrip(f fixture) {
	in := domain.NewChat{
		AgentID: "支援", UserID: "o'brien", ExternalID: "x", Title: "Plans", NoMemory: true,
		Metadata: json.RawMessage(`{"z":1.50,"a":12345678901234567890}`), CreatedAt: time.Date(2001, 2, 3, 4, 5, 6, 7000, time.UTC),
	}
	chat := f.create(in)
	require.Equal(f.t, domain.Chat{
		ID: chat.ID, AgentID: in.AgentID, UserID: in.UserID, ExternalID: "x", Title: "Plans", Metadata: in.Metadata,
		CreatedAt: in.CreatedAt, UpdatedAt: chat.UpdatedAt,
	}, chat)
	require.Equal(f.t, chat, f.read(domain.ChatTarget{ChatID: chat.ID}).Chat)
}

func chatExternalID(f fixture) {
	in := domain.NewChat{AgentID: "support", UserID: "ana", ExternalID: "x"}
	opened := make([]domain.OpenedChat, 8)
	var group errgroup.Group
	for i := range opened {
		group.Go(func() (err error) {
			opened[i], err = f.Chats.CreateChat(f.t.Context(), f.tenant, in)
			return err
		})
	}
	require.NoError(f.t, group.Wait())
	created := 0
	for _, one := range opened {
		require.Equal(f.t, opened[0].Chat, one.Chat)
		if one.Created {
			created++
		}
	}
	require.Equal(f.t, 1, created)

	require.NotEqual(f.t, opened[0].Chat.ID, f.otherTenant().create(in).ID)
	in.UserID = "Ana"
	require.NotEqual(f.t, opened[0].Chat.ID, f.create(in).ID)
}

// longID returns 256 four-byte characters that do not compress.
func longID(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, seed))
	id := make([]rune, domain.MaxIDChars)
	for i := range id {
		id[i] = 0x10000 + random.Int32N(0xF0000)
	}
	return string(id)
}

func longIDs(f fixture) {
	in := domain.NewChat{AgentID: longID(1), UserID: longID(2), ExternalID: longID(3)}
	target := domain.ChatTarget{ChatID: f.create(in).ID}
	f.append(target, keyed(longID(4), "hello"))
	require.Equal(f.t, target.ChatID, f.create(in).ID)
	require.Equal(f.t, domain.Repeated, f.append(target, keyed(longID(4), "hello"))[0].Outcome)
	require.NoError(f.t, f.Chats.DeleteChat(f.t.Context(), f.tenant, target))
}

func (f fixture) list(query domain.ChatQuery) (ids []string, last *domain.ChatPosition) {
	f.t.Helper()
	chats, err := f.Chats.ListChats(f.t.Context(), f.tenant, query)
	require.NoError(f.t, err)
	for _, chat := range chats {
		ids, last = append(ids, chat.ID), &domain.ChatPosition{UpdatedAt: chat.UpdatedAt, ID: chat.ID}
	}
	return ids, last
}

func chatOrder(f fixture) {
	first, second := f.chat("ana"), f.chat("ben")
	third := f.create(domain.NewChat{AgentID: "sales", UserID: "ana", ExternalID: "x"})
	f.append(first, said("back again"))

	ids, last := f.list(domain.ChatQuery{Limit: 2})
	require.Equal(f.t, []string{first.ChatID, third.ID}, ids)
	for want, query := range map[string]domain.ChatQuery{
		second.ChatID: {After: last},
		first.ChatID:  {AgentID: "support", UserID: "ana"},
		third.ID:      {ExternalID: "x"},
	} {
		query.Limit = 10
		ids, _ = f.list(query)
		require.Equal(f.t, []string{want}, ids)
	}
}

func failedUpdate(f fixture) {
	target := f.chat("ana")
	rename := func(title string, window int64) error {
		_, err := f.Chats.UpdateChat(f.t.Context(), f.tenant, target, domain.ChatPatch{Title: &title, WindowAfterSeq: &window})
		return err
	}
	require.NoError(f.t, rename("kept", 0))
	require.ErrorContains(f.t, rename("lost", 7), "windowAfterSeq")
	require.Equal(f.t, "kept", f.read(target).Chat.Title)
}

func scopes(f fixture) {
	f.chat("ben", "one")
	f.chat("ana", "one", "two")
	f.chat("ana", "three")
	f.otherTenant().chat("cy")
	all := []domain.Scope{{AgentID: "support", UserID: "ana", Chats: 2, Messages: 3}, {AgentID: "support", UserID: "ben", Chats: 1, Messages: 1}}
	for _, try := range []struct {
		query domain.ScopeQuery
		want  []domain.Scope
	}{
		{domain.ScopeQuery{Limit: 10}, all},
		{domain.ScopeQuery{Limit: 1}, all[:1]},
		{domain.ScopeQuery{Limit: 10, UserID: "ben"}, all[1:]},
		{domain.ScopeQuery{Limit: 10, After: &access.Owner{AgentID: "support", UserID: "ana"}}, all[1:]},
	} {
		got, err := f.Chats.ListScopes(f.t.Context(), f.tenant, try.query)
		require.NoError(f.t, err)
		require.Equal(f.t, try.want, got)
	}
}

func outOfReach(f fixture) {
	ctx, target := f.t.Context(), f.chat("ana", "private")
	before := f.read(target, domain.Selection{Limit: 10})
	for name, try := range map[string]struct {
		as     fixture
		target domain.ChatTarget
	}{
		"another tenant": {f.otherTenant(), target},
		"another user":   {f, domain.ChatTarget{ChatID: target.ChatID, Binding: access.Filter{UserID: "ben"}}},
		"another agent":  {f, domain.ChatTarget{ChatID: target.ChatID, Binding: access.Filter{AgentID: "sales", UserID: "ana"}}},
		"a malformed id": {f, domain.ChatTarget{ChatID: "chat-'"}},
	} {
		tenant := try.as.tenant
		require.Zero(f.t, try.as.read(try.target, domain.Selection{Limit: 10}), name)
		_, appendErr := try.as.tryAppend(try.target, said("planted"))
		_, updateErr := f.Chats.UpdateChat(ctx, tenant, try.target, domain.ChatPatch{})
		for _, err := range []error{
			appendErr, updateErr,
			f.Chats.NameChat(ctx, tenant, try.target, domain.DerivedTitle{Title: "planted"}),
			f.Chats.DeleteMessage(ctx, tenant, try.target, before.Selected[0][0].ID),
			f.Chats.DeleteChat(ctx, tenant, try.target),
		} {
			require.ErrorIs(f.t, err, domain.ErrChatNotFound, name)
		}
	}
	require.Equal(f.t, before, f.read(target, domain.Selection{Limit: 10}))
}

func derivedTitle(f fixture) {
	target := f.chat("ana", "my secret", "hello")
	name := func(title string, seq int64) string {
		require.NoError(f.t, f.Chats.NameChat(f.t.Context(), f.tenant, target, domain.DerivedTitle{Title: title, FromSeq: seq}))
		return f.read(target).Chat.Title
	}
	require.Equal(f.t, "my secret", name("my secret", 1))
	require.Equal(f.t, "my secret", name("hello", 2))
	f.deleteSeq(target, 1)
	require.Empty(f.t, name("my secret", 1))

	require.Equal(f.t, "hello", name("hello", 2))
	_, err := f.Chats.UpdateChat(f.t.Context(), f.tenant, target, domain.ChatPatch{Title: new("chosen")})
	require.NoError(f.t, err)
	f.deleteSeq(target, 2)
	require.Equal(f.t, "chosen", f.read(target).Chat.Title)
}

func deletedChat(f fixture) {
	in := domain.NewChat{AgentID: "support", UserID: "ana", ExternalID: "x"}
	target := domain.ChatTarget{ChatID: f.create(in).ID}
	f.append(target, keyed("m", "hello"))
	require.NoError(f.t, f.Chats.DeleteChat(f.t.Context(), f.tenant, target))
	require.False(f.t, f.read(target).Found)
	require.ErrorIs(f.t, f.Chats.DeleteChat(f.t.Context(), f.tenant, target), domain.ErrChatNotFound)

	again := domain.ChatTarget{ChatID: f.create(in).ID}
	require.NotEqual(f.t, target, again)
	require.Equal(f.t, domain.Stored, f.append(again, keyed("m", "hello"))[0].Outcome)
}

func clearing(f fixture) {
	cleared, neighbour := f.chat("ana", "before"), f.chat("ben", "his")
	require.NoError(f.t, f.Chats.Clear(f.t.Context(), f.tenant, access.Owner{AgentID: "support", UserID: "ana"}, false))
	f.append(cleared, said("after"))
	recallable := domain.Selection{Recallable: true, Limit: 9}
	require.Equal(f.t, []string{"after"}, texts(f.read(cleared, recallable).Selected[0]))
	require.Equal(f.t, []string{"his"}, texts(f.read(neighbour, recallable).Selected[0]))
	require.Len(f.t, f.messages(cleared), 2)
}

func staleHandoff(f fixture) {
	source := f.chat("ana", "secret")
	note := domain.HandoffNote{Draft: said("she said: secret"), Source: f.read(source).Chat, Quoted: f.messages(source)}
	f.deleteSeq(source, 1)
	f.append(source, said("as many messages as before"))
	_, err := f.Chats.HandOff(f.t.Context(), f.tenant, domain.NewChat{AgentID: "pm", UserID: "ana"}, note)
	require.ErrorIs(f.t, err, domain.ErrSourcesDeleted)
	ids, _ := f.list(domain.ChatQuery{Limit: 9})
	require.Equal(f.t, []string{source.ChatID}, ids)
}
