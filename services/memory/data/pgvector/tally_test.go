package pgvector_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

func TestATallyMissesARowLostFromAnyTableUntilItsSourceIsIndexedAgain(t *testing.T) {
	t.Parallel()
	for _, damage := range []string{
		`DELETE FROM item WHERE ordinal = 0`,
		`DELETE FROM passage WHERE ordinal = 0`,
		`DELETE FROM page`,
		`DELETE FROM posting WHERE term = (SELECT min(term) FROM posting WHERE entries = '\x0008')`,
		`DELETE FROM embedding_backlog`,
	} {
		t.Run(damage, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, remember(t))
			tally := func() int64 {
				counts, err := f.gateway.Tally(t.Context(), tenant, f.generation, []string{"chat"})
				require.NoError(t, err)
				return counts["chat"]
			}
			chat := opening(ada, "chat", "The parcel is at the depot.", " ", strings.Repeat("Echo. ", 40))
			f.store(chat)
			require.EqualValues(t, 3, tally())

			_, err := f.owner().Exec(t.Context(), damage)
			require.NoError(t, err)
			require.Less(t, tally(), int64(3))

			f.store(domain.Change{Source: chat.Source, From: chat.To, Reset: true})
			f.apply(chat)
			require.EqualValues(t, 3, tally())
			require.Equal(t, "chat/1", f.search(ada, domain.Query{Text: "parcel"}).Hits[0].ID)
		})
	}
}
