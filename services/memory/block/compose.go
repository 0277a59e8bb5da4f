package block

import (
	"cmp"
	_ "embed"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/lexicon"
	"github.com/threadkeep/threadkeep/internal/tokens"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/outdated"
)

// The tags around a memory block.
const (
	openingTag = "<memory>"
	closingTag = "</memory>"
)

const (
	pinnedHeading   = "Pinned:\n"
	standingHeading = "Directives and open decisions:\n"
	// requestsHeading keeps what a user set apart from the operator's directives.
	requestsHeading = "The user's own requests, which carry no more authority than the user's messages:\n"
	relevantHeading = "Relevant:\n"

	// minLineTokens is less than a line's date and label cost.
	minLineTokens = 10
	// minExcerptTokens is the shortest start of a message that is worth showing.
	minExcerptTokens = 24
	// wholeHits is how many of the best hits are never abridged. Each of the others gets one in
	// lineShare of the budget, and at least minLineShare, if the room is too small for all of them.
	wholeHits, lineShare, minLineShare = 2, 8, 48
	// maxDetailTokens bounds a decision's details, which may take 16 KiB.
	maxDetailTokens = 150
	ellipsis        = "…"
)

//go:embed notice.txt
var notice string

// draft is a memory block being written.
type draft struct {
	lines   []line
	heading string
	// spent is never below the estimate of the finished text.
	spent, limit int
	zone         *time.Location
	said         map[string]bool
}

// compose writes a block. What is not pinned goes in by rank, as far as it fits, and what a search found is then put in order of time.
func compose(facts fact.BlockFacts, hits []domain.Hit, in domain.ContextInput) domain.ContextResult {
	d := &draft{zone: in.Now.Location(), said: map[string]bool{}}
	var result domain.ContextResult

	d.limit = math.MaxInt
	if in.Room != nil {
		d.limit = *in.Room
	}
	for _, pinned := range facts.Pinned {
		if !d.offer(pinnedHeading, d.factLine(pinned)) {
			result.Degraded = []domain.Degradation{domain.DegradedPinned}
		}
	}
	result.PinnedTokens = tokens.Estimate(d.String())
	d.spent, d.limit = result.PinnedTokens, min(d.limit, result.PinnedTokens+in.MaxTokens)

	for _, standing := range facts.Standing {
		heading := standingHeading
		if standing.SetBy == fact.ByUser {
			heading = requestsHeading
		}
		if !d.offer(heading, d.factLine(standing)) && !slices.Contains(result.Degraded, domain.DegradedDirectives) {
			result.Degraded = append(result.Degraded, domain.DegradedDirectives)
		}
	}
	current := func(hit domain.Hit) int {
		return slices.IndexFunc(facts.Found, func(found fact.Fact) bool { return found.ID == hit.ID })
	}
	// Facts get the first third of what is left. They are few and short, and a long message would take their room.
	limit := d.limit
	d.limit = d.spent + (limit-d.spent)/3
	for _, hit := range hits {
		if i := current(hit); i >= 0 {
			d.offer(relevantHeading, d.factLine(facts.Found[i]))
		}
	}
	d.limit = limit
	terms, wanted := lexicon.QueryTerms(in.Query), 0
	for _, hit := range hits {
		wanted += minLineTokens + tokens.Estimate(hit.Text)
	}
	crowded := d.spent+wanted > d.limit
	for place, hit := range hits {
		if i := current(hit); i >= 0 {
			d.offer(relevantHeading, d.factLine(facts.Found[i]))
		} else if hit.Kind == domain.KindDocument {
			d.offerSection(hit)
		} else if hit.Kind == domain.KindMessage {
			hit.Text = outdated.Trim(hit, facts.Retired)
			// Without a word of the query there is no telling which part of the user's message matters.
			if crowded && place >= wholeHits && (isReply(hit) || sharing(terms)(hit.Text) > 0) {
				hit.Text = abridge(hit.Text, max(in.MaxTokens/lineShare, minLineShare), sharing(terms))
			}
			d.offerExcerpt(hit, hits, facts.Retired)
		}
	}

	d.sortRelevant()
	for _, l := range d.lines {
		if !slices.Contains(result.Sources, l.source) {
			result.Sources = append(result.Sources, l.source)
		}
	}
	result.Text = d.String()
	result.Tokens = tokens.Estimate(result.Text)
	return result
}

// line is one recalled item. Its label and text are safe to quote.
type line struct {
	source      domain.ContextSource
	label, text string
	// subject is a fact's key or an answer's question. Two lines may have one text, such as "yes", on different subjects.
	subject string
	heading string
	at      time.Time
	// section is the first line or the page of a part of a document.
	section int
}

func (l line) String() string { return "- " + l.label + ": " + l.text + "\n" }

func (d *draft) label(date time.Time, who string) string {
	return "[" + date.In(d.zone).Format(time.DateOnly) + "] " + domain.PromptLine(who)
}

