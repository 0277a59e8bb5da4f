// Package backends sends each call to the backend of its generation, so that one backend can answer
// searches while another fills.
package backends

import (
	"context"
	"errors"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// Gateway is a domain.IMemoryGateway that holds one gateway for each backend.
type Gateway map[domain.Backend]domain.IMemoryGateway

func (g Gateway) of(generation domain.Generation) (domain.IMemoryGateway, error) {
	if gateway, ok := g[generation.Backend]; ok {
		return gateway, nil
	}
	return nil, domain.ErrNoGeneration.Saying("The index is in the backend %q, which this release does not have.", generation.Backend)
}

// Prepare implements domain.IMemoryGateway.
func (g Gateway) Prepare(ctx context.Context, generation domain.Generation) error {
	gateway, err := g.of(generation)
	if err != nil {
		return err
	}
	return gateway.Prepare(ctx, generation)
}

// Drop implements domain.IMemoryGateway. If the generation's backend is unknown, it tries every one.
func (g Gateway) Drop(ctx context.Context, generation domain.Generation) (err error) {
	for backend, gateway := range g {
		if generation.Backend == backend || generation.Backend == "" {
			err = errors.Join(err, gateway.Drop(ctx, generation))
		}
	}
	return err
}

// Cursors implements domain.IMemoryGateway.
func (g Gateway) Cursors(ctx context.Context, tenant access.Tenant, generation domain.Generation, sourceIDs []string) (map[string]domain.Cursor, error) {
	gateway, err := g.of(generation)
	if err != nil {
		return nil, err
	}
	return gateway.Cursors(ctx, tenant, generation, sourceIDs)
}

// Apply implements domain.IMemoryGateway.
func (g Gateway) Apply(ctx context.Context, tenant access.Tenant, generation domain.Generation, changes []domain.Change) ([]string, error) {
	gateway, err := g.of(generation)
	if err != nil {
		return nil, err
	}
	return gateway.Apply(ctx, tenant, generation, changes)
}

// EmbedNext implements domain.IMemoryGateway.
func (g Gateway) EmbedNext(ctx context.Context, generation domain.Generation) (bool, error) {
	gateway, err := g.of(generation)
	if err != nil {
		return false, err
	}
	return gateway.EmbedNext(ctx, generation)
}

// EmbeddingBacklog implements domain.IMemoryGateway.
func (g Gateway) EmbeddingBacklog(ctx context.Context, owners domain.OwnerFilter, generation domain.Generation) (domain.Backlog, error) {
	gateway, err := g.of(generation)
	if err != nil {
		return domain.Backlog{}, err
	}
	return gateway.EmbeddingBacklog(ctx, owners, generation)
}

// Search implements domain.IMemoryGateway.
func (g Gateway) Search(ctx context.Context, owners domain.OwnerFilter, generation domain.Generation, query domain.Query) (domain.Matches, error) {
	gateway, err := g.of(generation)
	if err != nil {
		return domain.Matches{}, err
	}
	return gateway.Search(ctx, owners, generation, query)
}

// Count implements domain.IMemoryGateway.
func (g Gateway) Count(ctx context.Context, owners domain.OwnerFilter, generation domain.Generation) (domain.Counts, error) {
	gateway, err := g.of(generation)
	if err != nil {
		return domain.Counts{}, err
	}
	return gateway.Count(ctx, owners, generation)
}

// Tally implements domain.IMemoryGateway.
func (g Gateway) Tally(ctx context.Context, tenant access.Tenant, generation domain.Generation, sourceIDs []string) (map[string]int64, error) {
	gateway, err := g.of(generation)
	if err != nil {
		return nil, err
	}
	return gateway.Tally(ctx, tenant, generation, sourceIDs)
}
