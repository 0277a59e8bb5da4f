package rank

import (
	"time"

	"github.com/threadkeep/threadkeep/pkg/lexicon"
)

// Period is a span of time from From up to, but not including, To.
type Period struct{ From, To time.Time }

// Query is a search query as ranking understands it.
type Query struct {
	Text  string
	Now   time.Time
	Terms []string
	// Periods are the times that the query names. The best items inside them
	// become candidates even when better ones lie outside.
	Periods []Period
}

// Parse reads a query asked at the given time.
func Parse(text string, now time.Time) Query {
	return Query{Text: text, Now: now, Terms: lexicon.QueryTerms(text)}
}
