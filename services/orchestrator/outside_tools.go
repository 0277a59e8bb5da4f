package orchestrator

import (
	"fmt"
	"log/slog"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/mcpclient"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// MCPSettings name the outside tool servers.
type MCPSettings struct {
	ServersFile string `env:"MCP_SERVERS_FILE"`
}

// outsideTools is MCP in both directions: our tools for others, and theirs for our turns.
var outsideTools = fx.Options(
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
