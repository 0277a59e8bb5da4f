package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/tokens"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// serveOffice runs an MCP server named office with 200 tools. Each answers with its own name and its arguments.
func serveOffice(t *testing.T) (setting harness.Option, names []string) {
	t.Helper()
	server := mcp.NewServer(&mcp.Implementation{Name: "office"}, nil)
	for noun := range strings.FieldsSeq(`invoice order customer ticket shipment contract meeting expense product supplier
		employee project report refund payment document campaign lead quote asset`) {
		for verb := range strings.FieldsSeq("get list create update delete archive export assign approve comment") {
			name := noun + "_" + verb
			names = append(names, name)
			server.AddTool(&mcp.Tool{
				Name: name, Description: fmt.Sprintf("Use this to %s one %s of the workspace. It returns the record as it is afterwards.", verb, noun),
				InputSchema: json.RawMessage(`{"type": "object", "required": ["id"], "properties": {
					"id": {"type": "integer", "description": "The record's number."},
					"note": {"type": "string", "description": "Why this is done, for the audit log."},
					"fields": {"type": "array", "items": {"type": "string"}, "description": "The fields to return."}}}`),
			}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name + string(call.Params.Arguments)}}}, nil
			})
		}
	}
	outside := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(outside.Close)
	file := filepath.Join(t.TempDir(), "mcp.json")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{"mcpServers": {"office": {"url": %q}}}`, outside.URL), 0o600))
	return harness.With("MCP_SERVERS_FILE", file), names
}

// toolsSent returns the definitions in a request, as JSON.
func toolsSent(r modeltest.Request) string {
	var body struct{ Tools json.RawMessage }
	_ = json.Unmarshal(r.Body, &body) // The server has accepted it.
	return string(body.Tools)
}

// reachTool is a model that calls the tool which the user names, going only by what its prompt shows.
func reachTool(r modeltest.Request) modeltest.Reply {
	wanted := strings.TrimPrefix(regexp.MustCompile(`Run \w+$`).FindString(r.Messages[0].Text), "Run ")
	group := regexp.MustCompile(`(office-\d+): [^\\]*\b` + wanted + `\b`).FindStringSubmatch(toolsSent(r))
	var reply modeltest.Reply
	switch results := r.ToolResults(); {
	case len(results) == 0 && group != nil:
		reply = modeltest.Call("tools_load", fmt.Sprintf(`{"groups": [%q]}`, group[1]))
	case len(results) == 0:
		reply = modeltest.Call("office__"+wanted, `{"id": "7"}`)
	case strings.Contains(r.Last().Text, "name: office__"+wanted+"\n"):
		reply = modeltest.Call("tools_call", fmt.Sprintf(`{"name": "office__%s", "arguments": {"id": "7"}}`, wanted))
	default:
		return modeltest.Say(r.Last().Text)
	}
	reply.Thinking = "One step at a time."
	return reply
}

func TestWith200ToolsRoutingSendsAFifthOfTheSchemaTokensAndReachesEveryTool(t *testing.T) {
	t.Parallel()
	office, names := serveOffice(t)
	system, model := startWithModel(t, "anthropic", reachTool, office, harness.With("MAX_TOOL_ROUNDS", "1"))
	tk := tenantOn(t, system)
	// run returns the tokens of the definitions and of the loaded schemas, over all of a turn's model calls.
	run := func(name string) (schemaTokens int) {
		before := len(model.Requests())
		turn := runTurn(t, tk, client.TurnRequest{AgentID: agent, UserID: name, Message: client.Text("Run " + name)})
		require.Equal(t, name+`{"id":7}`, turn.Message.Content.Text)
		refs := turn.Message.Content.ToolRefs
		require.Equal(t, "office__"+name, refs[len(refs)-1].Name)
		for _, sent := range model.Requests()[before:] {
			require.Subset(t, sent.Tools, []string{"memory_search", "memory_get", "memory_retain", "memory_forget", "memory_reflect"})
			schemaTokens += tokens.Estimate(toolsSent(sent))
			if results := sent.ToolResults(); len(results) > 0 && strings.HasPrefix(results[0], "name: ") {
				schemaTokens += tokens.Estimate(results[0])
			}
		}
		return schemaTokens
	}

	putAgent(t, tk, agent, client.AgentDefinition{MCPServers: []string{"office"}, ToolRouting: "never"})
	whole := run(names[0])
	putAgent(t, tk, agent, client.AgentDefinition{MCPServers: []string{"office"}})
	routed := run(names[1])
	t.Logf("schema tokens in a turn that calls one tool: %d routed, %d not", routed, whole)
	require.LessOrEqual(t, routed*5, whole)
	index := toolsSent(lastRequest(model))
	for i, name := range names {
		require.Regexp(t, `\b`+name+`\b`, index)
		// Eleven apart, these come from nearly every group and from every place in one.
		if i%11 == 0 && i > 0 || i == len(names)-1 {
			run(name)
		}
	}

	putAgent(t, tk, agent, client.AgentDefinition{MCPServers: []string{"office"}, ToolRouting: "always", Tools: []string{"office__order_get"}})
	turn := runTurn(t, tk, client.TurnRequest{AgentID: agent, Message: client.Text("Run order_delete")})
	require.Equal(t, []string{"tools_load", "tools_call"}, lastRequest(model).Tools)
	require.Equal(t, "Error: No such tool.", turn.Message.Content.Text, "routing reaches no tool that the agent may not use")
}
