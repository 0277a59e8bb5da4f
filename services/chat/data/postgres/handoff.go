package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// HandOff implements domain.IChatGateway.
func (g *ChatGateway) HandOff(ctx context.Context, tenant access.Tenant, chat domain.NewChat, note domain.HandoffNote) (domain.Chat, error) {
	const linkSQL = `
		INSERT INTO handoff_note (tenant, chat_id, source_chat_id, source_seqs)
		SELECT current_tenant(), $1, $2, $3 WHERE cardinality($3::bigint[]) > 0`
	id, args, err := g.toCreate(ctx, chat)
	if err != nil {
		return domain.Chat{}, err
	}
	var opened []domain.Chat
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		source, err := lockChat(ctx, tx, domain.Target{ChatID: note.Source.ID})
		if err != nil {
			return err
		}
		// An append raises the last seq and the count alike; only a delete parts them.
		if source.LastSeq-source.MessageCount != note.Source.LastSeq-note.Source.MessageCount || source.ResetRevision != note.Source.ResetRevision {
			return domain.ErrSourcesDeleted
		}
		var drafts draftColumns
		drafts.add(newKey(), note.Draft)
		var batch pgx.Batch
		batch.Queue(indexPlansSQL)
		batch.Queue(insertChatSQL, args)
		batch.Queue(appendSQL, drafts.args(id, "", "", 0)...)
		batch.Queue(linkSQL, id, key(chatEntity, source.ID), note.QuotedSeqs)
		batch.Queue(selectChatSQL+` AND c.id = @chat`, args).Query(into(&opened, toChat))
		return tx.SendBatch(ctx, &batch).Close()
	})
	if err != nil {
		return domain.Chat{}, err
	}
	return opened[0], nil
}
