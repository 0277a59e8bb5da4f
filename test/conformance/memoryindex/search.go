package memoryindex

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

var searchCases = map[string]func(*fixture){
	"an empty scope has no hits": func(f *fixture) {
		require.Empty(f, f.find("anything"))
	},

	"without a query the newest come first": func(f *fixture) {
		chat := f.chat("support", "ada")
		said := chat.say("One.", "Two.", "Three.")
		late := chat.item("Imported late, and older than the rest.")
		late.CreatedAt = epoch.AddDate(-1, 0, 0)
		chat.apply(domain.Change{Added: []domain.Item{late}})
		f.chat("support", "bo").say("1", "2", "3", "4")

		require.Equal(f, ids(said[2], said[1]), hitIDs(f.search(f.scope("support", "ada"), domain.Query{Limit: 2})))
		older := domain.Query{Filter: domain.Filter{Before: said[1].CreatedAt}}
		require.Equal(f, ids(said[0], late), hitIDs(f.search(f.scope("support", "ada"), older)))
	},

	"an event is found only if events are asked for": func(f *fixture) {
		chat := f.chat("support", "ada")
		message, event := chat.item("The refund is late."), chat.item("The refund was issued.")
		event.Kind = domain.KindEvent
		chat.apply(domain.Change{Added: []domain.Item{message, event}})

		require.Equal(f, ids(message), f.find("refund"))
		hits := f.search(f.scope("support", "ada"), domain.Query{Text: "refund", Filter: domain.Filter{Kinds: []domain.Kind{domain.KindEvent}}})
		require.Equal(f, ids(event), hitIDs(hits))
		require.Equal(f, chat.ID, hits[0].ChatID)
	},

	"a tag is met by an item, by its source or by newer tags": func(f *fixture) {
		chat, tagged := f.chat("support", "ada"), f.chat("support", "ada")
		red, outdated, retagged := chat.item("A parcel."), chat.item("A parcel again."), chat.item("One more parcel.")
		red.Metadata = []byte(`{"colour":"red"}`)
		red.Tags = domain.TagsOf(red.Metadata)
		outdated.Tags = red.Tags
		chat.apply(domain.Change{Added: []domain.Item{red, outdated, retagged, chat.item("A plain parcel.")}})
		inTagged := tagged.say("The last parcel.")[0]

		query := domain.Query{Text: "parcel", Tags: domain.TagFilter{
			Conditions: []domain.TagCondition{{Tags: red.Tags, Sources: []string{tagged.ID}}},
			Retagged:   map[string][]domain.Tag{outdated.ID: nil, retagged.ID: red.Tags},
		}}
		hits := f.search(f.scope("support", "ada"), query)
		require.ElementsMatch(f, ids(red, retagged, inTagged), hitIDs(hits))
		require.Equal(f, red.Metadata, hits[slices.Index(hitIDs(hits), red.ID)].Metadata)
		query.Tags.Conditions = append(query.Tags.Conditions, domain.TagCondition{Tags: domain.TagsOf([]byte(`{"size":1}`))})
		require.Empty(f, f.search(f.scope("support", "ada"), query))
	},

	"a hit is the message as it was given": func(f *fixture) {
		chat := f.chat("support", "ada")
		message := chat.item("  Zoë's \"annual\" plan costs 40 €.\n")
		message.Role, message.Name, message.ExternalID = "assistant", "Zoë", "D1:3"
		message.CreatedAt = time.Date(2019, time.May, 8, 13, 56, 0, 123456000, time.UTC)
		chat.apply(domain.Change{Added: []domain.Item{message}})

		hits := f.search(f.scope("support", "ada"), domain.Query{Text: "annual plan"})
		require.Len(f, hits, 1)
		hits[0].CreatedAt = hits[0].CreatedAt.UTC()
		require.Equal(f, message, hits[0].Item)
		require.False(f, hits[0].Truncated)
	},

	"hits come best first and stop at the limit": func(f *fixture) {
		f.chat("support", "ada").say("The bakery opens at seven.", "My sister plays the cello.", "We moved the standup.")
		best := f.chat("support", "ada").say("The staging database password rotates monthly.")[0]
		f.chat("support", "ada").say("The staging area is full.", "A database is slow.")

		hits := f.search(f.scope("support", "ada"), domain.Query{Text: "staging database password", Limit: 3})
		require.Len(f, hits, 3)
		require.Equal(f, best.ID, hits[0].ID)
		require.True(f, slices.IsSortedFunc(hits, func(a, b domain.Hit) int { return cmp.Compare(b.Score, a.Score) }))
	},

	"a paraphrase is found": func(f *fixture) {
		f.chat("support", "ada").say("The quarterly report is finished.")
		target := f.chat("support", "ada").say("My puppy keeps chewing the sofa.")[0]
		f.chat("support", "ada").say("We land in Lisbon at noon.")
		require.Equal(f, target.ID, f.find("dog damaging furniture")[0])
	},

	"a long message is one hit that shows the best passage": func(f *fixture) {
		const answer = "The vault combination is tangerine."
		text := strings.Join(numbered("Line %d of the shipping log reports calm seas and steady winds.", 420), "\n") + "\n" + answer
		message := f.chat("support", "ada").say(text)[0]

		hits := f.search(f.scope("support", "ada"), domain.Query{Text: "vault combination tangerine"})
		require.Equal(f, ids(message), hitIDs(hits))
		require.True(f, hits[0].Truncated)
		require.Contains(f, hits[0].Text, answer)
		require.Contains(f, text, hits[0].Text)
		require.Less(f, len(hits[0].Text), 8000)
		require.Equal(f, 1, f.messages())
	},

	"any query text is answered": func(f *fixture) {
		f.chat("support", "ada").say("The parcel arrived.")
		for _, text := range []string{"the of and", "?!…", `'; DROP TABLE chunk; -- %_\`, "a & !b | (c:*", "数据库", strings.Repeat("parcel at x.go:12 ", 880)} {
			require.LessOrEqual(f, len(f.find(text)), 1)
		}
	},

	"facts and messages share one ranking": func(f *fixture) {
		fact := f.bank("support", "ada").say("Ada is allergic to peanuts.")[0]
		message := f.chat("support", "ada").say("Does the satay contain peanuts?")[0]

		hits := f.search(f.scope("support", "ada"), domain.Query{Text: "allergic to peanuts"})
		require.Equal(f, ids(fact, message), hitIDs(hits))
		require.Equal(f, domain.KindFact, hits[0].Kind)
		require.Equal(f, fact.Text, hits[0].Text)
		require.Empty(f, hits[0].ChatID)
	},

	"filters and hidden text apply before the limit": func(f *fixture) {
		loud, quiet, bank := f.chat("support", "ada"), f.chat("support", "ada"), f.bank("support", "ada")
		crowd := loud.say(numbered("Kayak rental price list %d.", 12)...)
		reply := quiet.item("Somebody once mentioned a kayak, among other things.")
		reply.Role, reply.CreatedAt = "assistant", epoch.AddDate(0, 0, 7)
		quiet.apply(domain.Change{Added: []domain.Item{reply}})
		fact := bank.item("Ada owns a red kayak and two bicycles.")
		fact.CreatedAt = epoch.AddDate(0, 0, -7)
		bank.apply(domain.Change{Added: []domain.Item{fact}})

		messages := []domain.Kind{domain.KindMessage}
		for name, c := range map[string]struct {
			filter domain.Filter
			hidden domain.Hidden
			want   []string
		}{
			"kind":           {filter: domain.Filter{Kinds: []domain.Kind{domain.KindFact}}, want: ids(fact)},
			"chat":           {filter: domain.Filter{ChatID: quiet.ID}, want: ids(reply)},
			"unknown chat":   {filter: domain.Filter{ChatID: f.chat("support", "ada").ID}, want: ids()},
			"role":           {filter: domain.Filter{Role: "assistant"}, want: ids(reply)},
			"after":          {filter: domain.Filter{After: reply.CreatedAt}, want: ids(reply)},
			"before":         {filter: domain.Filter{Before: crowd[0].CreatedAt}, want: ids(fact)},
			"exclude":        {filter: domain.Filter{Exclude: domain.Exclusion{ChatID: loud.ID}}, want: ids(reply, fact)},
			"exclude from":   {filter: domain.Filter{Kinds: messages, Exclude: domain.Exclusion{ChatID: loud.ID, FromSeq: 2}}, want: ids(reply, crowd[0])},
			"hidden sources": {hidden: domain.Hidden{Sources: []string{loud.ID, bank.ID}}, want: ids(reply)},
			"hidden items":   {hidden: domain.Hidden{Items: append(ids(crowd...), fact.ID)}, want: ids(reply)},
		} {
			hits := f.search(f.scope("support", "ada"), domain.Query{Text: "kayak rental price list", Limit: 2, Filter: c.filter, Hidden: c.hidden})
			require.ElementsMatch(f, c.want, hitIDs(hits), name)
		}
	},
}
