package memory

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/internal/settings"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/dtos"
)

const contextCall = "memory/context"

// ContextModule writes memory blocks. It runs beside Module or AllModule, and needs a domain.IFactBriefing.
var ContextModule = fx.Module("memory context",
	settings.Provide[ContextSettings](),
	fx.Provide(domain.NewBriefer),
	httpapi.Provide(NewContextController),
	fx.Invoke(func(server *rpc.Server, briefer *domain.Briefer) { rpc.Handle(server, contextCall, briefer.Context) }),
)

// ContextSettings configure the context route.
type ContextSettings struct {
	DefaultTokens int `env:"MEMORY_INJECTION_TOKENS" envDefault:"500"`
}

// Problems lists what is wrong with the settings.
func (s ContextSettings) Problems() []string {
	if s.DefaultTokens < 0 || s.DefaultTokens > domain.MaxContextTokens {
		return []string{fmt.Sprintf("MEMORY_INJECTION_TOKENS must be from 0 to %d", domain.MaxContextTokens)}
	}
	return nil
}

// ContextController serves the memory block to callers with their own model loop.
type ContextController struct {
	briefer  *domain.Briefer
	settings ContextSettings
}

// NewContextController returns the controller.
func NewContextController(briefer *domain.Briefer, settings ContextSettings) *ContextController {
	return &ContextController{briefer: briefer, settings: settings}
}

// Routes implements httpapi.Controller.
func (c *ContextController) Routes(api huma.API) {
	httpapi.Register(api, huma.Operation{
		OperationID: "getMemoryContext", Method: http.MethodPost, Path: "/v1/memory/context", Tags: tags,
		Summary:     "Write the memory block that a turn would inject",
		Description: "Pinned facts come first, then directives and open decisions, then what is relevant to the query.",
	}, c.context)
}

func (c *ContextController) context(ctx context.Context, in *httpapi.Body[dtos.ContextRequest]) (*httpapi.Body[dtos.MemoryContext], error) {
	result, err := c.briefer.Context(ctx, access.CallerFrom(ctx), in.Body.ToDomain(c.settings.DefaultTokens))
	return httpapi.Reply(dtos.FromContext(result)), err
}

// Context is domain.Briefer.Context.
func (r *Remote) Context(ctx context.Context, caller access.Caller, in domain.ContextInput) (domain.ContextResult, error) {
	ctx, cancel := withWait(ctx, in.Wait)
	defer cancel()
	return rpc.Call[domain.ContextResult](ctx, r.client, contextCall, caller, in)
}
