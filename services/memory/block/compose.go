package block

import (
	_ "embed"
	"math"
	"slices"
	"strings"
	"time"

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
	// maxDetailTokens bounds a decision's details, which may take 16 KiB.
	maxDetailTokens = 150
	ellipsis        = "…"
)

//go:embed notice.txt
var notice string

// draft is a memory block being written.
type draft struct {
	body    strings.Builder
	heading string
	// spent is never below the estimate of the finished text.
	spent, limit int
	zone         *time.Location
	sources      []domain.ContextSource
	said         map[string]bool
}

// compose writes a block. What is not pinned goes in by rank, as far as it fits.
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
	for _, hit := range hits {
		if i := current(hit); i >= 0 {
			d.offer(relevantHeading, d.factLine(facts.Found[i]))
		} else if hit.Kind == domain.KindMessage {
			hit.Text = outdated.Trim(hit, facts.Retired)
			d.offerMessage(hit)
		}
	}

	result.Text, result.Sources = d.String(), d.sources
	result.Tokens = tokens.Estimate(result.Text)
	return result
}

// line is one recalled item. Its label and text are safe to quote.
type line struct {
	source      domain.ContextSource
	label, text string
	// subject is a fact's key. Two facts may have one text, such as "yes", on different subjects.
	subject string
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
	return line{domain.ContextSource{Kind: domain.KindFact, ID: f.ID}, d.label(f.CreatedAt, who), domain.PromptLine(text), f.Key}
}

// offerMessage adds a message, or as much of its start as fits.
func (d *draft) offerMessage(hit domain.Hit) {
	who := hit.Role
	if hit.Name != "" {
		who += " (" + hit.Name + ")"
	}
	source := domain.ContextSource{Kind: domain.KindMessage, ID: hit.ID, ChatID: hit.ChatID, Seq: hit.Seq}
	whole := line{source: source, label: d.label(hit.CreatedAt, who), text: domain.PromptLine(hit.Text)}
	if hit.Truncated {
		whole.text = ellipsis + whole.text + ellipsis
	}
	if hit.Text == "" || whole.text == "" || d.offer(relevantHeading, whole) {
		return
	}
	start := line{source: whole.source, label: whole.label}
	if room := d.limit - d.spent - d.cost(relevantHeading, start); room >= minExcerptTokens {
		start.text = clipTokens(whole.text, room)
		d.offer(relevantHeading, start)
	}
}

// offer adds a line if it fits, and reports whether the block now says it.
func (d *draft) offer(heading string, l line) bool {
	if d.said[l.subject+l.text] {
		return true
	}
	cost := d.cost(heading, l)
	if d.spent+cost > d.limit {
		return false
	}
	d.spent += cost
	d.write(heading, l)
	return true
}

func (d *draft) cost(heading string, l line) int {
	added := l.String()
	if heading != d.heading {
		added += heading
	}
	if d.body.Len() == 0 {
		added = framed(added)
	}
	return tokens.Estimate(added)
}

func (d *draft) write(heading string, l line) {
	if heading != d.heading {
		d.heading = heading
		d.body.WriteString(heading)
	}
	d.body.WriteString(l.String())
	d.sources, d.said[l.subject+l.text] = append(d.sources, l.source), true
}

func (d *draft) String() string {
	if d.body.Len() == 0 {
		return ""
	}
	return framed(d.body.String())
}

func framed(body string) string { return openingTag + "\n" + notice + body + closingTag }

// clipTokens cuts a text to a number of tokens, and marks the cut.
func clipTokens(text string, limit int) string {
	if tokens.Estimate(text) <= limit {
		return text
	}
	return tokens.Clip(text, limit-tokens.Estimate(ellipsis)) + ellipsis
}
