package diagram

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"regexp"
)

var (
	participant = regexp.MustCompile(`^(?:participant|actor)\s+(.+?)(?:\s+as\s+(.+))?$`)
	message     = regexp.MustCompile(`^([^:]+?)\s*(--?)(?:>>|>|x|\))[+-]?\s*([^:]+?)\s*:(.*)$`)
	note        = regexp.MustCompile(`^[Nn]ote\s+(?:over|left of|right of)\s+([^:,]+?)\s*(?:,\s*([^:]+?)\s*)?:(.*)$`)
	section     = regexp.MustCompile(`^(loop|alt|else|opt|par|and|critical|break|end)(\s|$)`)
)

// A step is a message, a note over some participants, or the start or the end of a section.
type step struct {
	Edge

	note, section bool
}

func sequence(statements []string) (template.HTML, bool) {
	var (
		people Graph
		steps  []step
	)
	person := func(id string) int { return people.Node(Node{ID: id, Label: labelOf(id)}) }
	for _, statement := range statements {
		if parts := participant.FindStringSubmatch(statement); parts != nil {
			people.Node(Node{ID: parts[1], Label: labelOf(cmp.Or(parts[2], parts[1]))})
		} else if parts := note.FindStringSubmatch(statement); parts != nil {
			steps = append(steps, step{Edge: Edge{From: person(parts[1]), To: person(cmp.Or(parts[2], parts[1])), Label: labelOf(parts[3])}, note: true})
		} else if section.MatchString(statement) {
			steps = append(steps, step{Edge: Edge{Label: statement}, section: true})
		} else if parts := message.FindStringSubmatch(statement); parts != nil {
			steps = append(steps, step{Edge: Edge{From: person(parts[1]), To: person(parts[3]), Label: labelOf(parts[4]), Dashed: parts[2] == "--"}})
		} else {
			return "", false
		}
	}
	return drawSequence(people.Nodes, steps), len(people.Nodes) > 0
}

func drawSequence(people []Node, steps []step) template.HTML {
	var column, head float64
	for _, one := range people {
		width, height := one.size()
		column, head = max(column, width+spotGap), max(head, height)
	}
	for _, s := range steps {
		width, _ := textSize(s.Label)
		column = max(column, width+2*spotGap)
	}
	var rows, c canvas
	x, y := func(person int) float64 { return column * (float64(person) + 0.5) }, head+layerGap
	width := column * float64(len(people))
	for _, s := range steps {
		_, height := textSize(s.Label)
		from, to := x(s.From), x(s.To)
		switch {
		case s.section:
			rows.line(fmt.Sprintf("M0,%.0fH%.0f", y+height/2, width), true)
			rows.text(s.Label, point{width / 2, y + height/2})
		case s.note:
			rows.node(Node{Label: s.Label, Marked: true}, point{(from + to) / 2, y + height/2 + 4})
		case from == to:
			rows.line(fmt.Sprintf("M%vh30v12h-30", point{from, y + height}), s.Dashed)
			rows.arrow(point{to, y + height + 12}, point{-1, 0})
			rows.text(s.Label, point{from, y + height/2 - 4})
		default:
			rows.line(fmt.Sprintf("M%vH%.0f", point{from, y + height + 4}, to), s.Dashed)
			rows.arrow(point{to, y + height + 4}, point{math.Copysign(1, to-from), 0})
			rows.text(s.Label, point{(from + to) / 2, y + height/2})
		}
		y += height + layerGap + 4
	}
	for i, one := range people {
		c.line(fmt.Sprintf("M%vV%.0f", point{x(i), head / 2}, y), true)
		c.node(one, point{x(i), head/2 + 2})
	}
	c.WriteString(rows.String())
	return c.finish(point{width, y})
}
