package extraction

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

// Why a model's fact never reached the fact store. The store adds outcomes of its own.
const (
	outcomeMalformed   = "malformed"
	outcomeUnquoted    = "unquoted"
	outcomeUnsupported = "unsupported"
)

const (
	maxModelFacts = 50
	// maxFactChars keeps a fact from being a copy of a document.
	maxFactChars = 500
)

var (
	thinking  = regexp.MustCompile(`(?s)^\s*<think>.*?</think>`)
	factsList = regexp.MustCompile(`"facts"\s*:\s*\[`)
	bareList  = regexp.MustCompile("^(?:```\\w*)?\\s*\\[")
)

// modelFact is a fact as the model wrote it.
type modelFact struct {
	Text, Quote, Kind, Key, Replaces looseString
	Importance                       looseString
	Relations                        [][3]looseString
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

// parseFacts finds the list in a model's answer, inside prose or a code fence.
// Of a list that breaks off it keeps the whole entries.
func parseFacts(answer string) (written []modelFact, ok bool) {
	answer = strings.TrimSpace(thinking.ReplaceAllString(answer, ""))
	at := factsList.FindStringIndex(answer)
	if at == nil {
		at = bareList.FindStringIndex(answer)
	}
	if at == nil {
		return nil, false
	}
	list := json.NewDecoder(strings.NewReader(answer[at[1]-1:]))
	_, _ = list.Token() // The bracket that was just found.
	for list.More() && len(written) < maxModelFacts {
		var entry json.RawMessage
		if list.Decode(&entry) != nil {
			return written, len(written) > 0
		}
		var next modelFact
		_ = json.Unmarshal(entry, &next) // An entry that is no object stays empty, and is counted as invalid.
		written = append(written, next)
	}
	_, err := list.Token()
	return written, err == nil || len(written) > 0
}

// verify returns the facts that the user's own words bear out, in the order in which they were said.
func (b batch) verify(written []modelFact, known []fact.Fact, outcomes outcomeCounts) (proposals []fact.Proposal) {
	for _, c := range written {
		proposal, outcome := b.verifyOne(c, known)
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

// verifyOne returns a proposal with its sources, or why there is none.
func (b batch) verifyOne(c modelFact, known []fact.Fact) (proposal fact.Proposal, outcome string) {
	text, quote := string(c.Text), foldQuote(string(c.Quote))
	if text == "" || utf8.RuneCountInString(text) > maxFactChars || strings.Contains(scrub.Credentials(text), scrub.Redacted) {
		return proposal, string(fact.Invalid)
	}
	proposal, outcome = c.proposal(), outcomeUnquoted
	for _, u := range b.messages {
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

// proposal keeps what is usable of the fact's optional fields.
func (c modelFact) proposal() (proposal fact.Proposal) {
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
	for _, triple := range c.Relations[:min(len(c.Relations), fact.MaxRelations)] {
		// The text has been checked against the user's words, so a relation must keep to its names.
		stated := func(name looseString) bool {
			return foldQuote(string(name)) != "" && strings.Contains(foldQuote(proposal.Text), foldQuote(string(name)))
		}
		if stated(triple[0]) && stated(triple[2]) && triple[1] != "" && !slices.ContainsFunc(triple[:], func(s looseString) bool { return len(s) > fact.MaxNameChars }) {
			proposal.Relations = append(proposal.Relations, fact.Relation{Subject: string(triple[0]), Predicate: string(triple[1]), Object: string(triple[2])})
		}
	}
	return proposal
}

// foldQuote removes the differences that copying a text makes: case, spacing, the style of quotation marks, and punctuation at its ends.
func foldQuote(text string) string {
	text = strings.NewReplacer("’", "'", "‘", "'", "“", `"`, "”", `"`, "&lt;", "<").Replace(strings.ToLower(norm.NFKC.String(text)))
	return strings.TrimFunc(strings.Join(strings.Fields(text), " "), func(r rune) bool { return unicode.IsPunct(r) || r == ' ' })
}
