package rank

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// Query is a search query as ranking understands it.
type Query struct {
	Text  string
	Terms []string
	// Subject is the text to embed.
	Subject string

	periods  []lexicon.Period
	digest   lexicon.Digest
	disabled []Signal
	// speakers are those whom the query names, in the order that it names them.
	speakers []string
	// voice is the side of a conversation whose words are asked for, or else Fact.
	voice              Role
	asksWhen, asksSize bool
	// asks is true of a question, which wants its answer. Other queries, such as
	// keywords or a quotation, want the text that holds them.
	asks bool
}

// These cues are read in English and Chinese. A query without them loses only a boost.
var (
	assistantSaid = regexp.MustCompile(`\byou (?:(?:had|have|once|just) )?(?:[a-z]{2,}[a-df-z]ed|said|told|gave|made|wrote|sent)\b|\b(?:did|have) you\b|` +
		`\byour (?:advice|answer|idea|recommendation|suggestion)|[你您](?:曾经?|之前|上次)?(?:给|和|跟|向|推荐|说|建议)`)
	question = regexp.MustCompile(`^(?:wh(?:at|en|ere|ich|o|y)|how|did|does|tell me|remind me)\b|什么|哪|吗`)
	userSaid = regexp.MustCompile(`\b(?:i|my|me|user)\b|我`)
	asksWhen = regexp.MustCompile(`^when\b|\bhow (?:long|many (?:days|weeks|months|years))\b|\b(?:what|which) (?:date|day|month|year)\b`)
	asksSize = regexp.MustCompile(`\bhow (?:many|much|long|old)\b`)
)

// cueBytes is how many bytes at the start of a query are read for cues.
const cueBytes = 400

// Parse reads a query asked at the given time, to be ranked without the disabled signals.
func Parse(text string, now time.Time, disabled ...Signal) Query {
	q := Query{Text: text, Subject: text, disabled: disabled}
	if q.Uses(Keyword) {
		q.Terms = lexicon.QueryTerms(text)
	}
	if q.Uses(Date) {
		q.periods = lexicon.Periods(text, now)
	}
	opening := text[:min(len(text), cueBytes)]
	q.digest = lexicon.DigestOf(opening)
	opening = strings.ToLower(opening)
	q.asksWhen, q.asksSize = asksWhen.MatchString(opening), asksSize.MatchString(opening)
	q.asks = q.digest.Has(lexicon.Asks) || question.MatchString(opening)
	switch {
	case !q.Uses(Speaker):
	case assistantSaid.MatchString(opening):
		q.voice = Assistant
	case userSaid.MatchString(opening):
		q.voice = User
	}
	return q
}

// Uses reports whether a signal counts for this query.
func (q Query) Uses(signal Signal) bool { return !slices.Contains(q.disabled, signal) }

// Signal names one kind of evidence that a search can be told to ignore.
type Signal string

// The signals. Rerank is applied after this package, and only where it is set up.
const (
	Keyword    Signal = "keyword"
	Vector     Signal = "vector"
	Neighbours Signal = "neighbours"
	WholeChat  Signal = "chat"
	Speaker    Signal = "speaker"
	Date       Signal = "date"
	Form       Signal = "form"
	Diversity  Signal = "diversity"
	Rerank     Signal = "rerank"
)

// Signals lists every signal.
func Signals() []Signal {
	return []Signal{Keyword, Vector, Neighbours, WholeChat, Speaker, Date, Form, Diversity, Rerank}
}
