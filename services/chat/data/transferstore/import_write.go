package transferstore

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
)

type keyRows struct {
	chatIDs, messageIDs [][16]byte
	names, contents     [][]byte
	seqs                []int64
	aliases             []bool
}

func (r *keyRows) add(chatID [16]byte, name []byte, stored storedKey) {
	r.chatIDs, r.messageIDs, r.seqs = append(r.chatIDs, chatID), append(r.messageIDs, stored.messageID), append(r.seqs, stored.seq)
	r.names, r.contents, r.aliases = append(r.names, name), append(r.contents, stored.content), append(r.aliases, stored.alias)
}

type tombstoneRows struct {
	chatIDs, messageIDs [][16]byte
	revisions, seqs     []int64
}

func (r *tombstoneRows) add(chatID [16]byte, revision, seq int64, messageID [16]byte) {
	r.chatIDs, r.messageIDs = append(r.chatIDs, chatID), append(r.messageIDs, messageID)
	r.revisions, r.seqs = append(r.revisions, revision), append(r.seqs, seq)
}

// chatRow is an imported chat, for json_to_recordset and importedChatsSQL.
type chatRow struct {
	ID             uuid.UUID `json:"id"`
	AgentID        string    `json:"agent_id"`
	UserID         string    `json:"user_id"`
	AgentHash      int32     `json:"agent_hash"`
	ExternalID     string    `json:"external_id"`
	Title          string    `json:"title"`
	TitleSeq       int64     `json:"title_seq"`
	Metadata       string    `json:"metadata"`
	Memory         bool      `json:"memory"`
	Added          int64     `json:"added"`
	LastSeq        int64     `json:"last_seq"`
	ClearedSeq     int64     `json:"cleared_seq"`
	Revision       int64     `json:"revision"`
	CreatedAt      time.Time `json:"created_at"`
	UpdatedAt      time.Time `json:"updated_at"`
	DeletedByUser  bool      `json:"deleted_by_user"`
	HeadSeq        int64     `json:"head_seq"`
	WindowAfterSeq int64     `json:"window_after_seq"`
	WindowMovedSeq int64     `json:"window_moved_seq"`
	MovedByUser    bool      `json:"moved_by_user"`
}

const importedChatsSQL = `
	json_to_recordset($1) AS r (
		id uuid, agent_id text, user_id text, agent_hash integer, external_id text, title text, title_seq bigint, metadata text,
		memory boolean, added bigint, last_seq bigint, cleared_seq bigint, revision bigint, created_at timestamptz, updated_at timestamptz,
		deleted_by_user boolean, head_seq bigint, window_after_seq bigint, window_moved_seq bigint, moved_by_user boolean)`

func (t *importTarget) row(now time.Time) chatRow {
	r := t.record
	if t.chatState != t.before {
		t.revision++
	}
	// Without dates of its own, a chat takes them from its messages.
	createdAt := cmp.Or(r.CreatedAt, t.firstAt, now)
	return chatRow{
		ID: t.id, AgentID: r.AgentID, UserID: r.UserID, AgentHash: t.agentHash, ExternalID: r.ExternalID,
		Title: r.Title, TitleSeq: r.TitleSeq, Metadata: string(r.Metadata), Memory: r.Memory == nil || *r.Memory,
		Added: t.added, LastSeq: t.lastSeq, ClearedSeq: t.clearedSeq, Revision: t.revision,
		CreatedAt: createdAt, UpdatedAt: cmp.Or(r.UpdatedAt, t.lastAt, createdAt), DeletedByUser: r.DeletedByUser,
		HeadSeq: t.head, WindowAfterSeq: r.WindowAfterSeq, WindowMovedSeq: r.WindowMovedSeq, MovedByUser: r.MovedByUser,
	}
}

