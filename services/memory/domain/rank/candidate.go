package rank

import "time"

// Reach is how many messages on each side of a candidate come with it.
const Reach = 2

// Match says how well one message or fact matches the query by itself.
type Match struct {
	// Terms holds the BM25 score of the whole item for each of the query's
	// terms, in the order of Corpus.Terms. It is nil when no term occurs.
	Terms []float64
	// Keyword is the sum of Terms.
	Keyword float64
	// Passage is the BM25 score of the item's best passage.
	Passage float64
	// Similarity is the cosine between the query and the item's closest
	// passage, or zero in a search without vectors.
	Similarity float64
	// Length counts the item's terms.
	Length int
	// Role is "user", "assistant" or "system", and empty for a fact.
	Role string
}

// Chat says how well a candidate's whole chat matches the query.
type Chat struct {
	// Number tells the chats of one search apart.
	Number int64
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

	// Text is the passage that a hit would show, one of Passages in all.
	Text     string
	Passages int
	// Signs has one bit for each dimension of that passage's vector. The share
	// of bits in which two candidates differ estimates their angle over π.
	Signs []byte

	Speaker   string
	CreatedAt time.Time
	Seq       int64

	// Fact marks a fact, which has an Importance but no chat and no neighbours.
	Fact       bool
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
