package postgres

import (
	"bytes"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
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
		FROM unnest(` + draftArraysSQL + `) WITH ORDINALITY AS d (` + draftNamesSQL + `, place)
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

	drafts          draftColumns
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

func (g *ChatGateway) newAppend(tenant access.Tenant, target domain.Target, in domain.Append) *appendBatch {
	b := &appendBatch{Batch: indexed(g.db, tenant)}
	for _, draft := range in.Drafts {
		b.drafts.add(newKey(), draft)
	}
	chat, reach := key(chatEntity, target.ChatID), target.Reach
	b.Queue(lockForAppendSQL, chat, reach.AgentID, reach.UserID, tenant).Query(optional(&b.found, &b.archived))
	b.Queue(appendSQL, b.drafts.args(chat, reach.AgentID, reach.UserID, in.ReadAtRevision, tenant)...).
		Query(into(&b.rows, pgx.RowToStructByPos[appendedRow]))
	queueExtraction(b.Batch, tenant, target, in.Drafts)
	return b
}

// AppendStatements returns what Append would send, so that a benchmark can have pgbench send the same.
func (g *ChatGateway) AppendStatements(tenant access.Tenant, target domain.Target, in domain.Append) []*pgx.QueuedQuery {
	return g.newAppend(tenant, target, in).Statements()
}

// Append implements domain.IChatGateway. It takes one round trip, and a second only to read repeats.
func (g *ChatGateway) Append(ctx context.Context, tenant access.Tenant, target domain.Target, in domain.Append) ([]domain.Appended, error) {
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
		m := domain.Message{ID: publicID(messageEntity, batch.drafts.ids[i]), ChatID: target.ChatID, Seq: row.Seq}
		if row.KnownID.Valid {
			m.ID = publicID(messageEntity, row.KnownID.Bytes)
		}
		switch {
		case !row.KnownID.Valid:
			appended[i] = domain.Appended{Message: asStored(m, in.Drafts[i], row.CreatedAt), Outcome: domain.Stored}
		case row.KnownContent == nil:
			appended[i] = domain.Appended{Message: m, Outcome: domain.Deleted}
		case bytes.Equal(row.KnownContent, batch.drafts.contentHashes[i]):
			appended[i] = domain.Appended{Message: asStored(m, in.Drafts[i], row.CreatedAt), Outcome: domain.Repeated}
		default:
			return nil, domain.ConflictError{Draft: i}
		}
	}
	return appended, g.readRepeats(ctx, tenant, target, appended)
}

// asStored fills in a message as appendSQL does.
func asStored(m domain.Message, draft domain.Draft, createdAt time.Time) domain.Message {
	m.Draft = draft
	m.CreatedAt = createdAt.UTC()
	if m.Kind == domain.KindSummary && (m.CoversSeq == 0 || m.CoversSeq >= m.Seq) {
		m.CoversSeq = m.Seq - 1
	}
	return m
}

// readRepeats replaces each repeated draft with the stored message. One that
// was deleted or archived a moment ago keeps the draft, which says the same.
func (g *ChatGateway) readRepeats(ctx context.Context, tenant access.Tenant, target domain.Target, appended []domain.Appended) error {
	const sql = `SELECT ` + messageColumns + ` FROM message WHERE ` + inLogSQL + ` AND seq = ANY (@seqs)`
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
	batch := indexed(g.db, tenant)
	batch.Queue(sql, pgx.NamedArgs{"tenant": tenant, "chat": key(chatEntity, target.ChatID), "seqs": seqs}).Query(into(&stored, toMessage))
	if err := batch.Send(ctx); err != nil {
		return err
	}
	for _, m := range stored {
		appended[places[m.Seq]].Message = m
	}
	return nil
}
