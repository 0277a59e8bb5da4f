package transferstore

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// seqHash names a message by the seq that it had in a file, for a hand-off note that knows no more of it.
func seqHash(chatID string, seq int64) []byte {
	return domain.OriginHash(chatID + "\x00" + strconv.FormatInt(seq, 10))
}

// keyOwnIDsSQL lets the messages of the locked chat @chat be found by the hashes of their own ids,
// which is all that a file from elsewhere knows of them. It leaves an archived chat as it is.
const keyOwnIDsSQL = `
	WITH due AS MATERIALIZED (
		SELECT keyed_seq FROM chat WHERE tenant = @tenant AND id = @chat AND archived_at IS NULL AND keyed_seq < last_seq
	), marked AS (
		UPDATE chat SET keyed_seq = last_seq WHERE tenant = @tenant AND id = @chat AND EXISTS (SELECT FROM due)
	)
	INSERT INTO message_key (tenant, chat_id, external_hash, message_id, seq, content_hash, alias)
	SELECT @tenant, @chat, origin_hash('message-' || id), id, seq, '', true FROM (
		SELECT id, seq FROM message WHERE ` + chatsql.InLogSQL + ` AND seq > (SELECT keyed_seq FROM due) AND external_id = ''
		UNION ALL
		SELECT message_id, seq FROM deleted_message WHERE tenant = @tenant AND chat_id = @chat AND seq > (SELECT keyed_seq FROM due)
	) own
	ON CONFLICT DO NOTHING`

// Origins implements domain.ITransferGateway.
func (g *Gateway) Origins(ctx context.Context, tenant access.Tenant, chatID string, seqs []int64) (map[int64][]byte, error) {
	batch := chatsql.Indexed(g.db, tenant)
	origins := chatsql.QueueOrigins(&batch.Batch, tenant, chatID, seqs)
	return origins, batch.Send(ctx)
}

// ResolveImported implements domain.IOriginGateway.
func (g *Gateway) ResolveImported(ctx context.Context, tenant access.Tenant, refs []domain.MessageRef) ([]domain.MessageRef, error) {
	// A file may be imported where it was exported. Its ids are then still good,
	// but for those of the messages that the chat had lost to a restored backup.
	const sql = `
		SELECT 'chat-' || chat_id, 'message-' || message_id FROM (
			SELECT o.chat_id, k.message_id, true AS certain
			FROM (SELECT chat_id FROM chat_origin WHERE tenant = @tenant AND origin_hash = @chatOrigin UNION ALL SELECT id FROM chat WHERE tenant = @tenant AND id = @chat) o,
			LATERAL (SELECT message_id FROM message_key WHERE tenant = @tenant AND chat_id = o.chat_id AND external_hash = @messageOrigin LIMIT 1) k
			UNION ALL
			SELECT id, @id::uuid, archived_at IS NULL FROM chat
			WHERE tenant = @tenant AND id = @chat AND (archived_at IS NOT NULL OR (` + chatsql.SeqOfMessageSQL + `) IS NOT NULL)
		) found
		WHERE NOT EXISTS (SELECT FROM deleted_message d WHERE tenant = @tenant AND d.chat_id = found.chat_id AND d.message_id = found.message_id)
		  AND NOT EXISTS (SELECT FROM message_change c WHERE tenant = @tenant AND c.chat_id = found.chat_id AND c.message_id = found.message_id AND op = 'replaced')
		ORDER BY chat_id DESC, certain DESC
		LIMIT 1`
	const chatSQL = `
		SELECT 'chat-' || chat_id, '' FROM chat_origin WHERE tenant = @tenant AND origin_hash = @chatOrigin
		UNION ALL SELECT 'chat-' || id, '' FROM chat WHERE tenant = @tenant AND id = @chat
		ORDER BY 1 DESC LIMIT 1`
	resolved := make([]domain.MessageRef, len(refs))
	batch := chatsql.Indexed(g.db, tenant)
	for i, ref := range refs {
		statement := sql
		if ref.MessageID == "" {
			statement = chatSQL
		}
		batch.Queue(statement, pgx.NamedArgs{
			"chatOrigin": domain.OriginHash(ref.ChatID), "messageOrigin": domain.OriginHash(ref.MessageID),
			"tenant": tenant, "chat": chatsql.Key(chatsql.ChatEntity, ref.ChatID), "id": chatsql.Key(chatsql.MessageEntity, ref.MessageID),
		}).Query(postgres.Optional(new(bool), &resolved[i].ChatID, &resolved[i].MessageID))
	}
	return resolved, batch.Send(ctx)
}
