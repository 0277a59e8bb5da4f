package chatsql

import (
	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// ParticipantsSQL selects the members and viewers of chat @chat, as domain.Participant.
const ParticipantsSQL = `
	SELECT user_id, role, added_at FROM participant WHERE tenant = @tenant AND chat_id = @chat AND role IN ('member', 'viewer') ORDER BY user_id`

// ToParticipant maps a row of ParticipantsSQL.
func ToParticipant(row pgx.CollectableRow) (p domain.Participant, err error) {
	err = row.Scan(&p.UserID, &p.Role, &p.AddedAt)
	p.AddedAt = p.AddedAt.UTC()
	return p, err
}

// SettleSharingSQL follows a change of the participants of the locked chats @chats. One that becomes
// shared, or stops being so, is indexed anew. Every one is written, which wakes its event streams.
const SettleSharingSQL = `
	WITH due AS (
		SELECT id, user_id, EXISTS (SELECT FROM participant WHERE tenant = @tenant AND chat_id = c.id AND role IN ('member', 'viewer')) AS shared
		FROM chat c WHERE tenant = @tenant AND id = ANY (@chats)
	), added AS (
		INSERT INTO participant (tenant, chat_id, user_id, role)
		SELECT @tenant, due.id, own.user_id, own.role
		FROM due, LATERAL (VALUES (due.user_id, 'owner'), ('` + access.ReservedUserPrefix + `chat-' || due.id, 'memory')) AS own (user_id, role)
		WHERE due.shared
		ON CONFLICT DO NOTHING
	), dropped AS (
		DELETE FROM participant WHERE tenant = @tenant AND chat_id = ANY (ARRAY(SELECT id FROM due WHERE NOT shared)) AND role IN ('owner', 'memory')
	)
	UPDATE chat c SET
		shared         = due.shared,
		revision       = CASE WHEN c.shared = due.shared THEN revision ELSE revision + 1 END,
		reset_revision = CASE WHEN c.shared = due.shared THEN reset_revision ELSE revision + 1 END
	FROM due WHERE c.tenant = @tenant AND c.id = ANY (@chats) AND c.id = due.id`

// QueuePeople records who wrote a stored message, and whom it mentions.
func QueuePeople(batch *pgx.Batch, tenant access.Tenant, chatID [16]byte, chatUserID string, m domain.Message) {
	const (
		authorSQL  = `INSERT INTO participant (tenant, chat_id, user_id, role) VALUES ($1, $2, $3, 'none') ON CONFLICT DO NOTHING`
		mentionSQL = `INSERT INTO mention (tenant, chat_id, seq, created_at, user_id) SELECT $1, $2, $3, $4, unnest($5::text[]) ON CONFLICT DO NOTHING`
	)
	if m.AuthorID != "" && m.AuthorID != chatUserID {
		batch.Queue(authorSQL, tenant, chatID, m.AuthorID)
	}
	if len(m.Mentions) > 0 {
		batch.Queue(mentionSQL, tenant, chatID, m.Seq, m.CreatedAt, m.Mentions)
	}
}
