// Package jobstore keeps model jobs and leases in the chat database.
package jobstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const consolidationEntity entityid.Entity = "consolidation"

// JobGateway implements domain.IJobGateway.
type JobGateway struct{ db *postgres.DB }

// NewJobGateway returns a JobGateway.
func NewJobGateway(db *postgres.DB) *JobGateway { return &JobGateway{db: db} }

// QueueCompaction implements domain.IJobGateway.
func (g *JobGateway) QueueCompaction(ctx context.Context, tenant access.Tenant, in domain.Compaction) error {
	const sql = `
		INSERT INTO chat_job AS j (tenant, chat_id, kind, model, context_tokens, history_tokens)
		SELECT tenant, id, 'compaction', $3, $4, $5 FROM chat WHERE tenant = $1 AND id = $2 FOR KEY SHARE` + chatsql.MergeJobSQL
	batch := g.db.Batch(string(tenant))
	// If a crash of the database loses it, the chat's next turn asks again.
	batch.Queue(chatsql.SkipFlushSQL)
	batch.Queue(sql, tenant, chatsql.Key(chatsql.ChatEntity, in.ChatID), in.Model, in.ContextTokens, in.HistoryTokens)
	return batch.Send(ctx)
}

// pendingChatsSQL selects the jobs of consolidation n.
const pendingChatsSQL = `FROM chat_job j WHERE j.tenant = @tenant AND j.kind = 'consolidation' AND j.consolidation_id = n.id`

// unreadSQL is true of a chat c in which the user said something that extraction has not read.
const unreadSQL = `c.memory AND (
	EXISTS (SELECT FROM unread_range u WHERE u.tenant = @tenant AND u.chat_id = c.id)
	OR EXISTS (
		SELECT FROM (
			SELECT greatest(max(through_seq), c.cleared_seq) AS seq FROM extraction_cursor e WHERE e.tenant = @tenant AND e.chat_id = c.id
		) seen
		WHERE seen.seq < c.last_seq AND (c.archived_at IS NOT NULL OR EXISTS (
			SELECT FROM message m
			WHERE m.tenant = @tenant AND m.chat_id = c.id AND m.agent_hash = c.agent_hash AND m.seq > seen.seq
			  AND m.role = 'user' AND is_indexed(m.kind, m.role, m.memory, m.off_branch)))))`

// Consolidate implements domain.IJobGateway.
func (g *JobGateway) Consolidate(ctx context.Context, tenant access.Tenant, owners access.Filter, chatID string) (string, error) {
	chats := `c.id = @chat`
	if chatID == "" {
		chats = unreadSQL + chatsql.OwnerConditions(owners).And()
	}
	sql := `
		WITH target AS MATERIALIZED (
			SELECT coalesce((
				SELECT id FROM consolidation n
				WHERE tenant = @tenant AND chat_id = @chat AND agent_hash = @agentHash AND user_hash IS NOT DISTINCT FROM @userHash
				  AND chats > 0 AND EXISTS (SELECT ` + pendingChatsSQL + `)
				LIMIT 1
			), @id) AS id
		), queued AS (
			INSERT INTO chat_job AS j (tenant, chat_id, kind, consolidation_id, bulk)
			SELECT c.tenant, c.id, 'consolidation', (SELECT id FROM target), @bulk
			FROM chat c WHERE c.tenant = @tenant AND ` + chats + `
			ORDER BY c.id FOR KEY SHARE OF c` + chatsql.MergeJobSQL + `
			RETURNING xmax = 0 AS added
		)
		INSERT INTO consolidation AS n (tenant, id, agent_hash, user_hash, chat_id, chats)
		SELECT @tenant, id, @agentHash, @userHash, @chat, (SELECT count(*) FROM queued WHERE added) FROM target
		ON CONFLICT (tenant, id) DO UPDATE SET chats = n.chats + excluded.chats
		RETURNING id`
	var id [16]byte
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(sql, pgx.NamedArgs{
		"tenant": tenant, "id": chatsql.NewKey(), "chat": chatsql.Key(chatsql.ChatEntity, chatID), "bulk": chatID == "",
		"agent": owners.AgentID, "user": owners.UserID, "agentHash": chatsql.Hash(owners.AgentID), "userHash": chatsql.Hash(owners.UserID),
	}).Query(postgres.ForEach(func() {}, &id))
	err := batch.Send(ctx)
	return chatsql.PublicID(consolidationEntity, id), err
}

