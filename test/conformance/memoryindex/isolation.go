package memoryindex

import (
	"strings"

	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

var isolationCases = map[string]func(*fixture){
	"a scope sees the chats and banks that it covers": func(f *fixture) {
		sources := []*source{
			f.chat("support", "ada"), f.chat("support", "bo"), f.chat("sales", "ada"), f.chat("sales", "bo"),
			f.bank("support", "ada"), f.bank("support", "bo"), f.bank("sales", "ada"),
			f.bank("support", ""), f.bank("sales", ""), f.bank("", "ada"), f.bank("", "bo"), f.bank("", ""),
		}
		topics := strings.Fields("rivers deserts glaciers forests cities islands volcanoes canyons meadows swamps reefs tundra")
		said := make([]string, len(sources))
		for i, s := range sources {
			said[i] = s.say("Photographs of " + topics[i] + ".")[0].ID
		}
		for owner, seen := range map[[2]string][]int{
			{"support", "ada"}: {0, 4, 7, 9, 11},
			{"support", ""}:    {0, 1, 4, 5, 7, 11},
			{"", "ada"}:        {0, 2, 4, 6, 9, 11},
			{"billing", "cy"}:  {11},
		} {
			scope := f.scope(owner[0], owner[1])
			var want []string
			for _, i := range seen {
				want = append(want, said[i])
			}
			require.ElementsMatch(f, want, hitIDs(f.search(scope, domain.Query{Text: "photographs", Limit: domain.MaxLimit})), "%+v", scope)
		}
	},

	"a reset moves a chat to the user that stands for it, which its participants' scopes cover": func(f *fixture) {
		chat := f.chat("support", "ada")
		chat.say("The parcel is in Oslo.")
		chat.UserID = access.ReservedUserPrefix + chat.ID
		chat.apply(domain.Change{Reset: true})
		said := ids(chat.say("The parcel is in Lima.")...)
		require.Empty(f, f.find("parcel"))
		for agent, want := range map[string][]string{"support": said, "": said, "sales": nil} {
			scope := f.scope(agent, "bo")
			scope.SharedChats = []string{chat.ID}
			require.ElementsMatch(f, want, hitIDs(f.search(scope, domain.Query{Text: "parcel"})), agent)
		}
	},

	"agent and user ids of any script are matched exactly": func(f *fixture) {
		long := strings.Repeat("語", 255)
		owners := [][2]string{{"a:b", "c"}, {"a", "b:c"}, {"a", "B:C"}, {"%", "*"}, {long + "一", long + "二"}, {long + "一", long + "三"}}
		said := make([]string, len(owners))
		for i, owner := range owners {
			said[i] = f.chat(owner[0], owner[1]).say("The parcel arrived.")[0].ID
		}
		for i, owner := range owners {
			require.Equal(f, said[i:i+1], hitIDs(f.search(f.scope(owner[0], owner[1]), domain.Query{Text: "parcel"})))
		}
	},

	"tenants with the same ids never meet": func(f *fixture) {
		other := new(*f)
		other.tenant = newTenant()
		ours, theirs := f.bank("support", "ada"), other.bank("support", "ada")
		theirs.ID = ours.ID
		kept := ours.say("The parcel is in Oslo.")
		require.Empty(f, other.cursors(ours.ID))
		require.Empty(f, other.find("parcel"))

		said := theirs.say("The parcel is in Lima.")
		require.Equal(f, ids(said...), other.find("parcel"))
		theirs.apply(domain.Change{Removed: ids(kept...)})
		theirs.apply(domain.Change{Gone: true})
		require.Equal(f, ids(kept...), f.find("parcel"))
	},

	"a generation is filled and dropped without touching another": func(f *fixture) {
		next := new(*f)
		next.generation.ID = domain.GenerationEntity.New()
		chat := f.chat("support", "ada")
		said := chat.say("The parcel arrived.")
		for range 2 {
			require.NoError(f, f.gateway.Prepare(f.Context(), next.generation))
		}
		require.Empty(f, next.cursors(chat.ID))
		require.Empty(f, next.find("parcel"))

		twin := &source{f: next, Source: chat.Source}
		twin.apply(domain.Change{Added: said})
		require.Equal(f, ids(said...), next.find("parcel"))

		for range 2 {
			require.NoError(f, f.gateway.Drop(f.Context(), next.generation))
		}
		late := domain.Change{Source: chat.Source, To: chat.cursor, Added: said}
		_, err := f.gateway.Apply(f.Context(), f.tenant, next.generation, []domain.Change{late})
		require.ErrorIs(f, err, domain.ErrNoGeneration)
		require.Equal(f, ids(said...), f.find("parcel"))
	},
}
