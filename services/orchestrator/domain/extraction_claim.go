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

	"golang.org/x/text/unicode/norm"

	"github.com/threadkeep/threadkeep/internal/gist"
	"github.com/threadkeep/threadkeep/internal/scrub"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// Why a model's claim never reached the fact store. The store adds outcomes of its own.
const (
	outcomeMalformed   = "malformed"
	outcomeUnquoted    = "unquoted"
	outcomeUnsupported = "unsupported"
)

const (
	maxClaims = 50
	// maxClaimChars keeps a fact from being a copy of a document.
	maxClaimChars = 500
)

var (
	thinking   = regexp.MustCompile(`(?s)^\s*<think>.*?</think>`)
	claimsList = regexp.MustCompile(`"facts"\s*:\s*\[`)
	bareList   = regexp.MustCompile("^(?:```\\w*)?\\s*\\[")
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
		if outcome = outcomeUnsupported; u.supports(text, string(c.Quote)) {
			proposal.Sources = append(proposal.Sources, fact.SourceMessage{ChatID: u.ChatID, MessageID: u.ID, Seq: u.Seq})
			proposal.CreatedAt = u.CreatedAt
		}
	}
	if len(proposal.Sources) == 0 {
		return proposal, outcome
	}
	for i, other := range known {
		// The store finds repeats in the own bank, and adds the new source to them.
		if other.Owner.Bank() != fact.BankOwn && gist.Same(other.Text, text) {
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
	text = strings.NewReplacer("’", "'", "‘", "'", "“", `"`, "”", `"`, "&lt;", "<").Replace(strings.ToLower(norm.NFKC.String(text)))
	return strings.TrimFunc(strings.Join(strings.Fields(text), " "), func(r rune) bool { return unicode.IsPunct(r) || r == ' ' })
}