func (p *importPlan) write(ctx context.Context, tx pgx.Tx) error {
	const (
		insertChatsSQL = `
			INSERT INTO chat (tenant, id, agent_id, user_id, agent_hash, external_id, external_hash, title, title_seq, metadata, memory,
			                  message_count, last_seq, cleared_seq, revision, created_at, updated_at, deleted_by_user,
			                  head_seq, window_after_seq, window_moved_seq, moved_by_user)
			SELECT $2, id, agent_id, user_id, agent_hash, external_id, sha256(convert_to(NULLIF(external_id, ''), 'UTF8')),
			       title, title_seq, NULLIF(metadata, '')::json, memory, added, last_seq, cleared_seq, revision, created_at, updated_at,
			       deleted_by_user, head_seq, window_after_seq, window_moved_seq, moved_by_user
			FROM ` + importedChatsSQL
		// The index must start over only if messages that it may hold are now cleared.
		updateChatSQL = `
			UPDATE chat SET
				message_count  = message_count + $2,
				last_seq       = $3,
				head_seq       = $8,
				cleared_seq    = $4,
				revision       = $5,
				reset_revision = CASE WHEN $4 > cleared_seq AND last_seq > cleared_seq THEN $5 ELSE reset_revision END,
				updated_at     = CASE WHEN $2 > 0 THEN greatest(updated_at, $6) ELSE updated_at END
			WHERE tenant = $7 AND id = $1`
		keysSQL = `
			INSERT INTO message_key (tenant, chat_id, external_hash, message_id, seq, content_hash, alias)
			SELECT $7, * FROM unnest($1::uuid[], $2::bytea[], $3::uuid[], $4::bigint[], $5::bytea[], $6::boolean[])
			ON CONFLICT DO NOTHING`
		tombstonesSQL = `
			INSERT INTO deleted_message (tenant, imported, chat_id, revision, seq, message_id)
			SELECT $5, true, * FROM unnest($1::uuid[], $2::bigint[], $3::bigint[], $4::uuid[])`
		originsSQL = `
			INSERT INTO chat_origin (tenant, chat_id, origin_hash, alias)
			SELECT $4, * FROM unnest($1::uuid[], $2::bytea[], $3::boolean[])
			ON CONFLICT DO NOTHING`
	)
	var (
		fresh = []chatRow{}
		each  pgx.Batch
	)
	for _, target := range p.targets {
		row := target.row(p.now)
		if target.fresh {
			fresh = append(fresh, row)
			p.queueParticipants(&each, target)
		} else if target.chatState != target.before {
			each.Queue(updateChatSQL, target.id, row.Added, row.LastSeq, row.ClearedSeq, row.Revision, row.UpdatedAt, p.tenant, row.HeadSeq)
		}
	}
	encoded, err := json.Marshal(fresh)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(insertChatsSQL, encoded, p.tenant)
	batch.Queue(originsSQL, p.origins.chatIDs, p.origins.names, p.origins.aliases, p.tenant)
	batch.Queue(chatsql.InsertMessagesSQL, p.messages.Args(p.tenant)...)
	batch.Queue(keysSQL, p.keys.chatIDs, p.keys.names, p.keys.messageIDs, p.keys.seqs, p.keys.contents, p.keys.aliases, p.tenant)
	batch.Queue(tombstonesSQL, p.tombstones.chatIDs, p.tombstones.revisions, p.tombstones.seqs, p.tombstones.messageIDs, p.tenant)
	batch.QueuedQueries = slices.Concat(batch.QueuedQueries, each.QueuedQueries, p.people.QueuedQueries)
	return tx.SendBatch(ctx, &batch).Close()
}

// queueParticipants shares a new chat. One that exists keeps its own participants, so that no file lets a removed one back in.
func (p *importPlan) queueParticipants(batch *pgx.Batch, target *importTarget) {
	const sql = `INSERT INTO participant (tenant, chat_id, user_id, role, added_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`
	for _, participant := range target.record.Participants {
		batch.Queue(sql, p.tenant, target.id, participant.UserID, participant.Role, cmp.Or(participant.AddedAt, p.now))
	}
	if len(target.record.Participants) > 0 {
		batch.Queue(chatsql.SettleSharingSQL, pgx.NamedArgs{"tenant": p.tenant, "chats": [][16]byte{target.id}})
	}
}
