package scratch_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/scratch"
)

func TestASliceHoldsNothingOfItsLastUseWhateverWasPutBack(t *testing.T) {
	t.Parallel()
	var pool scratch.Pool[int]
	for used := range 40 {
		for wanted := range 40 {
			pool.Put(slices.Repeat([]int{7}, used))
			require.Equal(t, make([]int, wanted), pool.Get(wanted))
		}
	}
}
