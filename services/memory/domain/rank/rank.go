// Package rank orders the items of a search. It is pure, and works in three steps:
// a FirstPass scores a whole scope cheaply and makes a Shortlist, the backend loads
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
	s := newScorer(query, corpus, candidates)
	ranked := make([]Ranked, 0, len(candidates))
	for i := range candidates {
		c := &candidates[i]
		evidence := s.ownEvidence(c) + s.query.dateEvidence(c.createdAt)
		if query.Uses(Neighbours) {
			evidence += s.neighbourEvidence(c)
		}
		if evidence <= 0 && !corpus.vectors {
			continue
		}
		if query.Uses(WholeChat) {
			evidence += s.corpus.chatEvidence(s.chatOf(c))
		}
		ranked = append(ranked, Ranked{Index: i, Score: positive(evidence) * s.speakerBoost(c) * s.formBoost(c) * s.recency(c)})
	}
	sortBestFirst(ranked)
	if !query.Uses(Diversity) {
		return ranked[:min(limit, len(ranked))]
	}
	originals := s.liftOriginals(ranked, limit)
	return s.markEchoes(s.spread(ranked, originals, limit))
}

// scorer scores the candidates of one search.
type scorer struct {
	query      Query
	corpus     Corpus
	candidates []Candidate
	// byEntry finds a neighbour among the candidates.
	byEntry        map[int]*Candidate
	oldest, newest time.Time
}

func newScorer(query Query, corpus Corpus, candidates []Candidate) *scorer {
	s := &scorer{corpus: corpus, candidates: candidates, byEntry: make(map[int]*Candidate, len(candidates))}
	speakers := slices.Clone(query.speakers)
	for i := range candidates {
		c := &candidates[i]
		s.byEntry[c.entry] = c
		if c.speaker != "" {
			speakers = append(speakers, c.speaker)
		}
		if i == 0 || c.createdAt.Before(s.oldest) {
			s.oldest = c.createdAt
		}
		if i == 0 || c.createdAt.After(s.newest) {
			s.newest = c.createdAt
		}
	}
	// The backend may have known only of those who spoke lately.
	s.query = query.WithSpeakers(speakers)
	return s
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
