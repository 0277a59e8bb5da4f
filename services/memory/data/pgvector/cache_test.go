package pgvector

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCacheKeepsWithinItsSizeByDroppingWhatWasUsedLongestAgo(t *testing.T) {
	t.Parallel()
	ofSize := func(n int) *snapshot { return &snapshot{pages: []page{{signs: make([]byte, n)}}} }
	a, b, c := cacheKey{"g", 1}, cacheKey{"g", 2}, cacheKey{"g", 3}
	cache := newPageCache(25_000)
	cache.put(a, ofSize(10_000))
	cache.put(b, ofSize(10_000))
	cache.put(b, ofSize(10_000))
	require.NotNil(t, cache.get(a))

	cache.put(c, ofSize(10_000))
	require.Nil(t, cache.get(b))
	require.NotNil(t, cache.get(a))
	require.NotNil(t, cache.get(c))

	cache.put(b, ofSize(30_000))
	require.Nil(t, cache.get(b))
	require.NotNil(t, cache.get(a), "a scope that cannot fit displaces nothing")
}

func TestSignBitsEstimateTheCosineInAnyDimension(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	for _, dimensions := range []int{301, 384, 3072} {
		for _, cosine := range []float64{-0.5, 0, 0.4, 1} {
			query, stored := make([]float32, dimensions), make([]float32, dimensions)
			for i := range query {
				x, y, length := random.NormFloat64(), random.NormFloat64(), math.Sqrt(float64(dimensions))
				query[i], stored[i] = float32(x/length), float32((cosine*x+math.Sqrt(1-cosine*cosine)*y)/length)
			}
			require.InDelta(t, cosine, newEstimator(query).similarity(appendSigns(nil, 0, stored)[2:]), 0.15)
		}
	}
}
