package chatstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// appendSQL makes appends to different chats. Each stores, after its chat's head, the drafts whose external ids
// are new, unless one conflicts. It returns a row for each draft, but none for a chat that is locked or needs more
// care, unless $25 says that the caller holds its lock and takes that care.
const appendSQL = `
	WITH target AS MATERIALIZED (
		SELECT r.request, c.*
		FROM unnest($19::uuid[], $20::text[], $21::text[], $24::text[]) WITH ORDINALITY AS r (id, agent, "user", author, request),
		LATERAL (
			SELECT id AS chat_id, agent_hash, last_seq, memory AS remembers, clock_timestamp() AS now
			FROM chat
			WHERE tenant = $23 AND id = r.id AND ($25::boolean OR
			      r.agent IN ('', agent_id) AND r."user" IN ('', user_id) AND r.author IN ('', user_id)
			      AND archived_at IS NULL AND NOT (deleted_by_user OR head_behind OR shared))
			FOR NO KEY UPDATE SKIP LOCKED
		) c
	), draft AS (
		SELECT d.*, known.*, t.chat_id, t.agent_hash, t.now,
		       coalesce(known.known_seq, t.last_seq + count(*) FILTER (WHERE known.known_seq IS NULL) OVER (PARTITION BY request ORDER BY d.place)) AS seq
		FROM unnest(` + chatsql.DraftArraysSQL + `, $18::bigint[]) WITH ORDINALITY AS d (` + chatsql.DraftNamesSQL + `, request, place)
		JOIN target t USING (request)
		LEFT JOIN LATERAL (
			SELECT k.seq AS known_seq, k.message_id AS known_id, k.content_hash AS known_content
			FROM message_key k WHERE k.tenant = $23 AND k.chat_id = t.chat_id AND k.external_hash = d.external_hash
			LIMIT 1
		) known ON true
	), fresh AS (
		SELECT * FROM draft
		WHERE known_seq IS NULL AND request <> ALL (ARRAY(SELECT request FROM draft WHERE known_content <> content_hash))
	), stored AS (
		INSERT INTO message (tenant, chat_id, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id,
		                     metadata, extras, memory, reply_to_seq, covers_seq, created_at, parts)
		SELECT $23, chat_id, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id,
		       NULLIF(metadata, '')::json, NULLIF(extras, '')::json, memory, NULLIF(reply_to_seq, 0),
		       CASE WHEN kind = 'summary' THEN least(NULLIF(covers_seq, 0), seq - 1) END, coalesce(created_at, now), NULLIF(parts, '')
		FROM fresh
	), keyed AS (
		INSERT INTO message_key (tenant, chat_id, external_hash, content_hash, seq, message_id)
		SELECT $23, chat_id, external_hash, content_hash, seq, id FROM fresh WHERE external_hash IS NOT NULL
	), added AS (
		SELECT request, chat_id, count(*), max(now) AS now, max(seq) FILTER (WHERE kind = 'message') AS head FROM fresh GROUP BY 1, 2
	), counted AS (
		UPDATE chat SET
			last_seq      = last_seq + added.count,
			head_seq      = coalesce(added.head, head_seq, last_seq),
			message_count = message_count + added.count,
			revision      = revision + 1,
			updated_at    = greatest(updated_at, added.now)
		FROM added
		WHERE tenant = $23 AND id = ANY ($19) AND id = added.chat_id
	), queued AS (
		-- Several of the user's messages at once are no turn but history being loaded, which is read when it pauses.
		INSERT INTO chat_job AS j (tenant, chat_id, kind, turns)
		SELECT $23, t.chat_id, 'extraction', (($22::integer[])[request] = 1)::integer
		FROM target t JOIN added USING (request)
		WHERE t.remembers AND ($22::integer[])[request] > 0` + chatsql.MergeJobSQL + `
	)
	SELECT request - 1, seq, coalesce(created_at, now), known_id, known_content FROM draft ORDER BY request, place`

// appendRequest is one append, and what Postgres answered to it.
type appendRequest struct {
	target domain.ChatTarget
	drafts []domain.Draft
	// ids and hashes are those of the drafts.
	ids    [][16]byte
	hashes [][]byte
	rows   []appendedRow
}

