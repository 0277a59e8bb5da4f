package feedstore

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// ClaimRemovals implements domain.IRemovalGateway.
func (g *Gateway) ClaimRemovals(ctx context.Context, claim domain.RemovalClaim) ([]domain.Removal, error) {
	const sql = `
		SELECT id, tenant, kind, agent_id, user_id, chat_id, message_id, trace_id, removed_at
		FROM claim_removals($1, $2, $3, $4)
		ORDER BY id`
	return postgres.Collect(ctx, g.db, postgres.NoTenant, func(row pgx.CollectableRow) (r domain.Removal, err error) {
		var chat, message pgtype.UUID
		err = row.Scan(&r.ID, &r.Tenant, &r.Kind, &r.AgentID, &r.UserID, &chat, &message, &r.TraceID, &r.RemovedAt)
		if chat.Valid {
			r.ChatID = chatsql.PublicID(chatsql.ChatEntity, chat.Bytes)
		}
		if message.Valid {
			r.MessageID, r.StoredAt = chatsql.PublicID(chatsql.MessageEntity, message.Bytes), chatsql.MintedAt(message.Bytes)
		}
		return r, err
	}, sql, claim.Consumer, claim.Note, claim.Limit, claim.Lease)
}

// SettleRemovals implements domain.IRemovalGateway.
func (g *Gateway) SettleRemovals(ctx context.Context, ack domain.RemovalAck) error {
	_, err := g.db.Exec(ctx, `SELECT settle_removals($1, $2, $3)`, ack.Consumer, ack.IDs, ack.Failure)
	return err
}
