package transferstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// importedNote is a hand-off note that came from a file.
type importedNote struct {
	Holder [16]byte
	UserID string
	Source domain.HandoffSource
}

// settleNotes ties imported hand-off notes to their sources, whichever of the two the batch has brought.
// It then treats each as if it had been here all along: deleted, or out of memory, if what it quotes is.
func (p *importPlan) settleNotes(ctx context.Context, tx pgx.Tx) error {
	const (
		insertSQL = `
			INSERT INTO handoff_note (tenant, chat_id, source_seqs, source, source_hash) VALUES ($1, $2, '{}', $3, $4)
			ON CONFLICT DO NOTHING`
		concernedSQL = `
			SELECT chat_id, (SELECT user_id FROM chat WHERE tenant = $1 AND id = n.chat_id), source
			FROM handoff_note n WHERE tenant = $1 AND source_hash = ANY ($2)`
	)
	var (
		batch   pgx.Batch
		names   [][]byte
		cleared [][16]byte
		notes   []importedNote
		added   = map[[16]byte]bool{}
	)
	for _, target := range p.targets {
		names = append(names, chatsql.Hash(target.record.ExternalID), target.record.OriginHash, domain.OriginHash(target.record.ID))
		if !target.fresh && target.clearedSeq > target.before.clearedSeq {
			cleared = append(cleared, target.id)
		}
		if target.note != nil {
			name := chatsql.OrHash(target.note.ChatHash, domain.OriginHash(target.note.ChatID))
			batch.Queue(insertSQL, p.tenant, target.id, target.note, name)
			names, added[target.id] = append(names, name), true
		}
	}
	if len(cleared) > 0 {
		batch.Queue(chatsql.ForgetNotesSQL(`source_chat_id = ANY (@chats)`), pgx.NamedArgs{"tenant": p.tenant, "chats": cleared})
	}
	batch.Queue(concernedSQL, p.tenant, names).Query(postgres.Into(&notes, pgx.RowToStructByPos[importedNote]))
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	for _, note := range notes {
		stale, err := p.link(ctx, tx, note)
		if err == nil && stale {
			err = chatsql.DeleteNotes(ctx, tx, p.tenant, `chat_id = @chat`, chatsql.ChatArgs(p.tenant, note.Holder))
		}
		if err != nil {
			return err
		}
		if stale && added[note.Holder] {
			p.report.Messages.Stored--
			p.report.Messages.Deleted++
		}
	}
	return nil
}

// link finds what a note quotes among the chats here, and reports whether any of it was deleted or replaced.
func (p *importPlan) link(ctx context.Context, tx pgx.Tx, note importedNote) (stale bool, err error) {
	const (
		// The lock keeps a delete in the source from missing a note that is not yet committed.
		sourceSQL = `
			SELECT id, archived_at IS NOT NULL AND keyed_seq < last_seq FROM chat
			WHERE tenant = @tenant AND id <> @holder AND user_id || '' = @user AND id = ANY (
				ARRAY(SELECT chat_id FROM chat_origin WHERE tenant = @tenant AND origin_hash = ANY (@chatNames)) ||
				ARRAY(SELECT id FROM chat
				      WHERE tenant = @tenant AND external_hash = @chatHash AND agent_id = @agent AND user_id BETWEEN @user AND @user
				      ORDER BY user_id))
			ORDER BY id DESC
			LIMIT 1
			FOR NO KEY UPDATE`
		deletedSQL = `
			SELECT FROM deleted_chat
			WHERE tenant = @tenant AND user_hash = @userHash AND agent_hash = coalesce(@agentHash, agent_hash) AND external_hash = ANY (@chatNames)
			LIMIT 1`
		linkSQL = `
			UPDATE handoff_note SET source_chat_id = @chat, source_seqs = array_remove(ARRAY(
				SELECT coalesce((SELECT seq FROM message_key WHERE tenant = @tenant AND chat_id = @chat AND external_hash = quoted.name), quoted.seq)
				FROM unnest(@names::bytea[], @seqs::bigint[]) AS quoted (name, seq)), NULL)
			WHERE tenant = @tenant AND chat_id = @holder
			RETURNING cardinality(source_seqs) < cardinality(@names::bytea[]),
			          EXISTS (SELECT FROM deleted_message WHERE tenant = @tenant AND chat_id = @chat AND seq = ANY (source_seqs)) OR EXISTS (
			              SELECT FROM message_change WHERE tenant = @tenant AND chat_id = @chat AND seq = ANY (source_seqs) AND seq > 0 AND op = 'replaced')`
	)
	source := note.Source
	args := pgx.NamedArgs{
		"tenant": p.tenant, "holder": note.Holder, "user": note.UserID, "userHash": chatsql.Hash(note.UserID),
		"agent": source.AgentID, "agentHash": chatsql.Hash(source.AgentID),
		"chatHash": source.ChatHash, "chatNames": [][]byte{source.ChatHash, domain.OriginHash(source.ChatID)},
		"names": source.MessageHashes, "seqs": []int64{},
	}
	if len(source.MessageHashes) == 0 {
		// A message has the seq that it had in the file, unless it has a key that says otherwise.
		names := make([][]byte, len(source.Seqs))
		for i, seq := range source.Seqs {
			names[i] = seqHash(source.ChatID, seq)
		}
		args["names"], args["seqs"] = names, source.Seqs
	}

	var (
		find, link                       pgx.Batch
		sourceID                         [16]byte
		found, inArchive, someAreMissing bool
	)
	find.Queue(sourceSQL, args).Query(postgres.Optional(&found, &sourceID, &inArchive))
	find.Queue(deletedSQL, args).Query(postgres.Optional(&stale))
	if err := tx.SendBatch(ctx, &find).Close(); err != nil || !found {
		return stale, err
	}
	args["chat"], stale = sourceID, false
	link.Queue(keyOwnIDsSQL, args)
	link.Queue(linkSQL, args).Query(postgres.Optional(new(bool), &someAreMissing, &stale))
	if err := tx.SendBatch(ctx, &link).Close(); err != nil || stale {
		return stale, err
	}
	if someAreMissing && inArchive {
		return false, domain.ArchivedError{ChatID: chatsql.PublicID(chatsql.ChatEntity, sourceID)}
	}
	_, err = tx.Exec(ctx, chatsql.ForgetNotesSQL(`chat_id = @holder`), args)
	return false, err
}
