package fact_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/pkg/client"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

func TestAFactGoesWhenAllItsSourcesAreDeleted(t *testing.T) {
	f := start(t)
	first, second := f.say("a leaked secret", "b"), f.say("c")
	f.create(client.NewFact{Text: "alone", Sources: first[:1], Bank: client.BankTenant})
	f.create(client.NewFact{Text: "superseded", Key: "k", Sources: first[:1]})
	f.create(client.NewFact{Text: "unsourced", Key: "k"})
	f.create(client.NewFact{Text: "unsourced", Key: "k", Sources: first[:1]})
	twice := f.create(client.NewFact{Text: "said twice", Sources: first})
	require.Equal(t, slices.Concat(first, second), f.create(client.NewFact{Text: "said twice", Sources: second}).Sources)

	f.unsay(first[0])
	require.Equal(t, []string{"said twice", "unsourced"}, f.texts(everything))
	require.NoError(t, f.DeleteChat(t.Context(), first[0].ChatID))
	require.Equal(t, second, f.get(twice.ID).Sources)
	require.NoError(t, f.DeleteChat(t.Context(), second[0].ChatID))
	require.Equal(t, []string{"unsourced"}, f.texts(everything))
}

func TestNoFactOutlivesDeletesThatRaceItsWriteOrEachOther(t *testing.T) {
	f := start(t)
	var group errgroup.Group
	for i := range 15 {
		a, b := f.say("a")[0], f.say("b")[0]
		f.create(client.NewFact{Text: fmt.Sprint("earlier ", i), Sources: []client.Source{a, b}})
		group.Go(func() error {
			_, err := f.CreateFact(t.Context(), own(client.NewFact{Text: fmt.Sprint("racing ", i), Sources: []client.Source{b, a}}))
			if problem, ok := errors.AsType[*client.Error](err); ok && problem.Status == http.StatusUnprocessableEntity {
				return nil
			}
			return err
		})
		group.Go(func() error { return f.DeleteMessage(t.Context(), a.ChatID, a.MessageID) })
		group.Go(func() error { return f.DeleteChat(t.Context(), b.ChatID) })
	}
	require.NoError(t, group.Wait())
	require.Empty(t, f.texts(everything))
}

func TestNoFactComesFromWhatMemoryMayNotHold(t *testing.T) {
	f := start(t)
	cleared := f.say("cleared")
	f.clear()
	off := f.say("in a chat without memory")
	_, err := f.UpdateChat(t.Context(), off[0].ChatID, client.ChatPatch{Memory: new(false)})
	require.NoError(t, err)
	aside := client.UserMessage("off the record")
	aside.Memory = new(false)
	stored, err := f.Append(t.Context(), cleared[0].ChatID, aside)
	require.NoError(t, err)

	for _, sources := range [][]client.Source{cleared, off, {{ChatID: stored[0].ChatID, MessageID: stored[0].ID}}} {
		_, err := f.CreateFact(t.Context(), own(client.NewFact{Text: "x", Sources: sources}))
		refused(t, err, http.StatusUnprocessableEntity, "sources[0]")
	}
}

func (f *fixture) fillEveryBank() {
	f.t.Helper()
	source := f.say("x")
	for _, bank := range []client.Bank{client.BankOwn, client.BankAgent, client.BankUser, client.BankTenant} {
		f.create(client.NewFact{Text: string(bank), Bank: bank, Pinned: true})
	}
	f.create(client.NewFact{Text: "Bob's", UserID: "bob"})
	f.create(client.NewFact{Text: "with sales", AgentID: "sales"})
	f.create(client.NewFact{Text: "shared, from her chat", Bank: client.BankAgent, Sources: source})
}

func TestClearingOneUsersMemoryLeavesTheSharedBanks(t *testing.T) {
	f := start(t)
	f.fillEveryBank()
	f.clear()
	require.ElementsMatch(t, []string{"agent", "user", "tenant", "Bob's", "with sales", "shared, from her chat"}, f.texts(everything))
}

func TestErasingAUserTakesTheirBanksAndWhatRestedOnTheirChats(t *testing.T) {
	f := start(t)
	f.fillEveryBank()
	f.as("other").fillEveryBank()
	_, err := f.Erase(t.Context(), client.Owner{UserID: user})
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"agent", "tenant", "Bob's"}, f.texts(everything))
	_, err = f.Erase(t.Context(), client.Owner{AgentID: agent})
	require.NoError(t, err)
	require.Equal(t, []string{"tenant"}, f.texts(everything))
	require.Len(t, f.as("other").active(), 7)
}

// index follows the change feed as a worker does, a small page at a time.
type index struct {
	*fixture

	generation string
	cursors    map[string]chat.Cursor
	banks      map[string]map[string]bool
}

func (f *fixture) newIndex() *index {
	i := &index{fixture: f, generation: "generation-1", cursors: map[string]chat.Cursor{}, banks: map[string]map[string]bool{}}
	err := f.feed.OpenGeneration(f.t.Context(), chat.GenerationRef{GenerationID: i.generation})
	require.NoError(f.t, err)
	return i
}

