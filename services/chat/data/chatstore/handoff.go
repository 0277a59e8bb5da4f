package chatstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// HandOff implements domain.IMessageGateway.
func (g *Gateway) HandOff(ctx context.Context, tenant access.Tenant, chat domain.NewChat, note domain.HandoffNote) (domain.Chat, error) {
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
		source, err := chatsql.LockChat(ctx, tx, tenant, domain.ChatTarget{ChatID: note.Source.ID})
		if err != nil {
			return err
		}
		log := chatsql.LockedLog{Tx: tx, Tenant: tenant, Chat: source}
		if err := log.CheckUnchanged(ctx, note.Source.Revision, domain.OpReplaced, domain.OpExcluded, domain.OpForgotten); err != nil {
			return err
		}
		if source.ResetRevision != note.Source.ResetRevision {
			return domain.ErrSourcesDeleted
		}
		quoted, err := nameQuoted(ctx, tx, tenant, note)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(chatsql.IndexPlansSQL)
		batch.Queue(insertChatSQL, args)
		queueAppends(&batch, tenant, true, &appendRequest{target: domain.ChatTarget{ChatID: chatsql.PublicID(chatsql.ChatEntity, id)}, drafts: []domain.Draft{note.Draft}})
		batch.Queue(linkSQL, tenant, id, chatsql.Key(chatsql.ChatEntity, source.ID), quoted.Seqs, quoted)
		batch.Queue(titleSQL, args)
		batch.Queue(chatsql.SelectChatSQL+` AND c.id = @chat`, args).Query(postgres.Into(&opened, chatsql.ToChat))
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
	batch.Queue(chatsql.ChatOriginSQL, chatsql.ChatArgs(tenant, chatsql.Key(chatsql.ChatEntity, source.ChatID))).Query(postgres.Optional(new(bool), &source.ChatHash))
	origins := chatsql.QueueOrigins(&batch, tenant, source.ChatID, source.Seqs)
	err := tx.SendBatch(ctx, &batch).Close()
	source.ChatHash = chatsql.OrHash(chatsql.Hash(note.Source.ExternalID), source.ChatHash)
	for _, m := range note.Quoted {
		source.MessageHashes = append(source.MessageHashes, chatsql.OrHash(chatsql.Hash(m.ExternalID), chatsql.OrHash(origins[m.Seq], domain.OriginHash(m.ID))))
	}
	return source, err
}
