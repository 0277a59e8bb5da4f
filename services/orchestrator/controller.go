package orchestrator

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/dtos"
	"github.com/threadkeep/threadkeep/services/orchestrator/jobs"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
	"github.com/threadkeep/threadkeep/services/orchestrator/turn"
)

// Controller serves turns and the brain tools.
type Controller struct {
	turns *turn.Service
	jobs  *jobs.Runner
	tools *tools.Toolbox
}

// NewController returns the controller.
func NewController(turns *turn.Service, runner *jobs.Runner, toolbox *tools.Toolbox) *Controller {
	return &Controller{turns: turns, jobs: runner, tools: toolbox}
}

// Routes implements httpapi.Controller.
func (c *Controller) Routes(api huma.API) {
	turnTags, toolTags := []string{"Turns"}, []string{"Tools"}
	httpapi.Register(api, huma.Operation{
		OperationID: "runTurn", Method: http.MethodPost, Path: "/v1/turns", Tags: turnTags,
		Summary:   "Store a user's message and have the agent answer it",
		Responses: turnReplies[dtos.Turn](api),
	}, c.runTurn)
	httpapi.Register(api, huma.Operation{
		OperationID: "streamTurn", Method: http.MethodPost, Path: "/v1/turns/stream", Tags: turnTags,
		Summary: "Run a turn, and send its events as they happen",
		Responses: map[string]*huma.Response{"200": {
			Description: "Server-sent events. The last is done or error.",
			Content:     map[string]*huma.MediaType{httpapi.EventStreamType: {Schema: httpapi.EventsOf[dtos.TurnEvent](api)}},
		}},
	}, c.streamTurn)
	httpapi.Register(api, huma.Operation{
		OperationID: "cancelTurn", Method: http.MethodPost, Path: "/v1/turns/cancel", Tags: turnTags,
		Summary: "Stop a chat's running turn, and keep what it wrote as an interrupted reply",
	}, c.cancelTurn)
	httpapi.Register(api, huma.Operation{
		OperationID: "consolidate", Method: http.MethodPost, Path: "/v1/consolidations", Tags: turnTags, DefaultStatus: http.StatusAccepted,
		Summary: "Summarise a chat and extract its facts, or extract from all of an agent's unread chats, in the background",
	}, c.consolidate)
	httpapi.Register(api, huma.Operation{
		OperationID: "getConsolidation", Method: http.MethodGet, Path: "/v1/consolidations/{id}", Tags: turnTags,
		Summary: "Get a consolidation's progress",
	}, c.getConsolidation)
	httpapi.Register(api, huma.Operation{
		OperationID: "listTools", Method: http.MethodGet, Path: "/v1/tools", Tags: toolTags,
		Summary: "List the brain tools with their JSON schemas",
	}, c.listTools)
	httpapi.Register(api, huma.Operation{
		OperationID: "callTool", Method: http.MethodPost, Path: "/v1/tools/{name}", Tags: toolTags,
		Summary: "Run a brain tool for an outside orchestrator",
	}, c.callTool)
}

func (c *Controller) runTurn(ctx context.Context, in *httpapi.Body[dtos.TurnRequest]) (*huma.StreamResponse, error) {
	running, err := c.turns.Start(ctx, access.CallerFrom(ctx), in.Body.ToDomain())
	if err != nil {
		return nil, err
	}
	if in.Body.CancelOnDisconnect {
		context.AfterFunc(ctx, running.Cancel)
	}
	return reply(ctx, running, in.Body.Stream, dtos.FromTurn)
}

func (c *Controller) streamTurn(ctx context.Context, in *httpapi.Body[dtos.TurnRequest]) (*huma.StreamResponse, error) {
	in.Body.Stream = true
	return c.runTurn(ctx, in)
}

func (c *Controller) cancelTurn(ctx context.Context, in *httpapi.Body[dtos.ChatTarget]) (*httpapi.Body[dtos.Cancellation], error) {
	cancelled, err := c.turns.Cancel(ctx, access.CallerFrom(ctx), in.Body.ChatID)
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.Cancellation{Cancelled: cancelled}), nil
}

func (c *Controller) consolidate(ctx context.Context, in *httpapi.Body[dtos.NewConsolidation]) (*httpapi.Body[dtos.Consolidation], error) {
	queued, err := c.jobs.Consolidate(ctx, access.CallerFrom(ctx), chat.NewConsolidation(in.Body))
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.FromConsolidation(queued)), nil
}

func (c *Controller) getConsolidation(ctx context.Context, in *dtos.ConsolidationPath) (*httpapi.Body[dtos.Consolidation], error) {
	found, err := c.jobs.Consolidation(ctx, access.CallerFrom(ctx), in.ID)
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.FromConsolidation(found)), nil
}

func (c *Controller) listTools(context.Context, *struct{}) (*httpapi.Body[httpapi.Page[dtos.Tool]], error) {
	var page httpapi.Page[dtos.Tool]
	for _, spec := range c.tools.Specs() {
		page.Items = append(page.Items, dtos.FromToolSpec(spec))
	}
	return httpapi.Reply(page), nil
}

func (c *Controller) callTool(ctx context.Context, in *dtos.CallTool) (*dtos.ToolResult, error) {
	called, err := c.tools.Call(ctx, access.CallerFrom(ctx), in.ToDomain())
	if err != nil {
		return nil, err
	}
	return &dtos.ToolResult{TraceID: called.TraceID, Body: dtos.ToolObject{RawMessage: called.Result}}, nil
}
