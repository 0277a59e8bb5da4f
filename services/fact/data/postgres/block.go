package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/gist"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// BlockFacts implements domain.IFactReader.
func (g *FactGateway) BlockFacts(ctx context.Context, tenant access.Tenant, query domain.BlockQuery) (domain.BlockFacts, error) {
	const (
		banksSQL = `
			WITH b AS MATERIALIZED (
				SELECT * FROM bank WHERE tenant = @tenant AND tenant <> '' AND agent_id IN (@agent, '') AND user_id IN (@user, '')
			)`
		fourBanksSQL = banksSQL + ` SELECT ` + unsourcedColumns + ` FROM b`
		recalledSQL  = `tenant = @tenant AND bank_id = b.id AND status = 'active' AND NOT suspended`
		pinnedSQL    = fourBanksSQL + `, LATERAL (SELECT * FROM fact WHERE ` + recalledSQL + ` AND pinned OFFSET 0) f
			ORDER BY f.created_at, f.id`
		// What a user set cannot crowd out the operator's. "directive" sorts after "decision".
		standingOrder = `ORDER BY set_by <> 'user' DESC, kind DESC, importance DESC, created_at DESC, fact_id DESC LIMIT @standing`
		standingSQL   = fourBanksSQL + `, LATERAL (
				SELECT *, id AS fact_id FROM fact WHERE ` + recalledSQL + ` AND standing AND NOT pinned ` + standingOrder + `
			) f ` + standingOrder
		foundSQL = fourBanksSQL + `
			JOIN (SELECT * FROM fact WHERE tenant = @tenant AND id = ANY (@ids) OFFSET 0) f ON f.bank_id = b.id
			WHERE f.status = 'active' AND NOT f.suspended`
		isRetiredSQL = `(status IN ('superseded', 'rejected') OR suspended)`
		// A fact is found by the messages that it rested on, or among each bank's last retired ones by its terms.
		retiredSQL = banksSQL + `, found AS (
				SELECT 'chat-' || s.chat_id AS chat_id, s.seq, known.fact_id FROM ` + sourcesSQL + `, LATERAL (
					SELECT fact_id FROM fact_source WHERE tenant = @tenant AND chat_id = s.chat_id AND seq = s.seq OFFSET 0) known
				UNION ALL
				SELECT '', 0, recent.id FROM b, LATERAL (
					(SELECT id, terms FROM fact WHERE tenant = @tenant AND bank_id = b.id AND ` + isRetiredSQL + `
					 ORDER BY revision DESC LIMIT @recent)
					UNION ALL
					(SELECT fact_id, coalesce(terms, '{}') FROM deleted_fact WHERE tenant = @tenant AND bank_id = b.id
					 ORDER BY revision DESC LIMIT @recent)
				) recent
				WHERE recent.terms IS NULL OR EXISTS (SELECT FROM unnest(recent.terms) term WHERE abs(term) IN (SELECT abs(unnest(@terms::integer[]))))
			)
			SELECT found.chat_id, found.seq, retired.* FROM found, LATERAL (
				SELECT text, NULL::integer[], CASE WHEN status <> 'active' THEN coalesce(upper(active_during), created_at) ELSE 'epoch' END,
				       coalesce((SELECT text FROM fact WHERE tenant = @tenant AND id = f.superseded_by), '')
				FROM fact f WHERE tenant = @tenant AND id = found.fact_id AND ` + isRetiredSQL + ` IS TRUE
				UNION ALL
				SELECT '', terms, CASE WHEN gist IS NOT NULL THEN deleted_at ELSE 'epoch' END, ''
				FROM deleted_fact WHERE tenant = @tenant AND fact_id = found.fact_id
				OFFSET 0) retired`
	)
	messages := make([]domain.SourceMessage, len(query.Messages))
	for i, message := range query.Messages {
		messages[i] = domain.SourceMessage{ChatID: message.ChatID, Seq: message.Seq}
	}
	args := withSources(pgx.NamedArgs{
		"tenant": tenant, "terms": query.Terms, "recent": recentRetired,
		"agent": query.Owner.AgentID, "user": query.Owner.UserID, "standing": query.Standing, "ids": factKeys(query.FactIDs),
	}, messages)

	var (
		block   domain.BlockFacts
		retired []retiredRow
	)
	err := g.snapshot(ctx, tenant, func(batch *pgx.Batch) {
		if !query.NoPinned {
			batch.Queue(pinnedSQL, args).Query(postgres.Into(&block.Pinned, toFact))
		}
		if query.Standing > 0 {
			batch.Queue(standingSQL, args).Query(postgres.Into(&block.Standing, toFact))
		}
		if len(query.FactIDs) > 0 {
			batch.Queue(foundSQL, args).Query(postgres.Into(&block.Found, toFact))
		}
		if len(messages) > 0 {
			batch.Queue(retiredSQL, args).Query(postgres.Into(&retired, pgx.RowToStructByPos[retiredRow]))
		}
	})
	for _, row := range retired {
		if row.Text != "" {
			row.Terms = gist.TermsOf(row.Text)
		}
		// A successor with the same text, as when a decision is closed, makes nothing untrue.
		if row.Text == "" || !gist.Same(row.Text, row.Successor) {
			block.Retired = append(block.Retired, domain.Retired{
				Source: row.MessageAt, Terms: row.Terms, Successor: gist.TermsOf(row.Successor), At: row.At,
			})
		}
	}
	return block, err
}

