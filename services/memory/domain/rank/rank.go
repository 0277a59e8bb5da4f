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
	// Entry and Part say which item it is, and which of its passages a hit shows.
	Entry, Part int
	// Relevance is from 0 to 1, and comparable between results.
	Relevance float64
	// Score is above zero, and comparable only within one result.
	Score float64
	// Repeats lists the places above this one whose items it only says again.
	Repeats []int
}

// Rank returns up to limit candidates of at least minRelevance, best first.
func Rank(query Query, corpus Corpus, candidates []Candidate, limit int, minRelevance float64) []Ranked {
	s := newScorer(query, corpus, candidates)
	ranked := make([]Ranked, 0, len(candidates))
	for i := range candidates {
		c := &candidates[i]
		evidence := s.ownEvidence(c) + c.date
		if query.Uses(Neighbours) {
			evidence += s.neighbourEvidence(c)
		}
		if evidence <= 0 && !corpus.vectors {
			continue
		}
		if query.Uses(WholeChat) {
			evidence += s.corpus.chatEvidence(s.chatOf(c))
		}
		ranked = append(ranked, Ranked{Index: i, Entry: c.entry, Part: c.part, Score: positive(evidence) * s.speakerBoost(c) * s.formBoost(c) * s.recency(c)})
	}
	sortBestFirst(ranked)
	lifted := map[int]bool{}
	if query.Uses(Diversity) {
		lifted = s.liftOriginals(ranked)
	}
	s.liftStatements(ranked, lifted)
	s.setRelevance(ranked)
	ranked = slices.DeleteFunc(ranked, func(r Ranked) bool { return r.Relevance < minRelevance })
	if !query.Uses(Diversity) {
		return ranked[:min(limit, len(ranked))]
	}
	return s.markEchoes(s.spread(ranked, lifted, limit))
}

// Extend appends to a result the other places of a longer one.
func Extend(first, longer []Ranked) []Ranked {
	for _, r := range longer {
		if slices.ContainsFunc(first, func(taken Ranked) bool { return taken.Entry == r.Entry }) {
			continue
		}
		if r.Repeats = nil; len(first) > 0 {
			r.Score = min(r.Score, first[len(first)-1].Score)
		}
		first = append(first, r)
	}
	return first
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
