// Package diagram draws graphs and Mermaid's commonest diagrams as SVG. Mermaid's own script
// needs inline styles, which the console's Content-Security-Policy forbids.
package diagram

import (
	"cmp"
	"html/template"
	"slices"
)

// A Shape is the outline of a node.
type Shape int

// The shapes.
const (
	Box Shape = iota
	Round
	Diamond
)

// A Node is a labelled shape. It leads to Link, if that is set.
type Node struct {
	ID, Label, Link string
	Shape           Shape
	Marked          bool
}

// An Edge joins two nodes, by their places in the graph.
type Edge struct {
	From, To                  int
	Label                     string
	Dashed, NoArrow, BothWays bool
}

// A Graph is drawn in layers from the top, or from the left if it is Sideways.
type Graph struct {
	Nodes    []Node
	Edges    []Edge
	Sideways bool
}

// Node returns the place of the node that has this one's ID, and adds this one if there is none.
func (g *Graph) Node(node Node) int {
	if at := slices.IndexFunc(g.Nodes, func(n Node) bool { return n.ID == node.ID }); at >= 0 {
		return at
	}
	g.Nodes = append(g.Nodes, node)
	return len(g.Nodes) - 1
}

const layerGap, spotGap = 22, 24

// A spot is the room of a node, or of an edge in a layer that it crosses. Along is the way that layers follow each other.
type spot struct {
	layer                         int
	along, across, depth, breadth float64
	before                        []*spot
}

// SVG draws the graph. Nodes take every second layer, which leaves those between them to the edges' labels.
func (g *Graph) SVG() template.HTML {
	var layers [][]*spot
	add := func(layer int, width, height float64) *spot {
		s := &spot{layer: layer, depth: height, breadth: width}
		if g.Sideways {
			s.depth, s.breadth = width, height
		}
		for len(layers) <= layer {
			layers = append(layers, nil)
		}
		layers[layer] = append(layers[layer], s)
		return s
	}
	nodes := make([]*spot, len(g.Nodes))
	for i, rank := range g.ranks() {
		width, height := g.Nodes[i].size()
		nodes[i] = add(2*rank, width, height)
	}
	routes := make([][]*spot, len(g.Edges))
	for i, edge := range g.Edges {
		first, last := nodes[edge.From], nodes[edge.To]
		if first.layer > last.layer {
			first, last = last, first
		}
		width, height := textSize(edge.Label)
		routes[i] = []*spot{first, add(first.layer+1, width, height)}
		for layer := first.layer + 2; layer < last.layer; layer++ {
			routes[i] = append(routes[i], add(layer, 0, 0))
		}
		routes[i] = append(routes[i], last)
		for at, s := range routes[i][1:] {
			if previous := routes[i][at]; previous.layer < s.layer {
				s.before = append(s.before, previous)
			}
		}
	}
	c := &canvas{sideways: g.Sideways}
	length, breadth := place(layers)
	for i, edge := range g.Edges {
		c.route(routes[i], edge, nodes[edge.From] != routes[i][0])
	}
	for i, node := range g.Nodes {
		c.node(node, c.at(nodes[i].along, nodes[i].across))
	}
	return c.finish(c.at(length, breadth))
}

// ranks puts each node below those that lead to it. An edge that closes a circle is left out of that.
func (g *Graph) ranks() []int {
	var (
		finished []int
		visit    func(node int)
		seen     = make([]bool, len(g.Nodes))
	)
	visit = func(node int) {
		if seen[node] {
			return
		}
		seen[node] = true
		for _, edge := range g.Edges {
			if edge.From == node {
				visit(edge.To)
			}
		}
		finished = append(finished, node)
	}
	for node := range g.Nodes {
		visit(node)
	}
	ranks := make([]int, len(g.Nodes))
	for at, node := range slices.Backward(finished) {
		for _, edge := range g.Edges {
			if edge.From == node && slices.Contains(finished[:at], edge.To) {
				ranks[edge.To] = max(ranks[edge.To], ranks[node]+1)
			}
		}
	}
	return ranks
}

// place orders each layer by where its spots are reached from, centres it, and returns the size of the whole.
func place(layers [][]*spot) (length, breadth float64) {
	pull := func(s *spot) (sum float64) {
		for _, previous := range s.before {
			sum += previous.across / float64(len(s.before))
		}
		return sum
	}
	for _, layer := range layers {
		slices.SortStableFunc(layer, func(a, b *spot) int { return cmp.Compare(pull(a), pull(b)) })
		var depth, across float64
		for _, s := range layer {
			s.across, across, depth = across+(s.breadth+spotGap)/2, across+s.breadth+spotGap, max(depth, s.depth)
		}
		for _, s := range layer {
			s.along, s.across = length+(depth+layerGap)/2, s.across-across/2
		}
		length, breadth = length+depth+layerGap, max(breadth, across)
	}
	for _, s := range slices.Concat(layers...) {
		s.across += breadth / 2
	}
	return length, breadth
}
