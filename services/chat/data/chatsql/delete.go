package chatsql

import (
	"context"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// BurySQL leaves tombstones for the messages in gone, after the revision in target.
const BurySQL = `buried AS (
		INSERT INTO deleted_message (tenant, chat_id, revision, seq, message_id)
		SELECT @tenant, @chat, target.revision + row_number() OVER (), gone.seq, gone.id FROM gone, target
	), unkeyed AS (
		UPDATE message_key SET content_hash = NULL
		WHERE tenant = @tenant AND chat_id = @chat AND external_hash = ANY (ARRAY(SELECT sha256(convert_to(external_id, 'UTF8')) FROM gone))
	)`

// DeleteMessageSQL deletes message @seq of the locked chat @chat, with what was derived from it in that chat.
const DeleteMessageSQL = `WITH doomed AS (SELECT @seq::bigint AS seq), ` + deleteDerivedSQL

// DeleteDerivedSQL is DeleteMessageSQL but for the message itself.
const DeleteDerivedSQL = `WITH doomed AS (SELECT @seq::bigint AS seq WHERE false), ` + deleteDerivedSQL

// deleteDerivedSQL deletes the summaries that cover message @seq. A summary is made from the one before, so those go with it too.
const deleteDerivedSQL = `target AS (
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
		  AND seq = ANY (ARRAY(SELECT seq FROM doomed UNION ALL SELECT seq FROM covering))
		RETURNING id, seq, external_id, trace_id
	), ` + BurySQL + `, unlinked AS (
		DELETE FROM handoff_note WHERE tenant = @tenant AND chat_id = @chat AND 1 IN (SELECT seq FROM doomed)
	), unmentioned AS (
		DELETE FROM mention WHERE tenant = @tenant AND chat_id = @chat AND seq = ANY (ARRAY(SELECT seq FROM gone))
	), unpaused AS (
		-- The state of a paused turn may hold the message, or repeat it.
		DELETE FROM paused_turn WHERE tenant = @tenant AND chat_id = @chat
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

// DiscardChatsSQL deletes the locked chats in an SQL array of ids, but for their logs, which nothing can reach afterwards.
func DiscardChatsSQL(ids string) string {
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

// QueueDeleteLog queues the deletion of all of a chat's messages.
func QueueDeleteLog(batch *pgx.Batch, tenant access.Tenant, chatID [16]byte, agentHash int32) {
	batch.Queue(`DELETE FROM message WHERE tenant = $1 AND chat_id = $2 AND agent_hash = $3`, tenant, chatID, agentHash)
	batch.Queue(`DELETE FROM message_key WHERE tenant = $1 AND chat_id = $2`, tenant, chatID)
}

// Delete deletes a message, with all that was derived from it in any chat.
func (l *LockedLog) Delete(ctx context.Context, seq int64) error {
	if err := l.Unlink(ctx, seq); err != nil {
		return err
	}
	args := l.Args(pgx.NamedArgs{"seq": seq})
	if _, err := l.Tx.Exec(ctx, DeleteMessageSQL, args); err != nil {
		return err
	}
	return DeleteNotes(ctx, l.Tx, l.Tenant, QuotesMessageSQL, args)
}
