package orchestrator

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/internal/version"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/mcpclient"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
)

const (
	mcpPath     = "/mcp"
	agentHeader = "X-Agent-Id"
	userHeader  = "X-User-Id"
)

//go:embed mcp_instructions.txt
var mcpInstructions string

var errOrigin = access.ErrForbidden.Saying("This origin may not call /mcp. Add it to CORS_ORIGINS.")

// mountMCP serves the brain tools over MCP. It keeps no sessions, so any replica can answer.
func mountMCP(toolbox *tools.Toolbox, guard httpapi.Guard, settings httpapi.Settings) []httpapi.Mount {
	server := mcp.NewServer(&mcp.Implementation{Name: "threadkeep", Version: version.String()}, &mcp.ServerOptions{Instructions: mcpInstructions})
	for _, spec := range toolbox.Specs() {
		server.AddTool(&mcp.Tool{
			Name: spec.Name, Description: spec.Description, InputSchema: spec.Schema,
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: spec.ReadOnly, DestructiveHint: &spec.Destructive, OpenWorldHint: new(false)},
		}, callOverMCP(toolbox))
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true,
		// That check refuses a proxy on the same host, and a rebound DNS name gains nothing without a key.
		DisableLocalhostProtection: true,
	})
	return []httpapi.Mount{{Pattern: mcpPath, Handler: checkOrigin(settings, httpapi.RequireKey(guard, mcpPath, withOwner(handler)))}}
}

// checkOrigin is demanded by the protocol, and left to us by its SDK.
func checkOrigin(settings httpapi.Settings, next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if protection.Check(r) != nil && !settings.AllowsOrigin(r.Header.Get("Origin")) {
			httpapi.WriteError(w, r, errOrigin)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type ownerKey struct{}

// withOwner refuses headers that contradict the key at once, so that a wrongly
// configured client fails on connecting and not at its model's first call.
func withOwner(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		owner, err := ownerOf(r)
		if err != nil {
			httpapi.WriteError(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), ownerKey{}, owner)))
	})
}

func ownerOf(r *http.Request) (access.Filter, error) {
	ids := map[string]string{}
	for _, header := range []string{agentHeader, userHeader} {
		id, err := url.PathUnescape(r.Header.Get(header))
		if err != nil || (id == "" && r.Header.Values(header) != nil) {
			return access.Filter{}, apperr.Field(header, "must be a percent-encoded id")
		}
		ids[header] = cleantext.String(id)
	}
	return access.CallerFrom(r.Context()).Filter(ids[agentHeader], ids[userHeader])
}

func callOverMCP(toolbox *tools.Toolbox) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		owner, _ := ctx.Value(ownerKey{}).(access.Filter)
		if owner.AgentID == "" {
			return failedCall(ctx, apperr.Field(agentHeader, "is required, since this key is not bound to an agent")), nil
		}
		// Clients put it in the header or, as the protocol suggests, in _meta.
		traceparent, inMeta := request.Params.Meta["traceparent"].(string)
		if !inMeta {
			traceparent = request.Extra.Header.Get("traceparent")
		}
		arguments := request.Params.Arguments
		if len(arguments) == 0 {
			arguments = json.RawMessage("{}")
		}
		called, err := toolbox.Call(ctx, access.CallerFrom(ctx), domain.CallInput{
			Name: request.Params.Name, AgentID: owner.AgentID, UserID: owner.UserID, Arguments: arguments, Traceparent: traceparent,
		})
		if err != nil {
			return failedCall(ctx, err), nil
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(called.Result)}}, StructuredContent: called.Result}, nil
	}
}

// failedCall is a result and not a protocol error, so that the model sees it and can try again.
func failedCall(ctx context.Context, err error) *mcp.CallToolResult {
	safe := httpapi.Report(ctx, err)
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: safe.Code + ": " + safe.Message}}}
}

// MCPSettings name the outside tool servers.
type MCPSettings struct {
	ServersFile string `env:"MCP_SERVERS_FILE"`
}

// mcpOptions is MCP in both directions: our tools for others, and theirs for our turns.
var mcpOptions = fx.Options(
	settings.Provide[httpapi.Settings](),
	httpapi.ProvideMounts(mountMCP),

	settings.Provide[MCPSettings](),
	fx.Provide(fx.Annotate(newMCPClient, fx.As(fx.Self()), fx.As(new(domain.IOutsideToolGateway)))),
	health.Provide((*mcpclient.Gateway).Checks),
)

func newMCPClient(lifecycle fx.Lifecycle, s MCPSettings, environment settings.Environment, log *slog.Logger) (gateway *mcpclient.Gateway, err error) {
	var configs map[string]mcpclient.Config
	if s.ServersFile != "" {
		if configs, err = mcpclient.ReadConfig(s.ServersFile, environment); err != nil {
			return nil, fmt.Errorf("MCP_SERVERS_FILE: %w", err)
		}
	}
	gateway = mcpclient.New(configs, log)
	lifecycle.Append(fx.StopHook(gateway.Close))
	return gateway, nil
}
