package rank

import (
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/pkg/lexicon"
)

// maxTerms bounds the cost of a long query. Its start and its end are kept,
// which is where a stack trace or a pasted page has its point.
const maxTerms = 48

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

	disabled []Signal
}

// Parse reads a query asked at the given time.
func Parse(text string, now time.Time, disabled ...Signal) Query {
	terms := lexicon.QueryTerms(text)
	if len(terms) > maxTerms {
		terms = append(terms[:maxTerms/2], terms[len(terms)-maxTerms/2:]...)
	}
	return Query{Text: text, Now: now, Terms: terms, disabled: disabled}
}

// Uses reports whether a signal counts for this query.
func (q Query) Uses(signal Signal) bool { return !slices.Contains(q.disabled, signal) }
