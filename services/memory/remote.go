package memory

import (
	"context"
	"time"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/block"
	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
	"github.com/threadkeep/threadkeep/services/memory/search"
)

const (
	searchCall  = "memory/search"
	getCall     = "memory/get"
	contextCall = "memory/context"
	embedCall   = "memory/embed"
)

// embedTimeout is above the embedder's own, so that the worker hears its error.
const embedTimeout = 75 * time.Second

func serveInternal(server *rpc.Server, memory *search.Service, blocks *block.Builder, pool *embedders.Pool, cache *indexstate.GenerationCache) {
	rpc.Handle(server, searchCall, memory.Search)
	rpc.Handle(server, getCall, memory.Get)
	rpc.Handle(server, contextCall, blocks.Context)
	rpc.HandleSystem(server.ForWorker(), embedCall, embedders.NewHost(pool, cache).Embed)
}

// Remote calls the memory role.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the memory role. With WORKER_TOKEN, only Embed is admitted.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Search is search.Service.Search.
func (r *Remote) Search(ctx context.Context, caller access.Caller, in domain.SearchInput) (domain.SearchResult, error) {
	ctx, cancel := withWait(ctx, in.Wait)
	defer cancel()
	return rpc.Call[domain.SearchResult](ctx, r.client, searchCall, caller, in)
}

// Get is search.Service.Get.
func (r *Remote) Get(ctx context.Context, caller access.Caller, in domain.GetInput) (domain.GetResult, error) {
	return rpc.Call[domain.GetResult](ctx, r.client, getCall, caller, in)
}

// Embed is embedders.Host.Embed.
func (r *Remote) Embed(ctx context.Context, in embedders.Request) ([][]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, embedTimeout)
	defer cancel()
	return rpc.CallSystem[[][]float32](ctx, r.client, embedCall, in)
}

// withWait gives a call the time that it was asked to wait, on top of the usual deadline.
func withWait(ctx context.Context, wait *time.Duration) (context.Context, context.CancelFunc) {
	timeout := rpc.DefaultTimeout
	if wait != nil {
		timeout += max(*wait, 0)
	}
	return context.WithTimeout(ctx, timeout)
}

// Context is block.Builder.Context.
func (r *Remote) Context(ctx context.Context, caller access.Caller, in domain.ContextInput) (domain.ContextResult, error) {
	ctx, cancel := withWait(ctx, in.Wait)
	defer cancel()
	return rpc.Call[domain.ContextResult](ctx, r.client, contextCall, caller, in)
}
