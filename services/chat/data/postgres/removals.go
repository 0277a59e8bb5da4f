package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Clear implements domain.IChatGateway.
func (g *ChatGateway) Clear(ctx context.Context, tenant access.Tenant, owner access.Owner, restricted bool) error {
	const (
		ownedSQL = `SELECT id FROM chat WHERE tenant = @tenant AND ` + tenantWideSQL + ` AND agent_id = @agent AND user_id = @user`
		clearSQL = `
			UPDATE chat SET cleared_seq = last_seq, revision = revision + 1, reset_revision = revision + 1
			WHERE tenant = @tenant AND id = ANY (ARRAY(` + ownedSQL + `)) AND cleared_seq < last_seq`
		announceSQL = `INSERT INTO removal (tenant, kind, agent_id, user_id) VALUES (@tenant, 'clear', @agent, @user)`
	)
	args := pgx.NamedArgs{"tenant": tenant, "agent": owner.AgentID, "user": owner.UserID}
	batch := g.db.Batch(string(tenant))
	if restricted {
		batch.Queue(restrictedSQL)
	}
	batch.Queue(lockWithNotesSQL(ownedSQL), args)
	batch.Queue(clearSQL, args)
	batch.Queue(forgetNotesSQL(`source_chat_id = ANY (ARRAY(`+ownedSQL+`))`), args)
	batch.Queue(announceSQL, args)
	return batch.Send(ctx)
}

// ClaimRemovals implements domain.IChatGateway.
func (g *ChatGateway) ClaimRemovals(ctx context.Context, claim domain.RemovalClaim) ([]domain.Removal, error) {
	const sql = `
		SELECT id, tenant, kind, agent_id, user_id, chat_id, message_id, trace_id, removed_at
		FROM claim_removals($1, $2, $3, $4)
		ORDER BY id`
	return postgres.Collect(ctx, g.db, postgres.NoTenant, func(row pgx.CollectableRow) (r domain.Removal, err error) {
		var chat, message pgtype.UUID
		err = row.Scan(&r.ID, &r.Tenant, &r.Kind, &r.AgentID, &r.UserID, &chat, &message, &r.TraceID, &r.RemovedAt)
		if chat.Valid {
			r.ChatID = publicID(chatEntity, chat.Bytes)
		}
		if message.Valid {
			r.MessageID, r.StoredAt = publicID(messageEntity, message.Bytes), mintedAt(message.Bytes)
		}
		return r, err
	}, sql, claim.Consumer, claim.Note, claim.Limit, claim.Lease)
}

// SettleRemovals implements domain.IChatGateway.
func (g *ChatGateway) SettleRemovals(ctx context.Context, settlement domain.Settlement) error {
	_, err := g.db.Exec(ctx, `SELECT settle_removals($1, $2, $3)`, settlement.Consumer, settlement.IDs, settlement.Failure)
	return err
}
