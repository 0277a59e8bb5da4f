package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// DeleteMessage implements domain.IChatGateway.
func (g *ChatGateway) DeleteMessage(ctx context.Context, tenant access.Tenant, target domain.Target, messageID string) error {
	return g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, indexPlansSQL); err != nil {
			return err
		}
		if err := lockLiveChat(ctx, tx, tenant, target); err != nil {
			return err
		}
		args := targetArgs(tenant, target)
		args["id"] = key(messageEntity, messageID)
		var seq int64
		if err := tx.QueryRow(ctx, seqOfMessageSQL, args).Scan(&seq); err != nil {
			return orMissing(err, domain.ErrMessageNotFound)
		}
		args["seq"] = seq
		if _, err := tx.Exec(ctx, deleteMessageSQL, args); err != nil {
			return err
		}
		return deleteNotes(ctx, tx, tenant, `source_chat_id = @chat AND @seq = ANY (source_seqs)`, args)
	})
}

// lockLiveChat takes the lock of a chat whose log is in the database.
func lockLiveChat(ctx context.Context, tx pgx.Tx, tenant access.Tenant, target domain.Target) error {
	chat, err := lockChat(ctx, tx, tenant, target)
	if err == nil && chat.Archived() {
		return domain.ArchivedError{ChatID: chat.ID}
	}
	return err
}

// deleteMessageSQL deletes message @seq of the locked chat @chat, with the summaries
// that cover it. A summary is made from the one before, so those go with it too.
const deleteMessageSQL = `
	WITH target AS (
		SELECT agent_id, user_id, agent_hash, revision FROM chat WHERE tenant = @tenant AND id = @chat
	), covering AS (
		SELECT seq FROM message
		WHERE tenant = @tenant AND chat_id = @chat AND agent_hash = (SELECT agent_hash FROM target) AND seq > @seq
		  AND kind <> 'message' AND covers_seq >= (
			SELECT coalesce(covers_seq, seq) FROM message
			WHERE tenant = @tenant AND chat_id = @chat AND agent_hash = (SELECT agent_hash FROM target) AND seq = @seq)
	), gone AS (
		DELETE FROM message
		WHERE tenant = @tenant AND chat_id = @chat AND agent_hash = (SELECT agent_hash FROM target)
		  AND seq = ANY (@seq::bigint || ARRAY(SELECT seq FROM covering))
		RETURNING id, seq, external_id, trace_id
	), buried AS (
		INSERT INTO deleted_message (tenant, chat_id, revision, seq, message_id)
		SELECT @tenant, @chat, target.revision + row_number() OVER (), gone.seq, gone.id FROM gone, target
	), unkeyed AS (
		UPDATE message_key SET content_hash = NULL
		WHERE tenant = @tenant AND chat_id = @chat AND external_hash = ANY (ARRAY(SELECT sha256(convert_to(external_id, 'UTF8')) FROM gone))
	), unlinked AS (
		DELETE FROM handoff_note WHERE tenant = @tenant AND chat_id = @chat AND @seq = 1
	), announced AS (
		INSERT INTO removal (tenant, kind, agent_id, user_id, chat_id, message_id, trace_id)
		SELECT @tenant, 'message', target.agent_id, target.user_id, @chat, gone.id, gone.trace_id FROM gone, target
	)
	UPDATE chat SET
		message_count = message_count - (SELECT count(*) FROM gone),
		revision      = revision + (SELECT count(*) FROM gone),
		title         = CASE WHEN title_seq = @seq THEN '' ELSE title END,
		title_seq     = CASE WHEN title_seq = @seq THEN 0 ELSE title_seq END
	WHERE tenant = @tenant AND id = @chat`

// noteArgs makes deleteMessageSQL delete a chat's hand-off note.
func noteArgs(tenant access.Tenant, holder [16]byte) pgx.NamedArgs {
	return pgx.NamedArgs{"tenant": tenant, "chat": holder, "seq": 1}
}

// deleteNotes deletes the hand-off notes that a condition on handoff_note
// selects. A note's chat is newer than its source, so locks are taken in one order.
func deleteNotes(ctx context.Context, tx pgx.Tx, tenant access.Tenant, condition string, args pgx.NamedArgs) error {
	rows, _ := tx.Query(ctx, `
		SELECT id, archived_at IS NOT NULL FROM chat
		WHERE tenant = @tenant AND id = ANY (ARRAY(SELECT chat_id FROM handoff_note WHERE tenant = @tenant AND `+condition+`))
		ORDER BY id
		FOR NO KEY UPDATE`, args)
	holders, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		ID       [16]byte
		Archived bool
	}])
	if err != nil {
		return err
	}
	for _, holder := range holders {
		if holder.Archived {
			return domain.ArchivedError{ChatID: publicID(chatEntity, holder.ID)}
		}
		if _, err := tx.Exec(ctx, deleteMessageSQL, noteArgs(tenant, holder.ID)); err != nil {
			return err
		}
	}
	return nil
}

// DeleteChat implements domain.IChatGateway.
func (g *ChatGateway) DeleteChat(ctx context.Context, tenant access.Tenant, target domain.Target) error {
	const rememberSQL = `
		INSERT INTO deleted_chat (tenant, user_hash, agent_hash, external_hash)
		SELECT $6, $1, $2, known_as
		FROM unnest(ARRAY[$3::bytea, $4::bytea] || ARRAY(SELECT origin_hash FROM chat_origin WHERE tenant = $6 AND chat_id = $5)) AS known_as
		WHERE known_as IS NOT NULL
		ON CONFLICT DO NOTHING`
	return g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		chat, err := lockChat(ctx, tx, tenant, target)
		if err != nil {
			return err
		}
		id := key(chatEntity, chat.ID)
		if err := deleteNotes(ctx, tx, tenant, `source_chat_id = @chat`, chatArgs(tenant, id)); err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(rememberSQL, hash(chat.UserID), hash(chat.AgentID), hash(chat.ExternalID), originHash(chat.ID), id, tenant)
		batch.Queue(discardChatsSQL(`ARRAY[@chat::uuid]`), chatArgs(tenant, id))
		queueDeleteLog(&batch, tenant, id, agentHash(chat.AgentID))
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// discardChatsSQL deletes the locked chats in an SQL array of ids, but for their logs, which nothing can reach afterwards.
func discardChatsSQL(ids string) string {
	return `
		WITH gone AS (
			DELETE FROM chat WHERE tenant = @tenant AND id = ANY (` + ids + `) RETURNING id, agent_id, user_id
		), cancelled AS (
			UPDATE chat_lease SET cancelled = true WHERE tenant = @tenant AND chat_id = ANY (` + ids + `)
		), discarded AS (
			UPDATE archive_object SET state = 'discarded' WHERE tenant = @tenant AND chat_id = ANY (` + ids + `) AND state = 'live'
		)
		INSERT INTO removal (tenant, kind, agent_id, user_id, chat_id)
		SELECT @tenant, 'chat', agent_id, user_id, id FROM gone`
}

func queueDeleteLog(batch *pgx.Batch, tenant access.Tenant, chatID [16]byte, agentHash int32) {
	batch.Queue(`DELETE FROM message WHERE tenant = $1 AND chat_id = $2 AND agent_hash = $3`, tenant, chatID, agentHash)
	batch.Queue(`DELETE FROM message_key WHERE tenant = $1 AND chat_id = $2`, tenant, chatID)
}
