package rpc

import (
	"context"
	"slices"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
)

var (
	ownCalls Calls[None]
	ping     = SystemCommand(&ownCalls, "ping", func(None, context.Context, None) error { return nil })
)

// ServerSettings are the tokens that a role admits on its internal calls.
type ServerSettings struct {
	InternalToken string `env:"INTERNAL_TOKEN"`
	WorkerToken   string `env:"WORKER_TOKEN"`
}

// Problems lists what is wrong with the settings.
func (s ServerSettings) Problems() []string {
	problems := slices.Concat(settings.CheckSecret("INTERNAL_TOKEN", s.InternalToken), settings.CheckSecret("WORKER_TOKEN", s.WorkerToken))
	if s.WorkerToken != "" && s.WorkerToken == s.InternalToken {
		problems = append(problems, "WORKER_TOKEN must differ from INTERNAL_TOKEN")
	}
	return problems
}

// Module provides the role's [Server] and serves it under /internal/. A slice
// adds its calls with fx.Invoke.
var Module = fx.Module("rpc",
	settings.Provide[ServerSettings](),
	fx.Provide(func(tokens ServerSettings) *Server {
		server := NewServer(tokens.InternalToken, tokens.WorkerToken)
		ownCalls.Serve(server.ForWorker(), None{})
		return server
	}),
	httpapi.ProvideMounts(func(server *Server) []httpapi.Mount {
		return []httpapi.Mount{{Pattern: prefix + "*", Handler: server}}
	}),
)
