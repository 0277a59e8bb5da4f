// Package feedstore keeps the change feed and the removals in the chat database.
package feedstore

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Gateway implements domain.IFeedGateway.
type Gateway struct{ db *postgres.DB }

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB) *Gateway { return &Gateway{db: db} }

// Claim implements domain.IFeedGateway.
func (g *Gateway) Claim(ctx context.Context, claim domain.WorkClaim) ([]domain.Work, error) {
	var work []domain.Work
	batch := g.db.Batch(postgres.NoTenant)
	batch.Queue(chatsql.SkipFlushSQL)
	batch.Queue(`SELECT * FROM claim_changes($1, $2, $3)`, claim.Limit, claim.PerTenant, claim.Lease).
		Query(postgres.Into(&work, pgx.RowToStructByPos[domain.Work]))
	err := batch.Send(ctx)
	return work, err
}

// Confirm implements domain.IFeedGateway.
func (g *Gateway) Confirm(ctx context.Context, tenant access.Tenant, generationID string, receipts []domain.Receipt) error {
	const (
		thisRow   = ` WHERE tenant = $1 AND source_id = $2 AND generation = $3`
		finishSQL = `DELETE FROM pending_change` + thisRow + ` AND revision <= $4 AND NOT $5`
		// After a last page, all that remains pending was committed after that page was read.
		releaseSQL = `
			UPDATE pending_change
			SET claimed = false, due_at = now() + $6::interval, attempts = 0, since = CASE WHEN $4 THEN since ELSE greatest(since, $5) END` + thisRow
		revealSQL = `DELETE FROM hidden_item` + thisRow + ` AND revision <= $4`
	)
	return g.separately(ctx, tenant, len(receipts), func(batch *pgx.Batch, i int) {
		r := receipts[i]
		batch.Queue(finishSQL, tenant, r.SourceID, generationID, r.Revision, r.More)
		var pause time.Duration
		if r.Later && !r.More {
			pause = domain.QuietTime / 2
		}
		batch.Queue(releaseSQL, tenant, r.SourceID, generationID, r.More || r.Later, r.ReadAt, pause)
		batch.Queue(revealSQL, tenant, r.SourceID, generationID, r.Revision)
	})
}

// Fail implements domain.IFeedGateway.
func (g *Gateway) Fail(ctx context.Context, tenant access.Tenant, failure domain.WorkFailure) error {
	const sql = `
		UPDATE pending_change SET
			claimed  = false,
			attempts = CASE WHEN $3 THEN attempts ELSE attempts + 1 END,
			due_at   = now() + interval '1 second' * CASE WHEN $3 THEN 1 ELSE least(30, 0.5 * 2 ^ least(attempts, 10)) END
		WHERE tenant = $4 AND source_id = $1 AND generation = $2`
	return g.separately(ctx, tenant, len(failure.SourceIDs), func(batch *pgx.Batch, i int) {
		batch.Queue(sql, failure.SourceIDs[i], failure.GenerationID, failure.Blameless, tenant)
	})
}

// separately runs n small transactions. Each holds one
// source's row, so none can deadlock with an import or an erasure that holds many.
func (g *Gateway) separately(ctx context.Context, tenant access.Tenant, n int, queue func(batch *pgx.Batch, i int)) error {
	for i := range n {
		batch := chatsql.Indexed(g.db, tenant)
		batch.Queue(chatsql.SkipFlushSQL)
		queue(&batch.Batch, i)
		if err := batch.Send(ctx); err != nil {
			return err
		}
	}
	return nil
}

// inScope returns the rows of pending_change or hidden_item that a scope covers, as a subquery.
func inScope(table string, scope domain.FeedScope) string {
	rows := `SELECT * FROM ` + table + ` WHERE tenant = @tenant AND generation = @generation`
	where := chatsql.Conditions{chatsql.TenantWideSQL}
	where.AddIf(scope.AgentID != "", `agent_id IN (@agent, '')`)
	where.AddIf(scope.UserID != "", `user_id IN (@user, '')`)
	if scope.UserID == "" {
		return `(` + rows + where.And() + `) scoped`
	}
	// The files in a shared chat are documents of the user that stands for it.
	attached := chatsql.Conditions{chatsql.TenantWideSQL, `user_id = ANY (ARRAY(` + sharedUsersSQL + `)) AND user_id <> @user`}
	attached.AddIf(scope.AgentID != "", `agent_id = @agent`)
	// "|| ''" keeps the planner on the index of sources.
	return `(` + rows + where.And() + ` UNION ALL ` + rows + `
		AND source_id = ANY (ARRAY(` + sharedSourcesSQL + `)) AND user_id || '' <> @user AND @agent::text IN ('', agent_id || '')
		UNION ALL ` + rows + attached.And() + `) scoped`
}

const sharedSourcesSQL = `SELECT 'chat-' || chat_id FROM (` + chatsql.SharedChatsSQL + `) shared`

const sharedUsersSQL = `SELECT '` + access.ReservedUserPrefix + `chat-' || chat_id FROM (` + chatsql.SharedChatsSQL + `) shared`

func scopeArgs(tenant access.Tenant, scope domain.FeedScope) pgx.NamedArgs {
	return pgx.NamedArgs{"tenant": tenant, "generation": scope.GenerationID, "agent": scope.AgentID, "user": scope.UserID}
}

// aboutGeneration scans the columns of a query on the generation's row g.
func (g *Gateway) aboutGeneration(ctx context.Context, tenant access.Tenant, query string, args pgx.NamedArgs, targets ...any) error {
	var found bool
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(query+` WHERE g.id = @generation`, args).Query(postgres.Optional(&found, targets...))
	if err := batch.Send(ctx); err != nil || found {
		return err
	}
	return domain.ErrGenerationNotOpen
}

