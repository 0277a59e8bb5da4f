package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// settleNotes ties the hand-off notes that a batch has written to their sources. It then treats
// each as if it had been here all along: deleted, or out of memory, if what it quotes is.
func (p *importPlan) settleNotes(ctx context.Context, tx pgx.Tx) error {
	const (
		// The lock keeps a delete in the source from missing a note that is not yet committed.
		linkSQL = `
			INSERT INTO handoff_note (tenant, chat_id, source_chat_id, source_seqs)
			SELECT @tenant, @chat, id, @seqs FROM chat
			WHERE tenant = @tenant AND id = ANY (@source::uuid || ARRAY(SELECT chat_id FROM chat_origin WHERE tenant = @tenant AND origin_hash = @origin))
			  AND id < @chat AND user_id || '' = @user
			ORDER BY id DESC
			LIMIT 1
			FOR SHARE
			ON CONFLICT DO NOTHING`
		staleSQL = `
			SELECT WHERE coalesce(
				(SELECT EXISTS (SELECT FROM deleted_message WHERE tenant = @tenant AND chat_id = n.source_chat_id AND seq = ANY (n.source_seqs))
				 FROM handoff_note n WHERE tenant = @tenant AND n.chat_id = @chat),
				EXISTS (SELECT FROM deleted_chat WHERE tenant = @tenant AND user_hash = @userHash AND external_hash = @origin))`
	)
	var (
		links, deletes   pgx.Batch
		holders, cleared [][16]byte
	)
	for _, target := range p.targets {
		if !target.fresh && target.clearedSeq > target.before.clearedSeq {
			cleared = append(cleared, target.id)
		}
		if target.note == nil {
			continue
		}
		holders = append(holders, target.id)
		args := pgx.NamedArgs{
			"tenant": p.tenant, "chat": target.id, "user": target.record.UserID, "userHash": hash(target.record.UserID),
			"source": key(chatEntity, target.note.ChatID), "origin": originHash(target.note.ChatID), "seqs": target.note.Seqs,
		}
		links.Queue(linkSQL, args)
		links.Queue(staleSQL, args).Query(forEach(func() {
			deletes.Queue(deleteMessageSQL, noteArgs(p.tenant, target.id))
			p.report.Messages.Stored--
			p.report.Messages.Deleted++
		}))
	}
	if len(holders)+len(cleared) == 0 {
		return nil
	}
	links.Queue(forgetNotesSQL(`chat_id = ANY (@chats)`), pgx.NamedArgs{"tenant": p.tenant, "chats": holders})
	links.Queue(forgetNotesSQL(`source_chat_id = ANY (@chats)`), pgx.NamedArgs{"tenant": p.tenant, "chats": cleared})
	if err := tx.SendBatch(ctx, &links).Close(); err != nil || deletes.Len() == 0 {
		return err
	}
	return tx.SendBatch(ctx, &deletes).Close()
}
