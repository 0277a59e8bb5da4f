// Package outdated cuts from a recalled message the parts that state a fact which has since been
// superseded, rejected or deleted, so that an old message does not bring that fact back.
package outdated

import (
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/gist"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	// cutMark stands where a message told what is no longer current.
	cutMark = "[…]"
	// maxFramingTerms is how many terms of its own a clause may have, and still only frame a fact.
	maxFramingTerms = 2
)

var (
	spacedWord = regexp.MustCompile(`\S+`)
	cutMarks   = regexp.MustCompile(`(?:\[…\]\s*)+`)
)

// WithMessages adds to a query what finds the retired facts that the hits may tell.
func WithMessages(query fact.BlockQuery, hits []domain.Hit) fact.BlockQuery {
	for _, hit := range hits {
		if hit.Kind == domain.KindMessage {
			query.Messages = append(query.Messages, position(hit))
			query.Terms = append(query.Terms, gist.TermsOf(hit.Text)...)
		}
		if hit.IsReply() {
			query.Messages = append(query.Messages, answered(hit))
		}
	}
	slices.Sort(query.Terms)
	query.Terms = slices.Compact(query.Terms)
	return query
}

func position(h domain.Hit) fact.MessageAt { return fact.MessageAt{ChatID: h.ChatID, Seq: h.Seq} }
func answered(h domain.Hit) fact.MessageAt { return fact.MessageAt{ChatID: h.ChatID, Seq: h.Seq - 1} }

// Trim returns a message's text without the parts that tell retired facts. It is empty if nothing else is left.
func Trim(h domain.Hit, retired []fact.Retired) string {
	text, terms := h.Text, gist.TermsOf(h.Text)
	for _, old := range retired {
		obsolete := old.Terms.Without(old.Successor)
		if len(obsolete) == 0 {
			obsolete = old.Terms // The successor only adds to it, perhaps a "not".
		}
		isSource, answersSource := old.Source == position(h), h.IsReply() && old.Source == answered(h)
		switch {
		case terms.Shared(obsolete) == 0:
			if isSource || answersSource && len(obsolete) == 0 {
				return "" // It told the fact in other words, and there is no telling in which.
			}
		case isSource, answersSource:
			text = cut(text, old.Terms, obsolete, func(gist.Terms) bool { return true })
		case h.IsReply():
			text = cut(text, old.Terms, obsolete, func(said gist.Terms) bool { return echoes(said, old.Terms, obsolete) })
		case h.CreatedAt.Before(old.At):
			// A user's other message counts only if it says the same and no more: "Bo works at Alder" is about Bo.
			text = cut(text, old.Terms, obsolete, func(said gist.Terms) bool {
				return len(said.Without(old.Terms)) == 0 && said.Shared(old.Terms)*2 > len(old.Terms)
			})
		}
	}
	if text != h.Text && len(gist.TermsOf(text)) < maxFramingTerms {
		return ""
	}
	return text
}

// echoes reports whether a reply's clause repeats a fact: it has most of its terms, or little besides its names.
func echoes(said, terms, obsolete gist.Terms) bool {
	own, names := len(said.Without(terms)), obsolete.Names()
	if len(names) == 0 {
		return said.Shared(terms)*2 > len(terms) || own == 0 && len(obsolete) == said.Shared(obsolete)
	}
	return said.Shared(names) > 0 && (said.Shared(terms)*2 > len(terms) || own <= maxFramingTerms && said.Shared(names) == len(names))
}

// cut takes out each clause that has an outdated term and tells the fact. One that says more loses only those words.
func cut(text string, terms, obsolete gist.Terms, tells func(said gist.Terms) bool) string {
	var kept strings.Builder
	for _, clause := range gist.Clauses(text) {
		switch said := gist.TermsOf(clause); {
		case said.Shared(obsolete) == 0 || !tells(said):
			kept.WriteString(clause)
		case len(said.Without(terms)) <= maxFramingTerms:
			kept.WriteString(cutMark + " ")
		default:
			kept.WriteString(spacedWord.ReplaceAllStringFunc(clause, func(word string) string {
				if gist.TermsOf(word).Shared(obsolete) > 0 {
					return cutMark
				}
				return word
			}))
		}
	}
	if kept.String() == text {
		return text
	}
	return strings.TrimSpace(cutMarks.ReplaceAllString(kept.String(), cutMark+" "))
}
