package chatstore

import (
	"cmp"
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
			WITH following AS (
				SELECT seq, role FROM message WHERE ` + chatsql.OwnRowsSQL + ` AND seq >= @seq ORDER BY seq LIMIT 20
			), replies AS (
				SELECT seq FROM following reply
				WHERE role = 'assistant' AND EXISTS (SELECT FROM following WHERE seq = @seq AND role = 'user')
				  AND NOT EXISTS (SELECT FROM following WHERE role = 'user' AND seq > @seq AND seq < reply.seq)
				UNION ALL
				SELECT seq FROM message
				WHERE ` + chatsql.OwnRowsSQL + ` AND parent_seq = @seq AND role = 'assistant'
				  AND EXISTS (SELECT FROM following WHERE seq = @seq AND role = 'user')
			)
			UPDATE message SET memory = false
			WHERE ` + chatsql.OwnRowsSQL + ` AND memory AND seq = ANY (@seq::bigint || ARRAY(SELECT seq FROM replies))
			RETURNING seq, id`
		quotingSQL = `source_chat_id = @chat AND source_seqs && @seqs::bigint[]`
	)
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		log, err := chatsql.LockLog(ctx, tx, tenant, target)
		if err != nil {
			return err
		}
		if log.Chat.Permit(domain.Manage) != nil {
			found, err := selectLocked(ctx, log, domain.Selection{Seqs: []int64{seq}, AllBranches: true, Limit: 1, FirstChars: 1})
			if err != nil || len(found) > 0 && !target.MayChange(log.Chat, found[0].Draft) {
				return cmp.Or[error](err, domain.ErrNotAuthor)
			}
		}
		rows, _ := tx.Query(ctx, forgetSQL, log.Args(pgx.NamedArgs{"seq": seq}))
		forgotten, err := pgx.CollectRows(rows, pgx.RowToStructByPos[chatsql.Changed])
		if err != nil {
			return err
		}
		seqs := []int64{}
		for _, m := range forgotten {
			seqs, ids = append(seqs, m.Seq), append(ids, chatsql.PublicID(chatsql.MessageEntity, m.ID))
		}
		if err := log.Record(ctx, domain.OpForgotten, forgotten...); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, chatsql.ClearNotesSQL(chatsql.HoldersSQL(quotingSQL)), log.Args(pgx.NamedArgs{"seqs": seqs}))
		return err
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
