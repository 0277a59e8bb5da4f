package rank

import (
	"time"

	"github.com/threadkeep/threadkeep/pkg/lexicon"
)

// Reach is how many messages on each side of a candidate come with it.
const Reach = 2

// Role says who is behind an item. Indexes store these values.
type Role uint8

// The roles of messages, and Fact for what is no message.
const (
	Fact Role = iota
	User
	Assistant
	System
)

// Match says how well one message or fact matches the query by itself.
type Match struct {
	// Terms holds the BM25 score of the whole item for each of the query's
	// terms, in the order of Corpus.Terms. It is nil when no term occurs.
	Terms []float64
	// Keyword is the sum of Terms.
	Keyword float64
	// Similarity is the cosine between the query and the item's closest
	// passage, or zero in a search without vectors.
	Similarity float64
	// Length counts the item's terms.
	Length int
	Role   Role
}

// Chat says how well a candidate's whole chat matches the query.
type Chat struct {
	// Number tells the chats of one search apart.
	Number uint64
	// Messages counts the chat's indexed messages.
	Messages int
	// Keyword is the BM25 score of the chat as one document among the chats in scope.
	Keyword float64
	// BestKeyword and BestSimilarity are the highest among the chat's messages.
	BestKeyword, BestSimilarity float64
}

// Candidate is a message or fact that may be a hit.
type Candidate struct {
	Match

	// Part is the passage that a hit shows, one of Passages in all.
	Part, Passages int
	// Coverage is the share of the query's term weight found in that passage.
	Coverage float64
	// Digest stands in for the item's text.
	Digest lexicon.Digest

	Speaker   string
	CreatedAt time.Time
	Seq       int64

	// Importance is set only for a fact, which has no chat and no neighbours.
	Importance float64

	// Before and After are up to Reach neighbouring messages, nearest first.
	Before, After []Match
	Chat          Chat
}

// Term is a term of the query with its weight in the searched scope.
type Term struct {
	Text string
	// Items counts the messages and facts that hold the term.
	Items int
	IDF   float64
}

// Corpus describes the searched scope as a whole, so that a candidate's scores
// can be judged against it.
type Corpus struct {
	Terms      []Term
	Items      int
	MeanLength float64
	// Vectors is false when the embedder gave no vector for the query.
	Vectors bool
	// MeanSimilarity and SimilarityDeviation describe Match.Similarity over all items.
	MeanSimilarity, SimilarityDeviation float64
}
