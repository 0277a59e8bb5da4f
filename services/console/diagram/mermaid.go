package diagram

import (
	"html/template"
	"regexp"
	"slices"
	"strings"
)

// maxParts bounds a diagram's nodes, and its edges or messages.
const maxParts = 120

// Mermaid draws a flowchart, a state diagram or a sequence diagram. It reports false for
// any other kind and for any statement that it cannot read, rather than draw half of the picture.
func Mermaid(source string) (template.HTML, bool) {
	var statements []string
	for line := range strings.Lines(source) {
		if line = strings.TrimSuffix(strings.TrimSpace(line), ";"); line != "" && !decoration.MatchString(line) {
			statements = append(statements, line)
		}
	}
	if len(statements) < 2 || len(statements) > 2*maxParts {
		return "", false
	}
	header := strings.Fields(statements[0] + " TD")
	graph := Graph{Sideways: header[1] == "LR" || header[1] == "RL"}
	read := graph.readFlow
	switch header[0] {
	case "sequenceDiagram":
		return sequence(statements[1:])
	case "stateDiagram", "stateDiagram-v2":
		read = graph.readState
	case "graph", "flowchart":
	default:
		return "", false
	}
	for _, statement := range statements[1:] {
		if !read(statement) || max(len(graph.Nodes), len(graph.Edges)) > maxParts {
			return "", false
		}
	}
	// A subgraph has no frame here, so an edge to it would seem to lead away from its nodes.
	for _, statement := range statements {
		if frame := subgraph.FindStringSubmatch(statement); frame != nil && slices.ContainsFunc(graph.Nodes, func(n Node) bool { return n.ID == frame[1] }) {
			return "", false
		}
	}
	return graph.SVG(), true
}

var (
	// decoration matches the statements that change only how a diagram looks.
	decoration = regexp.MustCompile(`^(%%|(style|classDef|class|linkStyle|click|direction|activate|deactivate|autonumber)(\s|$))`)
	lineBreak  = regexp.MustCompile(`<br\s*/?>|\\n`)

	flowNode = regexp.MustCompile(`^\s*([\pL\pN_]+(?:[-.][\pL\pN_]+)*)(?:([\[({>][\[({/\\]?)\s*(?:"([^"]*)"\s*|([^\])}]*?))[/\\]?[\])}]{1,2})?(?::::\w+)?\s*(&?)`)
	flowLink = regexp.MustCompile(`^<?(?:(?:--|==|-\.)\s+(.+?)\s*)?(-{2,}|={2,}|-?\.+-)(>?)\s*(?:\|([^|]*)\|)?`)
	subgraph = regexp.MustCompile(`^(?:subgraph\s+([^\[]*?)\s*(?:\[.*)?|end)$`)

	transition = regexp.MustCompile(`^(\S+?)\s*-->\s*([^\s:]+)\s*(?::(.*))?$`)
	stateName  = regexp.MustCompile(`^(?:state\s+"(.*)"\s+as\s+(\S+)|([^\s:]+)\s*:(.*))$`)
)

func labelOf(text string) string {
	return lineBreak.ReplaceAllString(strings.Trim(strings.TrimSpace(text), `"`), "\n")
}

// readFlow reads a chain such as "A[Start] -->|yes| B & C". The nodes of a subgraph are drawn without its frame.
func (g *Graph) readFlow(statement string) bool {
	if subgraph.MatchString(statement) {
		return true
	}
	var (
		from, to []int
		edge     Edge
	)
	for len(g.Nodes)+len(g.Edges) <= 2*maxParts {
		node := flowNode.FindStringSubmatch(statement)
		if node == nil {
			return false
		}
		edge.To = g.Node(Node{ID: node[1], Label: node[1]})
		if node[2] != "" {
			g.Nodes[edge.To].Label, g.Nodes[edge.To].Shape = labelOf(node[3]+node[4]), map[byte]Shape{'(': Round, '{': Diamond}[node[2][0]]
		}
		for _, edge.From = range from {
			g.Edges = append(g.Edges, edge)
		}
		if to, statement = append(to, edge.To), statement[len(node[0]):]; node[5] == "&" {
			continue
		}
		link := flowLink.FindStringSubmatch(statement)
		if link == nil {
			return statement == ""
		}
		edge = Edge{Label: labelOf(link[1] + link[4]), Dashed: strings.Contains(link[2], "."), NoArrow: link[3] == "", BothWays: link[0][0] == '<'}
		from, to, statement = to, nil, statement[len(link[0]):]
	}
	return false
}

func (g *Graph) readState(statement string) bool {
	state := func(id, terminal string) int {
		if id == "[*]" {
			return g.Node(Node{ID: terminal, Label: terminal, Shape: Round, Marked: true})
		}
		return g.Node(Node{ID: id, Label: id, Shape: Round})
	}
	if parts := transition.FindStringSubmatch(statement); parts != nil {
		g.Edges = append(g.Edges, Edge{From: state(parts[1], "●"), To: state(parts[2], "◉"), Label: labelOf(parts[3])})
		return true
	}
	parts := stateName.FindStringSubmatch(statement)
	if parts != nil {
		at := state(parts[2]+parts[3], "")
		g.Nodes[at].Label = labelOf(parts[1] + parts[4])
	}
	return parts != nil
}
