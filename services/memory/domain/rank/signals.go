package rank

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/pkg/lexicon"
)

// Detail is what a backend loads for an entry on the shortlist.
type Detail struct {
	Speaker    string
	Seq        int64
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
		Match:      s.match(index),
		Passages:   len(detail.Passages),
		Digest:     detail.Digest,
		Speaker:    detail.Speaker,
		CreatedAt:  time.UnixMicro(s.entries[index].CreatedAt),
		Seq:        detail.Seq,
		Importance: detail.Importance,
	}
	s.choosePassage(&candidate, detail.Passages)
	if chat := s.links[index].chat; chat != none {
		candidate.Chat = s.chats[chat].Chat
	}
	before, after := s.neighbours(index)
	for _, i := range before {
		candidate.Before = append(candidate.Before, s.match(i))
	}
	for _, i := range after {
		candidate.After = append(candidate.After, s.match(i))
	}
	return candidate
}

// choosePassage picks the passage to show, and replaces the entry's similarity,
// which may have been an estimate, with the exact one.
func (s *Survey) choosePassage(candidate *Candidate, passages []Passage) {
	var total, inItem float64
	for t, term := range s.corpus.Terms {
		if term.Items > 0 {
			total += term.IDF
		}
		if candidate.Terms != nil && candidate.Terms[t] > 0 {
			inItem += term.IDF
		}
	}
	candidate.Similarity = math.Inf(-1)
	best := math.Inf(-1)
	for part, passage := range passages {
		found := inItem
		if len(passages) > 1 {
			found = 0
			for _, t := range passage.Terms {
				found += s.corpus.Terms[t].IDF
			}
		}
		coverage := 0.0
		if total > 0 {
			coverage = found / total
		}
		if score := coverage + passage.Similarity; score > best {
			best, candidate.Part, candidate.Coverage = score, part, coverage
		}
		candidate.Similarity = max(candidate.Similarity, passage.Similarity)
	}
}

func (s *Survey) match(index int) Match {
	entry := &s.entries[index]
	match := Match{Similarity: float64(entry.Similarity), Length: int(entry.Length), Role: entry.Role}
	if s.keyword[index] == 0 {
		return match
	}
	match.Terms = make([]float64, len(s.postings))
	for t, postings := range s.postings {
		at, found := slices.BinarySearchFunc(postings, int32(index), func(p Posting, entry int32) int {
			return cmp.Compare(p.Entry, entry)
		})
		if found {
			match.Terms[t] = s.termScore(t, postings[at])
			match.Keyword += match.Terms[t]
		}
	}
	return match
}

// neighbours returns up to Reach entries on each side, nearest first.
func (s *Survey) neighbours(index int) (before, after []int) {
	for i := s.links[index].previous; i != none && len(before) < Reach; i = s.links[i].previous {
		before = append(before, int(i))
	}
	for i := s.links[index].next; i != none && len(after) < Reach; i = s.links[i].next {
		after = append(after, int(i))
	}
	return before, after
}
