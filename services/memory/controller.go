package memory

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/block"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/dtos"
	"github.com/threadkeep/threadkeep/services/memory/search"
)

var tags = []string{"Memory"}

// Controller serves the memory routes.
type Controller struct {
	memory   *search.Service
	blocks   *block.Builder
	settings ContextSettings
}

// NewController returns the controller.
func NewController(memory *search.Service, blocks *block.Builder, settings ContextSettings) *Controller {
	return &Controller{memory: memory, blocks: blocks, settings: settings}
}

// Routes implements httpapi.Controller.
func (c *Controller) Routes(api huma.API) {
	httpapi.Register(api, huma.Operation{
		OperationID: "searchMemory", Method: http.MethodPost, Path: "/v1/memory/search", Tags: tags,
		Summary:     "Find messages and facts by meaning and by keyword",
		Description: "Deleted text is never returned. New text is found once it is indexed, which waitMs can wait for.",
	}, c.search)
	httpapi.Register(api, huma.Operation{
		OperationID: "getMemoryStatus", Method: http.MethodGet, Path: "/v1/memory/status", Tags: tags,
		Summary: "Report what the index holds and what it is behind on",
	}, c.status)
	httpapi.Register(api, huma.Operation{
		OperationID: "clearMemory", Method: http.MethodPost, Path: "/v1/memory/clear", Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary:     "Forget one user's messages so far, and their own facts",
		Description: "The chats and the shared banks stay. What is said afterwards is remembered again.",
	}, c.clear)
	httpapi.Register(api, huma.Operation{
		OperationID: "getMemoryContext", Method: http.MethodPost, Path: "/v1/memory/context", Tags: tags,
		Summary:     "Write the memory block that a turn would inject",
		Description: "Pinned facts come first, then directives and open decisions, then what is relevant to the query.",
	}, c.context)
	httpapi.Register(api, huma.Operation{
		OperationID: "findSimilarChats", Method: http.MethodGet, Path: "/v1/chats/{id}/similar", Tags: tags,
		Summary: "Find the chats that are most like this one",
	}, c.similar)
}

func (c *Controller) search(ctx context.Context, in *httpapi.Body[dtos.SearchRequest]) (*httpapi.Body[dtos.SearchResult], error) {
	result, err := c.memory.Search(ctx, access.CallerFrom(ctx), in.Body.ToDomain())
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.FromSearchResult(result)), nil
}

func (c *Controller) status(ctx context.Context, in *dtos.MemoryStatusQuery) (*httpapi.Body[dtos.MemoryStatus], error) {
	status, err := c.memory.Status(ctx, access.CallerFrom(ctx), domain.StatusInput(*in))
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.FromStatus(status)), nil
}

func (c *Controller) clear(ctx context.Context, in *httpapi.Body[dtos.ClearMemory]) (*struct{}, error) {
	return &struct{}{}, c.memory.Clear(ctx, access.CallerFrom(ctx), domain.ClearInput(in.Body))
}

func (c *Controller) context(ctx context.Context, in *httpapi.Body[dtos.ContextRequest]) (*httpapi.Body[dtos.MemoryContext], error) {
	result, err := c.blocks.Context(ctx, access.CallerFrom(ctx), in.Body.ToDomain(c.settings.DefaultTokens))
	return httpapi.Reply(dtos.FromContext(result)), err
}

func (c *Controller) similar(ctx context.Context, in *dtos.FindSimilar) (*httpapi.Body[httpapi.Page[dtos.SimilarChat]], error) {
	hits, err := c.memory.Similar(ctx, access.CallerFrom(ctx), domain.SimilarInput(*in))
	return httpapi.Reply(httpapi.NewPage(hits, (*struct{})(nil), dtos.FromSimilar)), err
}
