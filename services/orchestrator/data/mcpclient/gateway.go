// Package mcpclient offers the tools of outside MCP servers to turns.
package mcpclient

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/health"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Gateway implements domain.IOutsideToolGateway.
type Gateway struct {
	servers map[string]*server
	log     *slog.Logger
}

// New connects to each server when it is first needed.
func New(configs map[string]Config, log *slog.Logger) *Gateway {
	servers := map[string]*server{}
	for name, config := range configs {
		servers[name] = &server{name: name, config: config}
	}
	return &Gateway{servers: servers, log: log}
}

// Tools implements domain.IOutsideToolGateway.
func (g *Gateway) Tools(ctx context.Context, tenant access.Tenant, names []string) (domain.OutsideTools, error) {
	for i, name := range names {
		if known := g.servers[name]; known == nil || !known.config.admits(tenant) {
			return domain.OutsideTools{}, apperr.Field(fmt.Sprintf("mcpServers[%d]", i), "is not the name of a server in MCP_SERVERS_FILE")
		}
	}
	// Providers cache by prefix, so the order must not depend on the request's.
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	offers, failures := make([][]domain.Tool, len(names)), make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { offers[i], failures[i] = g.servers[name].tools(ctx) })
	}
	asking.Wait()

	outside := domain.OutsideTools{Tools: slices.Concat(offers...)}
	for i, err := range failures {
		if err != nil {
			g.log.WarnContext(ctx, "an MCP server is unavailable", "server", names[i], "error", err)
			outside.Unavailable = append(outside.Unavailable, names[i])
		}
	}
	return outside, nil
}

// Checks has one check for each server.
func (g *Gateway) Checks() (checks []health.Check) {
	for _, name := range slices.Sorted(maps.Keys(g.servers)) {
		checks = append(checks, health.Check{
			Name:   "MCP server " + name,
			Remedy: "Start the server, or correct its entry in MCP_SERVERS_FILE.",
			Run: func(ctx context.Context) error {
				_, err := g.servers[name].tools(ctx)
				return err
			},
		})
	}
	return checks
}

// Close ends the sessions, and with them the servers that were started by a command.
func (g *Gateway) Close() {
	for _, server := range g.servers {
		server.close()
	}
}
