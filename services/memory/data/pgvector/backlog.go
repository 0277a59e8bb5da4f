package pgvector

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// failedAfter is how many failures in a row make a source count as failed.
const failedAfter = 3

// EmbeddingBacklog counts the sources that have passages without a vector.
func (g *Gateway) EmbeddingBacklog(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation) (domain.Backlog, error) {
	const countsSQL = `
		SELECT count(*), count(*) FILTER (WHERE attempts >= %d), coalesce(now() - min(since), '0')
		FROM (%s) AS covered,
		     LATERAL (SELECT attempts, since FROM embedding_backlog WHERE tenant = $2 AND scope = covered.id OFFSET 0) AS waiting
		WHERE covered.first_waiting IS NOT NULL`
	scopes, args := covered(`id, first_waiting`, scope, generation)
	sql := fmt.Sprintf(countsSQL, failedAfter, scopes)
	if scope.Tenant == "" {
		sql, args = `SELECT * FROM total_embedding_backlog($1, $2)`, []any{generation.ID, failedAfter}
	}
	var backlog domain.Backlog
	batch := g.batch(scope.Tenant)
	batch.Queue(sql, args...).QueryRow(func(row pgx.Row) error {
		return row.Scan(&backlog.Pending, &backlog.Failed, &backlog.Oldest)
	})
	if err := batch.Send(ctx); err != nil {
		return domain.Backlog{}, fmt.Errorf("count the embedding backlog: %w", err)
	}
	return backlog, nil
}

// queueBacklog enters a source whose new documents need vectors. Its priority is the number of their
// passages, plus the scope's other waiting sources, so that no user's flood holds up another's line.
func (w *writer) queueBacklog(batch *pgx.Batch, scope int64, source string, documents []document) {
	const sql = `
		INSERT INTO embedding_backlog AS b (tenant, generation, scope, source, priority)
		SELECT $1, $2, $3, $4, $5 + count(*)
		FROM (SELECT FROM embedding_backlog WHERE tenant = $1 AND scope = $3 AND source <> $4 LIMIT 100) AS others
		ON CONFLICT (tenant, scope, source) DO UPDATE
		SET priority = least(b.priority, excluded.priority),
		    due_at   = CASE WHEN b.claimed THEN b.due_at ELSE least(b.due_at, now()) END`
	passages := 0
	for i := range documents {
		passages += len(documents[i].passages)
	}
	if passages > 0 {
		batch.Queue(sql, w.tenant, w.generation, scope, source, passages)
	}
}

// queueBacklogExit takes a source off the backlog if none of its passages waits any more.
func (w *writer) queueBacklogExit(batch *pgx.Batch, scope int64, source string) {
	const sql = `
		DELETE FROM embedding_backlog
		WHERE tenant = $1 AND scope = $2 AND source = $3
		  AND NOT EXISTS (SELECT FROM passage WHERE tenant || '' = $1 AND waiting_source = $3 AND scope = $2)`
	batch.Queue(sql, w.tenant, scope, source)
}

// queueFirstWaiting updates the scope's first_waiting. New passages, if any, start at the ordinal.
func (w *writer) queueFirstWaiting(batch *pgx.Batch, o owner, ordinal int32) {
	const sql = `
		UPDATE scope
		SET first_waiting = CASE
			WHEN EXISTS (SELECT FROM embedding_backlog b WHERE b.tenant = $2 AND b.scope = scope.id) THEN least(first_waiting, $5)
		END
		WHERE generation = $1 AND tenant = $2 AND agent_key = $3 AND user_key = $4`
	batch.Queue(sql, w.generation, w.tenant, o.agent, o.user, ordinal)
}
