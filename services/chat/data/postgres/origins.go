package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// originHash stands for the id that a record had in an export, or is nil if it
// had none. No external id holds a NUL, so the two kinds of key can share a column.
func originHash(id string) []byte {
	if id == "" {
		return nil
	}
	return hash("\x00" + id)
}

// ResolveImported implements domain.IChatGateway.
func (g *ChatGateway) ResolveImported(ctx context.Context, tenant access.Tenant, refs []domain.MessageRef) ([]domain.MessageRef, error) {
	// A file may be imported where it was exported. Its ids are then still good,
	// but for those of the messages that the chat had lost to a restored backup.
	const sql = `
		SELECT 'chat-' || chat_id, 'message-' || message_id FROM (
			SELECT o.chat_id, k.message_id, true AS certain
			FROM (SELECT chat_id FROM chat_origin WHERE tenant = @tenant AND origin_hash = @chatOrigin UNION ALL SELECT id FROM chat WHERE tenant = @tenant AND id = @chat) o,
			LATERAL (SELECT message_id FROM message_key WHERE tenant = @tenant AND chat_id = o.chat_id AND external_hash = @messageOrigin LIMIT 1) k
			UNION ALL
			SELECT id, @id::uuid, archived_at IS NULL FROM chat
			WHERE tenant = @tenant AND id = @chat AND (archived_at IS NOT NULL OR (` + seqOfMessageSQL + `) IS NOT NULL)
		) found
		WHERE NOT EXISTS (SELECT FROM deleted_message d WHERE tenant = @tenant AND d.chat_id = found.chat_id AND d.message_id = found.message_id)
		ORDER BY chat_id DESC, certain DESC
		LIMIT 1`
	resolved := make([]domain.MessageRef, len(refs))
	batch := indexed(g.db, tenant)
	for i, ref := range refs {
		batch.Queue(sql, pgx.NamedArgs{
			"chatOrigin": originHash(ref.ChatID), "messageOrigin": originHash(ref.MessageID),
			"tenant": tenant, "chat": key(chatEntity, ref.ChatID), "id": key(messageEntity, ref.MessageID),
		}).Query(optional(new(bool), &resolved[i].ChatID, &resolved[i].MessageID))
	}
	return resolved, batch.Send(ctx)
}
