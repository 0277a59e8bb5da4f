// Package postgres keeps facts in the chat database.
//
// A few statements read or lock the chat slice's tables. A fact must not outlive the messages that it
// rests on, so the check of those messages has to share a transaction with the write of the fact.
package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/gist"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// FactGateway implements the domain's stores, and reads banks for the change feed.
type FactGateway struct{ db *postgres.DB }

// NewFactGateway returns a gateway on the chat database.
func NewFactGateway(db *postgres.DB) *FactGateway { return &FactGateway{db: db} }

// indexPlansSQL makes the rest of a transaction walk along indexes, and plan each
// statement once. A bank can grow by thousands of facts before its statistics do.
const indexPlansSQL = `
	SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
	       set_config('enable_seqscan', 'off', true),
	       set_config('enable_bitmapscan', 'off', true)`

// bankKindSQL is the domain.Bank of bank b.
const bankKindSQL = `CASE WHEN b.agent_id = '' THEN CASE WHEN b.user_id = '' THEN 'tenant' ELSE 'user' END
	ELSE CASE WHEN b.user_id = '' THEN 'agent' ELSE 'own' END END`

// Get implements domain.IFactReader.
func (g *FactGateway) Get(ctx context.Context, tenant access.Tenant, id string) (domain.Fact, error) {
	const sql = `SELECT ` + factColumns + ` FROM fact f, LATERAL (SELECT * FROM bank WHERE tenant = @tenant AND id = f.bank_id OFFSET 0) b
		WHERE f.tenant = @tenant AND f.id = @id`
	var facts []domain.Fact
	err := g.snapshot(ctx, tenant, func(batch *pgx.Batch) {
		batch.Queue(sql, pgx.NamedArgs{"tenant": tenant, "id": key(domain.Entity, id)}).Query(postgres.Into(&facts, toFact))
	})
	if err != nil {
		return domain.Fact{}, err
	}
	if len(facts) == 0 {
		return domain.Fact{}, domain.ErrFactNotFound
	}
	return facts[0], nil
}

