package rank

import (
	"math"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// messagesBefore is how many earlier messages come with a candidate.
const messagesBefore = 2

// Role says who is behind an item. Indexes store these values.
type Role uint8

// The roles of messages, and Fact for what is no message.
const (
	Fact Role = iota
	User
	Assistant
	System
	Tool
)

// match says how well one message or fact matches the query by itself.
type match struct {
	entry int
	// terms holds the BM25 score for each of the query's terms. It is nil when none occurs.
	terms []float64
	// similarity is the cosine between the query and the item's closest passage.
	similarity float64
	length     int
}

func (m match) term(t int) float64 {
	if m.terms == nil {
		return 0
	}
	return m.terms[t]
}

// chatMatch says how well a whole chat matches the query.
type chatMatch struct {
	// keyword is the BM25 score of the chat as one document among the chats in scope.
	keyword float64
	// similarity is the highest among the chat's messages.
	similarity float64
}

// Candidate is a message or fact that may be a hit. FirstPass.Candidate makes them.
type Candidate struct {
	match

	// part is the passage that a hit shows.
	part int
	// coverage is the share of the query's term weight found in that passage.
	coverage float64
	// opening is the similarity of the first passage, where a long message says what it is about.
	opening float64
	// date is the evidence of its time, and position counts the messages before it in its chat, up to a limit.
	date       float64
	position   int
	digest     lexicon.Digest
	role       Role
	speaker    string
	createdAt  time.Time
	importance float64

	// before holds the nearest earlier messages, nearest first, and next the one after. A fact has neither, and no chat.
	before     []match
	next       *match
	chat       chatMatch
	chatNumber uint64
}

// Corpus describes the searched scope as a whole, so that a candidate's scores
// can be judged against it.
type Corpus struct {
	// weights holds the weight of each of the query's terms: zero if no item has it.
	weights     []float64
	totalWeight float64
	meanLength  float64
	items       int
	// absentTerms counts the query's terms that no item has.
	absentTerms float64
	// lacksName is true if the query has a name that no item has.
	lacksName bool
	// keywordScale, chatScale and confidence bring the three keyword scores to about 1 for a full match.
	keywordScale, chatScale, confidence float64

	// vectors is false in a search by keywords alone.
	vectors        bool
	meanSimilarity float64
}

// meaning is how much closer to the query a similarity is than the usual item.
func (c *Corpus) meaning(similarity float64) float64 { return similarity - c.meanSimilarity }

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
func (f *FirstPass) Corpus() Corpus { return f.corpus }

// Candidate gathers the signals of an entry on the shortlist.
func (f *FirstPass) Candidate(index int, detail Detail) Candidate {
	candidate := Candidate{
		match:      f.match(index),
		opening:    detail.Passages[0].Similarity,
		date:       f.dateEvidence(index),
		digest:     detail.Digest,
		role:       f.entries[index].Role,
		speaker:    detail.Speaker,
		createdAt:  time.UnixMicro(f.entries[index].CreatedAt),
		importance: detail.Importance,
	}
	f.choosePassage(&candidate, detail.Passages)
	if chat := f.links[index].chat; chat != none {
		candidate.chat, candidate.chatNumber = f.chats[chat].chatMatch, f.chats[chat].number
	}
	for i := f.links[index].previous; i != none && candidate.position < lastPosition; i = f.links[i].previous {
		if candidate.position++; candidate.position <= messagesBefore {
			candidate.before = append(candidate.before, f.match(int(i)))
		}
	}
	if next := f.links[index].next; next != none {
		candidate.next = new(f.match(int(next)))
	}
	return candidate
}

// choosePassage picks the passage to show, and replaces the entry's similarity,
// which may have been an estimate, with the exact one.
func (f *FirstPass) choosePassage(candidate *Candidate, passages []Passage) {
	candidate.similarity = math.Inf(-1)
	best := math.Inf(-1)
	for part, passage := range passages {
		found := 0.0
		for t, weight := range f.corpus.weights {
			if candidate.term(t) > 0 && (len(passages) == 1 || slices.Contains(passage.Terms, t)) {
				found += weight
			}
		}
		coverage := ratio(found, f.corpus.totalWeight)
		if score := coverage + passage.Similarity; score > best {
			best, candidate.part, candidate.coverage = score, part, coverage
		}
		candidate.similarity = max(candidate.similarity, passage.Similarity)
	}
}

func (f *FirstPass) match(index int) match {
	entry := &f.entries[index]
	m := match{entry: index, similarity: float64(entry.Similarity), length: int(entry.Length)}
	if f.keyword[index] == 0 {
		return m
	}
	m.terms = make([]float64, len(f.postings))
	for t, postings := range f.postings {
		at, found := slices.BinarySearchFunc(postings, index, func(p Posting, entry int) int { return int(p.Entry) - entry })
		if found {
			m.terms[t] = f.termScore(t, postings[at])
		}
	}
	return m
}
