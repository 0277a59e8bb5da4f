package agent

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/agents"
	"github.com/threadkeep/threadkeep/services/agent/domain"
	"github.com/threadkeep/threadkeep/services/agent/dtos"
)

const (
	agentsPath = "/v1/agents"
	agentPath  = agentsPath + "/{agentId}"
)

// Controller serves agents' records and their usage.
type Controller struct {
	agents *agents.Service
}

// NewController returns the controller.
func NewController(service *agents.Service) *Controller { return &Controller{agents: service} }

// Routes implements httpapi.Controller.
func (c *Controller) Routes(api huma.API) {
	tags := []string{"Agents"}
	httpapi.Register(api, huma.Operation{
		OperationID: "putAgent", Method: http.MethodPut, Path: agentPath, Tags: tags,
		Summary:     "Create or replace an agent's record",
		Description: "A turn's own fields override the record, which overrides the server's settings.",
	}, c.put)
	httpapi.Register(api, huma.Operation{
		OperationID: "getAgent", Method: http.MethodGet, Path: agentPath, Tags: tags,
		Summary: "Get an agent's record",
	}, c.get)
	httpapi.Register(api, huma.Operation{
		OperationID: "deleteAgent", Method: http.MethodDelete, Path: agentPath, Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary:     "Delete an agent's record",
		Description: "Its chats, facts and usage stay. An erasure removes those.",
	}, c.delete)
	httpapi.Register(api, huma.Operation{
		OperationID: "listAgents", Method: http.MethodGet, Path: agentsPath, Tags: tags,
		Summary: "List the agents that have a record, by id",
	}, c.list)
	httpapi.Register(api, huma.Operation{
		OperationID: "getUsage", Method: http.MethodGet, Path: "/v1/usage", Tags: tags,
		Summary: "Sum up turns and tokens, background jobs included",
	}, c.usage)
	httpapi.Register(api, huma.Operation{
		OperationID: "listModels", Method: http.MethodGet, Path: httpapi.ModelsPath, Tags: []string{"OpenAI"},
		Summary:     "List agents as the models of OpenAI's protocol",
		Description: "They are the first 1,000 that have a record. Without any, it is the key's own agent, or default.",
	}, c.models)
}

func (c *Controller) put(ctx context.Context, in *dtos.PutAgent) (*httpapi.Body[dtos.Agent], error) {
	agent, err := c.agents.Put(ctx, access.CallerFrom(ctx), in.ToDomain())
	return httpapi.Reply(dtos.FromAgent(agent)), err
}

func (c *Controller) get(ctx context.Context, in *dtos.AgentPath) (*httpapi.Body[dtos.Agent], error) {
	agent, err := c.agents.Get(ctx, access.CallerFrom(ctx), in.AgentID)
	return httpapi.Reply(dtos.FromAgent(agent)), err
}

func (c *Controller) delete(ctx context.Context, in *dtos.AgentPath) (*struct{}, error) {
	return &struct{}{}, c.agents.Delete(ctx, access.CallerFrom(ctx), in.AgentID)
}

func (c *Controller) list(ctx context.Context, in *httpapi.PageQuery) (*httpapi.Body[httpapi.Page[dtos.Agent]], error) {
	after, err := httpapi.Position[string](*in)
	if err != nil {
		return nil, err
	}
	page, err := c.agents.List(ctx, access.CallerFrom(ctx), "", *cmp.Or(after, new("")), in.Limit)
	return httpapi.Reply(httpapi.NewPage(page.Agents, page.Next, dtos.FromAgent)), err
}

func (c *Controller) usage(ctx context.Context, in *dtos.GetUsage) (*httpapi.Body[httpapi.Page[dtos.UsageTotal]], error) {
	query, err := in.ToDomain()
	if err != nil {
		return nil, err
	}
	page, err := c.agents.Usage(ctx, access.CallerFrom(ctx), query)
	return httpapi.Reply(httpapi.NewPage(page.Rows, page.Next, dtos.FromUsage)), err
}

func (c *Controller) models(ctx context.Context, _ *struct{}) (*httpapi.Body[dtos.ModelList], error) {
	const maxModels = 1000
	caller := access.CallerFrom(ctx)
	page, err := c.agents.List(ctx, caller, "", "", maxModels)
	if len(page.Agents) == 0 {
		// An agent needs no record, but a chat interface needs something to choose.
		page.Agents = []domain.Agent{{ID: cmp.Or(caller.AgentID, "default")}}
	}
	return httpapi.Reply(dtos.ModelsFrom(page.Agents)), err
}
