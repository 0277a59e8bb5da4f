package domain

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/pkg/gist"
	"github.com/threadkeep/threadkeep/pkg/scrub"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// Why a model's claim never reached the fact store. The store adds outcomes of its own.
const (
	outcomeMalformed   = "malformed"
	outcomeUnquoted    = "unquoted"
	outcomeUnsupported = "unsupported"
)

const (
	maxClaims = 20
	// maxClaimChars keeps a fact from being a copy of a document.
	maxClaimChars = 500
)

var (
	thinking   = regexp.MustCompile(`(?s)^\s*<think>.*?</think>`)
	claimsList = regexp.MustCompile(`"facts"\s*:\s*\[`)
	bareList   = regexp.MustCompile("^(?:```\\w*)?\\s*\\[")
	question   = regexp.MustCompile(`[^.!?？。\n]*[?？]`)
	// retort is the "No," of a correction, which negates nothing that follows it.
	retort = regexp.MustCompile(`(?i)\bno[,.!;:]`)
	// name matches a number, or a capitalised word that does not start a sentence.
	name = regexp.MustCompile(`\pN[\pN.,:]*|[^.!?:\s]\s+\p{Lu}[\pL\pN+#]*(?:\s+\p{Lu}[\pL\pN+#]*)*`)

	agreement = gist.Words(`yes yeah yep correct right exactly sure indeed agreed confirmed absolutely ja oui sí si sim да 是 对 はい`)
	// phrasing holds the stems that a note adds to any statement.
	phrasing = gist.Words(`likes wants wishes decided chose chosen should must always assistant uses named called will with on`)
)

// claim is a fact as the model wrote it.
type claim struct {
	Text, Quote, Kind, Key, Replaces looseString
	Importance                       looseString
}

// looseString takes a number for its digits, and anything else but a string for nothing.
type looseString string

// UnmarshalJSON implements json.Unmarshaler.
func (s *looseString) UnmarshalJSON(value []byte) error {
	var (
		text   string
		number json.Number
	)
	if json.Unmarshal(value, &text) != nil && json.Unmarshal(value, &number) == nil {
		text = number.String()
	}
	*s = looseString(strings.TrimSpace(text))
	return nil
}

// parseClaims finds the list in a model's answer, inside prose or a code fence.
// Of a list that breaks off it keeps the whole entries.
func parseClaims(answer string) (claims []claim, ok bool) {
	answer = strings.TrimSpace(thinking.ReplaceAllString(answer, ""))
	at := claimsList.FindStringIndex(answer)
	if at == nil {
		at = bareList.FindStringIndex(answer)
	}
	if at == nil {
		return nil, false
	}
	list := json.NewDecoder(strings.NewReader(answer[at[1]-1:]))
	_, _ = list.Token() // The bracket that was just found.
	for list.More() && len(claims) < maxClaims {
		var entry json.RawMessage
		if list.Decode(&entry) != nil {
			return claims, len(claims) > 0
		}
		var next claim
		_ = json.Unmarshal(entry, &next) // An entry that is no object stays empty, and is counted as invalid.
		claims = append(claims, next)
	}
	_, err := list.Token()
	return claims, err == nil || len(claims) > 0
}

// vet returns the claims that the user's own words bear out, in the order in which they were said.
func (p passage) vet(claims []claim, known []fact.Fact, outcomes tally) (proposals []fact.Proposal) {
	for _, c := range claims {
		proposal, outcome := p.vetOne(c, known)
		if outcome != "" {
			outcomes[outcome]++
			continue
		}
		proposals = append(proposals, proposal)
	}
	lastSeq := func(proposal fact.Proposal) int64 { return proposal.Sources[len(proposal.Sources)-1].Seq }
	slices.SortStableFunc(proposals, func(a, b fact.Proposal) int { return cmp.Compare(lastSeq(a), lastSeq(b)) })
	return proposals
}

