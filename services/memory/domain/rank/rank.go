// Package rank orders the items of a search. It is pure, and works in three steps:
// a Survey scores a whole scope cheaply and makes a Shortlist, the backend loads
// a Detail for each item on it, and Rank orders those. weights.go has every weight.
package rank

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Ranked is a candidate's place in the result.
type Ranked struct {
	// Index points into the candidates that were ranked.
	Index int
	// Score is above zero, and comparable only within one result.
	Score float64
	// Repeats lists the places above this one whose items it only says again.
	Repeats []int
}

// Rank returns up to limit candidates, best first.
func Rank(query Query, corpus Corpus, candidates []Candidate, limit int) []Ranked {
	j := newJudge(query, corpus, candidates)
	ranked := make([]Ranked, 0, len(candidates))
	for i := range candidates {
		c := &candidates[i]
		evidence := j.ownEvidence(c) + j.query.dateEvidence(c.createdAt)
		if query.Uses(Neighbours) {
			evidence += j.neighbourEvidence(c)
		}
		if evidence <= 0 && !corpus.vectors {
			continue
		}
		if query.Uses(WholeChat) {
			evidence += j.corpus.chatEvidence(j.chatOf(c))
		}
		ranked = append(ranked, Ranked{Index: i, Score: positive(evidence) * j.speakerBoost(c) * j.formBoost(c) * j.recency(c)})
	}
	sortBestFirst(ranked)
	if !query.Uses(Diversity) {
		return ranked[:min(limit, len(ranked))]
	}
	originals := j.liftOriginals(ranked, limit)
	return j.markEchoes(j.spread(ranked, originals, limit))
}

// judge scores the candidates of one search.
type judge struct {
	query      Query
	corpus     Corpus
	candidates []Candidate
	// byEntry finds a neighbour among the candidates.
	byEntry        map[int]*Candidate
	oldest, newest time.Time
}

func newJudge(query Query, corpus Corpus, candidates []Candidate) *judge {
	j := &judge{corpus: corpus, candidates: candidates, byEntry: make(map[int]*Candidate, len(candidates))}
	speakers := slices.Clone(query.speakers)
	for i := range candidates {
		c := &candidates[i]
		j.byEntry[c.entry] = c
		if c.speaker != "" {
			speakers = append(speakers, c.speaker)
		}
		if i == 0 || c.createdAt.Before(j.oldest) {
			j.oldest = c.createdAt
		}
		if i == 0 || c.createdAt.After(j.newest) {
			j.newest = c.createdAt
		}
	}
	// The backend may have known only of those who spoke lately.
	j.query = query.WithSpeakers(speakers)
	return j
}

// positive bends evidence above zero, keeping its order, so that boosts can multiply it.
func positive(evidence float64) float64 {
	const sharpness = 4
	return math.Log1p(math.Exp(sharpness*evidence)) / sharpness
}

// sortBestFirst puts the later of two equal candidates first.
func sortBestFirst(ranked []Ranked) {
	slices.SortFunc(ranked, func(a, b Ranked) int { return cmp.Or(cmp.Compare(b.Score, a.Score), b.Index-a.Index) })
}
