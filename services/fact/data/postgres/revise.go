package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/threadkeep/threadkeep/internal/postgres"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/entityid"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// lockAttempts bounds how often a write gives way to a delete.
const lockAttempts = 30

// errUnchanged rolls back the creation of a bank in which nothing was stored.
var errUnchanged = errors.New("nothing changed")

// Revise implements domain.IFactWriter.
func (g *FactGateway) Revise(ctx context.Context, tenant access.Tenant, query domain.BankQuery, revise func(*domain.LockedBank) error) error {
	for attempt := 1; ; attempt++ {
		err := g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
			r := revision{tx: tx, tenant: tenant, query: query}
			for _, fact := range query.Facts {
				r.sources = append(r.sources, fact.Sources...)
			}
			return r.run(ctx, revise)
		})
		failure, failed := errors.AsType[*pgconn.PgError](err)
		switch {
		case errors.Is(err, errUnchanged):
			return nil
		case !failed || failure.Code != "55P03":
			return err
		case attempt == lockAttempts:
			return apperr.ErrUnavailable.Wrap(err)
		}
	}
}

// revision is one attempt at revising a bank.
type revision struct {
	tx      pgx.Tx
	tenant  access.Tenant
	query   domain.BankQuery
	sources []domain.SourceMessage

	bankID [16]byte
	number int64
	bank   domain.LockedBank
}

