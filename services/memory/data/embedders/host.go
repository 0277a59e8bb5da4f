package embedders

import (
	"context"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
)

// requestTexts keeps one request to a host within one request to its provider.
const requestTexts = 32

var errEmbedder = apperr.New(apperr.Unavailable, "EMBEDDER_UNAVAILABLE", "The embedding model is unavailable. The memory role's log has the cause.")

// Request asks for the vectors of some passages.
type Request struct {
	// Model is "provider/name". It carries no address, so a worker cannot direct a key anywhere.
	Model string   `json:"model"`
	Texts []string `json:"texts"`
}

// IHost embeds for a worker, which holds no provider key.
type IHost interface {
	Embed(ctx context.Context, in Request) ([][]float32, error)
}

// Host is the memory role's end of IHost.
type Host struct {
	pool  *Pool
	cache *indexstate.GenerationCache
}

// NewHost returns a host for the models of the generations in use.
func NewHost(pool *Pool, cache *indexstate.GenerationCache) *Host {
	return &Host{pool: pool, cache: cache}
}

// Embed returns one vector for each text.
func (h *Host) Embed(ctx context.Context, in Request) ([][]float32, error) {
	generation, err := h.cache.Using(ctx, in.Model)
	if err != nil {
		return nil, err
	}
	embedder, err := h.pool.For(ctx, generation.Model)
	if err != nil {
		return nil, errEmbedder.Wrap(err)
	}
	vectors, err := embedder.EmbedDocuments(ctx, in.Texts)
	if err != nil {
		return nil, errEmbedder.Wrap(err)
	}
	return vectors, nil
}

// hosted splits text in this process and has a host embed it.
type hosted struct {
	embedding.Embedder
	host IHost
}

func (h hosted) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, 0, len(texts))
	for batch := range slices.Chunk(texts, requestTexts) {
		embedded, err := h.host.Embed(ctx, Request{Model: h.Model(), Texts: batch})
		if err != nil {
			return nil, err
		}
		if len(embedded) != len(batch) {
			return nil, fmt.Errorf("the memory role returned %d vectors for %d texts", len(embedded), len(batch))
		}
		vectors = append(vectors, embedded...)
	}
	return vectors, nil
}

func (h hosted) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	vectors, err := h.EmbedDocuments(ctx, []string{text})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}
