package domain

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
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

// withMessages adds to a query what finds the retired facts that the hits may tell.
func withMessages(query fact.BlockQuery, hits []Hit) fact.BlockQuery {
	for _, hit := range hits {
		if hit.Kind == KindMessage {
			query.Messages = append(query.Messages, hit.at())
			query.Terms = append(query.Terms, gist.TermsOf(hit.Text)...)
		}
		if hit.isReply() {
			query.Messages = append(query.Messages, hit.answers())
		}
	}
	slices.Sort(query.Terms)
	query.Terms = slices.Compact(query.Terms)
	return query
}

func (h Hit) isReply() bool           { return h.Role == string(chat.RoleAssistant) }
func (h Hit) at() fact.MessageAt      { return fact.MessageAt{ChatID: h.ChatID, Seq: h.Seq} }
func (h Hit) answers() fact.MessageAt { return fact.MessageAt{ChatID: h.ChatID, Seq: h.Seq - 1} }

// Search returns the messages and facts that best match a query, but for the replies that say
// nothing except what a retired fact did.
func (s *Service) Search(ctx context.Context, caller access.Caller, in SearchInput) (SearchResult, error) {
	result, err := s.find(ctx, caller, in)
	if err != nil {
		return SearchResult{}, err
	}
	replies := slices.DeleteFunc(slices.Clone(result.Hits), func(hit Hit) bool { return !hit.isReply() })
	scope, err := in.scope(caller)
	if err != nil || len(replies) == 0 || scope.AgentID == "" || scope.UserID == "" {
		return result, err
	}
	owner := access.Owner{AgentID: scope.AgentID, UserID: scope.UserID}
	briefing, err := s.facts.BlockFacts(ctx, caller, withMessages(fact.BlockQuery{Owner: owner, NoPinned: true}, replies))
	if err != nil {
		return SearchResult{}, err
	}
	result.Hits = slices.DeleteFunc(result.Hits, func(hit Hit) bool {
		return hit.isReply() && hit.Text != "" && hit.currentText(briefing.Retired) == ""
	})
	return result, nil
}

// currentText is a message's text without the parts that tell retired facts. It is empty if nothing else is left.
func (h Hit) currentText(retired []fact.Retired) string {
	text, terms := h.Text, gist.TermsOf(h.Text)
	for _, old := range retired {
		outdated := old.Terms.Without(old.Successor)
		if len(outdated) == 0 {
			outdated = old.Terms // The successor only adds to it, perhaps a "not".
		}
		isSource, answersSource := old.Source == h.at(), h.isReply() && old.Source == h.answers()
		switch {
		case terms.Shared(outdated) == 0:
			if isSource || answersSource && len(outdated) == 0 {
				return "" // It told the fact in other words, and there is no telling in which.
			}
		case isSource, answersSource:
			text = cut(text, old.Terms, outdated, func(gist.Terms) bool { return true })
		case h.isReply():
			text = cut(text, old.Terms, outdated, func(said gist.Terms) bool { return echoes(said, old.Terms, outdated) })
		case h.CreatedAt.Before(old.At):
			// A user's other message counts only if it says the same and no more: "Bo works at Alder" is about Bo.
			text = cut(text, old.Terms, outdated, func(said gist.Terms) bool {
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
func echoes(said, terms, outdated gist.Terms) bool {
	own, names := len(said.Without(terms)), outdated.Names()
	if len(names) == 0 {
		return said.Shared(terms)*2 > len(terms) || own == 0 && len(outdated) == said.Shared(outdated)
	}
	return said.Shared(names) > 0 && (said.Shared(terms)*2 > len(terms) || own <= maxFramingTerms && said.Shared(names) == len(names))
}

// cut takes out each clause that has an outdated term and tells the fact. One that says more loses only those words.
func cut(text string, terms, outdated gist.Terms, tells func(said gist.Terms) bool) string {
	var kept strings.Builder
	for _, clause := range gist.Clauses(text) {
		switch said := gist.TermsOf(clause); {
		case said.Shared(outdated) == 0 || !tells(said):
			kept.WriteString(clause)
		case len(said.Without(terms)) <= maxFramingTerms:
			kept.WriteString(cutMark + " ")
		default:
			kept.WriteString(spacedWord.ReplaceAllStringFunc(clause, func(word string) string {
				if gist.TermsOf(word).Shared(outdated) > 0 {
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