// vetOne returns a proposal with its sources, or why there is none.
func (p passage) vetOne(c claim, known []fact.Fact) (proposal fact.Proposal, outcome string) {
	text, quote := string(c.Text), foldQuote(string(c.Quote))
	if text == "" || utf8.RuneCountInString(text) > maxClaimChars || strings.Contains(scrub.Credentials(text), scrub.Redacted) {
		return proposal, string(fact.Invalid)
	}
	proposal, outcome = c.proposal(), outcomeUnquoted
	for _, u := range p.utterances {
		if quote == "" || !u.informative() || !strings.Contains(foldQuote(u.text), quote) {
			continue
		}
		if outcome = outcomeUnsupported; u.supports(text, quote) {
			proposal.Sources = append(proposal.Sources, fact.Source{ChatID: u.ChatID, MessageID: u.ID, Seq: u.Seq})
			proposal.CreatedAt = u.CreatedAt
		}
	}
	if len(proposal.Sources) == 0 {
		return proposal, outcome
	}
	meaning := proposal.Gist()
	for i, other := range known {
		// The store finds repeats in the own bank, and adds the new source to them.
		if other.Place.Bank() != fact.BankOwn && other.Gist() == meaning {
			return proposal, string(fact.Repeated)
		}
		if strings.EqualFold(string(c.Replaces), factLabel(i)) {
			proposal.Replaces = other.ID
		}
	}
	return proposal, ""
}

// proposal keeps what is usable of the claim's optional fields.
func (c claim) proposal() (proposal fact.Proposal) {
	proposal.Text, proposal.Key = string(c.Text), string(c.Key)
	if kind := fact.Kind(strings.ToLower(string(c.Kind))); slices.Contains(fact.Kinds(), kind) {
		proposal.Kind = kind
	}
	if proposal.Kind == fact.KindDecision {
		// The user has settled it. An open one would be in every prompt for good.
		proposal.Details = json.RawMessage(`{"state":"closed"}`)
	}
	if slices.Contains([]string{"null", "none", "n/a", "..."}, strings.ToLower(proposal.Key)) {
		// A placeholder would make unrelated facts supersede each other.
		proposal.Key = ""
	}
	if importance, err := strconv.ParseFloat(string(c.Importance), 64); err == nil && importance >= 0 && importance <= 1 {
		proposal.Importance = &importance
	}
	return proposal
}

// foldQuote removes the differences that copying a text makes: case, spacing, the style of quotation marks, and punctuation at its ends.
func foldQuote(text string) string {
	text = strings.NewReplacer("’", "'", "‘", "'", "“", `"`, "”", `"`, "&lt;", "<").Replace(strings.ToLower(text))
	return strings.TrimFunc(strings.Join(strings.Fields(text), " "), func(r rune) bool { return unicode.IsPunct(r) || r == ' ' })
}

// supports reports whether a fact is made of what the user said here. A real
// quotation proves little: a model can attach one to what only the assistant said.
//
// Most of the fact's words, and all its names and numbers, must be the user's or
// come from the question that the user answers. The rest of the assistant's
// message counts only if it asked something and the user agreed.
func (u utterance) supports(text, quote string) bool {
	own, quoted := gist.Words(retort.ReplaceAllString(u.text, "")), gist.Words(quote)
	asked := gist.Words(strings.Join(question.FindAllString(u.prompt, -1), " "))
	named := gist.Words(strings.Join(namesIn(text), " "))
	all := gist.Words(text)
	words := slices.DeleteFunc(slices.Clone(all), func(word string) bool { return slices.Contains(phrasing, word) })

	if len(asked) > 0 && len(quoted) > 0 && slices.Contains(agreement, quoted[0]) && !slices.Contains(gist.Words(u.text), gist.Not) {
		own = slices.Concat(own, gist.Words(u.prompt))
	} else if countIn(quoted, words) == 0 {
		return false
	}
	heard := slices.Concat(own, asked)
	return countIn(heard, words)*2 > len(words) && countIn(own, named) == len(named) && keepsNegations(own, heard, all)
}

// keepsNegations reports whether a fact neither adds a "not" nor drops one that stood before one of its words.
func keepsNegations(own, heard, words []string) bool {
	if slices.Contains(words, gist.Not) {
		return slices.Contains(heard, gist.Not)
	}
	plain := func(word string) bool {
		for i, said := range own {
			if said == word && (i == 0 || own[i-1] != gist.Not) {
				return true
			}
		}
		return false
	}
	return !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(own, word) && !plain(word) })
}

func namesIn(text string) []string {
	names := name.FindAllString(text, -1)
	for i, found := range names {
		if first, _ := utf8.DecodeRuneInString(found); !unicode.IsNumber(first) {
			// The match starts with the end of the word before.
			names[i] = strings.Join(strings.Fields(found)[1:], " ")
		}
	}
	return names
}

// countIn counts the words that are among the others.
func countIn(others, words []string) (count int) {
	for _, word := range words {
		if slices.Contains(others, word) {
			count++
		}
	}
	return count
}
