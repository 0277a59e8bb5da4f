package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

type mcpHeaders map[string]string

func (h mcpHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func connectMCP(t *testing.T, key string, headers mcpHeaders) *mcp.ClientSession {
	t.Helper()
	headers["Authorization"] = "Bearer " + key
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: harness.Shared(t).URL + "/mcp", HTTPClient: &http.Client{Transport: headers}}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func searchOverMCP(t *testing.T, session *mcp.ClientSession, arguments map[string]any) (text string, failed bool) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "memory_search", Arguments: arguments})
	require.NoError(t, err)
	content, ok := result.Content[0].(*mcp.TextContent)
	require.True(t, ok)
	return content.Text, result.IsError
}

func TestMCPOffersTheBrainToolsInTheScopeOfTheKeyAndHeaders(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	tenant := system.NewTenant(t)
	tk := client.New(system.URL, tenant.Key)
	const other = "李 +1"
	say(t, tk, newChat(t, tk), "My bicycle is green.")
	theirs, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: other})
	require.NoError(t, err)
	say(t, tk, theirs, "My bicycle is purple.")
	awaitIndex(t, tk)
	query := map[string]any{"query": "bicycle"}

	bound := connectMCP(t, system.BoundKey(t, tenant, agent, user), mcpHeaders{})
	text, _ := searchOverMCP(t, bound, query)
	require.True(t, strings.Contains(text, "green") && !strings.Contains(text, "purple"), text)
	text, _ = searchOverMCP(t, connectMCP(t, tenant.Key, mcpHeaders{"X-Agent-Id": agent, "X-User-Id": url.PathEscape(other)}), query)
	require.True(t, strings.Contains(text, "purple") && !strings.Contains(text, "green"), text)

	text, _ = searchOverMCP(t, bound, map[string]any{"query": "bicycle", "userId": other})
	require.NotContains(t, text, "purple", "a model never chooses whose memory it reads")
	text, failed := searchOverMCP(t, bound, map[string]any{"limit": 51})
	require.True(t, failed && strings.Contains(text, "limit"), text)
	text, failed = searchOverMCP(t, connectMCP(t, tenant.Key, mcpHeaders{}), query)
	require.True(t, failed && strings.Contains(text, "X-Agent-Id"), text)

	overREST, err := tk.Tools(t.Context())
	require.NoError(t, err)
	overMCP, err := bound.ListTools(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, overMCP.Tools, len(overREST))
	for i, tool := range overMCP.Tools {
		require.Equal(t, overREST[i].Name, tool.Name)
		require.Equal(t, tool.Name == "memory_forget", *tool.Annotations.DestructiveHint, tool.Name)
	}
}

func TestMCPRefusesAWrongKeyScopeOrOrigin(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	key := system.BoundKey(t, system.NewTenant(t), agent, user)
	for _, try := range []struct {
		header, value string
		status        int
	}{
		{"X-User-Id", user, http.StatusOK},
		{"Authorization", "Bearer unknown", http.StatusUnauthorized},
		{"X-User-Id", "bob", http.StatusForbidden},
		{"X-User-Id", "%zz", http.StatusUnprocessableEntity},
		{"Origin", "https://elsewhere.example", http.StatusForbidden},
	} {
		headers := mcpHeaders{"Authorization": "Bearer " + key, "Accept": "application/json, text/event-stream"}
		headers[try.header] = try.value
		reply, err := (&http.Client{Transport: headers}).Post(system.URL+"/mcp", "application/json",
			strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		require.Equal(t, try.status, reply.StatusCode, try)
	}
}

func TestATurnCallsAnOutsideServerThatItPicksByName(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "stock"}, nil)
	type item struct {
		Aisle int `json:"aisle"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "count"}, func(_ context.Context, _ *mcp.CallToolRequest, in item) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(in.Aisle*2, " crates")}}}, nil, nil
	})
	outside := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(outside.Close)
	file := filepath.Join(t.TempDir(), "mcp.json")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{"mcpServers": {"stock": {"url": %q}}}`, outside.URL), 0o600))

	model := modeltest.New(t, func(request modeltest.Request) modeltest.Reply {
		if results := request.ToolResults(); len(results) > 0 || len(request.Tools) == 0 {
			return modeltest.Say("There are " + strings.Join(results, ""))
		}
		return modeltest.Call("stock__count", `{"aisle": "21"}`)
	})
	tk := tenantOn(t, harness.Start(t, harness.With("MCP_SERVERS_FILE", file), harness.WithAll(model.Env("anthropic"))))

	turn, err := tk.Turn(t.Context(), client.TurnRequest{AgentID: agent, Message: client.Text("How many?"), MCPServers: []string{"stock"}})
	require.NoError(t, err)
	require.Equal(t, "There are 42 crates", turn.Message.Content.Text)

	_, err = tk.Turn(t.Context(), client.TurnRequest{ChatID: turn.ChatID, Message: client.Text("And now?"), MCPServers: []string{outside.URL}})
	require.ErrorIs(t, err, client.ErrInvalid)
	require.Len(t, messagesOf(t, tk, turn.ChatID), 2)
}
