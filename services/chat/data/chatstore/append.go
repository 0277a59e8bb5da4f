package chatstore

import (
	"bytes"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// lockForAppendSQL is a statement of its own so that appendSQL gets a snapshot
// from after the wait. With the old one, a concurrent retry would miss the first copy.
const lockForAppendSQL = `
	SELECT archived_at IS NOT NULL FROM chat
	WHERE tenant = $4 AND id = $1 AND $2::text IN ('', agent_id) AND $3::text IN ('', user_id) AND NOT deleted_by_user
	FOR NO KEY UPDATE`

// appendSQL stores the drafts whose external ids are new, unless one conflicts.
// It returns a row for each draft, or none if the chat may not be appended to.
const appendSQL = `
	WITH target AS MATERIALIZED (
		SELECT agent_hash, last_seq, clock_timestamp() AS now
		FROM chat
		WHERE tenant = $21 AND id = $17 AND $18::text IN ('', agent_id) AND $19::text IN ('', user_id)
		  AND archived_at IS NULL AND NOT deleted_by_user
		  AND ($20::bigint = 0 OR NOT EXISTS (SELECT FROM deleted_message WHERE tenant = $21 AND chat_id = $17 AND revision > $20))
	), draft AS (
		SELECT d.*, known.*, target.agent_hash, target.now,
		       coalesce(known.known_seq, target.last_seq + count(*) FILTER (WHERE known.known_seq IS NULL) OVER (ORDER BY d.place)) AS seq
		FROM unnest(` + chatsql.DraftArraysSQL + `) WITH ORDINALITY AS d (` + chatsql.DraftNamesSQL + `, place)
		LEFT JOIN LATERAL (
			SELECT k.seq AS known_seq, k.message_id AS known_id, k.content_hash AS known_content
			FROM message_key k WHERE k.tenant = $21 AND k.chat_id = $17 AND k.external_hash = d.external_hash
			LIMIT 1
		) known ON true
		CROSS JOIN target
	), fresh AS (
		SELECT * FROM draft
		WHERE known_seq IS NULL AND NOT EXISTS (SELECT FROM draft WHERE known_content <> content_hash)
	), stored AS (
		INSERT INTO message (tenant, chat_id, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id,
		                     metadata, extras, memory, reply_to_seq, covers_seq, created_at)
		SELECT $21, $17, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id,
		       NULLIF(metadata, '')::json, NULLIF(extras, '')::json, memory, NULLIF(reply_to_seq, 0),
		       CASE WHEN kind = 'summary' THEN least(NULLIF(covers_seq, 0), seq - 1) END, coalesce(created_at, now)
		FROM fresh
	), keyed AS (
		INSERT INTO message_key (tenant, chat_id, external_hash, content_hash, seq, message_id)
		SELECT $21, $17, external_hash, content_hash, seq, id FROM fresh WHERE external_hash IS NOT NULL
	), counted AS (
		UPDATE chat SET
			last_seq      = last_seq + added.count,
			message_count = message_count + added.count,
			revision      = revision + 1,
			updated_at    = greatest(updated_at, added.now)
		FROM (SELECT count(*), max(now) AS now FROM fresh) added
		WHERE tenant = $21 AND id = $17 AND added.count > 0
	)
	SELECT place, seq, coalesce(created_at, now), known_id, known_content FROM draft`

// appendBatch is one append, and what Postgres answered to it.
type appendBatch struct {
	*postgres.Batch

	drafts          chatsql.DraftColumns
	found, archived bool
	rows            []appendedRow
}

type appendedRow struct {
	Place        int
	Seq          int64
	CreatedAt    time.Time
	KnownID      pgtype.UUID
	KnownContent []byte
}

func (g *Gateway) newAppend(tenant access.Tenant, target domain.ChatTarget, in domain.Append) *appendBatch {
	b := &appendBatch{Batch: chatsql.Indexed(g.db, tenant)}
	for _, draft := range in.Drafts {
		b.drafts.Add(chatsql.NewKey(), draft)
	}
	chat, reach := chatsql.Key(chatsql.ChatEntity, target.ChatID), target.Binding
	b.Queue(lockForAppendSQL, chat, reach.AgentID, reach.UserID, tenant).Query(postgres.Optional(&b.found, &b.archived))
	b.Queue(appendSQL, b.drafts.Args(chat, reach.AgentID, reach.UserID, in.ReadAtRevision, tenant)...).
		Query(postgres.Into(&b.rows, pgx.RowToStructByPos[appendedRow]))
	queueExtraction(b.Batch, tenant, target, in.Drafts)
	return b
}

// AppendStatements returns what Append would send, so that a benchmark can have pgbench send the same.
func (g *Gateway) AppendStatements(tenant access.Tenant, target domain.ChatTarget, in domain.Append) []*pgx.QueuedQuery {
	return g.newAppend(tenant, target, in).Statements()
}

// Append implements domain.IMessageGateway. It takes one round trip, and a second only to read repeats.
func (g *Gateway) Append(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, in domain.Append) ([]domain.Appended, error) {
	batch := g.newAppend(tenant, target, in)
	switch err := batch.Send(ctx); {
	case err != nil:
		return nil, err
	case !batch.found:
		return nil, domain.ErrChatNotFound
	case batch.archived:
		return nil, domain.ArchivedError{ChatID: target.ChatID}
	case len(batch.rows) == 0:
		return nil, domain.ErrSourcesDeleted
	}

	appended := make([]domain.Appended, len(in.Drafts))
	for _, row := range batch.rows {
		i := row.Place - 1
		m := domain.Message{ID: chatsql.PublicID(chatsql.MessageEntity, batch.drafts.IDs[i]), ChatID: target.ChatID, Seq: row.Seq}
		if row.KnownID.Valid {
			m.ID = chatsql.PublicID(chatsql.MessageEntity, row.KnownID.Bytes)
		}
		switch {
		case !row.KnownID.Valid:
			appended[i] = domain.Appended{Message: chatsql.AsStored(m, in.Drafts[i], row.CreatedAt), Outcome: domain.Stored}
		case row.KnownContent == nil:
			appended[i] = domain.Appended{Message: m, Outcome: domain.Deleted}
		case bytes.Equal(row.KnownContent, batch.drafts.ContentHashes[i]):
			appended[i] = domain.Appended{Message: chatsql.AsStored(m, in.Drafts[i], row.CreatedAt), Outcome: domain.Repeated}
		default:
			return nil, domain.ConflictError{Draft: i}
		}
	}
	return appended, g.readRepeats(ctx, tenant, target, appended)
}

// readRepeats replaces each repeated draft with the stored message. One that
// was deleted or archived a moment ago keeps the draft, which says the same.
func (g *Gateway) readRepeats(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, appended []domain.Appended) error {
	const sql = `SELECT ` + chatsql.MessageColumns + ` FROM message WHERE ` + chatsql.InLogSQL + ` AND seq = ANY (@seqs)`
	var seqs []int64
	places := map[int64]int{}
	for i, one := range appended {
		if one.Outcome == domain.Repeated {
			seqs, places[one.Message.Seq] = append(seqs, one.Message.Seq), i
		}
	}
	if len(seqs) == 0 {
		return nil
	}
	var stored []domain.Message
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(sql, pgx.NamedArgs{"tenant": tenant, "chat": chatsql.Key(chatsql.ChatEntity, target.ChatID), "seqs": seqs}).Query(postgres.Into(&stored, chatsql.ToMessage))
	if err := batch.Send(ctx); err != nil {
		return err
	}
	for _, m := range stored {
		appended[places[m.Seq]].Message = m
	}
	return nil
}

// queueExtraction adds to an append's batch the job that reads what the user said. Several of the
// user's messages at once are no turn but history being loaded, which is read when it pauses.
func queueExtraction(batch *postgres.Batch, tenant access.Tenant, target domain.ChatTarget, drafts []domain.Draft) {
	const sql = `
		INSERT INTO chat_job AS j (tenant, chat_id, kind, turns)
		SELECT tenant, id, 'extraction', $5::boolean::integer FROM chat
		WHERE tenant = $1 AND id = $2 AND $3::text IN ('', agent_id) AND $4::text IN ('', user_id) AND memory` + chatsql.MergeJobSQL
	said := 0
	for _, draft := range drafts {
		if draft.Role == domain.RoleUser && draft.Indexable() {
			said++
		}
	}
	if said > 0 {
		batch.Queue(sql, string(tenant), chatsql.Key(chatsql.ChatEntity, target.ChatID), target.Binding.AgentID, target.Binding.UserID, said == 1)
	}
}
