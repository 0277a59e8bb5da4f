package chatstore

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// EditMessage implements domain.IMessageGateway.
func (g *Gateway) EditMessage(
	ctx context.Context, tenant access.Tenant, target domain.ChatTarget, messageID string, edit func(domain.Chat, *domain.Draft) error,
) (edited domain.Message, err error) {
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		log, err := chatsql.LockLog(ctx, tx, tenant, target)
		if err == nil {
			edited, err = editLocked(ctx, log, domain.Selection{MessageID: messageID, Restricted: target.Restricted}, edit)
		}
		return err
	})
	if err != nil {
		return domain.Message{}, err
	}
	one := []domain.Message{edited}
	err = g.addSiblings(ctx, tenant, one)
	return one[0], err
}

// editLocked edits the one message that a selection names, on whichever branch it is.
func editLocked(ctx context.Context, log *chatsql.LockedLog, which domain.Selection, edit func(domain.Chat, *domain.Draft) error) (domain.Message, error) {
	which.AllBranches, which.Limit = true, 1
	found, err := selectLocked(ctx, log, which)
	if err != nil || len(found) == 0 {
		return domain.Message{}, cmp.Or[error](err, domain.ErrMessageNotFound)
	}
	m := found[0]
	if err := edit(log.Chat, &m.Draft); err != nil {
		return m, err
	}
	ops := domain.ChangesBetween(found[0].Draft, m.Draft)
	if len(ops) == 0 {
		return found[0], nil
	}
	m.Draft = m.Edited(ops, time.Now())
	if err := mentionAnew(ctx, log, found[0].Draft, &m); err != nil {
		return m, err
	}
	if err := rewrite(ctx, log, m); err != nil {
		return m, err
	}
	if refused, err := log.HoldFiles(ctx, m, found[0].Content.FileIDs()); err != nil {
		return m, err
	} else if refused != "" {
		return m, apperr.Field("content", "%s", domain.UnknownFile(refused))
	}
	for _, op := range ops {
		if err := followEdit(ctx, log, m, op); err != nil {
			return m, err
		}
	}
	if jsonobject.Equal(found[0].Metadata, m.Metadata) {
		return m, nil
	}
	return m, markRetagged(ctx, log, m.Seq)
}

// markRetagged tells searches, until the index has the edit, that the message's metadata there is out of date.
// The mark is a row of hidden_item that names no item; feedstore's Unindexed reads it.
func markRetagged(ctx context.Context, log *chatsql.LockedLog, seq int64) error {
	const sql = `
		SELECT queue_change('chat-' || id, agent_id, user_id, revision, ARRAY['metadata:' || @seq::bigint])
		FROM chat WHERE tenant = @tenant AND id = @chat`
	_, err := log.Tx.Exec(ctx, sql, log.Args(pgx.NamedArgs{"seq": seq}))
	return err
}

func rewrite(ctx context.Context, log *chatsql.LockedLog, m domain.Message) error {
	const sql = `
		WITH draft AS (
			SELECT * FROM unnest(` + chatsql.DraftArraysSQL + `) AS d (` + chatsql.DraftNamesSQL + `)
		), keyed AS (
			UPDATE message_key SET content_hash = (SELECT content_hash FROM draft)
			WHERE tenant = $18 AND chat_id = $19 AND external_hash = (SELECT external_hash FROM draft)
		)
		UPDATE message SET (status, name, text, metadata, extras, parts, memory) = (
			SELECT status, name, text, NULLIF(metadata, '')::json, NULLIF(extras, '')::json, NULLIF(parts, ''), memory FROM draft)
		WHERE tenant = $18 AND chat_id = $19 AND agent_hash = $20 AND seq = $21`
	var columns chatsql.DraftColumns
	columns.Add(chatsql.Key(chatsql.MessageEntity, m.ID), m.Draft)
	_, err := log.Tx.Exec(ctx, sql, columns.Args(log.Tenant, chatsql.Key(chatsql.ChatEntity, m.ChatID), chatsql.AgentHash(log.Chat.AgentID), m.Seq)...)
	return err
}

