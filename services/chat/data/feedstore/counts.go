package feedstore

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// CountSources implements domain.IFeedGateway.
func (g *Gateway) CountSources(ctx context.Context, query domain.SourceCountQuery) (domain.SourceCounts, error) {
	last := domain.SourcePosition{Key: uuid.Nil.String()}
	if query.After != nil {
		last = *query.After
	}
	sources, err := postgres.Collect(ctx, g.db, postgres.NoTenant, func(row pgx.CollectableRow) (s domain.CountedSource, err error) {
		err = row.Scan(&s.Tenant, &last.Key, &s.SourceID, &s.Revision, &s.Items, &s.Pending)
		last.Tenant = s.Tenant
		return s, err
	}, `SELECT * FROM count_sources($1, $2, $3, $4)`, query.GenerationID, last.Tenant, last.Key, query.Limit)
	if len(sources) < query.Limit {
		return domain.SourceCounts{Sources: sources}, err
	}
	return domain.SourceCounts{Sources: sources, Next: &last}, err
}

// Requeue implements domain.IFeedGateway.
func (g *Gateway) Requeue(ctx context.Context, tenant access.Tenant, generationID string, sourceIDs []string) error {
	const sql = `
		INSERT INTO pending_change (tenant, generation, source_id, agent_id, user_id, revision, bulk)
		SELECT $3, g.id, $2, coalesce(s.agent_id, ''), coalesce(s.user_id, ''), coalesce(s.revision, 0), true
		FROM index_generation g
		LEFT JOIN change_source s ON s.tenant = $3 AND s.id = right($2::text, 36)::uuid AND s.source_id = $2
		WHERE g.id = $1
		ON CONFLICT DO NOTHING`
	return g.separately(ctx, tenant, len(sourceIDs), func(batch *pgx.Batch, i int) { batch.Queue(sql, generationID, sourceIDs[i], tenant) })
}
