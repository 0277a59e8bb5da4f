// Package postgres keeps facts in the chat database.
package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/pkg/apperr"
	"github.com/threadkeep/threadkeep/pkg/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// FactGateway implements domain.IFactGateway, and reads banks for the change feed.
type FactGateway struct{ db *postgres.DB }

// NewFactGateway returns a gateway on the chat database.
func NewFactGateway(db *postgres.DB) *FactGateway { return &FactGateway{db: db} }

// indexPlansSQL makes the rest of a transaction walk along indexes, and plan each
// statement once. A bank can grow by thousands of facts before its statistics do.
const indexPlansSQL = `
	SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
	       set_config('enable_seqscan', 'off', true),
	       set_config('enable_bitmapscan', 'off', true)`

// sortOfBankSQL is the domain.Bank of bank b.
const sortOfBankSQL = `CASE WHEN b.agent_id = '' THEN CASE WHEN b.user_id = '' THEN 'tenant' ELSE 'user' END
	ELSE CASE WHEN b.user_id = '' THEN 'agent' ELSE 'own' END END`

// Get implements domain.IFactGateway.
func (g *FactGateway) Get(ctx context.Context, tenant access.Tenant, id string) (domain.Fact, error) {
	const sql = `SELECT ` + factColumns + ` FROM fact f, LATERAL (SELECT * FROM bank WHERE id = f.bank_id OFFSET 0) b WHERE f.id = $1`
	var facts []domain.Fact
	err := g.snapshot(ctx, tenant, func(batch *pgx.Batch) {
		batch.Queue(sql, key(domain.Entity, id)).Query(into(&facts, toFact))
	})
	if err != nil {
		return domain.Fact{}, err
	}
	if len(facts) == 0 {
		return domain.Fact{}, domain.ErrFactNotFound
	}
	return facts[0], nil
}

// List implements domain.IFactGateway.
func (g *FactGateway) List(ctx context.Context, tenant access.Tenant, query domain.Query) ([]domain.Fact, error) {
	args := pgx.NamedArgs{
		"tenant": tenant, "agent": query.AgentID, "user": query.UserID, "bank": query.Bank, "kind": query.Kind, "key": query.Key,
		"status": query.Status, "successor": key(domain.Entity, query.SupersededBy), "asOf": query.AsOf, "limit": query.Limit,
	}
	if query.After != nil {
		id, ok := domain.Entity.Parse(query.After.ID)
		if !ok {
			return nil, apperr.ErrBadCursor
		}
		args["afterDate"], args["afterID"] = query.After.CreatedAt, id
	}
	// If the ids name one bank, its page is a walk along one index.
	oneBank := (query.AgentID != "" || query.Bank != "" && !query.Bank.HasAgent()) && (query.UserID != "" || query.Bank != "" && !query.Bank.HasUser())
	where := []string{`f.tenant = @tenant AND f.kind <> '' AND b.tenant <> ''`}
	for _, condition := range []struct {
		wanted bool
		sql    string
	}{
		{oneBank, `f.bank_id = (SELECT id FROM bank WHERE tenant <> '' AND agent_id = @agent AND user_id = @user)`},
		{query.AgentID != "", `b.agent_id = @agent`},
		{query.UserID != "", `b.user_id = @user`},
		{query.Bank != "", sortOfBankSQL + ` = @bank`},
		{query.Kind != "", `f.kind = @kind`},
		{query.Key != "", `f.key = @key AND f.key <> ''`},
		{query.Status != "", `f.status = @status`},
		{query.SupersededBy != "", `f.superseded_by = @successor`},
		{query.AsOf != nil, `f.active_during @> @asOf::timestamptz`},
		{query.After != nil, `(f.created_at, f.id) < (@afterDate, @afterID)`},
	} {
		if condition.wanted {
			where = append(where, condition.sql)
		}
	}
	sql := `
		SELECT ` + factColumns + `
		FROM fact f JOIN bank b ON b.id = f.bank_id
		WHERE ` + strings.Join(where, " AND ") + `
		ORDER BY f.created_at DESC, f.id DESC
		LIMIT @limit`
	return postgres.Collect(ctx, g.db, string(tenant), toFact, sql, args)
}

// Delete implements domain.IFactGateway.
func (g *FactGateway) Delete(ctx context.Context, tenant access.Tenant, id string, extra []domain.Source) error {
	const (
		bankSQL    = `FROM bank b WHERE b.id = (SELECT bank_id FROM fact WHERE id = @fact)`
		dismissSQL = `
			INSERT INTO fact_source (tenant, bank_id, fact_id, chat_id, message_id, seq, position)
			SELECT f.tenant, f.bank_id, f.id, s.chat_id, s.message_id, s.seq, s.position
			FROM fact f, ` + sourcesSQL + `
			WHERE f.id = @fact
			ON CONFLICT DO NOTHING`
	)
	var (
		args      = withSources(pgx.NamedArgs{"fact": key(domain.Entity, id)}, extra)
		discarded []int64
	)
	batch := g.db.Batch(string(tenant))
	batch.Queue(indexPlansSQL)
	batch.Queue(`SELECT `+bankSQL+` FOR NO KEY UPDATE`, args)
	batch.Queue(dismissSQL, args)
	batch.Queue(`SELECT discard_facts(b, ARRAY[@fact::uuid], true) `+bankSQL, args).Query(into(&discarded, pgx.RowTo[int64]))
	if err := batch.Send(ctx); err != nil || len(discarded) > 0 {
		return err
	}
	return domain.ErrFactNotFound
}

// ExtractedThrough implements domain.IFactGateway.
func (g *FactGateway) ExtractedThrough(ctx context.Context, tenant access.Tenant, chatID string) (int64, error) {
	const sql = `SELECT coalesce(max(through_seq), 0) FROM extraction_cursor WHERE chat_id = $1`
	seqs, err := postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[int64], sql, key(chatEntity, chatID))
	if err != nil {
		return 0, err
	}
	return seqs[0], nil
}

// MarkExtracted implements domain.IFactGateway.
func (g *FactGateway) MarkExtracted(ctx context.Context, tenant access.Tenant, chatID string, throughSeq int64) error {
	const sql = `
		INSERT INTO extraction_cursor AS e (tenant, chat_id, through_seq)
		SELECT tenant, id, $2 FROM chat WHERE id = $1 FOR KEY SHARE
		ON CONFLICT (chat_id) DO UPDATE SET through_seq = greatest(e.through_seq, excluded.through_seq)`
	batch := g.db.Batch(string(tenant))
	batch.Queue(sql, key(chatEntity, chatID), throughSeq)
	return batch.Send(ctx)
}

// into returns a batch callback that collects a query's rows.
func into[T any](collected *[]T, mapRow pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*collected, err = pgx.CollectRows(rows, mapRow)
		return err
	}
}