// step applies one page of each pending bank, and reports whether there was one.
func (i *index) step() bool {
	t, ctx := i.t, i.t.Context()
	work, err := i.feed.Claim(ctx, chat.WorkClaim{Limit: 100, Lease: 1 << 40})
	require.NoError(t, err)
	for _, due := range work {
		id := due.SourceID
		pages, err := i.feed.Changes(ctx, chat.ChangesQuery{
			Tenant: acme.Tenant, Sources: []chat.SourceCursor{{SourceID: id, Cursor: i.cursors[id]}}, MaxItems: 2,
		})
		require.NoError(t, err)
		page := pages[0]
		if page.Reset || page.Gone || i.banks[id] == nil {
			i.banks[id] = map[string]bool{}
		}
		for _, removed := range page.Removed {
			delete(i.banks[id], removed)
		}
		for _, added := range page.Added {
			i.banks[id][added.ID] = true
		}
		i.cursors[id] = page.Next
		err = i.feed.Confirm(ctx, chat.Confirmation{Tenant: acme.Tenant, GenerationID: i.generation, Receipts: []chat.Receipt{page.Receipt()}})
		require.NoError(t, err)
	}
	return len(work) > 0
}

// recalled returns the ids that a search could return.
func (i *index) recalled() (ids []string) {
	t := i.t
	unindexed, err := i.feed.Unindexed(i.t.Context(), chat.FeedScope{Tenant: acme.Tenant, GenerationID: i.generation, AgentID: agent, UserID: user})
	require.NoError(t, err)
	for id, items := range i.banks {
		if !slices.Contains(unindexed.HiddenSources, id) {
			ids = slices.AppendSeq(ids, maps.Keys(items))
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(unindexed.HiddenItems, id) })
}

func TestAFactIsNotRecalledWhileItRestsOnlyOnChatsWithoutMemory(t *testing.T) {
	f := start(t)
	index := f.newIndex()
	private, public := f.say("a"), f.say("b")
	alone := f.create(client.NewFact{Text: "alone", Pinned: true, Sources: private})
	both := f.create(client.NewFact{Text: "both", Kind: client.KindDirective, Bank: client.BankAgent, Sources: slices.Concat(private, public)})
	setMemory := func(on bool) {
		_, err := f.UpdateChat(t.Context(), private[0].ChatID, client.ChatPatch{Memory: &on})
		require.NoError(t, err)
	}
	recalls := func(want ...string) {
		t.Helper()
		found := func() []string {
			return slices.DeleteFunc(index.recalled(), func(id string) bool { return id != alone.ID && id != both.ID })
		}
		for ok := true; ok; ok = index.step() {
			require.Subset(t, want, found())
		}
		require.ElementsMatch(t, want, found())
		briefing, err := f.facts.BlockFacts(t.Context(), acme, domain.BlockQuery{Owner: owner, Standing: 9})
		require.NoError(t, err)
		require.Len(t, slices.Concat(briefing.Pinned, briefing.Standing), len(want))
	}
	recalls(alone.ID, both.ID)
	setMemory(false)
	recalls(both.ID)
	require.True(t, f.get(alone.ID).Suspended)
	f.unsay(public[0])
	recalls()
	setMemory(true)
	recalls(alone.ID, both.ID)
}

func TestTheIndexNeverShowsAnInactiveFactAndEndsWithEveryActiveOne(t *testing.T) {
	f := start(t)
	f.create(client.NewFact{Text: "from before the index"})
	index := f.newIndex()
	activeIDs := func() (ids []string) {
		for _, fact := range f.list(client.FactQuery{}) {
			ids = append(ids, fact.ID)
		}
		return ids
	}
	statuses := []client.FactStatus{client.FactActive, client.FactCandidate, client.FactRejected, client.FactSuperseded}

	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		action, n := random.IntN(20), random.IntN(1<<20)
		all := f.list(everything)
		switch {
		case action < 8 || len(all) == 0:
			f.create(client.NewFact{
				Text: fmt.Sprint("fact ", n%7), Key: []string{"", "a", "b"}[n%3], Bank: []client.Bank{client.BankOwn, client.BankUser}[n%2],
			})
		case action < 12:
			f.patch(all[n%len(all)].ID, client.FactPatch{Status: statuses[n%len(statuses)], Importance: new(float64(n%5) / 4)})
		case action < 15:
			require.NoError(t, f.DeleteFact(t.Context(), all[n%len(all)].ID))
		case action < 16:
			f.clear()
		default:
			index.step()
		}
		require.Subset(t, activeIDs(), index.recalled())
	}
	f.create(client.NewFact{Text: "the last"})
	for index.step() {
		require.Subset(t, activeIDs(), index.recalled())
	}
	require.ElementsMatch(t, activeIDs(), index.recalled())
}