func (r *revision) run(ctx context.Context, revise func(*domain.LockedBank) error) error {
	if err := r.lock(ctx); err != nil {
		return err
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := revise(&r.bank); err != nil {
		return err
	}
	return r.save(ctx)
}

// lock takes the sources' chats and then the bank, as a delete does. A delete
// that spans several chats can still cross it, so the wait is kept shorter than
// Postgres takes to call that a deadlock: it is the write that tries again.
func (r *revision) lock(ctx context.Context) error {
	const (
		chatsSQL = `SELECT FROM chat WHERE tenant = @tenant AND id = ANY (@chats) ORDER BY id FOR SHARE`
		bankSQL  = `
			INSERT INTO bank AS b (tenant, id, agent_id, user_id) VALUES ($1, $2, $3, $4)
			ON CONFLICT (tenant, agent_id, user_id) WHERE tenant <> '' DO UPDATE SET revision = b.revision
			RETURNING id, revision, clock_timestamp()`
	)
	var batch pgx.Batch
	batch.Queue(indexPlansSQL)
	if r.query.Bulk {
		batch.Queue(`SELECT set_config('threadkeep.bulk', 'on', true)`)
	}
	if len(r.sources) > 0 {
		batch.Queue(`SELECT set_config('lock_timeout', '400ms', true)`)
		batch.Queue(chatsSQL, withSources(pgx.NamedArgs{"tenant": r.tenant}, r.sources))
	}
	batch.Queue(bankSQL, r.tenant, entityid.NewUUID(), r.query.Owner.AgentID, r.query.Owner.UserID).QueryRow(func(row pgx.Row) error {
		return row.Scan(&r.bankID, &r.number, &r.bank.Now)
	})
	err := r.tx.SendBatch(ctx, &batch).Close()
	r.bank.Now = r.bank.Now.UTC()
	return err
}

// concernedSQL selects the facts that a query concerns. OFFSET 0 keeps a lookup from being merged into a join.
const concernedSQL = `
	WITH RECURSIVE named AS (
		SELECT id, key, superseded_by FROM fact WHERE tenant = @tenant AND id = ANY (@ids)
		UNION
		SELECT id, key, superseded_by FROM fact WHERE tenant = @tenant AND bank_id = @bank AND gist = ANY (@gists)
		UNION
		SELECT successor.* FROM named, LATERAL (
			SELECT id, key, superseded_by FROM fact WHERE tenant = @tenant AND id = named.superseded_by OFFSET 0) successor
	), queried_key AS (
		SELECT unnest(@keys::text[]) AS key UNION SELECT key FROM named
	)
	SELECT ` + factColumns + `
	FROM bank b, LATERAL (
		SELECT * FROM fact WHERE tenant = @tenant AND id = ANY (ARRAY(
			SELECT id FROM named
			UNION ALL
			SELECT (SELECT id FROM fact WHERE tenant = @tenant AND bank_id = @bank AND key = k.key AND key <> '' AND status = 'active') FROM queried_key k
			UNION ALL
			SELECT (SELECT id FROM fact
			        WHERE tenant = @tenant AND bank_id = @bank AND key = k.key AND key <> '' AND status <> 'active' AND NOT isempty(active_during)
			        ORDER BY revision DESC LIMIT 1) FROM queried_key k
			UNION ALL
			SELECT id FROM fact WHERE tenant = @tenant AND bank_id = @bank AND fingerprint = ANY (@fingerprints) AND status <> 'superseded'
			UNION ALL
			SELECT id FROM fact WHERE tenant = @tenant AND bank_id = @bank AND identity = ANY (@identities)
			UNION ALL
			SELECT known.fact_id FROM ` + sourcesSQL + `, LATERAL (
				SELECT fact_id FROM fact_source WHERE tenant = @tenant AND chat_id = s.chat_id AND seq = s.seq OFFSET 0) known
			WHERE @similar))
		OFFSET 0
	) f
	WHERE b.tenant = @tenant AND b.id = @bank AND f.bank_id = b.id
	ORDER BY f.revision`

func (r *revision) load(ctx context.Context) error {
	const (
		pinnedSQL = `
			SELECT coalesce(sum(char_length(text || key || CASE WHEN kind = 'decision' THEN coalesce(details::text, '') ELSE '' END)), 0)
			FROM fact WHERE tenant = @tenant AND bank_id = @bank AND status = 'active' AND pinned`
		aliasesSQL = `SELECT identity FROM fact_alias a WHERE tenant = @tenant AND bank_id = @bank AND identity = ANY (@identities)`
		aliasedSQL = aliasesSQL + ` AND (SELECT id FROM fact WHERE tenant = @tenant AND id = a.fact_id) IS NOT NULL`
		deletedSQL = `
			SELECT identity FROM deleted_fact WHERE tenant = @tenant AND bank_id = @bank AND identity = ANY (@identities)
			UNION ALL ` + aliasesSQL + ` AND (SELECT id FROM fact WHERE tenant = @tenant AND id = a.fact_id) IS NULL`
		dismissedSQL = `
			SELECT queried.wording FROM unnest(@gists::bytea[], @wordings::bytea[]) AS queried (gist, wording)
			WHERE EXISTS (
				SELECT FROM deleted_fact WHERE tenant = @tenant AND bank_id = @bank AND gist = queried.gist AND coalesce(wording = queried.wording, true)
				OFFSET 0)`
		changedSQL    = `SELECT FROM message_change m WHERE m.tenant = @tenant AND m.chat_id = s.chat_id AND m.seq = s.seq AND m.seq > 0`
		conditionsSQL = `
			SELECT c.id IS NULL OR EXISTS (SELECT FROM deleted_message d WHERE d.tenant = @tenant AND d.chat_id = s.chat_id AND d.seq = s.seq)
			           OR @readAt::bigint > 0 AND EXISTS (` + changedSQL + ` AND op = 'replaced' AND revision + 0 > @readAt),
			       coalesce(NOT c.memory OR s.seq <= c.cleared_seq, false),
			       EXISTS (
			           SELECT FROM fact_source known
			           WHERE known.tenant = @tenant AND known.chat_id = s.chat_id AND known.seq = s.seq
			             AND coalesce((SELECT status FROM fact WHERE tenant = @tenant AND id = known.fact_id), 'rejected') = 'rejected')
			       OR EXISTS (` + changedSQL + ` AND op = 'forgotten')
			FROM ` + sourcesSQL + ` LEFT JOIN LATERAL (SELECT * FROM chat WHERE tenant = @tenant AND id = s.chat_id OFFSET 0) c ON true
			ORDER BY s.position`
	)
	var (
		batch      pgx.Batch
		args       = r.queryArgs()
		facts      []domain.Fact
		conditions []struct{ Deleted, Closed, Dismissed bool }
	)
	batch.Queue(concernedSQL, args).Query(postgres.Into(&facts, toFact))
	batch.Queue(pinnedSQL, args).QueryRow(func(row pgx.Row) error { return row.Scan(&r.bank.PinnedChars) })
	batch.Queue(deletedSQL, args).Query(postgres.Into(&r.bank.Deleted, toDigest))
	batch.Queue(aliasedSQL, args).Query(postgres.Into(&r.bank.Aliased, toDigest))
	batch.Queue(dismissedSQL, args).Query(postgres.Into(&r.bank.DismissedWordings, toDigest))
	batch.Queue(conditionsSQL, args).Query(postgres.Into(&conditions, pgx.RowToStructByPos))
	if err := r.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	for i := range facts {
		r.bank.Facts = append(r.bank.Facts, &facts[i])
	}
	for i, source := range conditions {
		switch {
		case source.Deleted:
			r.bank.DeletedSources = append(r.bank.DeletedSources, r.sources[i])
		case source.Closed:
			r.bank.ClosedSources = append(r.bank.ClosedSources, r.sources[i])
		case source.Dismissed:
			r.bank.DismissedSources = append(r.bank.DismissedSources, r.sources[i])
		}
	}
	return nil
}

func (r *revision) queryArgs() pgx.NamedArgs {
	var (
		ids                                       = slices.Clone(r.query.IDs)
		keys                                      []string
		fingerprints, gists, wordings, identities [][]byte
	)
	for _, fact := range r.query.Facts {
		fingerprint := fact.Fingerprint()
		ids, keys = append(ids, fact.Replaces), append(keys, fact.Key)
		fingerprints, identities = append(fingerprints, fingerprint[:]), append(identities, fact.Identity[:])
		if r.query.Similar {
			gist, wording := fact.Gist(), fact.Wording()
			gists, wordings = append(gists, gist[:]), append(wordings, wording[:])
		}
	}
	return withSources(pgx.NamedArgs{
		"tenant": r.tenant, "bank": r.bankID, "ids": factKeys(ids), "keys": keys, "similar": r.query.Similar,
		"fingerprints": fingerprints, "gists": gists, "wordings": wordings, "identities": identities, "readAt": r.query.ReadAtRevision,
	}, r.sources)
}

const saveFactSQL = `
	INSERT INTO fact (tenant, id, bank_id, revision, kind, key, text, entities, details, importance, pinned, standing,
		status, origin, replaces, superseded_by, created_at, active_during, fingerprint, gist, identity, wording, terms, set_by, restated_at, relations)
	VALUES (@tenant, @id, @bank, @revision, @kind, @key, @text, @entities, @details, @importance, @pinned, @standing,
		@status, @origin, @replaces, @superseded_by, @created_at, @active_during, @fingerprint, @gist, @identity, @wording, @terms, @set_by, @restated_at, @relations)
	ON CONFLICT (id) DO UPDATE SET
		revision      = excluded.revision,
		entities      = excluded.entities,
		relations     = excluded.relations,
		details       = excluded.details,
		standing      = excluded.standing,
		fingerprint   = excluded.fingerprint,
		importance    = excluded.importance,
		pinned        = excluded.pinned,
		status        = excluded.status,
		superseded_by = excluded.superseded_by,
		active_during = excluded.active_during,
		wording       = excluded.wording,
		terms         = excluded.terms,
		set_by        = excluded.set_by,
		restated_at   = excluded.restated_at
	WHERE fact.tenant = @tenant`

func (r *revision) save(ctx context.Context) error {
	const saveSourcesSQL = `
		INSERT INTO fact_source (tenant, bank_id, fact_id, chat_id, message_id, seq, position)
		SELECT @tenant, @bank, @fact, s.chat_id, s.message_id, s.seq, s.position FROM ` + sourcesSQL + `
		ON CONFLICT (fact_id, message_id) DO UPDATE SET position = excluded.position`
	const saveAliasSQL = `
		INSERT INTO fact_alias (tenant, bank_id, identity, fact_id) VALUES ($1, $2, $3, $4)
		ON CONFLICT (bank_id, identity) DO UPDATE SET fact_id = excluded.fact_id`
	const saveTombstoneSQL = `
		INSERT INTO deleted_fact (tenant, bank_id, revision, fact_id, identity, gist, wording, terms, deleted_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`
	changed := r.bank.Changed()
	if len(changed)+len(r.bank.NewAliases)+len(r.bank.NewTombstones) == 0 {
		return errUnchanged
	}
	var (
		batch   pgx.Batch
		hide    = []string{}
		sourced []string
	)
	saveSources := func(id string, sources []domain.SourceMessage) {
		if len(sources) > 0 {
			sourced = append(sourced, id)
			batch.Queue(saveSourcesSQL, withSources(pgx.NamedArgs{"tenant": r.tenant, "bank": r.bankID, "fact": key(domain.Entity, id)}, sources))
		}
	}
	for _, alias := range r.bank.NewAliases {
		batch.Queue(saveAliasSQL, r.tenant, r.bankID, alias.Identity[:], key(domain.Entity, alias.FactID))
	}
	for _, t := range r.bank.NewTombstones {
		r.number++
		batch.Queue(saveTombstoneSQL, r.tenant, r.bankID, r.number, key(domain.Entity, t.ID), t.Identity, t.Gist, t.Wording, t.Terms, t.DeletedAt)
		saveSources(t.ID, t.Sources)
	}
	for _, fact := range changed {
		r.number++
		batch.Queue(saveFactSQL, toSave(r.tenant, fact, r.bankID, r.number))
		saveSources(fact.ID, fact.Sources)
		if len(fact.Names()) > 0 {
			batch.Queue(saveEntitiesSQL, r.tenant, key(domain.Entity, fact.ID))
		}
		// Also if it was retired earlier: the index may not have read that, and will now read it later.
		if fact.Status != domain.Active || fact.Suspended {
			hide = append(hide, fact.ID)
		}
	}
	if len(changed)+len(r.bank.NewTombstones) > 0 {
		batch.Queue(`UPDATE bank SET revision = $3 WHERE tenant = $1 AND id = $2`, r.tenant, r.bankID, r.number)
		batch.Queue(`SELECT queue_change($1, $2, $3, $4, $5)`,
			bankEntity.Format(uuid.UUID(r.bankID)), r.query.Owner.AgentID, r.query.Owner.UserID, r.number, hide)
	}
	if len(sourced) > 0 {
		batch.Queue(`SELECT suspend_facts($1, $2, $3)`, r.tenant, r.bankID, factKeys(sourced))
	}
	return r.tx.SendBatch(ctx, &batch).Close()
}
