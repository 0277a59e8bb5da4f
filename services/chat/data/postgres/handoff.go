package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// HandOff implements domain.IChatGateway.
func (g *ChatGateway) HandOff(ctx context.Context, tenant access.Tenant, chat domain.NewChat, note domain.HandoffNote) (domain.Chat, error) {
	const (
		linkSQL  = `INSERT INTO handoff_note (tenant, chat_id, source_chat_id, source_seqs, source) VALUES ($1, $2, $3, $4, $5)`
		titleSQL = `UPDATE chat SET title_seq = 1 WHERE tenant = @tenant AND id = @chat`
	)
	id, args, err := g.toCreate(ctx, tenant, chat)
	if err != nil {
		return domain.Chat{}, err
	}
	var opened []domain.Chat
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		source, err := lockChat(ctx, tx, tenant, domain.Target{ChatID: note.Source.ID})
		if err != nil {
			return err
		}
		// An append raises the last seq and the count alike; only a delete parts them.
		if source.LastSeq-source.MessageCount != note.Source.LastSeq-note.Source.MessageCount || source.ResetRevision != note.Source.ResetRevision {
			return domain.ErrSourcesDeleted
		}
		quoted, err := nameQuoted(ctx, tx, tenant, note)
		if err != nil {
			return err
		}
		var drafts draftColumns
		drafts.add(newKey(), note.Draft)
		var batch pgx.Batch
		batch.Queue(indexPlansSQL)
		batch.Queue(insertChatSQL, args)
		batch.Queue(appendSQL, drafts.args(id, "", "", 0, tenant)...)
		batch.Queue(linkSQL, tenant, id, key(chatEntity, source.ID), quoted.Seqs, quoted)
		batch.Queue(titleSQL, args)
		batch.Queue(selectChatSQL+` AND c.id = @chat`, args).Query(into(&opened, toChat))
		return tx.SendBatch(ctx, &batch).Close()
	})
	if err != nil {
		return domain.Chat{}, err
	}
	return opened[0], nil
}

// nameQuoted says what a note quotes, in terms that hold in any installation.
func nameQuoted(ctx context.Context, tx pgx.Tx, tenant access.Tenant, note domain.HandoffNote) (domain.HandoffSource, error) {
	source := domain.HandoffSource{ChatID: note.Source.ID, AgentID: note.Source.AgentID, Seqs: []int64{}}
	for _, m := range note.Quoted {
		source.Seqs = append(source.Seqs, m.Seq)
	}
	var batch pgx.Batch
	batch.Queue(chatOriginSQL, chatArgs(tenant, key(chatEntity, source.ChatID))).Query(optional(new(bool), &source.ChatHash))
	origins := queueOrigins(&batch, tenant, source.ChatID, source.Seqs)
	err := tx.SendBatch(ctx, &batch).Close()
	source.ChatHash = orHash(hash(note.Source.ExternalID), source.ChatHash)
	for _, m := range note.Quoted {
		source.MessageHashes = append(source.MessageHashes, orHash(hash(m.ExternalID), orHash(origins[m.Seq], domain.OriginHash(m.ID))))
	}
	return source, err
}

// holdersSQL is an SQL array of the chats whose notes a condition on handoff_note n selects,
// and of those whose notes quote one of these notes in turn.
func holdersSQL(condition string) string {
	return `ARRAY(
		WITH RECURSIVE holder (id) AS (
			SELECT chat_id FROM handoff_note n WHERE tenant = @tenant AND ` + condition + `
			UNION
			SELECT next.chat_id FROM holder, LATERAL (
				SELECT chat_id FROM handoff_note WHERE tenant = @tenant AND source_chat_id = holder.id AND 1 = ANY (source_seqs) OFFSET 0
			) next
		)
		SELECT id FROM holder)`
}

// lockWithNotesSQL locks the chats that an SQL query selects, and those whose notes quote them.
// Whatever locks many chats takes them in the order of their ids.
func lockWithNotesSQL(chats string) string {
	return `
		SELECT FROM chat
		WHERE tenant = @tenant AND id = ANY (ARRAY(` + chats + `) || ` + holdersSQL(`source_chat_id = ANY (ARRAY(`+chats+`))`) + `)
		ORDER BY id
		FOR NO KEY UPDATE`
}

// forgetNotesSQL takes out of memory the notes, among those that a condition on handoff_note
// selects, that quote what memory may no longer hold.
func forgetNotesSQL(condition string) string {
	return clearNotesSQL(holdersSQL(condition + ` AND (
		SELECT NOT s.memory OR s.cleared_seq >= ANY (n.source_seqs) FROM chat s WHERE s.tenant = @tenant AND s.id = n.source_chat_id)`))
}

// clearNotesSQL clears each chat in an SQL array up to its note, which works in the archive too.
func clearNotesSQL(holders string) string {
	return `
		UPDATE chat c SET cleared_seq = 1, revision = revision + 1, reset_revision = revision + 1
		WHERE tenant = @tenant AND id = ANY (` + holders + `) AND cleared_seq = 0
		  AND coalesce((SELECT m.memory FROM message m
		                WHERE m.tenant = @tenant AND m.chat_id = c.id AND m.agent_hash = c.agent_hash AND m.seq = 1), true)`
}
