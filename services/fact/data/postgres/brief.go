package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/pkg/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// Brief implements domain.IFactGateway.
func (g *FactGateway) Brief(ctx context.Context, tenant access.Tenant, query domain.BriefingQuery) (domain.Briefing, error) {
	const (
		fourBanksSQL = `
			WITH b AS MATERIALIZED (
				SELECT * FROM bank WHERE tenant <> '' AND agent_id IN (@agent, '') AND user_id IN (@user, '')
			)
			SELECT ` + unsourcedColumns + ` FROM b`
		pinnedSQL = fourBanksSQL + `, LATERAL (
				SELECT * FROM fact WHERE bank_id = b.id AND status = 'active' AND pinned OFFSET 0
			) f
			ORDER BY f.created_at, f.id`
		// "directive" sorts after "decision".
		standingOrder = `ORDER BY kind DESC, importance DESC, created_at DESC, fact_id DESC LIMIT @standing`
		standingSQL   = fourBanksSQL + `, LATERAL (
				SELECT *, id AS fact_id FROM fact WHERE bank_id = b.id AND status = 'active' AND standing AND NOT pinned ` + standingOrder + `
			) f ` + standingOrder
		foundSQL = fourBanksSQL + `
			JOIN (SELECT * FROM fact WHERE id = ANY (@ids) OFFSET 0) f ON f.bank_id = b.id
			WHERE f.status = 'active'`
		outdatedSQL = `
			SELECT 'chat-' || s.chat_id, s.seq FROM ` + sourcesSQL + `
			WHERE EXISTS (
				SELECT FROM fact_source known
				WHERE known.chat_id = s.chat_id AND known.seq = s.seq
				  AND coalesce((SELECT status FROM fact WHERE id = known.fact_id), 'rejected') IN ('superseded', 'rejected')
				OFFSET 0)`
	)
	messages := make([]domain.Source, len(query.Messages))
	for i, message := range query.Messages {
		messages[i] = domain.Source{ChatID: message.ChatID, Seq: message.Seq}
	}
	args := withSources(pgx.NamedArgs{
		"agent": query.Owner.AgentID, "user": query.Owner.UserID, "standing": query.Standing, "ids": factKeys(query.FactIDs),
	}, messages)

	var briefing domain.Briefing
	err := g.snapshot(ctx, tenant, func(batch *pgx.Batch) {
		batch.Queue(pinnedSQL, args).Query(into(&briefing.Pinned, toFact))
		if query.Standing > 0 {
			batch.Queue(standingSQL, args).Query(into(&briefing.Standing, toFact))
		}
		if len(query.FactIDs) > 0 {
			batch.Queue(foundSQL, args).Query(into(&briefing.Found, toFact))
		}
		if len(messages) > 0 {
			batch.Queue(outdatedSQL, args).Query(into(&briefing.Outdated, pgx.RowToStructByPos[domain.MessageAt]))
		}
	})
	return briefing, err
}

// snapshot sends the reads that queue adds in one round trip, and runs them all as of one moment.
func (g *FactGateway) snapshot(ctx context.Context, tenant access.Tenant, queue func(*pgx.Batch)) error {
	batch := g.db.Snapshot(string(tenant))
	batch.Queue(indexPlansSQL)
	queue(&batch.Batch)
	return batch.Send(ctx)
}

// Stats implements domain.IFactGateway.
func (g *FactGateway) Stats(ctx context.Context, tenant access.Tenant, filter access.Filter) ([]domain.BankStats, error) {
	covered := `true`
	switch {
	case filter.AgentID != "" && filter.UserID != "":
		covered = `b.agent_id IN (@agent, '') AND b.user_id IN (@user, '')`
	case filter.AgentID != "":
		covered = `b.agent_id = @agent OR b.agent_id = '' AND b.user_id = ''`
	case filter.UserID != "":
		covered = `b.user_id = @user OR b.agent_id = '' AND b.user_id = ''`
	}
	sql := `
		SELECT ` + sortOfBankSQL + `, sum(f.facts)::bigint, max(f.latest)
		FROM bank b, LATERAL (
			SELECT count(*) AS facts, max(created_at) AS latest FROM fact WHERE bank_id = b.id AND revision > 0 AND status = 'active'
		) f
		WHERE b.tenant <> '' AND (` + covered + `) AND f.facts > 0
		GROUP BY 1`
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowToStructByPos[domain.BankStats], sql,
		pgx.NamedArgs{"agent": filter.AgentID, "user": filter.UserID})
}
