package diagram_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/console/diagram"
)

var label = regexp.MustCompile(`<text[^>]*>([^<]*)</text>`)

func TestMermaidDrawsEveryLabelAndArrow(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]struct {
		labels string
		arrows int
	}{
		"graph TD;\nA[Start] --> B{Is it ok?}\nB -->|Yes| C([Done])\nB -- No --> A":                   {"Done|Is it ok?|No|Start|Yes", 3},
		"flowchart LR\n%% a note\nA & B --> C[(\"Store (main)\")] -.-> D\nD --- D\nstyle A fill:#f9f": {"A|B|D|Store (main)", 3},
		"flowchart TB\nsubgraph one\na-1[\"<b>x</b><br>y\"] -. maybe .-> b:::hot\nend":                {"&lt;b&gt;x&lt;/b&gt;|b|maybe|y", 1},
		"graph LR\nA <--> B": {"A|B", 2},
		"stateDiagram-v2\n[*] --> Idle\nIdle --> Busy: work\nBusy --> [*]\nBusy: At it":                   {"At it|Idle|work|◉|●", 3},
		"sequenceDiagram\nactor A as Ann\nA->>+B: Hi\nloop Daily\nB-->>A: Ho\nend\nNote over A,B: Agreed": {"Agreed|Ann|B|Hi|Ho|end|loop Daily", 2},
	} {
		svg, drawn := diagram.Mermaid(source)
		require.True(t, drawn, source)
		var labels []string
		for _, match := range label.FindAllStringSubmatch(string(svg), -1) {
			labels = append(labels, match[1])
		}
		slices.Sort(labels)
		require.Equal(t, want.labels, strings.Join(labels, "|"), source)
		require.Equal(t, want.arrows, strings.Count(string(svg), `class="head"`), source)
	}
}

func TestMermaidDrawsNothingOfWhatItCannotRead(t *testing.T) {
	t.Parallel()
	for _, source := range []string{
		"pie\n\"Dogs\": 3", "graph TD\nA --> B\nA ~~> ?", "graph TD\nA -->", "graph TD\nA --> S\nsubgraph S [Shop]\nB\nend",
		"sequenceDiagram\nA says hi", "graph TD\n" + strings.Repeat("A --> ", 5000) + "B",
	} {
		_, drawn := diagram.Mermaid(source)
		require.False(t, drawn, "%.40s", source)
	}
}
