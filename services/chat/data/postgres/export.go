package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/pkg/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// ExportChats implements domain.ITransferGateway.
func (g *ChatGateway) ExportChats(ctx context.Context, tenant access.Tenant, query domain.ExportQuery, afterID string, limit int) ([]domain.ExportedChat, error) {
	const (
		notesSQL = `SELECT 'chat-' || source_chat_id, source_seqs FROM handoff_note WHERE tenant = $1 AND chat_id = $2`
		// Only a deleted message's key has no content hash.
		deletedSQL = `
			SELECT 'deletedMessage', 'message-' || d.message_id, 'chat-' || d.chat_id, d.seq, k.external_hash
			FROM deleted_message d
			LEFT JOIN (SELECT seq, external_hash FROM message_key WHERE tenant = $1 AND chat_id = $2 AND content_hash IS NULL) k USING (seq)
			WHERE d.tenant = $1 AND d.chat_id = $2 AND d.revision <= $3
			ORDER BY d.seq`
	)
	where := ownerConditions(query.Filter)
	where.addIf(query.ExternalID != "", "external_hash = @externalHash")
	sql := selectChatSQL + ` AND c.id > @after` + where.and() + ` ORDER BY c.id LIMIT @limit`
	args := pgx.NamedArgs{
		"agent": query.Filter.AgentID, "user": query.Filter.UserID, "externalHash": hash(query.ExternalID),
		"tenant": tenant, "after": key(chatEntity, afterID), "limit": limit,
	}
	chats, err := postgres.Collect(ctx, g.db, string(tenant), toChat, sql, args)
	if err != nil {
		return nil, err
	}

	exported := make([]domain.ExportedChat, len(chats))
	batch := g.db.Batch(string(tenant))
	for i, chat := range chats {
		exported[i].Chat = chat
		id := key(chatEntity, chat.ID)
		batch.Queue(notesSQL, tenant, id).Query(func(rows pgx.Rows) error {
			sources, err := pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[domain.HandoffSource])
			if len(sources) > 0 {
				exported[i].Handoff = sources[0]
			}
			return err
		})
		if chat.MessageCount < chat.LastSeq {
			batch.Queue(deletedSQL, tenant, id, chat.Revision).Query(into(&exported[i].Deleted, pgx.RowToStructByPos[domain.DeletedRecord]))
		}
	}
	return exported, batch.Send(ctx)
}
