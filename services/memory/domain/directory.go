package domain

import (
	"context"
	"sync/atomic"
	"time"
)

// directoryTTL is how long a replica may go on using a generation after it was retired.
const directoryTTL = 500 * time.Millisecond

// Directory caches the catalog, so that a search does not pay for reading it.
type Directory struct {
	catalog ICatalogGateway
	latest  atomic.Pointer[listing]
}

type listing struct {
	generations Generations
	readAt      time.Time
}

// NewDirectory returns an empty cache.
func NewDirectory(catalog ICatalogGateway) *Directory { return &Directory{catalog: catalog} }

// Refresh reads the catalog.
func (d *Directory) Refresh(ctx context.Context) (Generations, error) {
	readAt := time.Now()
	generations, err := d.catalog.List(ctx)
	if err != nil {
		return nil, err
	}
	d.latest.Store(&listing{generations: generations, readAt: readAt})
	return generations, nil
}

// Known returns the generations as they were last read.
func (d *Directory) Known() Generations {
	if cached := d.latest.Load(); cached != nil {
		return cached.generations
	}
	return nil
}

// Serving returns the generation that answers searches.
func (d *Directory) Serving(ctx context.Context) (Generation, error) {
	return d.pick(ctx, Generations.Serving)
}

// Live returns the generation with an id, unless it is retired.
func (d *Directory) Live(ctx context.Context, id string) (Generation, error) {
	return d.pick(ctx, func(all Generations) (Generation, bool) {
		generation, ok := all.ByID(id)
		return generation, ok && generation.State != Retired
	})
}

// Using returns a generation whose model has the given name.
func (d *Directory) Using(ctx context.Context, model string) (Generation, error) {
	return d.pick(ctx, func(all Generations) (Generation, bool) {
		return all.find(func(g Generation) bool { return g.Model != Model{} && g.Model.String() == model })
	})
}

// Verify fails if the chat store's mark, read after the generation was, shows
// that a database was restored. The keeper retires such a generation within a
// second, and until then it must not show text that was deleted.
func (d *Directory) Verify(ctx context.Context, generation Generation, theirs int64) error {
	if theirs < generation.Mark {
		return ErrNoGeneration.Wrap(errRestored)
	}
	if theirs <= generation.Mark+1 {
		return nil
	}
	// Most likely only the cached mark is old.
	all, err := d.Refresh(ctx)
	if now, _ := all.ByID(generation.ID); err == nil && theirs > now.Mark+1 {
		return ErrNoGeneration.Wrap(errRestored)
	}
	return err
}

func (d *Directory) pick(ctx context.Context, choose func(Generations) (Generation, bool)) (Generation, error) {
	if cached := d.latest.Load(); cached != nil && time.Since(cached.readAt) < directoryTTL {
		if generation, ok := choose(cached.generations); ok {
			return generation, nil
		}
	}
	all, err := d.Refresh(ctx)
	if err != nil {
		return Generation{}, err
	}
	if generation, ok := choose(all); ok {
		return generation, nil
	}
	return Generation{}, ErrNoGeneration
}
