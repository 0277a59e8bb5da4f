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
	// quotesUser is true if the query asks in so many words for what the user said.
	quotesUser bool
	// asks is true of a question, which wants its answer. Other queries, such as
	// keywords or a quotation, want the text that holds them.
	asks bool
	// personal is true if the query refers to the user or the assistant, and smallTalk if it is about nothing.
	personal, smallTalk bool
	// names holds the terms of the capitalised words.
	names []string
	// asksPresent is true of a simple question about how things stand with the user, to which the latest answer is the right one.
	asksPresent bool
	// asksAdvice is true of a request for a suggestion, on which the user's circumstances bear.
	// heedsPreferences is true of those, and of other questions that do more than look something up.
	asksAdvice, heedsPreferences bool
	// overview is true of a request for a summary or a course of events, and resumes of one to go on from the last chat.
	overview, resumes bool
}

// These cues are read in English and Chinese. A query without them loses only a boost.
var (
	assistantSaid = regexp.MustCompile(`\byou (?:(?:had|have|once|just) )?(?:[a-z]{2,}[a-df-z]ed|said|told|gave|made|wrote|sent)\b|\b(?:did|have) you\b|` +
		`\byour (?:advice|answer|idea|recommendation|suggestion)|[你您](?:曾经?|之前|上次)?(?:给|和|跟|向|推荐|说|建议)`)
	question   = regexp.MustCompile(`^(?:wh(?:at|en|ere|ich|o|y)|how|did|does|tell me|remind me)\b|什么|哪|吗`)
	userSaid   = regexp.MustCompile(`\b(?:i|my|me|our|user)\b|我`)
	quotesUser = regexp.MustCompile(`\bi (?:(?:have|had|first|ever) )?(?:said|told|asked|mentioned|raised|brought up)\b|\bdid i (?:say|tell|ask|mention|raise|bring up)\b`)
	asksWhen   = regexp.MustCompile(`^when\b|\bhow (?:long|many (?:days|weeks|months|years))\b|\b(?:what|which) (?:date|day|month|year)\b`)
	personal   = regexp.MustCompile(`\b(?:i|my|mine|we|our|us|user|yo|mi|mis|je|mon|ma|mes|ich|meine?[mnr]?|wir|eu|meu|minha|mio|mia)\b|[我私僕]|(?:^| )(?:я|мо[йяеи]|меня|мне) `)
	overview   = regexp.MustCompile(`\b(?:summar|overview|recap|timeline|chronolog|in (?:what |which )?order\b|the order (?:of|in which)\b|over time\b)|总结|顺序`)
	resumes    = regexp.MustCompile(`\b(?:were|did|had) we\b|\bwe (?:were|left|stopped|last|just)\b|\b(?:continue|resume|carry on|pick (?:\w+ )?(?:back )?up|left off|leave off)\b|` +
		`\b(?:last|previous|latest|earlier) (?:time|chat|conversation|session|discussion)`)
	resumesAbroad = regexp.MustCompile(`[聊说讲]到哪|d[oó]nde (?:nos quedamos|lo dejamos)|où en étions|wo waren wir|на ч[её]м мы остановились`)
	asksAdvice    = regexp.MustCompile(`\b(?:suggest(?:ions?)?|recommend(?:ations?)?|ideas?|tips|advice|should (?:i|we))\b|` +
		`^(?:please |(?:can|could) you )?(?:plan|find me|pick|choose)\b`)
	asksSize = regexp.MustCompile(`\bhow (?:many|much|long|old)\b`)
)

const (
	// cueBytes is how many bytes at the start of a query are read for cues.
	cueBytes = 400
	// simpleBytes is the length up to which a question is taken to ask for one thing.
	simpleBytes = 64
)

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
		q.voice, q.quotesUser = User, quotesUser.MatchString(opening)
	}
	q.personal, q.smallTalk = q.voice == Assistant || personal.MatchString(opening), !q.asks && lexicon.IsSmallTalk(text)
	q.names = lexicon.Terms(strings.Join(lexicon.NamesIn(q.Text[:min(len(text), cueBytes)], lexicon.MaxQueryTerms), " "))
	if q.Uses(Date) {
		q.readTime(opening)
	}
	return q
}

// readTime finds out which time the query is about, and drops the terms that only say so.
func (q *Query) readTime(opening string) {
	dated := len(q.periods) > 0
	q.overview = overview.MatchString(opening)
	q.resumes = !dated && (resumesAbroad.MatchString(opening) || resumes.MatchString(opening) && len(opening) < cueBytes &&
		!slices.ContainsFunc(lexicon.Terms(opening), func(term string) bool { return !lexicon.IsAboutTalk(term) && !overviewTerms[term] }))
	looksBack := q.voice == Assistant || q.overview || lexicon.AboutThePast(opening)
	q.asksAdvice = !looksBack && asksAdvice.MatchString(opening)
	q.asksPresent = !looksBack && !q.asksAdvice && q.asks && q.personal && len(opening) <= simpleBytes && !dated
	q.heedsPreferences = q.asksAdvice || !looksBack && q.asks && !q.asksPresent && !q.asksSize
	q.personal = q.personal || q.asksAdvice
	q.Subject = q.unframed(q.Text)
	q.Terms = slices.DeleteFunc(q.Terms, func(term string) bool {
		return dated && lexicon.NamesRelativeTime(term) || q.asksPresent && presentTerms[term] || q.overview && framesOverview(term)
	})
}

// unframed drops the words that only ask for an overview. They would outweigh its subject in a vector.
func (q Query) unframed(text string) string {
	if !q.overview {
		return text
	}
	words := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return slices.ContainsFunc(lexicon.Terms(word), framesOverview) })
	start := slices.IndexFunc(words, func(word string) bool { return len(lexicon.Terms(word)) > 0 })
	if start < 0 {
		return text
	}
	return strings.Join(words[start:], " ")
}

func framesOverview(term string) bool { return overviewTerms[term] || framingTerms[term] }

// The terms that mark a question about the present or a request for an overview, and say nothing of its subject.
var (
	presentTerms  = termSet("now currently nowadays moment still")
	overviewTerms = termSet("give summary summarize summarise overview recap timeline chronological order list over time throughout conversation chat session")
	framingTerms  = termSet("tell describe mention discuss talk topic brief short detailed full")
)

func termSet(words string) map[string]bool {
	set := map[string]bool{}
	for _, term := range lexicon.Terms(words) {
		set[term] = true
	}
	return set
}

// Resumes reports whether the query only asks to go on from the last conversation, which Latest then answers.
func (q Query) Resumes() bool { return q.resumes }

// Dated reports whether the query names a time, so that a first pass needs the items' mentions.
func (q Query) Dated() bool { return len(q.periods) > 0 }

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
