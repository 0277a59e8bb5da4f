package rank

import (
	"math"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// Detail is what a backend loads for an entry on the shortlist.
type Detail struct {
	Speaker    string
	Importance float64
	Digest     lexicon.Digest
	// Passages has at least one element.
	Passages []Passage
}

// Passage is how one part of an item matches the query.
type Passage struct {
	Similarity float64
	// Terms indexes the query's terms that occur here. An item's only passage needs none.
	Terms []int
}

// Corpus describes the scope. It is complete once Shortlist has been called.
func (s *Survey) Corpus() Corpus { return s.corpus }

// Candidate gathers the signals of an entry on the shortlist.
func (s *Survey) Candidate(index int, detail Detail) Candidate {
	candidate := Candidate{
		match:      s.match(index),
		digest:     detail.Digest,
		role:       s.entries[index].Role,
		speaker:    detail.Speaker,
		createdAt:  time.UnixMicro(s.entries[index].CreatedAt),
		importance: detail.Importance,
	}
	s.choosePassage(&candidate, detail.Passages)
	if chat := s.links[index].chat; chat != none {
		candidate.chat, candidate.chatNumber = s.chats[chat].chatMatch, s.chats[chat].number
	}
	for i := s.links[index].previous; i != none && len(candidate.before) < reach; i = s.links[i].previous {
		candidate.before = append(candidate.before, s.match(int(i)))
	}
	for i := s.links[index].next; i != none && len(candidate.after) < reach; i = s.links[i].next {
		candidate.after = append(candidate.after, s.match(int(i)))
	}
	return candidate
}

// choosePassage picks the passage to show, and replaces the entry's similarity,
// which may have been an estimate, with the exact one.
func (s *Survey) choosePassage(candidate *Candidate, passages []Passage) {
	candidate.similarity = math.Inf(-1)
	best := math.Inf(-1)
	for part, passage := range passages {
		found := 0.0
		for t, weight := range s.corpus.weights {
			if candidate.term(t) > 0 && (len(passages) == 1 || slices.Contains(passage.Terms, t)) {
				found += weight
			}
		}
		coverage := ratio(found, s.corpus.totalWeight)
		if score := coverage + passage.Similarity; score > best {
			best, candidate.Part, candidate.coverage = score, part, coverage
		}
		candidate.similarity = max(candidate.similarity, passage.Similarity)
	}
}

func (s *Survey) match(index int) match {
	entry := &s.entries[index]
	m := match{entry: index, similarity: float64(entry.Similarity), length: int(entry.Length)}
	if s.keyword[index] == 0 {
		return m
	}
	m.terms = make([]float64, len(s.postings))
	for t, postings := range s.postings {
		at, found := slices.BinarySearchFunc(postings, index, func(p Posting, entry int) int { return int(p.Entry) - entry })
		if found {
			m.terms[t] = s.termScore(t, postings[at])
		}
	}
	return m
}
