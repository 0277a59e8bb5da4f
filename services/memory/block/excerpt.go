package block

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/lexicon"
	"github.com/threadkeep/threadkeep/internal/tokens"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	// shortTerms is the length up to which an answer needs its question, and bareTerms that up to which any message needs the one before.
	shortTerms, bareTerms = 8, 2
	// tokensPerExcerpt is about what a hit and its companion cost. It bounds the hits whose neighbours are read.
	tokensPerExcerpt = 50
	// companionTokens bounds a message that is shown only to explain a hit.
	companionTokens = 40
)

var sentence = regexp.MustCompile(`(?s).+?(?:[.!?]+\s+|[。！？\n]+|$)`)

// attachCompanions leaves, as the Context of each hit that cannot be understood alone, the one message that it needs.
func (b *Builder) attachCompanions(ctx context.Context, owners domain.OwnerFilter, hits []domain.Hit, in domain.ContextInput) []domain.Degradation {
	var (
		needy  []domain.Hit
		places []int
	)
	for i, hit := range hits {
		if hit.ChatID != "" && len(needy) <= in.MaxTokens/tokensPerExcerpt && (isReply(hit) || onlyAsks(hit.Text) || len(lexicon.Terms(hit.Text)) <= shortTerms) {
			needy, places = append(needy, hit), append(places, i)
		}
	}
	degraded := b.memory.AttachContext(ctx, owners, needy, 1)
	for i, hit := range needy {
		hits[places[i]].Context = slices.DeleteFunc(hit.Context, func(near domain.Neighbour) bool {
			return !explains(near, hit) || !domain.Filter{Exclude: in.Exclude}.Admits(near.Item)
		})
	}
	return degraded
}

// isReply is false for a speaker with a name, who tells of things unasked as any person does.
func isReply(hit domain.Hit) bool { return hit.IsReply() && hit.Name == "" }

func onlyAsks(text string) bool { return lexicon.DigestOf(text).Has(lexicon.OnlyAsks) }

// explains reports whether a neighbour is the answer to a hit, or what the hit answers.
func explains(near domain.Neighbour, hit domain.Hit) bool {
	if lexicon.IsSmallTalk(near.Text) && near.Seq < hit.Seq || onlyAsks(hit.Text) != (near.Seq > hit.Seq) {
		return false
	}
	if near.Seq > hit.Seq {
		return true
	}
	asks := lexicon.DigestOf(near.Text).Has(lexicon.Asks)
	if lexicon.IsSmallTalk(hit.Text) {
		return asks && !hit.IsReply() // A user's "yes" may be the whole answer.
	}
	return asks || isReply(hit) || len(lexicon.Terms(hit.Text)) <= bareTerms
}

func asHit(near domain.Neighbour) domain.Hit { return domain.Hit{Item: near.Item} }

// withCompanions returns every message that the block may show.
func withCompanions(hits []domain.Hit) []domain.Hit {
	all := slices.Clone(hits)
	for _, hit := range hits {
		for _, near := range hit.Context {
			all = append(all, asHit(near))
		}
	}
	return all
}

// abridge cuts a text to about a number of tokens, in whole sentences from the one that scores highest, and marks the cuts.
func abridge(text string, limit int, score func(sentence string) int) string {
	if tokens.Estimate(text) <= limit {
		return text
	}
	sentences := sentence.FindAllString(text, -1)
	first, best := 0, 0
	for i, one := range sentences {
		if s := score(one); s > best {
			first, best = i, s
		}
	}
	end := first + 1
	fits := func(first, end int) bool { return tokens.Estimate(strings.Join(sentences[first:end], "")) <= limit }
	for end < len(sentences) && fits(first, end+1) {
		end++
	}
	for first > 0 && fits(first-1, end) {
		first--
	}
	kept := strings.TrimSpace(strings.Join(sentences[first:end], ""))
	if end < len(sentences) {
		kept += " " + ellipsis
	}
	if first > 0 {
		kept = ellipsis + " " + kept
	}
	return clipTokens(kept, 2*limit)
}

// sharing scores a sentence by how many of the terms it has.
func sharing(terms []string) func(string) int {
	return func(sentence string) (shared int) {
		for _, term := range lexicon.QueryTerms(sentence) {
			if slices.Contains(terms, term) {
				shared++
			}
		}
		return shared
	}
}

// asking scores a sentence that asks above one that does not.
func asking(sentence string) int {
	return strings.Count(sentence, "?") + strings.Count(sentence, "？")
}
