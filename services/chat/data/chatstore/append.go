package chatstore

import (
	"bytes"
	"context"
	"slices"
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
	SELECT archived_at IS NOT NULL, head_behind FROM chat
	WHERE tenant = $4 AND id = $1 AND $2::text IN ('', agent_id) AND $3::text IN ('', user_id) AND NOT deleted_by_user
	FOR NO KEY UPDATE`

// appendSQL stores, after the head, the drafts whose external ids are new, unless one conflicts.
// It returns a row for each draft, or none if the chat may not be appended to.
const appendSQL = `
	WITH target AS MATERIALIZED (
		SELECT agent_hash, last_seq, clock_timestamp() AS now
		FROM chat
		WHERE tenant = $22 AND id = $18 AND $19::text IN ('', agent_id) AND $20::text IN ('', user_id)
		  AND archived_at IS NULL AND NOT deleted_by_user AND NOT head_behind
		  AND ($21::bigint = 0 OR NOT EXISTS (SELECT FROM deleted_message WHERE tenant = $22 AND chat_id = $18 AND revision > $21)
		       AND NOT EXISTS (SELECT FROM message_change WHERE tenant = $22 AND chat_id = $18 AND revision > $21 AND op IN ('replaced', 'left')))
	), draft AS (
		SELECT d.*, known.*, target.agent_hash, target.now,
		       coalesce(known.known_seq, target.last_seq + count(*) FILTER (WHERE known.known_seq IS NULL) OVER (ORDER BY d.place)) AS seq
		FROM unnest(` + chatsql.DraftArraysSQL + `) WITH ORDINALITY AS d (` + chatsql.DraftNamesSQL + `, place)
		LEFT JOIN LATERAL (
			SELECT k.seq AS known_seq, k.message_id AS known_id, k.content_hash AS known_content
			FROM message_key k WHERE k.tenant = $22 AND k.chat_id = $18 AND k.external_hash = d.external_hash
			LIMIT 1
		) known ON true
		CROSS JOIN target
	), fresh AS (
		SELECT * FROM draft
		WHERE known_seq IS NULL AND NOT EXISTS (SELECT FROM draft WHERE known_content <> content_hash)
	), stored AS (
		INSERT INTO message (tenant, chat_id, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id,
		                     metadata, extras, memory, reply_to_seq, covers_seq, created_at, parts)
		SELECT $22, $18, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id,
		       NULLIF(metadata, '')::json, NULLIF(extras, '')::json, memory, NULLIF(reply_to_seq, 0),
		       CASE WHEN kind = 'summary' THEN least(NULLIF(covers_seq, 0), seq - 1) END, coalesce(created_at, now), NULLIF(parts, '')
		FROM fresh
	), keyed AS (
		INSERT INTO message_key (tenant, chat_id, external_hash, content_hash, seq, message_id)
		SELECT $22, $18, external_hash, content_hash, seq, id FROM fresh WHERE external_hash IS NOT NULL
	), counted AS (
		UPDATE chat SET
			last_seq      = last_seq + added.count,
			head_seq      = coalesce(added.head, head_seq, last_seq),
			message_count = message_count + added.count,
			revision      = revision + 1,
			updated_at    = greatest(updated_at, added.now)
		FROM (SELECT count(*), max(now) AS now, max(seq) FILTER (WHERE kind = 'message') AS head FROM fresh) added
		WHERE tenant = $22 AND id = $18 AND added.count > 0
	)
	SELECT place, seq, coalesce(created_at, now), known_id, known_content FROM draft`

// appendBatch is one append, and what Postgres answered to it.
type appendBatch struct {
	target                      domain.ChatTarget
	in                          domain.Append
	drafts                      chatsql.DraftColumns
	found, archived, headBehind bool
	rows                        []appendedRow
}

type appendedRow struct {
	Place        int
	Seq          int64
	CreatedAt    time.Time
	KnownID      pgtype.UUID
	KnownContent []byte
}

func queueAppend(batch *pgx.Batch, tenant access.Tenant, target domain.ChatTarget, in domain.Append) *appendBatch {
	b := &appendBatch{target: target, in: in}
	for _, draft := range in.Drafts {
		b.drafts.Add(chatsql.NewKey(), draft)
	}
	chat, binding := chatsql.Key(chatsql.ChatEntity, target.ChatID), target.Binding
	batch.Queue(lockForAppendSQL, chat, binding.AgentID, binding.UserID, tenant).Query(postgres.Optional(&b.found, &b.archived, &b.headBehind))
	batch.Queue(appendSQL, b.drafts.Args(chat, binding.AgentID, binding.UserID, in.ReadAtRevision, tenant)...).
		Query(postgres.Into(&b.rows, pgx.RowToStructByPos[appendedRow]))
	if said := countSaid(in.Drafts); said > 0 {
		// Several of the user's messages at once are no turn but history being loaded, which is read when it pauses.
		batch.Queue(queueExtractionSQL, tenant, chat, binding.AgentID, binding.UserID, said == 1)
	}
	return b
}

// AppendStatements returns what Append would send, so that a benchmark can have pgbench send the same.
func (g *Gateway) AppendStatements(tenant access.Tenant, target domain.ChatTarget, in domain.Append) []*pgx.QueuedQuery {
	batch := chatsql.Indexed(g.db, tenant)
	queueAppend(&batch.Batch, tenant, target, in)
	return batch.Statements()
}

// Append implements domain.IMessageGateway. A plain append takes one round trip, and a second only to read repeats.
func (g *Gateway) Append(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, in domain.Append) ([]domain.Appended, error) {
	if in.Replace || slices.ContainsFunc(in.Drafts, func(d domain.Draft) bool { return d.ParentSeq != nil }) {
		return g.appendInSteps(ctx, tenant, target, in)
	}
	batch := chatsql.Indexed(g.db, tenant)
	sent := queueAppend(&batch.Batch, tenant, target, in)
	if err := batch.Send(ctx); err != nil {
		return nil, err
	}
	if sent.headBehind {
		return g.appendInSteps(ctx, tenant, target, in)
	}
	appended, err := sent.answers()
	if err != nil {
		return nil, err
	}
	return appended, g.readBack(ctx, tenant, target, appended, domain.Repeated)
}

func (b *appendBatch) answers() ([]domain.Appended, error) {
	switch {
	case !b.found:
		return nil, domain.ErrChatNotFound
	case b.archived:
		return nil, domain.ArchivedError{ChatID: b.target.ChatID}
	case len(b.rows) == 0:
		return nil, domain.ErrSourcesDeleted
	}

	appended := make([]domain.Appended, len(b.in.Drafts))
	for _, row := range b.rows {
		i := row.Place - 1
		m := domain.Message{ID: chatsql.PublicID(chatsql.MessageEntity, b.drafts.IDs[i]), ChatID: b.target.ChatID, Seq: row.Seq}
		if row.KnownID.Valid {
			m.ID = chatsql.PublicID(chatsql.MessageEntity, row.KnownID.Bytes)
		}
		switch {
		case !row.KnownID.Valid:
			appended[i] = domain.Appended{Message: chatsql.AsStored(m, b.in.Drafts[i], row.CreatedAt), Outcome: domain.Stored}
		case row.KnownContent == nil:
			appended[i] = domain.Appended{Message: m, Outcome: domain.Deleted}
		case bytes.Equal(row.KnownContent, b.drafts.ContentHashes[i]):
			appended[i] = domain.Appended{Message: chatsql.AsStored(m, b.in.Drafts[i], row.CreatedAt), Outcome: domain.Repeated}
		default:
			return nil, domain.ConflictError{Draft: i}
		}
	}
	return appended, nil
}

// readBack replaces the answers that have some outcomes with the stored messages. One that
// was deleted or archived a moment ago keeps the draft, which says the same.
func (g *Gateway) readBack(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, appended []domain.Appended, outcomes ...domain.WriteOutcome) error {
	wanted := domain.Selection{AllBranches: true, Limit: len(appended)}
	places := map[int64]int{}
	for i, one := range appended {
		if slices.Contains(outcomes, one.Outcome) {
			wanted.Seqs, places[one.Message.Seq] = append(wanted.Seqs, one.Message.Seq), i
		}
	}
	if len(wanted.Seqs) == 0 {
		return nil
	}
	logs, err := g.Read(ctx, tenant, []domain.LogQuery{{Target: target, Selections: []domain.Selection{wanted}}})
	if err != nil || !logs[0].Found {
		return err
	}
	for _, m := range logs[0].Selected[0] {
		appended[places[m.Seq]].Message = m
	}
	return nil
}

// queueExtractionSQL queues the job that reads what the user said. $5 says whether that counts as a turn.
const queueExtractionSQL = `
	INSERT INTO chat_job AS j (tenant, chat_id, kind, turns)
	SELECT tenant, id, 'extraction', $5::boolean::integer FROM chat
	WHERE tenant = $1 AND id = $2 AND $3::text IN ('', agent_id) AND $4::text IN ('', user_id) AND memory` + chatsql.MergeJobSQL

func countSaid(drafts []domain.Draft) (said int) {
	for _, draft := range drafts {
		if draft.Role == domain.RoleUser && draft.Indexable() {
			said++
		}
	}
	return said
}
