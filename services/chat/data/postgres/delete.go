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
		return deleteNotes(ctx, tx, tenant, quotesMessageSQL, args)
	})
}

// quotesMessageSQL is the condition on handoff_note for the notes that quote message @seq of chat @chat.
const quotesMessageSQL = `source_chat_id = @chat AND @seq = ANY (source_seqs)`

// lockLiveChat takes the lock of a chat whose log is in the database.
func lockLiveChat(ctx context.Context, tx pgx.Tx, tenant access.Tenant, target domain.Target) error {
	chat, err := lockChat(ctx, tx, tenant, target)
	if err == nil && chat.Archived() {
		return domain.ArchivedError{ChatID: chat.ID}
	}
	return err
}

// burySQL leaves tombstones for the messages in gone, after the revision in target.
const burySQL = `buried AS (
		INSERT INTO deleted_message (tenant, chat_id, revision, seq, message_id)
		SELECT @tenant, @chat, target.revision + row_number() OVER (), gone.seq, gone.id FROM gone, target
	), unkeyed AS (
		UPDATE message_key SET content_hash = NULL
		WHERE tenant = @tenant AND chat_id = @chat AND external_hash = ANY (ARRAY(SELECT sha256(convert_to(external_id, 'UTF8')) FROM gone))
	)`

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
	), ` + burySQL + `, unlinked AS (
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
// selects, and the notes that quote those.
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
		if err := deleteNotes(ctx, tx, tenant, quotesMessageSQL, noteArgs(tenant, holder.ID)); err != nil {
			return err
		}
	}
	return nil
}

// DeleteChat implements domain.IChatGateway.
func (g *ChatGateway) DeleteChat(ctx context.Context, tenant access.Tenant, target domain.Target) error {
	const rememberSQL = `
		INSERT INTO deleted_chat (tenant, user_hash, agent_hash, external_hash)
		SELECT $4, $1, $2, known_as
		FROM unnest($3::bytea || ARRAY(SELECT origin_hash FROM chat_origin WHERE tenant = $4 AND chat_id = $5)) AS known_as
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
		batch.Queue(rememberSQL, hash(chat.UserID), hash(chat.AgentID), hash(chat.ExternalID), tenant, id)
		switch keep, err := keepsOperatorsEntries(ctx, tx, tenant, target, chat); {
		case err != nil:
			return err
		case keep:
			batch.Queue(deleteForUserSQL, chatArgs(tenant, id))
		default:
			batch.Queue(discardChatsSQL(`ARRAY[@chat::uuid]`), chatArgs(tenant, id))
			queueDeleteLog(&batch, tenant, id, agentHash(chat.AgentID))
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// keepsOperatorsEntries reports whether a chat holds entries that the target's caller may not delete.
func keepsOperatorsEntries(ctx context.Context, tx pgx.Tx, tenant access.Tenant, target domain.Target, chat domain.Chat) (keep bool, err error) {
	switch {
	case !target.Restricted:
	case chat.Archived():
		err = domain.ArchivedError{ChatID: chat.ID}
	default:
		err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM message WHERE `+inLogSQL+` AND `+operatorsSQL+`)`, targetArgs(tenant, target)).Scan(&keep)
	}
	return keep, err
}

// deleteForUserSQL deletes all of the locked chat @chat but the operator's entries. To other stores the chat is gone.
const deleteForUserSQL = `
	WITH target AS (
		SELECT agent_id, user_id, revision FROM chat WHERE tenant = @tenant AND id = @chat
	), gone AS (
		DELETE FROM message WHERE ` + inLogSQL + ` AND NOT ` + operatorsSQL + ` RETURNING id, seq, external_id
	), ` + burySQL + `, unlinked AS (
		DELETE FROM handoff_note WHERE tenant = @tenant AND chat_id = @chat
	), cancelled AS (
		UPDATE chat_lease SET cancelled = true WHERE tenant = @tenant AND chat_id = @chat
	), announced AS (
		INSERT INTO removal (tenant, kind, agent_id, user_id, chat_id) SELECT @tenant, 'chat', agent_id, user_id, @chat FROM target
	)
	UPDATE chat SET
		deleted_by_user = true, memory = false, title = '', title_seq = 0, external_id = '', external_hash = NULL,
		message_count   = message_count - (SELECT count(*) FROM gone),
		revision        = revision + (SELECT count(*) FROM gone) + 1,
		reset_revision  = revision + (SELECT count(*) FROM gone) + 1
	WHERE tenant = @tenant AND id = @chat`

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