// These two queue work on the score of the last rating of message @seq that the log of changes has.
const (
	lastRatingSQL  = ` FROM message_change WHERE tenant = @tenant AND chat_id = @chat AND seq = @seq AND seq > 0 AND op = 'rated'`
	scoreTaskSQL   = `INSERT INTO score_task (tenant, chat_id, revision, seq, removals) SELECT tenant, chat_id, revision, seq, `
	sendScoreSQL   = scoreTaskSQL + `0` + lastRatingSQL
	removeScoreSQL = scoreTaskSQL + `2` + lastRatingSQL + `
		ON CONFLICT (tenant, chat_id, revision) DO UPDATE SET removals = excluded.removals, due_at = excluded.due_at`
)

// followEdit records one change to a message, and brings what was derived from the message into line.
func followEdit(ctx context.Context, log *chatsql.LockedLog, m domain.Message, op domain.ChangeOp) error {
	// To facts and traces, text that is replaced is a message that is deleted.
	const announceSQL = `
		INSERT INTO removal (tenant, kind, agent_id, user_id, chat_id, message_id, trace_id)
		SELECT tenant, 'message', agent_id, user_id, id, @id, @trace FROM chat WHERE tenant = @tenant AND id = @chat`
	changed := chatsql.Changed{Seq: m.Seq, ID: chatsql.Key(chatsql.MessageEntity, m.ID)}
	args := log.Args(pgx.NamedArgs{"seq": m.Seq, "id": changed.ID, "trace": m.TraceID})
	scored := op == domain.OpRated && m.TraceID != ""
	if scored {
		if _, err := log.Tx.Exec(ctx, removeScoreSQL, args); err != nil {
			return err
		}
	}
	if err := log.Record(ctx, op, changed); err != nil {
		return err
	}
	var batch pgx.Batch
	switch op {
	case domain.OpReplaced:
		if err := chatsql.DeleteNotes(ctx, log.Tx, log.Tenant, chatsql.QuotesMessageSQL, args); err != nil {
			return err
		}
		batch.Queue(chatsql.DeleteDerivedSQL, args)
		batch.Queue(announceSQL, args)
	case domain.OpExcluded:
		batch.Queue(chatsql.ClearNotesSQL(chatsql.HoldersSQL(chatsql.QuotesMessageSQL)), args)
	}
	if scored && m.Feedback != nil {
		batch.Queue(sendScoreSQL, args)
	}
	if op.Adds() && op != domain.OpEdited && m.Role == domain.RoleUser {
		queueRereading(&batch, log, m.Seq, m.Seq)
	}
	return log.Tx.SendBatch(ctx, &batch).Close()
}

// queueRereading has extraction read some messages again, if the user said any of them.
func queueRereading(batch *pgx.Batch, log *chatsql.LockedLog, first, last int64) {
	const sql = `
		WITH unread AS (
			INSERT INTO unread_range AS u (tenant, chat_id, after_seq, through_seq, changed)
			SELECT @tenant, @chat, @first::bigint - 1, @last, true
			WHERE EXISTS (
				SELECT FROM message
				WHERE ` + chatsql.OwnRowsSQL + ` AND seq BETWEEN @first AND @last AND role = 'user' AND is_indexed(kind, role, memory, off_branch))
			ON CONFLICT (tenant, chat_id, through_seq) DO UPDATE SET after_seq = least(u.after_seq, excluded.after_seq), changed = true
			RETURNING tenant, chat_id
		)
		INSERT INTO chat_job AS j (tenant, chat_id, kind) SELECT tenant, chat_id, 'extraction' FROM unread` + chatsql.MergeJobSQL
	if log.Chat.Memory {
		batch.Queue(sql, log.Args(pgx.NamedArgs{"first": first, "last": last}))
	}
}
