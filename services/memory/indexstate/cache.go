// Package indexstate tells the other jobs which generations of the index exist, and how far each is
// behind the chat store.
package indexstate

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// CacheTTL is how long a replica may go on using a generation after it was retired.
const CacheTTL = 500 * time.Millisecond

// GenerationCache caches the list of generations, so that a search does not pay for reading it.
type GenerationCache struct {
	generations domain.IGenerationStore
	latest      atomic.Pointer[listing]
}

type listing struct {
	generations domain.Generations
	readAt      time.Time
}

// NewGenerationCache returns an empty cache.
func NewGenerationCache(generations domain.IGenerationStore) *GenerationCache {
	return &GenerationCache{generations: generations}
}

// Refresh reads the generation store.
func (c *GenerationCache) Refresh(ctx context.Context) (domain.Generations, error) {
	readAt := time.Now()
	generations, err := c.generations.List(ctx)
	if err != nil {
		return nil, err
	}
	c.latest.Store(&listing{generations: generations, readAt: readAt})
	return generations, nil
}

// Known returns the generations as they were last read.
func (c *GenerationCache) Known() domain.Generations {
	if cached := c.latest.Load(); cached != nil {
		return cached.generations
	}
	return nil
}

// Serving returns the generation that answers searches.
func (c *GenerationCache) Serving(ctx context.Context) (domain.Generation, error) {
	return c.pick(ctx, domain.Generations.Serving)
}

// Live returns the generation with an id, unless it is retired.
func (c *GenerationCache) Live(ctx context.Context, id string) (domain.Generation, error) {
	return c.pick(ctx, func(all domain.Generations) (domain.Generation, bool) {
		generation, ok := all.ByID(id)
		return generation, ok && generation.State != domain.Retired
	})
}

// Using returns a generation whose model has the given name.
func (c *GenerationCache) Using(ctx context.Context, model string) (domain.Generation, error) {
	return c.pick(ctx, func(all domain.Generations) (domain.Generation, bool) {
		return all.Find(func(g domain.Generation) bool { return g.Model != domain.Model{} && g.Model.String() == model })
	})
}

// Verify fails if the chat store's mark, read after the generation was, shows
// that a database was restored. The reconciler retires such a generation within a
// second, and until then it must not show text that was deleted.
func (c *GenerationCache) Verify(ctx context.Context, generation domain.Generation, chatMark int64) error {
	if chatMark < generation.Mark {
		return domain.ErrNoGeneration.Wrap(domain.ErrRestored)
	}
	if chatMark <= generation.Mark+1 {
		return nil
	}
	// Most likely only the cached mark is old.
	all, err := c.Refresh(ctx)
	if now, _ := all.ByID(generation.ID); err == nil && chatMark > now.Mark+1 {
		return domain.ErrNoGeneration.Wrap(domain.ErrRestored)
	}
	return err
}

func (c *GenerationCache) pick(ctx context.Context, choose func(domain.Generations) (domain.Generation, bool)) (domain.Generation, error) {
	if cached := c.latest.Load(); cached != nil && time.Since(cached.readAt) < CacheTTL {
		if generation, ok := choose(cached.generations); ok {
			return generation, nil
		}
	}
	all, err := c.Refresh(ctx)
	if err != nil {
		return domain.Generation{}, err
	}
	if generation, ok := choose(all); ok {
		return generation, nil
	}
	return domain.Generation{}, domain.ErrNoGeneration
}
