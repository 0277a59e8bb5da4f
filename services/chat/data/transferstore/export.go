// Package transferstore reads and writes chats in bulk, for export and import.
package transferstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Gateway implements domain.ITransferGateway and domain.IOriginGateway.
type Gateway struct {
	db         *postgres.DB
	partitions *chatsql.Partitions
}

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB, partitions *chatsql.Partitions) *Gateway {
	return &Gateway{db: db, partitions: partitions}
}

// ExportChats implements domain.ITransferGateway.
func (g *Gateway) ExportChats(ctx context.Context, tenant access.Tenant, query domain.ExportQuery, afterID string, limit int) ([]domain.ExportedChat, error) {
	const (
		originSQL = `SELECT (` + chatsql.ChatOriginSQL + `), EXISTS (SELECT FROM message_key WHERE ` + chatsql.OriginKeySQL + `)`
		noteSQL   = `SELECT coalesce(source, '{}'), source_seqs FROM handoff_note WHERE tenant = @tenant AND chat_id = @chat`
		// Only a deleted message's key has no content hash.
		deletedSQL = `
			SELECT 'deletedMessage', 'message-' || d.message_id, 'chat-' || d.chat_id, d.seq, k.external_hash,
			       CASE WHEN k.external_hash IS NULL THEN coalesce(
			           (SELECT external_hash FROM message_key WHERE ` + chatsql.OriginKeySQL + ` AND seq = d.seq LIMIT 1),
			           origin_hash('message-' || d.message_id)) END
			FROM deleted_message d
			LEFT JOIN (SELECT seq, external_hash FROM message_key WHERE tenant = @tenant AND chat_id = @chat AND content_hash IS NULL) k USING (seq)
			WHERE d.tenant = @tenant AND d.chat_id = @chat AND d.revision <= @revision
			ORDER BY d.seq`
	)
	var externalHashes [][]byte
	for _, id := range query.ExternalIDs {
		externalHashes = append(externalHashes, chatsql.Hash(id))
	}
	where := chatsql.OwnerConditions(query.Filter)
	where.AddIf(len(query.ExternalIDs) > 0, "external_hash = ANY (@externalHashes)")
	where.AddIf(query.Restricted, "NOT deleted_by_user")
	sql := chatsql.SelectChatSQL + ` AND c.id > @after` + where.And() + ` ORDER BY c.id LIMIT @limit`
	args := pgx.NamedArgs{
		"agent": query.Filter.AgentID, "user": query.Filter.UserID, "externalHashes": externalHashes,
		"tenant": tenant, "after": chatsql.Key(chatsql.ChatEntity, afterID), "limit": limit,
	}
	chats, err := postgres.Collect(ctx, g.db, string(tenant), chatsql.ToChat, sql, args)
	if err != nil {
		return nil, err
	}

	exported := make([]domain.ExportedChat, len(chats))
	batch := g.db.Batch(string(tenant))
	for i, chat := range chats {
		var (
			one    = &exported[i]
			source domain.HandoffSource
			seqs   []int64
		)
		one.Chat = chat
		args := pgx.NamedArgs{"tenant": tenant, "chat": chatsql.Key(chatsql.ChatEntity, chat.ID), "revision": chat.Revision}
		batch.Queue(originSQL, args).Query(postgres.Optional(new(bool), &one.OriginHash, &one.Imported))
		batch.Queue(noteSQL, args).Query(postgres.ForEach(func() {
			if one.Handoff = &source; chat.SourceChatID != "" {
				source.ChatID, source.Seqs = chat.SourceChatID, seqs
			}
		}, &source, &seqs))
		if chat.Shared {
			batch.Queue(chatsql.ParticipantsSQL, args).Query(postgres.Into(&one.Participants, chatsql.ToParticipant))
		}
		if chat.MessageCount < chat.LastSeq {
			batch.Queue(deletedSQL, args).Query(postgres.Into(&one.Deleted, pgx.RowToStructByPos[domain.DeletedRecord]))
		}
	}
	return exported, batch.Send(ctx)
}

// JoinedChats implements domain.ITransferGateway.
func (g *Gateway) JoinedChats(ctx context.Context, tenant access.Tenant, query domain.ExportQuery, afterID string, limit int) ([]domain.Chat, error) {
	const joinedSQL = ` AND c.id IN (
		SELECT chat_id FROM participant WHERE tenant = @tenant AND user_id = @author AND user_id <> '' AND role <> 'owner' AND chat_id > @after)`
	where := chatsql.OwnerConditions(access.Filter{AgentID: query.Filter.AgentID})
	where.AddIf(query.Restricted, "NOT deleted_by_user")
	args := pgx.NamedArgs{
		"tenant": tenant, "agent": query.Filter.AgentID, "author": query.Filter.UserID, "after": chatsql.Key(chatsql.ChatEntity, afterID), "limit": limit,
	}
	return postgres.Collect(ctx, g.db, string(tenant), chatsql.ToChat, chatsql.SelectChatSQL+joinedSQL+where.And()+` ORDER BY c.id LIMIT @limit`, args)
}
