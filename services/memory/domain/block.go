package domain

import (
	_ "embed"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/tokens"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// The tags around a memory block.
const (
	BlockOpening = "<memory>"
	BlockClosing = "</memory>"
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

//go:embed block_notice.txt
var blockNotice string

// tagStart matches what could close this block, or one around it, or open another.
var tagStart = regexp.MustCompile(`(?i)[<＜]([\s\p{Cf}]*(?:[/／]|memory))`)

// PromptLine makes recalled text safe to quote as one line of a tagged part of a prompt.
func PromptLine(text string) string {
	return tagStart.ReplaceAllString(strings.Join(strings.Fields(text), " "), "&lt;$1")
}

// block is a memory block being written.
type block struct {
	body    strings.Builder
	heading string
	// spent is never below the estimate of the finished text.
	spent, limit int
	zone         *time.Location
	sources      []ContextSource
	said         map[string]bool
}

// compose writes a block. What is not pinned goes in by rank, as far as it fits.
func compose(briefing fact.BlockFacts, hits []Hit, in ContextInput) ContextResult {
	b := &block{zone: in.Now.Location(), said: map[string]bool{}}
	var result ContextResult

	b.limit = math.MaxInt
	if in.Room != nil {
		b.limit = *in.Room
	}
	for _, pinned := range briefing.Pinned {
		if !b.offer(pinnedHeading, b.factLine(pinned)) {
			result.Degraded = []Degradation{DegradedPinned}
		}
	}
	result.PinnedTokens = tokens.Estimate(b.String())
	b.spent, b.limit = result.PinnedTokens, min(b.limit, result.PinnedTokens+in.MaxTokens)

	for _, standing := range briefing.Standing {
		heading := standingHeading
		if standing.SetBy == fact.ByUser {
			heading = requestsHeading
		}
		if !b.offer(heading, b.factLine(standing)) && !slices.Contains(result.Degraded, DegradedDirectives) {
			result.Degraded = append(result.Degraded, DegradedDirectives)
		}
	}
	current := func(hit Hit) int {
		return slices.IndexFunc(briefing.Found, func(found fact.Fact) bool { return found.ID == hit.ID })
	}
	// Facts get the first third of what is left. They are few and short, and a long message would take their room.
	limit := b.limit
	b.limit = b.spent + (limit-b.spent)/3
	for _, hit := range hits {
		if i := current(hit); i >= 0 {
			b.offer(relevantHeading, b.factLine(briefing.Found[i]))
		}
	}
	b.limit = limit
	for _, hit := range hits {
		if i := current(hit); i >= 0 {
			b.offer(relevantHeading, b.factLine(briefing.Found[i]))
		} else if hit.Kind == KindMessage {
			hit.Text = hit.currentText(briefing.Retired)
			b.offerMessage(hit)
		}
	}

	result.Text, result.Sources = b.String(), b.sources
	result.Tokens = tokens.Estimate(result.Text)
	return result
}

// line is one recalled item. Its label and text are safe to quote.
type line struct {
	source      ContextSource
	label, text string
	// subject is a fact's key. Two facts may have one text, such as "yes", on different subjects.
	subject string
}

func (l line) String() string { return "- " + l.label + ": " + l.text + "\n" }

func (b *block) label(date time.Time, who string) string {
	return "[" + date.In(b.zone).Format(time.DateOnly) + "] " + PromptLine(who)
}

func (b *block) factLine(f fact.Fact) line {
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
	return line{ContextSource{Kind: KindFact, ID: f.ID}, b.label(f.CreatedAt, who), PromptLine(text), f.Key}
}

// offerMessage adds a message, or as much of its start as fits.
func (b *block) offerMessage(hit Hit) {
	who := hit.Role
	if hit.Name != "" {
		who += " (" + hit.Name + ")"
	}
	whole := line{source: ContextSource{Kind: KindMessage, ID: hit.ID}, label: b.label(hit.CreatedAt, who), text: PromptLine(hit.Text)}
	if hit.Truncated {
		whole.text = ellipsis + whole.text + ellipsis
	}
	if hit.Text == "" || whole.text == "" || b.offer(relevantHeading, whole) {
		return
	}
	start := line{source: whole.source, label: whole.label}
	if room := b.limit - b.spent - b.cost(relevantHeading, start); room >= minExcerptTokens {
		start.text = clipTokens(whole.text, room)
		b.offer(relevantHeading, start)
	}
}

// offer adds a line if it fits, and reports whether the block now says it.
func (b *block) offer(heading string, l line) bool {
	if b.said[l.subject+l.text] {
		return true
	}
	cost := b.cost(heading, l)
	if b.spent+cost > b.limit {
		return false
	}
	b.spent += cost
	b.write(heading, l)
	return true
}

func (b *block) cost(heading string, l line) int {
	added := l.String()
	if heading != b.heading {
		added += heading
	}
	if b.body.Len() == 0 {
		added = framed(added)
	}
	return tokens.Estimate(added)
}

func (b *block) write(heading string, l line) {
	if heading != b.heading {
		b.heading = heading
		b.body.WriteString(heading)
	}
	b.body.WriteString(l.String())
	b.sources, b.said[l.subject+l.text] = append(b.sources, l.source), true
}

func (b *block) String() string {
	if b.body.Len() == 0 {
		return ""
	}
	return framed(b.body.String())
}

func framed(body string) string { return BlockOpening + "\n" + blockNotice + body + BlockClosing }

// clipTokens cuts a text to a number of tokens, and marks the cut.
func clipTokens(text string, limit int) string {
	if tokens.Estimate(text) <= limit {
		return text
	}
	return tokens.Clip(text, limit-tokens.Estimate(ellipsis)) + ellipsis
}
