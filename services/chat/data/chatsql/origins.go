package chatsql

import (
	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// OriginKeySQL is the condition on message_key for the origins of chat @chat's imported messages.
const OriginKeySQL = `tenant = @tenant AND chat_id = @chat AND content_hash = '' AND NOT alias`

// ChatOriginSQL gives the hash of the origin of chat @chat.
const ChatOriginSQL = `
	SELECT origin_hash FROM chat_origin
	WHERE tenant = @tenant AND chat_id = @chat AND (NOT alias OR origin_hash = origin_hash('chat-' || chat_id))
	ORDER BY alias, origin_hash
	LIMIT 1`

// QueueOrigins reads the origins of the imported messages among some seqs of a chat.
func QueueOrigins(batch *pgx.Batch, tenant access.Tenant, chatID string, seqs []int64) map[int64][]byte {
	var (
		origins = map[int64][]byte{}
		seq     int64
		origin  []byte
	)
	args := ChatArgs(tenant, Key(ChatEntity, chatID))
	args["seqs"] = seqs
	batch.Queue(`SELECT seq, external_hash FROM message_key WHERE `+OriginKeySQL+` AND seq = ANY (@seqs)`, args).
		Query(postgres.ForEach(func() { origins[seq] = origin }, &seq, &origin))
	return origins
}