// Consolidation implements domain.IJobGateway.
func (g *JobGateway) Consolidation(ctx context.Context, tenant access.Tenant, reach access.Filter, id string) (domain.Consolidation, error) {
	const sql = `
		SELECT chat_id, chats, (SELECT count(*) ` + pendingChatsSQL + `), failed, facts, summaries, failure, created_at
		FROM consolidation n
		WHERE tenant = @tenant AND id = @id
		  AND (@agentHash::bytea IS NULL OR agent_hash = @agentHash) AND (@userHash::bytea IS NULL OR user_hash = @userHash)`
	var (
		n      = domain.Consolidation{ID: id}
		chatID [16]byte
		found  bool
	)
	batch := g.db.Batch(string(tenant))
	batch.Queue(sql, pgx.NamedArgs{"tenant": tenant, "id": chatsql.Key(consolidationEntity, id), "agentHash": chatsql.Hash(reach.AgentID), "userHash": chatsql.Hash(reach.UserID)}).
		Query(postgres.Optional(&found, &chatID, &n.Chats, &n.Pending, &n.Failed, &n.Facts, &n.Summaries, &n.Failure, &n.CreatedAt))
	if err := batch.Send(ctx); err != nil {
		return domain.Consolidation{}, err
	}
	if !found {
		return domain.Consolidation{}, domain.ErrConsolidationNotFound
	}
	if chatID != [16]byte{} {
		n.ChatID = chatsql.PublicID(chatsql.ChatEntity, chatID)
	}
	n.CreatedAt = n.CreatedAt.UTC()
	return n, nil
}

// DropOldConsolidations implements domain.IJobGateway.
func (g *JobGateway) DropOldConsolidations(ctx context.Context) error {
	_, err := g.db.Exec(ctx, `SELECT drop_old_consolidations('7 days')`)
	return err
}

// Claim implements domain.IJobGateway.
func (g *JobGateway) Claim(ctx context.Context, claim domain.JobClaim) ([]domain.Job, error) {
	const sql = `
		SELECT tenant, chat_id, kind, consolidation_id, bulk, requests, attempts, model, context_tokens, history_tokens
		FROM claim_chat_job(coalesce($1::text[], '{}'), $2, $3, $4, $5, $6)`
	return postgres.Collect(ctx, g.db, postgres.NoTenant, func(row pgx.CollectableRow) (job domain.Job, err error) {
		var chatID, consolidationID [16]byte
		err = row.Scan(&job.Tenant, &chatID, &job.Kind, &consolidationID, &job.Bulk, &job.Requests, &job.Attempts,
			&job.Compaction.Model, &job.Compaction.ContextTokens, &job.Compaction.HistoryTokens)
		job.ChatID, job.ConsolidationID = chatsql.PublicID(chatsql.ChatEntity, chatID), chatsql.PublicID(consolidationEntity, consolidationID)
		return job, err
	}, sql, claim.Running, claim.PerTenant, claim.Lease, claim.Extracting, claim.Turns, claim.Pause)
}

