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

// embedTimeout is above the embedder's own, so that the worker hears its error.
const embedTimeout = 75 * time.Second

var (
	searchCalls rpc.Calls[*search.Service]

	searchCall = rpc.Query(&searchCalls, "memory/search", (*search.Service).Search)
	getCall    = rpc.Query(&searchCalls, "memory/get", (*search.Service).Get)
)

var (
	blockCalls rpc.Calls[*block.Builder]

	contextCall = rpc.Query(&blockCalls, "memory/context", (*block.Builder).Context)
)

var (
	embedCalls rpc.Calls[*embedders.Host]

	embedCall = rpc.SystemQuery(&embedCalls, "memory/embed", (*embedders.Host).Embed)
)

func serveInternal(server *rpc.Server, memory *search.Service, blocks *block.Builder, pool *embedders.Pool, cache *indexstate.GenerationCache) {
	searchCalls.Serve(server, memory)
	blockCalls.Serve(server, blocks)
	embedCalls.Serve(server.ForWorker(), embedders.NewHost(pool, cache))
}

// Remote calls the memory role.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the memory role. With WORKER_TOKEN, only Embed is admitted.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Search is [search.Service.Search].
func (r *Remote) Search(ctx context.Context, caller access.Caller, in domain.SearchInput) (domain.SearchResult, error) {
	ctx, cancel := withWait(ctx, in.Wait)
	defer cancel()
	return searchCall(ctx, r.client, caller, in)
}

// Get is [search.Service.Get].
func (r *Remote) Get(ctx context.Context, caller access.Caller, in domain.GetInput) (domain.GetResult, error) {
	return getCall(ctx, r.client, caller, in)
}

// Embed is [embedders.Host.Embed].
func (r *Remote) Embed(ctx context.Context, in embedders.Request) ([][]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, embedTimeout)
	defer cancel()
	return embedCall(ctx, r.client, in)
}

// withWait gives a call the time that it was asked to wait, on top of the usual deadline.
func withWait(ctx context.Context, wait *time.Duration) (context.Context, context.CancelFunc) {
	timeout := rpc.DefaultTimeout
	if wait != nil {
		timeout += max(*wait, 0)
	}
	return context.WithTimeout(ctx, timeout)
}

// Context is [block.Builder.Context].
func (r *Remote) Context(ctx context.Context, caller access.Caller, in domain.ContextInput) (domain.ContextResult, error) {
	ctx, cancel := withWait(ctx, in.Wait)
	defer cancel()
	return contextCall(ctx, r.client, caller, in)
}
