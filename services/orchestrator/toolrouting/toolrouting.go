// Package toolrouting keeps the schemas of many tools out of a prompt. The model sees only
// an index of groups, loads the schemas of the groups that it needs, and calls through one tool.
//
// Schemas arrive as a tool's result instead of joining the request's tools. The prompt then only
// grows at its end, which keeps providers' caches and the model's signed thinking valid.
package toolrouting

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/tokens"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

// The names of the two tools that stand for all that are routed.
const (
	Load = "tools_load"
	Call = "tools_call"
)

const (
	// Schemas are large past either of these. OpenAI takes at most 128 tools in a request.
	largeTokens = 8000
	largeCount  = 100

	// A group is small enough for several to fit in one result.
	groupTools  = 10
	groupTokens = 2000
	// indexShare is the part of the schemas' tokens that the index may spend on the tools' descriptions.
	indexShare = 32
	// minHintTokens is the shortest start of a description that says anything.
	minHintTokens = 6
)

var (
	//go:embed load.txt
	loadDescription string

	loadSchema = json.RawMessage(`{"type":"object","properties":{"groups":{"type":"array","items":{"type":"string"},"minItems":1,"maxItems":3}},"required":["groups"]}`)
	callSchema = json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object"}},"required":["name","arguments"]}`)

	loadArguments, callArguments = mustCompile(loadSchema), mustCompile(callSchema)
)

func mustCompile(schema json.RawMessage) *toolargs.Schema {
	compiled, err := toolargs.Compile(schema)
	if err != nil {
		panic(err)
	}
	return compiled
}

type group struct {
	name  string
	tools []domain.ToolSpec
}

// index is the groups, in the order of their tools.
type index []group

// Route hides the tools of MCP servers behind [Load] and [Call], if the mode and their size
// ask for that. The tool named keep stays in view, as do all others.
func Route(tools []loop.Tool, mode agent.ToolRouting, model domain.Profile, keep string) []loop.Tool {
	routed, hidden := slices.Clone(tools), []loop.Tool(nil)
	for i, tool := range tools {
		if tool.Server != "" && tool.Name != keep {
			routed[i].Hidden, hidden = true, append(hidden, tool)
		}
	}
	cost := domain.ToolTokens(loop.Offered(hidden))
	large := cost > min(largeTokens, model.PromptTokens()/3) || len(hidden) > largeCount
	if len(hidden) == 0 || mode == agent.RoutingNever || mode != agent.RoutingAlways && !large {
		return tools
	}
	groups := groupsOf(hidden)
	return append(routed, loop.Tool{
		ToolSpec: domain.ToolSpec{Name: Load, Description: loadDescription + groups.describe(cost/indexShare/len(hidden)), Schema: loadSchema, ReadOnly: true},
		Free:     true, Run: groups.load,
	}, loop.Tool{
		ToolSpec: domain.ToolSpec{Name: Call, Description: "Call a tool whose schema " + Load + " has given you.", Schema: callSchema},
		Forward:  groups.forward,
	})
}

// groupsOf divides each server's tools in the order of their names, which tends to keep related ones together.
func groupsOf(tools []loop.Tool) (groups index) {
	slices.SortFunc(tools, func(a, b loop.Tool) int { return strings.Compare(a.Name, b.Name) })
	number, spent := 0, 0
	for i, tool := range tools {
		cost := domain.ToolTokens([]domain.ToolSpec{tool.ToolSpec})
		if i > 0 && tool.Server != tools[i-1].Server {
			number = 0
		}
		if number == 0 || len(groups[len(groups)-1].tools) == groupTools || spent+cost > groupTokens {
			number, spent = number+1, 0
			groups = append(groups, group{name: fmt.Sprintf("%s-%d", tool.Server, number)})
		}
		last := &groups[len(groups)-1]
		last.tools, spent = append(last.tools, tool.ToolSpec), spent+cost
	}
	return groups
}

// describe lists each group's tools without their server's prefix, with the start of their descriptions.
func (x index) describe(hintTokens int) string {
	var text strings.Builder
	for _, g := range x {
		entries := make([]string, len(g.tools))
		for i, tool := range g.tools {
			_, entries[i], _ = strings.Cut(tool.Name, "__")
			sentence, _, _ := strings.Cut(strings.Join(strings.Fields(tool.Description), " "), ". ")
			if hintTokens >= minHintTokens && sentence != "" {
				entries[i] += " (" + tokens.Clip(sentence, hintTokens) + ")"
			}
		}
		fmt.Fprintf(&text, "%s: %s\n", g.name, strings.Join(entries, ", "))
	}
	return text.String()
}

func (x index) load(_ context.Context, _ domain.ISpan, arguments string) (string, domain.Degraded, error) {
	in, err := read[struct{ Groups []string }](loadArguments, arguments)
	if err != nil {
		return "", nil, err
	}
	var text strings.Builder
	for _, name := range in.Groups {
		at := slices.IndexFunc(x, func(g group) bool { return g.name == name })
		if at < 0 {
			return "", nil, apperr.Field("arguments.groups", "has %q, which is not the name of a group", name)
		}
		for _, tool := range x[at].tools {
			fmt.Fprintf(&text, "name: %s\ndescription: %s\narguments: %s\n\n", tool.Name, tool.Description, tool.Schema)
		}
	}
	return text.String(), nil, nil
}

func (x index) forward(arguments string) (name, inner string, err error) {
	in, err := read[struct {
		Name      string
		Arguments json.RawMessage
	}](callArguments, arguments)
	named := func(tool domain.ToolSpec) bool { return tool.Name == in.Name }
	if err == nil && !slices.ContainsFunc(x, func(g group) bool { return slices.ContainsFunc(g.tools, named) }) {
		err = apperr.Field("arguments.name", "must be a tool's full name, as %s gives it", Load)
	}
	return in.Name, string(in.Arguments), err
}

func read[T any](schema *toolargs.Schema, arguments string) (in T, _ error) {
	repaired, err := schema.Repair(arguments)
	if err != nil {
		return in, apperr.Field("arguments", "%v", err)
	}
	err = json.Unmarshal(repaired, &in)
	return in, err
}
