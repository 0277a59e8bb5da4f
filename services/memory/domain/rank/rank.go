// Package rank orders the candidates of a search. It is pure: a backend gathers
// the candidates and their signals, and every weight is named here.
package rank

import (
	"cmp"
	"slices"
)

// keywordWeight is the share of a score that comes from words; the rest comes from meaning.
const keywordWeight = 0.5

// Ranked is a candidate's place in the result.
type Ranked struct {
	// Index points into the candidates that were ranked.
	Index int
	Score float64
}

// Rank returns up to limit candidates, best first.
func Rank(_ Query, _ Corpus, candidates []Candidate, limit int) []Ranked {
	bestKeyword := 0.0
	for i := range candidates {
		bestKeyword = max(bestKeyword, candidates[i].Keyword)
	}
	ranked := make([]Ranked, 0, len(candidates))
	for i := range candidates {
		score := (1 - keywordWeight) * max(candidates[i].Similarity, 0)
		if bestKeyword > 0 {
			score += keywordWeight * candidates[i].Keyword / bestKeyword
		}
		if score > 0 {
			ranked = append(ranked, Ranked{Index: i, Score: score})
		}
	}
	slices.SortStableFunc(ranked, func(a, b Ranked) int { return cmp.Compare(b.Score, a.Score) })
	return ranked[:min(limit, len(ranked))]
}
