package memoryindex

import (
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

var writeCases = map[string]func(*fixture){
	"a cursor is stored with its change": func(f *fixture) {
		chat, unseen := f.chat("support", "ada"), f.chat("support", "ada")
		chat.say("The invoice is due on Friday.", "It was paid.")
		require.Equal(f, map[string]domain.Cursor{chat.ID: chat.cursor}, f.cursors(chat.ID, unseen.ID))
	},

	"an empty change moves the cursor": func(f *fixture) {
		chat := f.chat("support", "ada")
		chat.apply(domain.Change{})
		require.Equal(f, chat.cursor, f.cursors(chat.ID)[chat.ID])
		require.Zero(f, f.messages())
	},

	"a repeated change is stale and stores no copy": func(f *fixture) {
		chat := f.chat("support", "ada")
		change := chat.next(domain.Change{Added: []domain.Item{chat.item("The invoice is due on Friday.")}})
		require.Empty(f, f.apply(change))
		require.Equal(f, []string{chat.ID}, f.apply(change))
		require.Equal(f, ids(change.Added...), f.find("invoice"))
		require.Equal(f, 1, f.messages())
	},

	"a change that skips ahead is stale": func(f *fixture) {
		chat := f.chat("support", "ada")
		chat.cursor.Revision = 3
		require.Equal(f, []string{chat.ID}, f.apply(chat.next(domain.Change{Added: []domain.Item{chat.item("The invoice is late.")}})))
		require.Zero(f, f.cursors(chat.ID)[chat.ID])
		require.Zero(f, f.messages())
	},

	"a stale change does not hold back the rest of its batch": func(f *fixture) {
		old, fresh := f.chat("support", "ada"), f.chat("support", "bo")
		repeat := old.next(domain.Change{Added: []domain.Item{old.item("The invoice is late.")}})
		f.apply(repeat)
		stale := f.apply(repeat, fresh.next(domain.Change{Added: []domain.Item{fresh.item("The parcel arrived.")}}))
		require.Equal(f, []string{old.ID}, stale)
		require.Equal(f, 2, f.messages())
	},

	"of racing copies of a change exactly one is stored": func(f *fixture) {
		chat := f.chat("support", "ada")
		change := chat.next(domain.Change{Added: []domain.Item{chat.item("The invoice is due on Friday.")}})
		var (
			racers sync.WaitGroup
			stale  [4][]string
			errs   [4]error
		)
		for i := range stale {
			racers.Go(func() {
				stale[i], errs[i] = f.gateway.Apply(f.Context(), f.tenant, f.generation, []domain.Change{change})
			})
		}
		racers.Wait()
		require.Equal(f, [4]error{}, errs)
		require.Equal(f, 3, len(stale[0])+len(stale[1])+len(stale[2])+len(stale[3]))
		require.Equal(f, ids(change.Added...), f.find("invoice"))
		require.Equal(f, 1, f.messages())
	},

	"an item that is added again is stored once": func(f *fixture) {
		bank := f.bank("support", "ada")
		fact := bank.say("Ada prefers green tea.")[0]
		fact.Importance = 1
		bank.apply(domain.Change{Added: []domain.Item{fact}})
		require.Equal(f, ids(fact), f.find("tea"))
		require.EqualValues(f, 1, f.count(f.scope("support", "ada")).Facts)
	},

	"one message is removed alone": func(f *fixture) {
		chat := f.chat("support", "ada")
		said := chat.say("The locker is by the stairs.", "The locker code is walrus.", "The locker is blue.")
		chat.apply(domain.Change{Removed: []string{said[1].ID, chat.item("never indexed").ID}})
		require.ElementsMatch(f, ids(said[0], said[2]), f.find("locker code walrus"))
		require.Equal(f, 2, f.messages())
	},

	"a removed fact can come back": func(f *fixture) {
		bank := f.bank("support", "ada")
		facts := bank.say("Ada prefers green tea.")
		bank.apply(domain.Change{Removed: ids(facts...)})
		require.Empty(f, f.find("tea"))
		bank.apply(domain.Change{Added: facts})
		require.Equal(f, ids(facts...), f.find("tea"))
	},

	"a reset drops what was there before it adds": func(f *fixture) {
		chat := f.chat("support", "ada")
		said := chat.say("The locker is by the stairs.", "The locker is blue.")
		chat.apply(domain.Change{Reset: true, Added: said[1:]})
		require.Equal(f, ids(said[1]), f.find("locker"))
		require.Equal(f, 1, f.messages())
	},

	"a deleted chat cannot be brought back": func(f *fixture) {
		chat := f.chat("support", "ada")
		chat.say("The locker code is walrus.")
		slow := chat.next(domain.Change{Added: []domain.Item{chat.item("The locker is blue.")}})
		chat.apply(domain.Change{Gone: true})

		require.Equal(f, []string{chat.ID}, f.apply(slow))
		require.Equal(f, []string{chat.ID}, f.apply(chat.next(domain.Change{Added: slow.Added})))
		require.Equal(f, chat.cursor, f.cursors(chat.ID)[chat.ID])
		require.Empty(f, f.find("locker"))
		require.Zero(f, f.messages())
	},

	"a chat deleted before it was indexed stays out": func(f *fixture) {
		chat := f.chat("support", "ada")
		slow := chat.next(domain.Change{Added: []domain.Item{chat.item("The locker code is walrus.")}})
		chat.apply(domain.Change{Gone: true})
		require.Equal(f, []string{chat.ID}, f.apply(slow))
		require.Empty(f, f.find("locker"))
	},

	"blank messages are counted and never found": func(f *fixture) {
		said := f.chat("support", "ada").say("", " \n\t", "The parcel arrived.")
		require.Equal(f, ids(said[2]), f.find("parcel"))
		require.Equal(f, 3, f.messages())
	},

	"a change of more than a hundred messages is stored whole": func(f *fixture) {
		said := f.chat("support", "ada").say(append(numbered("Note %d.", 104), "The walrus escaped.")...)
		require.Equal(f, len(said), f.messages())
		require.Equal(f, said[104].ID, f.find("walrus")[0])
	},

	"a tally counts each source's items": func(f *fixture) {
		full, emptied := f.chat("support", "ada"), f.chat("support", "ada")
		full.say("One.", "", "Three.")
		emptied.apply(domain.Change{Removed: ids(emptied.say("Four.")...)})
		tally, err := f.gateway.Tally(f.Context(), f.tenant, f.generation, []string{full.ID, emptied.ID})
		require.NoError(f, err)
		require.Equal(f, map[string]int64{full.ID: 3}, tally)
	},

	"a source can be taken back to its start": func(f *fixture) {
		chat := f.chat("support", "ada")
		said := chat.say("The parcel arrived.")
		require.Empty(f, f.apply(domain.Change{Source: domain.Source{ID: chat.ID, Kind: chat.Kind}, From: chat.cursor, Reset: true}))
		require.Zero(f, f.messages())
		chat.cursor = domain.Cursor{}
		chat.apply(domain.Change{Added: said})
		require.Equal(f, ids(said...), f.find("parcel"))
	},

	"counts follow the scope": func(f *fixture) {
		require.Zero(f, f.count(f.scope("", "")))
		f.chat("support", "ada").say("One.", "Two.")
		f.chat("support", "bo").say("Three.")
		f.bank("support", "").say("Refunds take a week.")
		f.bank("", "bo").say("Bo is vegan.")

		ada := f.count(f.scope("support", "ada"))
		require.Equal(f, domain.Counts{Messages: 2, Facts: 1, LastIndexedAt: ada.LastIndexedAt}, ada)
		require.NotZero(f, ada.LastIndexedAt)
		all := f.count(f.scope("", ""))
		require.Equal(f, domain.Counts{Messages: 3, Facts: 2, LastIndexedAt: all.LastIndexedAt}, all)
	},
}
