package rank

import (
	"cmp"
	"math"
	"slices"
)

// Blend orders hits by their scores from Rank together with a reranker's. The
// reranker reads each text well, but knows nothing of its neighbours, its date
// or its repeats, so it gets a share of the say and not all of it. The result
// keeps the scale of scores: none is below the lowest of those.
func Blend(scores, reranked []float64) []Ranked {
	blended := make([]Ranked, len(scores))
	if len(scores) == 0 {
		return blended
	}
	lowest, scale := slices.Min(reranked), 0.0
	if spread := deviation(reranked); spread > 0 {
		scale = rerankWeight * max(deviation(scores), tieBreak) / spread
	}
	for i, score := range scores {
		blended[i] = Ranked{Index: i, Score: score + scale*(reranked[i]-lowest)}
	}
	slices.SortStableFunc(blended, func(a, b Ranked) int { return cmp.Compare(b.Score, a.Score) })
	return blended
}

func deviation(values []float64) float64 {
	var sum, squares float64
	for _, x := range values {
		sum, squares = sum+x, squares+x*x
	}
	n := float64(len(values))
	return math.Sqrt(max(squares/n-sum*sum/(n*n), 0))
}
