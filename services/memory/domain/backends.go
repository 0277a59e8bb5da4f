package domain

import (
	"context"
	"errors"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Backends is the IMemoryGateway that sends each call to its generation's
// backend, so that one can answer searches while another fills.
type Backends map[Backend]IMemoryGateway

func (b Backends) of(generation Generation) (IMemoryGateway, error) {
	if gateway, ok := b[generation.Backend]; ok {
		return gateway, nil
	}
	return nil, ErrNoGeneration.Saying("The index is in the backend %q, which this release does not have.", generation.Backend)
}

// Prepare implements IMemoryGateway.
func (b Backends) Prepare(ctx context.Context, generation Generation) error {
	gateway, err := b.of(generation)
	if err != nil {
		return err
	}
	return gateway.Prepare(ctx, generation)
}

// Drop implements IMemoryGateway. If the generation's backend is unknown, it tries every one.
func (b Backends) Drop(ctx context.Context, generation Generation) (err error) {
	for backend, gateway := range b {
		if generation.Backend == backend || generation.Backend == "" {
			err = errors.Join(err, gateway.Drop(ctx, generation))
		}
	}
	return err
}

// Cursors implements IMemoryGateway.
func (b Backends) Cursors(ctx context.Context, tenant access.Tenant, generation Generation, sourceIDs []string) (map[string]Cursor, error) {
	gateway, err := b.of(generation)
	if err != nil {
		return nil, err
	}
	return gateway.Cursors(ctx, tenant, generation, sourceIDs)
}

// Apply implements IMemoryGateway.
func (b Backends) Apply(ctx context.Context, tenant access.Tenant, generation Generation, changes []Change) ([]string, error) {
	gateway, err := b.of(generation)
	if err != nil {
		return nil, err
	}
	return gateway.Apply(ctx, tenant, generation, changes)
}

// EmbedNext implements IMemoryGateway.
func (b Backends) EmbedNext(ctx context.Context, generation Generation) (bool, error) {
	gateway, err := b.of(generation)
	if err != nil {
		return false, err
	}
	return gateway.EmbedNext(ctx, generation)
}

// EmbeddingBacklog implements IMemoryGateway.
func (b Backends) EmbeddingBacklog(ctx context.Context, scope OwnerFilter, generation Generation) (Backlog, error) {
	gateway, err := b.of(generation)
	if err != nil {
		return Backlog{}, err
	}
	return gateway.EmbeddingBacklog(ctx, scope, generation)
}

// Search implements IMemoryGateway.
func (b Backends) Search(ctx context.Context, scope OwnerFilter, generation Generation, query Query) (Matches, error) {
	gateway, err := b.of(generation)
	if err != nil {
		return Matches{}, err
	}
	return gateway.Search(ctx, scope, generation, query)
}

// Count implements IMemoryGateway.
func (b Backends) Count(ctx context.Context, scope OwnerFilter, generation Generation) (Counts, error) {
	gateway, err := b.of(generation)
	if err != nil {
		return Counts{}, err
	}
	return gateway.Count(ctx, scope, generation)
}

// Tally implements IMemoryGateway.
func (b Backends) Tally(ctx context.Context, tenant access.Tenant, generation Generation, sourceIDs []string) (map[string]int64, error) {
	gateway, err := b.of(generation)
	if err != nil {
		return nil, err
	}
	return gateway.Tally(ctx, tenant, generation, sourceIDs)
}
