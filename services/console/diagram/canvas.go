package diagram

import (
	"fmt"
	"html"
	"html/template"
	"strings"
)

// The text of a diagram is monospaced, so that its size is known without a browser.
const charWidth, lineHeight, lineChars = 7.3, 16, 28

type point struct{ x, y float64 }

func (p point) String() string { return fmt.Sprintf("%.0f,%.0f", p.x, p.y) }

func columns(text string) (n int) {
	for _, r := range text {
		if n++; r >= '⺀' {
			n++ // East Asian letters and emoji are twice as wide.
		}
	}
	return n
}

// wrap breaks a label at its own line ends, and between words.
func wrap(label string) (lines []string) {
	for paragraph := range strings.Lines(label) {
		for i, word := range strings.Fields(paragraph) {
			if last := len(lines) - 1; i > 0 && columns(lines[last]+word) < lineChars {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
	}
	return lines
}

func textSize(label string) (width, height float64) {
	for _, line := range wrap(label) {
		width, height = max(width, charWidth*float64(columns(line))), height+lineHeight
	}
	return width, height
}

func (n Node) size() (width, height float64) {
	if width, height = textSize(n.Label); n.Shape == Diamond {
		return width + 56, height + 26
	}
	return width + 28, height + 18
}

// A canvas collects the elements of a picture. Their looks are in the console's style sheet.
type canvas struct {
	strings.Builder

	sideways bool
}

func (c *canvas) at(along, across float64) point {
	if c.sideways {
		return point{along, across}
	}
	return point{across, along}
}

func (c *canvas) text(label string, centre point) {
	lines := wrap(label)
	for i, line := range lines {
		fmt.Fprintf(c, `<text x="%.0f" y="%.0f">%s</text>`, centre.x, centre.y+lineHeight*(float64(i)-float64(len(lines)-1)/2), html.EscapeString(line))
	}
}

func (c *canvas) node(n Node, centre point) {
	tag, class := "g", "node"
	if n.Marked {
		class += " marked"
	}
	if n.Link != "" {
		tag = "a"
		fmt.Fprintf(c, `<a class="%s" href="%s">`, class, html.EscapeString(n.Link))
	} else {
		fmt.Fprintf(c, `<g class="%s">`, class)
	}
	width, height := n.size()
	left, top := centre.x-width/2, centre.y-height/2
	if n.Shape == Diamond {
		const tip = 20
		fmt.Fprintf(c, `<path d="M%vL%vH%.0fL%vL%vH%.0fZ"></path>`,
			point{left, centre.y}, point{left + tip, top}, left+width-tip, point{left + width, centre.y}, point{left + width - tip, top + height}, left+tip)
	} else {
		fmt.Fprintf(c, `<rect x="%.0f" y="%.0f" width="%.0f" height="%.0f" rx="%d"></rect>`, left, top, width, height, map[Shape]int{Box: 5, Round: 17}[n.Shape])
	}
	c.text(n.Label, centre)
	fmt.Fprintf(c, "</%s>", tag)
}

func (c *canvas) line(path string, dashed bool) {
	fmt.Fprintf(c, `<path class="%s" d="%s"></path>`, map[bool]string{false: "edge", true: "edge dashed"}[dashed], path)
}

// arrow draws a head with its tip at a point. The way that it points is one unit long.
func (c *canvas) arrow(tip, way point) {
	base := point{tip.x - 8*way.x, tip.y - 8*way.y}
	fmt.Fprintf(c, `<path class="head" d="M%vL%vL%vZ"></path>`, tip, point{base.x + 4*way.y, base.y + 4*way.x}, point{base.x - 4*way.y, base.y - 4*way.x})
}

// route draws an edge through its spots, which follow the layers even if the edge runs backwards.
func (c *canvas) route(spots []*spot, edge Edge, backwards bool) {
	first, label, last := spots[0], spots[1], spots[len(spots)-1]
	// An edge that runs backwards keeps to one side, where it does not hide one that runs forwards.
	aside := map[bool]float64{true: 10}[backwards || first == last]
	along, across := first.along+first.depth/2, first.across+aside
	start, end, way := c.at(along, across), point{}, c.at(1, 0)
	path := []string{fmt.Sprint("M", start)}
	for _, s := range spots[1:] {
		toAlong, toAcross := s.along, s.across
		switch s {
		case first:
			toAlong, toAcross, way = s.along+s.depth/2, s.across-aside, c.at(-1, 0)
		case last:
			toAlong, toAcross = s.along-s.depth/2, s.across+aside
		}
		middle := (along + toAlong) / 2
		end = c.at(toAlong, toAcross)
		path = append(path, fmt.Sprint("C", c.at(middle, across), " ", c.at(middle, toAcross), " ", end))
		along, across = toAlong, toAcross
	}
	c.line(strings.Join(path, ""), edge.Dashed)
	if !edge.NoArrow && (backwards || edge.BothWays) {
		c.arrow(start, c.at(-1, 0))
	}
	if !edge.NoArrow && (!backwards || edge.BothWays) {
		c.arrow(end, way)
	}
	c.text(edge.Label, c.at(label.along, label.across))
}

func (c *canvas) finish(size point) template.HTML {
	return template.HTML(fmt.Sprintf(`<svg class="diagram" width="%.0f" height="%.0f">%s</svg>`, size.x, size.y, c.String())) //nolint:gosec // Each text was escaped.
}
