package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// failedAfter is how many failures in a row make a source count as failed.
const failedAfter = 3

// FeedGateway implements domain.IFeedGateway.
type FeedGateway struct{ db *postgres.DB }

// NewFeedGateway returns a FeedGateway.
func NewFeedGateway(db *postgres.DB) *FeedGateway { return &FeedGateway{db: db} }

// Claim implements domain.IFeedGateway.
func (g *FeedGateway) Claim(ctx context.Context, claim domain.Claim) ([]domain.Work, error) {
	var work []domain.Work
	batch := g.db.Batch(postgres.NoTenant)
	batch.Queue(skipFlushSQL)
	batch.Queue(`SELECT * FROM claim_changes($1, $2, $3)`, claim.Limit, claim.PerTenant, claim.Lease).
		Query(into(&work, pgx.RowToStructByPos[domain.Work]))
	err := batch.Send(ctx)
	return work, err
}

// Confirm implements domain.IFeedGateway.
func (g *FeedGateway) Confirm(ctx context.Context, tenant access.Tenant, generationID string, receipts []domain.Receipt) error {
	const (
		thisRow   = ` WHERE tenant = $1 AND source_id = $2 AND generation = $3`
		finishSQL = `DELETE FROM pending_change` + thisRow + ` AND revision <= $4 AND NOT $5`
		// After a last page, all that remains pending was committed after that page was read.
		releaseSQL = `
			UPDATE pending_change
			SET claimed = false, due_at = now(), attempts = 0, since = CASE WHEN $4 THEN since ELSE greatest(since, $5) END` + thisRow
		revealSQL = `DELETE FROM hidden_item` + thisRow + ` AND revision <= $4`
	)
	return g.separately(ctx, tenant, len(receipts), func(batch *pgx.Batch, i int) {
		r := receipts[i]
		batch.Queue(finishSQL, tenant, r.SourceID, generationID, r.Revision, r.More)
		batch.Queue(releaseSQL, tenant, r.SourceID, generationID, r.More, r.ReadAt)
		batch.Queue(revealSQL, tenant, r.SourceID, generationID, r.Revision)
	})
}

// Fail implements domain.IFeedGateway.
func (g *FeedGateway) Fail(ctx context.Context, tenant access.Tenant, failure domain.Failure) error {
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
func (g *FeedGateway) separately(ctx context.Context, tenant access.Tenant, n int, queue func(batch *pgx.Batch, i int)) error {
	for i := range n {
		batch := indexed(g.db, tenant)
		batch.Queue(skipFlushSQL)
		queue(&batch.Batch, i)
		if err := batch.Send(ctx); err != nil {
			return err
		}
	}
	return nil
}

// inScope returns the condition on pending_change or hidden_item for a scope, with its arguments.
func inScope(tenant access.Tenant, scope domain.FeedScope) (string, pgx.NamedArgs) {
	where := conditions{tenantWideSQL}
	where.addIf(scope.AgentID != "", `agent_id IN (@agent, '')`)
	where.addIf(scope.UserID != "", `user_id IN (@user, '')`)
	return `tenant = @tenant AND generation = @generation` + where.and(),
		pgx.NamedArgs{"tenant": tenant, "generation": scope.GenerationID, "agent": scope.AgentID, "user": scope.UserID}
}

// aboutGeneration scans the columns of a query on the generation's row g.
func (g *FeedGateway) aboutGeneration(ctx context.Context, tenant access.Tenant, query string, args pgx.NamedArgs, targets ...any) error {
	var found bool
	batch := indexed(g.db, tenant)
	batch.Queue(query+` WHERE g.id = @generation`, args).Query(optional(&found, targets...))
	if err := batch.Send(ctx); err != nil || found {
		return err
	}
	return domain.ErrGenerationNotOpen
}

// Unindexed implements domain.IFeedGateway.
func (g *FeedGateway) Unindexed(ctx context.Context, tenant access.Tenant, scope domain.FeedScope) (domain.Unindexed, error) {
	condition, args := inScope(tenant, scope)
	sql := `
		SELECT hidden.sources, hidden.items, NOT g.queued OR EXISTS (SELECT FROM pending_change WHERE ` + condition + `), g.mark, now()
		FROM index_generation g, (
			SELECT array_agg(item_id) FILTER (WHERE item_id = source_id) AS sources,
			       array_agg(item_id) FILTER (WHERE item_id <> source_id) AS items
			FROM hidden_item WHERE ` + condition + `
		) hidden`
	var u domain.Unindexed
	err := g.aboutGeneration(ctx, tenant, sql, args, &u.HiddenSources, &u.HiddenItems, &u.Pending, &u.Mark, &u.AsOf)
	return u, err
}

// CaughtUp implements domain.IFeedGateway.
func (g *FeedGateway) CaughtUp(ctx context.Context, tenant access.Tenant, scope domain.FeedScope, asOf time.Time) (bool, error) {
	condition, args := inScope(tenant, scope)
	args["asOf"] = asOf
	sql := `
		SELECT g.queued AND NOT EXISTS (
			SELECT FROM pending_change WHERE ` + condition + ` AND since <= @asOf
		)
		FROM index_generation g`
	var caughtUp bool
	err := g.aboutGeneration(ctx, tenant, sql, args, &caughtUp)
	return caughtUp, err
}

// Backlog implements domain.IFeedGateway.
func (g *FeedGateway) Backlog(ctx context.Context, tenant access.Tenant, scope domain.FeedScope) (domain.Backlog, error) {
	condition, args := inScope(tenant, scope)
	args["failedAfter"] = failedAfter
	counts := `(
		SELECT count(*) AS pending, count(*) FILTER (WHERE attempts >= @failedAfter) AS failed, min(since) AS oldest
		FROM pending_change WHERE ` + condition + `)`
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

// Heartbeat implements domain.IFeedGateway.
func (g *FeedGateway) Heartbeat(ctx context.Context) error {
	_, err := g.db.Exec(ctx, `INSERT INTO worker_heartbeat (seen_at) VALUES (now()) ON CONFLICT (only_row) DO UPDATE SET seen_at = now()`)
	return err
}

// Now implements domain.IFeedGateway.
func (g *FeedGateway) Now(ctx context.Context) (time.Time, error) {
	var now time.Time
	err := g.db.QueryRow(ctx, `SELECT now()`).Scan(&now)
	return now, err
}