// recentRetired bounds the retired facts of a bank, and its deleted ones, that a search's hits are compared with.
const recentRetired = 2000

// retiredRow has a text, or terms if the fact was deleted.
type retiredRow struct {
	domain.MessageAt

	Text      string
	Terms     gist.Terms
	At        time.Time
	Successor string
}

// snapshot sends the reads that queue adds in one round trip, and runs them all as of one moment.
func (g *FactGateway) snapshot(ctx context.Context, tenant access.Tenant, queue func(*pgx.Batch)) error {
	batch := g.db.Snapshot(string(tenant))
	batch.Queue(indexPlansSQL)
	queue(&batch.Batch)
	return batch.Send(ctx)
}

// Stats implements domain.IFactReader.
func (g *FactGateway) Stats(ctx context.Context, tenant access.Tenant, filter access.Filter) ([]domain.BankStats, error) {
	sql := `
		SELECT ` + bankKindSQL + `, sum(f.facts)::bigint, max(f.latest)
		FROM bank b, LATERAL (
			SELECT count(*) AS facts, max(created_at) AS latest FROM fact
			WHERE tenant = @tenant AND bank_id = b.id AND revision > 0 AND status = 'active'
		) f
		WHERE ` + covered(filter) + ` AND f.facts > 0
		GROUP BY 1`
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowToStructByPos[domain.BankStats], sql,
		pgx.NamedArgs{"tenant": tenant, "agent": filter.AgentID, "user": filter.UserID})
}

// Active implements domain.IFactReader.
func (g *FactGateway) Active(ctx context.Context, tenant access.Tenant, ids []string) (facts []domain.Fact, err error) {
	const sql = `
		SELECT ` + unsourcedColumns + `
		FROM (SELECT * FROM fact WHERE tenant = @tenant AND id = ANY (@ids) OFFSET 0) f,
		     LATERAL (SELECT * FROM bank WHERE tenant = @tenant AND id = f.bank_id OFFSET 0) b
		WHERE f.status = 'active' AND NOT f.suspended`
	err = g.snapshot(ctx, tenant, func(batch *pgx.Batch) {
		batch.Queue(sql, pgx.NamedArgs{"tenant": tenant, "ids": factKeys(ids)}).Query(postgres.Into(&facts, toFact))
	})
	return facts, err
}

// covered returns the condition on bank b for the banks that a search of the filter's scope sees.
func covered(filter access.Filter) string {
	const tenantSQL = `b.tenant = @tenant AND b.tenant <> ''`
	switch {
	case filter.AgentID != "" && filter.UserID != "":
		return tenantSQL + ` AND b.agent_id IN (@agent, '') AND b.user_id IN (@user, '')`
	case filter.AgentID != "":
		return tenantSQL + ` AND (b.agent_id = @agent OR b.agent_id = '' AND b.user_id = '')`
	case filter.UserID != "":
		return tenantSQL + ` AND (b.user_id = @user OR b.agent_id = '' AND b.user_id = '')`
	}
	return tenantSQL
}
