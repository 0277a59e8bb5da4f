package mcpclient_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/settings"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/mcpclient"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const serveVariable = "SERVE_MCP_ON_STDIO"

// TestMain lets the test binary stand in as a server that is started by a command.
func TestMain(m *testing.M) {
	if os.Getenv(serveVariable) != "" {
		_ = weatherServer().Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	m.Run()
}

func weatherServer() *mcp.Server {
	type place struct {
		City string `json:"city"`
	}
	say := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "weather"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "forecast", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, in place) (*mcp.CallToolResult, any, error) {
			if in.City == "Atlantis" {
				return nil, nil, errors.New("no such city")
			}
			return say("Sunny in " + in.City), nil, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "process.environment"},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return say(strings.Join(os.Environ(), "\n")), nil, nil
		})
	return server
}

// serveWeather also returns a function that makes the server forget its sessions, as a restart does.
func serveWeather(t *testing.T) (config mcpclient.Config, restart func()) {
	t.Helper()
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	restart = func() {
		server := weatherServer()
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	}
	restart()
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") != "open sesame" {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	return mcpclient.Config{URL: listener.URL, Headers: map[string]string{"X-Token": "open sesame"}}, restart
}

func newGateway(t *testing.T, configs map[string]mcpclient.Config) *mcpclient.Gateway {
	t.Helper()
	gateway := mcpclient.New(configs, slog.New(slog.DiscardHandler))
	t.Cleanup(gateway.Close)
	return gateway
}

func run(t *testing.T, tool domain.Tool, arguments string) (string, error) {
	return tool.Run(t.Context(), domain.Invocation{Arguments: json.RawMessage(arguments)})
}

func TestAServersToolsRunUnderItsNameAndSurviveItsRestart(t *testing.T) {
	t.Parallel()
	config, restart := serveWeather(t)
	offered, err := newGateway(t, map[string]mcpclient.Config{"weather": config}).Tools(t.Context(), "acme", []string{"weather", "weather"})
	require.NoError(t, err)
	require.Len(t, offered.Tools, 2)
	forecast := offered.Tools[0]
	require.Equal(t, "weather__forecast", forecast.Name)
	require.True(t, forecast.ReadOnly)
	require.Contains(t, string(forecast.Schema), `"city"`)
	require.Regexp(t, `^weather__process_environment_[0-9a-f]{8}$`, offered.Tools[1].Name)

	_, err = run(t, forecast, `{"city":"Atlantis"}`)
	require.Equal(t, "The tool failed: no such city", apperr.From(err).Message)

	restart()
	result, err := run(t, forecast, `{"city":"Porto"}`)
	require.NoError(t, err)
	require.Equal(t, "Sunny in Porto", result)
}

func TestARequestPicksOnlyServersNamedForItsTenant(t *testing.T) {
	t.Parallel()
	config, _ := serveWeather(t)
	config.Tenants = []access.Tenant{"acme"}
	gateway := newGateway(t, map[string]mcpclient.Config{"weather": config})
	for tenant, name := range map[access.Tenant]string{"acme": config.URL, "zenith": "weather"} {
		_, err := gateway.Tools(t.Context(), tenant, []string{name})
		require.Equal(t, "mcpServers[0]", apperr.From(err).Field)
	}
}

func TestAServerThatRefusesIsReportedAndTheOthersAreOffered(t *testing.T) {
	t.Parallel()
	config, _ := serveWeather(t)
	gateway := newGateway(t, map[string]mcpclient.Config{"weather": config, "locked": {URL: config.URL}})
	offered, err := gateway.Tools(t.Context(), "acme", []string{"weather", "locked"})
	require.NoError(t, err)
	require.Equal(t, []string{"locked"}, offered.Unavailable)
	require.Len(t, offered.Tools, 2)
	require.Error(t, gateway.Checks()[0].Run(t.Context()))
	require.NoError(t, gateway.Checks()[1].Run(t.Context()))
}

func TestACommandGetsItsOwnVariablesAndNoneOfOurKeys(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "must stay here")
	self, err := os.Executable()
	require.NoError(t, err)
	gateway := newGateway(t, map[string]mcpclient.Config{"local": {Command: self, Env: map[string]string{serveVariable: "yes"}}})
	offered, err := gateway.Tools(t.Context(), "acme", []string{"local"})
	require.NoError(t, err)
	require.Len(t, offered.Tools, 2)
	environment, err := run(t, offered.Tools[1], `{}`)
	require.NoError(t, err)
	require.Contains(t, environment, serveVariable+"=yes")
	require.NotContains(t, environment, "must stay here")
}

func TestTheFileTakesSecretsFromTheEnvironmentAndNamesEveryMistake(t *testing.T) {
	t.Parallel()
	read := func(content string) (map[string]mcpclient.Config, error) {
		path := filepath.Join(t.TempDir(), "mcp.json")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return mcpclient.ReadConfig(path, settings.Environment{"TOKEN": "abc"})
	}
	configs, err := read(`{"mcpServers": {"docs": {"type": "http", "url": "https://docs.example/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}}}}`)
	require.NoError(t, err)
	require.Equal(t, "Bearer abc", configs["docs"].Headers["Authorization"])

	_, err = read(`{"mcpServers": {"a__b": {"url": "ftp://host"}, "empty": {"env": {"KEY": "${MISSING}"}}}}`)
	for _, mistake := range []string{`"a__b": the name must`, `"a__b": url must`, `"empty": give either`, `"empty": MISSING is not set`} {
		require.ErrorContains(t, err, mistake)
	}
	_, err = read(`{"servers": {}}`)
	require.ErrorContains(t, err, `unknown field "servers"`)
}
