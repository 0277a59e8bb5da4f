package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

// SetEndings implements domain.IEndingGateway.
func (g *Gateway) SetEndings(ctx context.Context, tenant access.Tenant, endings domain.Endings) error {
	chat := chatKey(endings.ChatID)
	batch := g.db.Batch(string(tenant))
	batch.Queue(`DELETE FROM chat_ending WHERE tenant = $1 AND chat_id = $2`, tenant, chat)
	batch.Queue(`
		INSERT INTO chat_ending (tenant, chat_id, digest)
		SELECT tenant, id, digest FROM chat, unnest($3::integer[]) AS digest
		WHERE tenant = $1 AND id = $2 AND NOT deleted_by_user FOR KEY SHARE OF chat
		ON CONFLICT DO NOTHING`, tenant, chat, endings.Digests)
	return batch.Send(ctx)
}

// ChatsByEnding implements domain.IEndingGateway.
func (g *Gateway) ChatsByEnding(ctx context.Context, tenant access.Tenant, query domain.EndingQuery) ([]string, error) {
	const sql = `
		SELECT 'chat-' || e.chat_id
		FROM unnest($4::integer[]) WITH ORDINALITY AS wanted (digest, place),
		LATERAL (SELECT chat_id, set_at FROM chat_ending WHERE tenant = $1 AND digest = wanted.digest ORDER BY set_at DESC LIMIT $5) e
		WHERE (SELECT agent_id = $2 AND user_id = $3 FROM chat WHERE tenant = $1 AND id = e.chat_id)
		GROUP BY e.chat_id
		ORDER BY min(place), max(set_at) DESC
		LIMIT $5`
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[string], sql, tenant, query.Owner.AgentID, query.Owner.UserID, query.Digests, query.Limit)
}
