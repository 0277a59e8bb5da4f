package fact

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/dtos"
	"github.com/threadkeep/threadkeep/services/fact/entities"
	"github.com/threadkeep/threadkeep/services/fact/facts"
)

const (
	factsPath = "/v1/facts"
	factPath  = factsPath + "/{id}"
)

// Controller serves the fact routes.
type Controller struct {
	facts    *facts.Service
	entities *entities.Service
}

// NewController returns the controller.
func NewController(facts *facts.Service, entities *entities.Service) *Controller {
	return &Controller{facts: facts, entities: entities}
}

// Routes implements httpapi.Controller.
func (c *Controller) Routes(api huma.API) {
	tags := []string{"Facts"}
	httpapi.Register(api, huma.Operation{
		OperationID: "createFact", Method: http.MethodPost, Path: factsPath, Tags: tags, DefaultStatus: http.StatusCreated,
		Summary:   "Remember a fact, in place of the one with its key",
		Responses: httpapi.AlsoReplies[dtos.Fact](api, "200", "The active fact with the same key, kind, text and details."),
	}, c.create)
	httpapi.Register(api, huma.Operation{
		OperationID: "listFacts", Method: http.MethodGet, Path: factsPath, Tags: tags,
		Summary:     "List facts, newest first",
		Description: "agentId and userId select the facts that have them. Name a shared bank to list it.",
	}, c.list)
	httpapi.Register(api, huma.Operation{
		OperationID: "getFact", Method: http.MethodGet, Path: factPath, Tags: tags,
		Summary: "Get a fact",
	}, c.get)
	httpapi.Register(api, huma.Operation{
		OperationID: "updateFact", Method: http.MethodPatch, Path: factPath, Tags: tags,
		Summary: "Change a fact's status, pin, importance or details",
	}, c.update)
	httpapi.Register(api, huma.Operation{
		OperationID: "deleteFact", Method: http.MethodDelete, Path: factPath, Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary:     "Delete a fact",
		Description: "Its predecessor stays superseded, and it is not extracted or imported again.",
	}, c.delete)
	httpapi.Register(api, huma.Operation{
		OperationID: "listEntities", Method: http.MethodGet, Path: "/v1/entities", Tags: tags,
		Summary: "List what the facts name, the most named first",
	}, c.listEntities)
	httpapi.Register(api, huma.Operation{
		OperationID: "getEntity", Method: http.MethodGet, Path: "/v1/entities/{name}", Tags: tags,
		Summary: "Get the facts and relations around a name",
	}, c.getEntity)
}

func (c *Controller) create(ctx context.Context, in *httpapi.Body[dtos.CreateFact]) (*dtos.WrittenFact, error) {
	written, err := c.facts.Create(ctx, access.CallerFrom(ctx), in.Body.ToDomain())
	reply := &dtos.WrittenFact{Status: http.StatusCreated, Body: dtos.FromFact(written.Fact)}
	if written.Repeated {
		reply.Status = http.StatusOK
	}
	return reply, err
}

func (c *Controller) list(ctx context.Context, in *dtos.ListFacts) (*httpapi.Body[httpapi.Page[dtos.Fact]], error) {
	query, err := in.ToDomain()
	if err != nil {
		return nil, err
	}
	page, err := c.facts.List(ctx, access.CallerFrom(ctx), query)
	return httpapi.Reply(httpapi.NewPage(page.Facts, page.Next, dtos.FromFact)), err
}

func (c *Controller) get(ctx context.Context, in *dtos.FactPath) (*httpapi.Body[dtos.Fact], error) {
	fact, err := c.facts.Get(ctx, access.CallerFrom(ctx), in.ID)
	return httpapi.Reply(dtos.FromFact(fact)), err
}

func (c *Controller) update(ctx context.Context, in *dtos.UpdateFact) (*httpapi.Body[dtos.Fact], error) {
	fact, err := c.facts.Update(ctx, access.CallerFrom(ctx), in.ToDomain())
	return httpapi.Reply(dtos.FromFact(fact)), err
}

func (c *Controller) delete(ctx context.Context, in *dtos.FactPath) (*struct{}, error) {
	return &struct{}{}, c.facts.Delete(ctx, access.CallerFrom(ctx), in.ID)
}

func (c *Controller) listEntities(ctx context.Context, in *dtos.ListEntities) (*httpapi.Body[httpapi.Page[dtos.EntitySummary]], error) {
	query, err := in.ToDomain()
	if err != nil {
		return nil, err
	}
	page, err := c.entities.List(ctx, access.CallerFrom(ctx), query)
	return httpapi.Reply(httpapi.NewPage(page.Entities, page.Next, dtos.FromEntitySummary)), err
}

func (c *Controller) getEntity(ctx context.Context, in *dtos.GetEntity) (*httpapi.Body[dtos.Entity], error) {
	found, err := c.entities.Walk(ctx, access.CallerFrom(ctx), in.ToDomain())
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.FromNeighbourhood(found)), nil
}