type appendedRow struct {
	Request      int
	Seq          int64
	CreatedAt    time.Time
	KnownID      pgtype.UUID
	KnownContent []byte
}

// queueAppends queues appendSQL for requests that each name another chat.
func queueAppends(batch *pgx.Batch, tenant access.Tenant, locked bool, requests ...*appendRequest) {
	var (
		drafts                 chatsql.DraftColumns
		owners                 []int64
		chats                  [][16]byte
		agents, users, authors []string
		said                   []int32
	)
	for i, r := range requests {
		first := len(drafts.IDs)
		chats, said = append(chats, chatsql.Key(chatsql.ChatEntity, r.target.ChatID)), append(said, 0)
		agents, users = append(agents, r.target.Binding.AgentID), append(users, r.target.Binding.UserID)
		authors = append(authors, "")
		for _, draft := range r.drafts {
			authors[i] = cmp.Or(authors[i], draft.AuthorID)
			drafts.Add(chatsql.NewKey(), draft)
			if owners = append(owners, int64(i+1)); draft.Role == domain.RoleUser && draft.Indexable() {
				said[i]++
			}
		}
		r.ids, r.hashes, r.rows = drafts.IDs[first:], drafts.ContentHashes[first:], nil
	}
	batch.Queue(appendSQL, drafts.Args(owners, chats, agents, users, said, tenant, authors, locked)...).Query(func(rows pgx.Rows) error {
		all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[appendedRow])
		for _, row := range all {
			requests[row.Request].rows = append(requests[row.Request].rows, row)
		}
		return err
	})
}

// AppendStatements returns what a plain append sends when it is alone, so that a benchmark can have pgbench send the same.
func (g *Gateway) AppendStatements(tenant access.Tenant, target domain.ChatTarget, in domain.Append) []*pgx.QueuedQuery {
	batch := chatsql.Indexed(g.db, tenant)
	queueAppends(&batch.Batch, tenant, false, &appendRequest{target: target, drafts: in.Drafts})
	return batch.Statements()
}

// Append implements domain.IMessageGateway. A plain append takes one round trip, and a second only to read repeats.
func (g *Gateway) Append(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, in domain.Append) ([]domain.Appended, error) {
	if !isPlain(in) {
		return g.appendInSteps(ctx, tenant, target, in)
	}
	request := &appendRequest{target: target, drafts: in.Drafts}
	switch err := g.groups.commit(ctx, tenant, request); {
	case errors.Is(err, errGroupRefused), err == nil && len(request.rows) == 0:
		return g.appendInSteps(ctx, tenant, target, in)
	case err != nil:
		return nil, err
	}
	appended, err := request.answers()
	if err != nil {
		return nil, err
	}
	return appended, g.readBack(ctx, tenant, target, appended, domain.Repeated)
}

// isPlain reports whether appendSQL alone can make an append, if the chat needs no care either.
func isPlain(in domain.Append) bool {
	author := ""
	for _, d := range in.Drafts {
		if author = cmp.Or(author, d.AuthorID); d.ParentSeq != nil || len(d.Mentions) > 0 || len(d.Content.FileIDs()) > 0 || d.AuthorID != "" && d.AuthorID != author {
			return false
		}
	}
	return !in.Replace && in.ReadAtRevision == 0
}

func (r *appendRequest) answers() ([]domain.Appended, error) {
	appended := make([]domain.Appended, len(r.drafts))
	for i, row := range r.rows {
		m := domain.Message{ID: chatsql.PublicID(chatsql.MessageEntity, r.ids[i]), ChatID: r.target.ChatID, Seq: row.Seq}
		if row.KnownID.Valid {
			m.ID = chatsql.PublicID(chatsql.MessageEntity, row.KnownID.Bytes)
		}
		switch {
		case !row.KnownID.Valid:
			appended[i] = domain.Appended{Message: chatsql.AsStored(m, r.drafts[i], row.CreatedAt), Outcome: domain.Stored}
		case row.KnownContent == nil:
			appended[i] = domain.Appended{Message: m, Outcome: domain.Deleted}
		case bytes.Equal(row.KnownContent, r.hashes[i]):
			appended[i] = domain.Appended{Message: chatsql.AsStored(m, r.drafts[i], row.CreatedAt), Outcome: domain.Repeated}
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
