package chatstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// ChatsThatMayHold implements domain.IForgettingGateway.
func (g *Gateway) ChatsThatMayHold(ctx context.Context, tenant access.Tenant, owner access.Owner, messageID string) ([]string, error) {
	const sql = `
		SELECT 'chat-' || chat_id FROM message WHERE tenant = $1 AND id = $4
		UNION ALL
		SELECT 'chat-' || id FROM chat
		WHERE tenant = $1 AND ` + chatsql.TenantWideSQL + ` AND agent_id = $2 AND user_id = $3 AND archived_at IS NOT NULL`
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[string], sql, tenant, owner.AgentID, owner.UserID, chatsql.Key(chatsql.MessageEntity, messageID))
}

// Forget implements domain.IForgettingGateway.
func (g *Gateway) Forget(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, seq int64) (ids []string, err error) {
	const (
		forgetSQL = `
			WITH target AS (
				SELECT agent_hash, revision FROM chat WHERE tenant = @tenant AND id = @chat
			), following AS (
				SELECT seq, role FROM message
				WHERE tenant = @tenant AND chat_id = @chat AND agent_hash = (SELECT agent_hash FROM target) AND seq >= @seq
				ORDER BY seq LIMIT 20
			), replies AS (
				SELECT seq FROM following reply
				WHERE role = 'assistant' AND EXISTS (SELECT FROM following WHERE seq = @seq AND role = 'user')
				  AND NOT EXISTS (SELECT FROM following WHERE role = 'user' AND seq > @seq AND seq < reply.seq)
			), forgotten AS (
				UPDATE message SET memory = false
				WHERE tenant = @tenant AND chat_id = @chat AND agent_hash = (SELECT agent_hash FROM target) AND memory
				  AND seq = ANY (@seq::bigint || ARRAY(SELECT seq FROM replies))
				RETURNING id, seq
			)
			INSERT INTO forgotten_message (tenant, chat_id, revision, seq, message_id)
			SELECT @tenant, @chat, target.revision + row_number() OVER (ORDER BY seq), seq, forgotten.id FROM forgotten, target
			RETURNING 'message-' || message_id`
		hideSQL = `
			WITH raised AS (
				UPDATE chat SET revision = revision + cardinality(@ids::text[]) WHERE tenant = @tenant AND id = @chat RETURNING *
			)
			SELECT queue_change('chat-' || id, agent_id, user_id, revision, @ids) FROM raised`
		quotingSQL = `source_chat_id = @chat AND source_seqs && ARRAY(SELECT seq FROM forgotten_message WHERE tenant = @tenant AND chat_id = @chat)`
	)
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		if err := lockLiveChat(ctx, tx, tenant, target); err != nil {
			return err
		}
		args := pgx.NamedArgs{"tenant": tenant, "chat": chatsql.Key(chatsql.ChatEntity, target.ChatID), "seq": seq}
		rows, _ := tx.Query(ctx, forgetSQL, args)
		if ids, err = pgx.CollectRows(rows, pgx.RowTo[string]); err != nil || len(ids) == 0 {
			return err
		}
		args["ids"] = ids
		var batch pgx.Batch
		batch.Queue(hideSQL, args)
		batch.Queue(chatsql.ClearNotesSQL(chatsql.HoldersSQL(quotingSQL)), args)
		return tx.SendBatch(ctx, &batch).Close()
	})
	return ids, err
}

// Clear implements domain.IForgettingGateway.
func (g *Gateway) Clear(ctx context.Context, tenant access.Tenant, owner access.Owner, restricted bool) error {
	const (
		ownedSQL = `SELECT id FROM chat WHERE tenant = @tenant AND ` + chatsql.TenantWideSQL + ` AND agent_id = @agent AND user_id = @user`
		clearSQL = `
			UPDATE chat SET cleared_seq = last_seq, revision = revision + 1, reset_revision = revision + 1
			WHERE tenant = @tenant AND id = ANY (ARRAY(` + ownedSQL + `)) AND cleared_seq < last_seq`
		announceSQL = `INSERT INTO removal (tenant, kind, agent_id, user_id) VALUES (@tenant, 'clear', @agent, @user)`
	)
	args := pgx.NamedArgs{"tenant": tenant, "agent": owner.AgentID, "user": owner.UserID}
	batch := g.db.Batch(string(tenant))
	if restricted {
		batch.Queue(chatsql.RestrictedSQL)
	}
	batch.Queue(chatsql.LockWithNotesSQL(ownedSQL), args)
	batch.Queue(clearSQL, args)
	batch.Queue(chatsql.ForgetNotesSQL(`source_chat_id = ANY (ARRAY(`+ownedSQL+`))`), args)
	batch.Queue(announceSQL, args)
	return batch.Send(ctx)
}
