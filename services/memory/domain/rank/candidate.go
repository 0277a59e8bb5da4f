package rank

import (
	"time"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// reach is how many messages on each side of a candidate come with it.
const reach = 2

// Role says who is behind an item. Indexes store these values.
type Role uint8

// The roles of messages, and Fact for what is no message.
const (
	Fact Role = iota
	User
	Assistant
	System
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

// Candidate is a message or fact that may be a hit. Survey.Candidate makes them.
type Candidate struct {
	// Part is the passage that a hit shows.
	Part int

	match
	// coverage is the share of the query's term weight found in that passage.
	coverage   float64
	digest     lexicon.Digest
	role       Role
	speaker    string
	createdAt  time.Time
	importance float64

	// before and after are up to reach neighbouring messages, nearest first. A fact has neither, and no chat.
	before, after []match
	chat          chatMatch
	chatNumber    uint64
}

// Corpus describes the searched scope as a whole, so that a candidate's scores
// can be judged against it.
type Corpus struct {
	// weights holds the weight of each of the query's terms: zero if no item has it.
	weights     []float64
	totalWeight float64
	meanLength  float64
	// keywordScale, chatScale and trust bring the three keyword scores to about 1 for a full match.
	keywordScale, chatScale, trust float64

	// vectors is false in a search by keywords alone.
	vectors        bool
	meanSimilarity float64
}

// meaning is how much closer to the query a similarity is than the usual item.
func (c *Corpus) meaning(similarity float64) float64 { return similarity - c.meanSimilarity }
