package block

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// offerSection adds a part of a document with its path and its place. The best one is shown even if only its start fits.
func (d *draft) offerSection(hit domain.Hit) {
	name := hit.ExternalID
	if name == hit.FileID {
		name = cmp.Or(hit.Title, name)
	}
	place, source := fmt.Sprintf("page %d", hit.Page), domain.ContextSource{Kind: domain.KindDocument, ID: hit.DocumentID, Page: hit.Page}
	if hit.Lines != nil {
		place, source.Lines = fmt.Sprintf("lines %d-%d", hit.Lines.From, hit.Lines.To), *hit.Lines
	}
	// Code needs its lines. Each is indented, so none can pass for another entry or a heading.
	var text strings.Builder
	for row := range strings.Lines(hit.Text) {
		if quoted := domain.PromptLine(row); quoted != "" {
			text.WriteString("\n  " + row[:len(row)-len(strings.TrimLeft(row, " \t"))] + quoted)
		}
	}
	l := line{
		source: source, section: source.Page + source.Lines.From,
		label: d.label(hit.CreatedAt, "document ("+name+", "+place+")"), text: domain.Defuse(text.String()), at: hit.CreatedAt,
	}
	if d.offer(relevantHeading, l) || slices.ContainsFunc(d.lines, func(l line) bool { return l.source.Kind == domain.KindDocument }) {
		return
	}
	if room := d.limit - d.spent - d.cost(relevantHeading, line{label: l.label}); room >= minExcerptTokens {
		l.text = clipTokens(l.text, room)
		d.offer(relevantHeading, l)
	}
}
