package rank_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

func TestClosestIsTheStartOfAFullSortWithTheLaterOfEqualsFirst(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	entries := make([]rank.Entry, 2000)
	var sorted []int
	for i := range entries {
		entries[i] = rank.Entry{Similarity: float32(random.IntN(201)-100) / 100, Admitted: random.IntN(4) > 0}
		if entries[i].Admitted && entries[i].Similarity != 0 {
			sorted = append(sorted, i)
		}
	}
	slices.SortFunc(sorted, func(a, b int) int { return cmp.Or(cmp.Compare(entries[b].Similarity, entries[a].Similarity), b-a) })
	for _, n := range []int{1, 15, 400, 1000, 3000} {
		require.Equal(t, sorted[:min(n, len(sorted))], rank.Closest(entries, n))
	}
}