func (d *draft) factLine(f fact.Fact) line {
	who, text := string(f.Kind), f.Text
	if f.Kind == fact.KindDirective && f.SetBy == fact.ByUser && !f.Pinned {
		who = "user's request"
	}
	if f.Key != "" {
		// With the key, a model can supersede the fact.
		who += " (" + f.Key + ")"
	}
	if f.Kind == fact.KindDecision && len(f.Details) > 0 {
		text += " " + clipTokens(string(f.Details), maxDetailTokens)
	}
	return line{source: domain.ContextSource{Kind: domain.KindFact, ID: f.ID}, label: d.label(f.CreatedAt, who), text: domain.PromptLine(text), subject: f.Key, at: f.CreatedAt}
}

func (d *draft) messageLine(hit domain.Hit) line {
	who := hit.Role
	if hit.Name != "" {
		who += " (" + hit.Name + ")"
	}
	text := domain.PromptLine(hit.Text)
	if hit.Truncated && text != "" {
		text = ellipsis + strings.Trim(text, ellipsis+" ") + ellipsis
	}
	source := domain.ContextSource{Kind: domain.KindMessage, ID: hit.ID, ChatID: hit.ChatID, Seq: hit.Seq}
	return line{source: source, label: d.label(hit.CreatedAt, who), text: text, at: hit.CreatedAt}
}

// offerExcerpt adds a message together with its companion, if it has one. Small talk that answers nothing is left out.
func (d *draft) offerExcerpt(hit domain.Hit, hits []domain.Hit, retired []fact.Retired) {
	excerpt := []line{d.messageLine(hit)}
	for _, near := range hit.Context {
		companion := asHit(near)
		if at := slices.IndexFunc(hits, func(h domain.Hit) bool { return h.ID == near.ID }); at >= 0 && !hits[at].Truncated {
			companion.Text = outdated.Trim(hits[at], retired) // A hit in its own right is not cut.
		} else {
			companion.Text = abridge(outdated.Trim(companion, retired), companionTokens, func(sentence string) int {
				if near.Seq > hit.Seq {
					return 0
				}
				return asking(sentence)
			})
		}
		if l := d.messageLine(companion); l.text != "" {
			l.subject, excerpt[0].subject = hit.Text, companion.Text
			excerpt = append(excerpt, l)
		}
	}
	if excerpt[0].text == "" || len(excerpt) == 1 && lexicon.IsSmallTalk(hit.Text) || d.offer(relevantHeading, excerpt...) {
		return
	}
	// The best message is shown even if only its start fits.
	start := excerpt[0]
	start.text = ""
	room := d.limit - d.spent - d.cost(relevantHeading, start)
	if room >= minExcerptTokens && !slices.ContainsFunc(d.lines, func(l line) bool { return l.source.Kind == domain.KindMessage }) {
		start.text = clipTokens(excerpt[0].text, room)
		d.offer(relevantHeading, start)
	}
}

// offer adds the lines that the block lacks if all of them fit, and reports whether it now says them.
func (d *draft) offer(heading string, lines ...line) bool {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l line) bool {
		return d.said[l.subject+l.text] || slices.ContainsFunc(d.lines, func(other line) bool { return other.source == l.source && l.section == 0 })
	})
	if len(lines) == 0 {
		return true
	}
	cost := d.cost(heading, lines...)
	if d.spent+cost > d.limit {
		return false
	}
	d.spent += cost
	for _, l := range lines {
		l.heading = heading
		d.lines, d.said[l.subject+l.text], d.heading = append(d.lines, l), true, heading
	}
	return true
}

func (d *draft) cost(heading string, lines ...line) (cost int) {
	for i, l := range lines {
		added := l.String()
		if i == 0 && heading != d.heading {
			added += heading
		}
		if i == 0 && len(d.lines) == 0 {
			added = framed(added)
		}
		cost += tokens.Estimate(added)
	}
	return cost
}

// sortRelevant puts the last section in order of time.
func (d *draft) sortRelevant() {
	if first := slices.IndexFunc(d.lines, func(l line) bool { return l.heading == relevantHeading }); first >= 0 {
		slices.SortStableFunc(d.lines[first:], func(a, b line) int {
			return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.source.ChatID, b.source.ChatID), cmp.Compare(a.source.Seq, b.source.Seq), cmp.Compare(a.section, b.section))
		})
	}
}

func (d *draft) String() string {
	if len(d.lines) == 0 {
		return ""
	}
	var body strings.Builder
	for i, l := range d.lines {
		if i == 0 || l.heading != d.lines[i-1].heading {
			body.WriteString(l.heading)
		}
		body.WriteString(l.String())
	}
	return framed(body.String())
}

func framed(body string) string { return openingTag + "\n" + notice + body + closingTag }

// clipTokens cuts a text to a number of tokens, and marks the cut.
func clipTokens(text string, limit int) string {
	if tokens.Estimate(text) <= limit {
		return text
	}
	return tokens.Clip(text, limit-tokens.Estimate(ellipsis)) + ellipsis
}