// List implements domain.IFactReader.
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
	where := []string{`f.tenant = @tenant AND f.kind <> '' AND b.tenant = @tenant AND b.tenant <> ''`}
	for _, condition := range []struct {
		wanted bool
		sql    string
	}{
		{oneBank, `f.bank_id = (SELECT id FROM bank WHERE tenant = @tenant AND tenant <> '' AND agent_id = @agent AND user_id = @user)`},
		{query.AgentID != "", `b.agent_id = @agent`},
		{query.UserID != "", `b.user_id = @user`},
		{query.Bank != "", bankKindSQL + ` = @bank`},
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

// Delete implements domain.IFactWriter.
func (g *FactGateway) Delete(ctx context.Context, tenant access.Tenant, fact domain.Fact, extra []domain.SourceMessage) error {
	const (
		bankSQL = `FROM bank b WHERE b.tenant = @tenant AND b.id = (SELECT bank_id FROM fact WHERE tenant = @tenant AND id = @fact)`
		// A row from format version 1 lacks the digests that its tombstone needs.
		digestsSQL = `UPDATE fact SET wording = @wording, terms = @terms WHERE tenant = @tenant AND id = @fact AND terms IS NULL`
		dismissSQL = `
			INSERT INTO fact_source (tenant, bank_id, fact_id, chat_id, message_id, seq, position)
			SELECT f.tenant, f.bank_id, f.id, s.chat_id, s.message_id, s.seq, s.position
			FROM fact f, ` + sourcesSQL + `
			WHERE f.tenant = @tenant AND f.id = @fact
			ON CONFLICT DO NOTHING`
	)
	var (
		wording = fact.Wording()
		args    = withSources(pgx.NamedArgs{
			"tenant": tenant, "fact": key(domain.Entity, fact.ID), "wording": wording[:], "terms": gist.TermsOf(fact.Text),
		}, extra)
		discarded []int64
	)
	batch := g.db.Batch(string(tenant))
	batch.Queue(indexPlansSQL)
	batch.Queue(`SELECT `+bankSQL+` FOR NO KEY UPDATE`, args)
	batch.Queue(digestsSQL, args)
	batch.Queue(dismissSQL, args)
	batch.Queue(`SELECT discard_facts(b, ARRAY[@fact::uuid], true) `+bankSQL, args).Query(postgres.Into(&discarded, pgx.RowTo[int64]))
	if err := batch.Send(ctx); err != nil || len(discarded) > 0 {
		return err
	}
	return domain.ErrFactNotFound
}

// Tombstones implements domain.ITombstoneReader.
func (g *FactGateway) Tombstones(ctx context.Context, tenant access.Tenant, filter access.Filter, afterID string, limit int) ([]domain.Tombstone, error) {
	const sql = `
		SELECT 'fact-' || d.fact_id, b.agent_id, b.user_id, d.identity, d.gist, d.wording, d.terms, d.deleted_at, ` + sourcesColumn + `d.fact_id)
		FROM bank b JOIN deleted_fact d ON d.tenant = @tenant AND d.bank_id = b.id
		WHERE b.tenant = @tenant AND b.tenant <> '' AND @agent IN ('', b.agent_id) AND @user IN ('', b.user_id) AND d.fact_id > @after
		ORDER BY d.fact_id
		LIMIT @limit`
	args := pgx.NamedArgs{"tenant": tenant, "agent": filter.AgentID, "user": filter.UserID, "after": key(domain.Entity, afterID), "limit": limit}
	return postgres.Collect(ctx, g.db, string(tenant), func(row pgx.CollectableRow) (t domain.Tombstone, err error) {
		err = row.Scan(&t.ID, &t.Owner.AgentID, &t.Owner.UserID, &t.Identity, &t.Gist, &t.Wording, &t.Terms, &t.DeletedAt, &t.Sources)
		return t, err
	}, sql, args)
}

// RestingOn implements domain.ILearningStore.
func (g *FactGateway) RestingOn(ctx context.Context, tenant access.Tenant, message domain.MessageAt) ([]string, error) {
	const sql = `
		SELECT 'fact-' || s.fact_id FROM fact_source s
		WHERE s.tenant = $1 AND s.chat_id = $2 AND s.seq = $3
		  AND NOT EXISTS (SELECT FROM fact_source WHERE tenant = $1 AND fact_id = s.fact_id AND message_id <> s.message_id)`
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[string], sql, tenant, key(chatEntity, message.ChatID), message.Seq)
}

// Untrusted implements domain.ILearningStore.
func (g *FactGateway) Untrusted(ctx context.Context, tenant access.Tenant, userID string) (bool, error) {
	const sql = `SELECT true FROM untrusted_user WHERE tenant = $1 AND user_hash = sha256(convert_to($2, 'UTF8'))`
	found, err := postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[bool], sql, tenant, userID)
	return len(found) > 0, err
}

// ExtractedThrough implements domain.ILearningStore.
func (g *FactGateway) ExtractedThrough(ctx context.Context, tenant access.Tenant, chatID string) (int64, error) {
	const sql = `SELECT coalesce(max(through_seq), 0) FROM extraction_cursor WHERE tenant = $1 AND chat_id = $2`
	seqs, err := postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[int64], sql, tenant, key(chatEntity, chatID))
	if err != nil {
		return 0, err
	}
	return seqs[0], nil
}

// MarkExtracted implements domain.ILearningStore.
func (g *FactGateway) MarkExtracted(ctx context.Context, tenant access.Tenant, chatID string, throughSeq int64) error {
	const sql = `
		INSERT INTO extraction_cursor AS e (tenant, chat_id, through_seq)
		SELECT tenant, id, $3 FROM chat WHERE tenant = $1 AND id = $2 FOR KEY SHARE
		ON CONFLICT (chat_id) DO UPDATE SET through_seq = greatest(e.through_seq, excluded.through_seq)`
	batch := g.db.Batch(string(tenant))
	batch.Queue(sql, tenant, key(chatEntity, chatID), throughSeq)
	return batch.Send(ctx)
}