// Unindexed implements domain.IFeedGateway.
func (g *Gateway) Unindexed(ctx context.Context, tenant access.Tenant, scope domain.FeedScope) (domain.Unindexed, error) {
	args := scopeArgs(tenant, scope)
	sql := `
		SELECT hidden.sources, hidden.items, hidden.retagged, NOT g.queued OR EXISTS (SELECT FROM ` + inScope("pending_change", scope) + `), g.mark, now(),
		       nullif(ARRAY(` + sharedSourcesSQL + `), '{}')
		FROM index_generation g, (
			SELECT array_agg(item_id) FILTER (WHERE item_id = source_id) AS sources,
			       array_agg(item_id) FILTER (WHERE item_id <> source_id AND item_id NOT LIKE 'metadata:%') AS items,
			       jsonb_agg(DISTINCT jsonb_build_object('ChatID', source_id, 'Seq', split_part(item_id, ':', 2)::bigint))
			           FILTER (WHERE item_id LIKE 'metadata:%') AS retagged
			FROM ` + inScope("hidden_item", scope) + `
		) hidden`
	var u domain.Unindexed
	err := g.aboutGeneration(ctx, tenant, sql, args, &u.HiddenSources, &u.HiddenItems, &u.Retagged, &u.Pending, &u.Mark, &u.AsOf, &u.SharedChats)
	return u, err
}

// CaughtUp implements domain.IFeedGateway.
func (g *Gateway) CaughtUp(ctx context.Context, tenant access.Tenant, scope domain.FeedScope, asOf time.Time) (bool, error) {
	args := scopeArgs(tenant, scope)
	args["asOf"] = asOf
	sql := `
		SELECT g.queued AND NOT EXISTS (
			SELECT FROM ` + inScope("pending_change", scope) + ` WHERE since <= @asOf
		)
		FROM index_generation g`
	var caughtUp bool
	err := g.aboutGeneration(ctx, tenant, sql, args, &caughtUp)
	return caughtUp, err
}

// Backlog implements domain.IFeedGateway.
func (g *Gateway) Backlog(ctx context.Context, tenant access.Tenant, scope domain.FeedScope) (domain.Backlog, error) {
	args := scopeArgs(tenant, scope)
	args["failedAfter"] = chatsql.FailedAfter
	counts := `(
		SELECT count(*) AS pending, count(*) FILTER (WHERE attempts >= @failedAfter) AS failed, min(since) AS oldest
		FROM ` + inScope("pending_change", scope) + `)`
	if tenant == "" {
		counts = `total_backlog(@generation, @failedAfter)`
	}
	sql := `
		SELECT counts.pending, counts.failed, counts.oldest, g.queued, (SELECT seen_at FROM worker_heartbeat), clock_timestamp()
		FROM index_generation g, ` + counts + ` counts`
	var (
		backlog      domain.Backlog
		oldest, seen pgtype.Timestamptz
		now          time.Time
	)
	err := g.aboutGeneration(ctx, tenant, sql, args, &backlog.Pending, &backlog.Failed, &oldest, &backlog.Queued, &seen, &now)
	if oldest.Valid {
		backlog.Oldest = now.Sub(oldest.Time)
	}
	if seen.Valid {
		backlog.WorkerSilence = new(now.Sub(seen.Time))
	}
	return backlog, err
}

// Outstanding implements domain.IFeedGateway.
func (g *Gateway) Outstanding(ctx context.Context, tenant access.Tenant, scope domain.FeedScope) (left domain.Outstanding, err error) {
	const failedSQL = `
		SELECT 'chat-' || chat_id, failure, failed_at FROM failed_extraction f
		WHERE tenant = @tenant AND (SELECT @agent::text IN ('', agent_id) AND @user::text IN ('', user_id) FROM chat WHERE tenant = @tenant AND id = f.chat_id)
		ORDER BY failed_at DESC LIMIT 1`
	pendingSQL := `
		SELECT jsonb_object_agg(source_id, last_seq) FILTER (WHERE n <= @named), coalesce(sum(last_seq) FILTER (WHERE n > @named), 0)
		FROM (SELECT source_id, last_seq, row_number() OVER () AS n FROM ` + inScope("pending_change", scope) + `, LATERAL (
			SELECT last_seq FROM chat WHERE tenant = @tenant AND id = right(source_id, 36)::uuid AND memory OFFSET 0) c) pending`
	var failed domain.FailedExtraction
	args := scopeArgs(tenant, scope)
	args["named"] = domain.MaxOutstandingChats
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(pendingSQL, args).Query(postgres.ForEach(func() {}, &left.LastSeqs, &left.Beyond))
	batch.Queue(failedSQL, args).Query(postgres.ForEach(func() { left.FailedExtraction = &failed }, &failed.ChatID, &failed.Failure, &failed.At))
	err = batch.Send(ctx)
	return left, err
}

// Heartbeat implements domain.IFeedGateway.
func (g *Gateway) Heartbeat(ctx context.Context) error {
	_, err := g.db.Exec(ctx, `INSERT INTO worker_heartbeat (seen_at) VALUES (now()) ON CONFLICT (only_row) DO UPDATE SET seen_at = now()`)
	return err
}

// Now implements domain.IFeedGateway.
func (g *Gateway) Now(ctx context.Context) (time.Time, error) {
	var now time.Time
	err := g.db.QueryRow(ctx, `SELECT now()`).Scan(&now)
	return now, err
}