// Settle implements domain.IJobGateway.
func (g *JobGateway) Settle(ctx context.Context, result domain.JobResult) error {
	const (
		thisJobSQL = ` WHERE tenant = @tenant AND chat_id = @chat AND kind = @kind AND consolidation_id = @consolidation`
		// A job that is kept counts as asked for once, so that it does not run again with each append.
		serveSQL = `
			UPDATE chat_job SET
				requests = greatest(requests - @served, @again::boolean::integer),
				attempts = CASE WHEN NOT @again THEN 0 WHEN @failure::text <> '' THEN attempts + 1 ELSE attempts END,
				due_at   = now() + @after::interval` + thisJobSQL
		finishSQL = `
			WITH ended AS (
				DELETE FROM chat_job` + thisJobSQL + ` AND requests = 0 RETURNING @failure::text <> '' AS failed
			)
			UPDATE consolidation SET
				facts     = facts + @facts,
				summaries = summaries + @summaries,
				failed    = failed + (SELECT count(*) FROM ended WHERE failed),
				failure   = coalesce((SELECT @failure FROM ended WHERE failed), failure)
			WHERE tenant = @tenant AND id = @consolidation`
		mendedSQL = `DELETE FROM failed_extraction WHERE tenant = @tenant AND chat_id = @chat`
		failedSQL = `
			INSERT INTO failed_extraction (tenant, chat_id, failure) SELECT tenant, id, @failure FROM chat WHERE tenant = @tenant AND id = @chat FOR KEY SHARE
			ON CONFLICT (tenant, chat_id) DO UPDATE SET failure = excluded.failure, failed_at = now()`
	)
	job := result.Job
	args := pgx.NamedArgs{
		"tenant": job.Tenant, "chat": chatsql.Key(chatsql.ChatEntity, job.ChatID), "kind": job.Kind, "consolidation": chatsql.Key(consolidationEntity, job.ConsolidationID),
		"served": job.Requests, "again": result.Again, "after": result.After, "failure": result.Failure,
		"facts": result.Facts, "summaries": result.Summaries,
	}
	batch := g.db.Batch(string(job.Tenant))
	batch.Queue(chatsql.SkipFlushSQL)
	switch {
	case job.Kind == domain.JobCompaction:
	case result.Failure != "":
		batch.Queue(failedSQL, args)
	case !result.Again:
		batch.Queue(mendedSQL, args)
	}
	batch.Queue(serveSQL, args)
	batch.Queue(finishSQL, args)
	return batch.Send(ctx)
}

// NextUnread implements domain.IJobGateway.
func (g *JobGateway) NextUnread(ctx context.Context, tenant access.Tenant, chatID string, afterSeq int64) (domain.UnreadRange, error) {
	unread := domain.UnreadRange{ChatID: chatID}
	batch := g.db.Batch(string(tenant))
	batch.Queue(`SELECT after_seq, through_seq, changed FROM unread_range WHERE tenant = $1 AND chat_id = $2 AND through_seq > $3 ORDER BY through_seq LIMIT 1`,
		tenant, chatsql.Key(chatsql.ChatEntity, chatID), afterSeq).Query(postgres.ForEach(func() {}, &unread.AfterSeq, &unread.ThroughSeq, &unread.Changed))
	err := batch.Send(ctx)
	return unread, err
}

// SetUnread implements domain.IJobGateway.
func (g *JobGateway) SetUnread(ctx context.Context, tenant access.Tenant, unread domain.UnreadRange) error {
	chat := chatsql.Key(chatsql.ChatEntity, unread.ChatID)
	batch := g.db.Batch(string(tenant))
	// The chat is locked before its rows, as a delete does it.
	batch.Queue(`SELECT FROM chat WHERE tenant = $1 AND id = $2 FOR KEY SHARE`, tenant, chat)
	batch.Queue(`DELETE FROM unread_range WHERE tenant = $1 AND chat_id = $2 AND through_seq = $3`, tenant, chat, unread.ThroughSeq)
	batch.Queue(`
		INSERT INTO unread_range (tenant, chat_id, after_seq, through_seq, changed)
		SELECT tenant, id, $3, $4, $5 FROM chat WHERE tenant = $1 AND id = $2 AND $3::bigint < $4::bigint`,
		tenant, chat, unread.AfterSeq, unread.ThroughSeq, unread.Changed)
	return batch.Send(ctx)
}
