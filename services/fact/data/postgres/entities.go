package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// saveEntitiesSQL follows the saving of a fact, which only ever gains names.
const saveEntitiesSQL = `
	INSERT INTO fact_entity AS e (tenant, bank_id, key, fact_id, name, linked)
	SELECT $1, f.bank_id, entity_key(n.name), $2, min(n.name), array_remove(array_agg(entity_key(n.other)), NULL)
	FROM fact f, LATERAL (
		SELECT unnest(f.entities), NULL
		UNION ALL
		SELECT unnest(ARRAY[r ->> 'subject', r ->> 'object']), unnest(ARRAY[r ->> 'object', r ->> 'subject']) FROM jsonb_array_elements(f.relations) r
	) n (name, other)
	WHERE f.tenant = $1 AND f.id = $2 AND entity_key(n.name) <> ''
	GROUP BY 2, 3
	ON CONFLICT (tenant, bank_id, key, fact_id) DO UPDATE SET linked = excluded.linked WHERE e.linked <> excluded.linked`

// namedSQL opens a query with b, the banks of a scope, and named, what their facts name at @asOf, or else now.
// named is planned anew in each place, so that a condition on its key reaches the index.
func namedSQL(filter access.Filter) string {
	return `
		WITH RECURSIVE b AS MATERIALIZED (SELECT * FROM bank b WHERE ` + covered(filter) + `),
		named AS NOT MATERIALIZED (
			SELECT * FROM fact_entity e
			WHERE tenant = @tenant AND bank_id = ANY (ARRAY(SELECT id FROM b)) AND (
				SELECT NOT suspended AND coalesce(active_during @> @asOf::timestamptz, status = 'active')
				FROM fact WHERE tenant = @tenant AND id = e.fact_id))`
}

// walkSQL follows namedSQL, and gives near: each fact that names an entity within @steps relations of @names, and how many it took.
const walkSQL = `,
	reached (key, steps) AS (
		SELECT entity_key(name) COLLATE "C", 0 FROM unnest(@names::text[]) name
		UNION
		SELECT next.key, steps + 1 FROM reached, LATERAL (SELECT unnest(linked) AS key FROM named WHERE named.key = reached.key OFFSET 0) next
		WHERE steps < @steps AND next.key <> ALL (@avoid::text[])
	), near AS (
		SELECT e.fact_id, min(steps) AS steps FROM reached, LATERAL (SELECT fact_id FROM named WHERE named.key = reached.key OFFSET 0) e GROUP BY 1
	)`

const nearFactsSQL = ` FROM near, LATERAL (SELECT * FROM fact WHERE tenant = @tenant AND id = near.fact_id OFFSET 0) f JOIN b ON b.id = f.bank_id `

func scopeArgs(tenant access.Tenant, filter access.Filter) pgx.NamedArgs {
	return pgx.NamedArgs{"tenant": tenant, "agent": filter.AgentID, "user": filter.UserID}
}

// Entities implements domain.IEntityReader.
func (g *FactGateway) Entities(ctx context.Context, tenant access.Tenant, query domain.EntityQuery) (entities []domain.EntitySummary, err error) {
	filter := access.Filter(query.Owner)
	sql := namedSQL(filter) + `
		SELECT count(*), key, mode() WITHIN GROUP (ORDER BY name), sum(cardinality(linked))
		FROM named WHERE strpos(key, entity_key(@part)) > 0
		GROUP BY key HAVING @afterKey::text IS NULL OR (-count(*), key) > (-@afterFacts::bigint, @afterKey)
		ORDER BY 1 DESC, 2 LIMIT @limit`
	args := scopeArgs(tenant, filter)
	if args["part"], args["limit"] = query.Containing, query.Limit; query.After != nil {
		args["afterKey"], args["afterFacts"] = query.After.Key, query.After.Facts
	}
	err = g.snapshot(ctx, tenant, func(batch *pgx.Batch) {
		batch.Queue(sql, args).Query(postgres.Into(&entities, pgx.RowToStructByPos[domain.EntitySummary]))
	})
	return entities, err
}

// Walk implements domain.IEntityReader.
func (g *FactGateway) Walk(ctx context.Context, tenant access.Tenant, walk domain.Walk) (found domain.Neighbourhood, err error) {
	filter := access.Filter(walk.Owner)
	args := scopeArgs(tenant, filter)
	args["names"], args["steps"], args["avoid"], args["asOf"], args["limit"] = []string{walk.Name}, walk.Depth-1, []string{}, walk.AsOf, domain.MaxWalkFacts+1
	err = g.snapshot(ctx, tenant, func(batch *pgx.Batch) {
		batch.Queue(namedSQL(filter)+` SELECT name FROM named WHERE key = entity_key((@names::text[])[1]) GROUP BY name ORDER BY count(*) DESC, name LIMIT @limit`, args).
			Query(postgres.Into(&found.Spellings, pgx.RowTo[string]))
		batch.Queue(namedSQL(filter)+walkSQL+` SELECT `+factColumns+nearFactsSQL+`ORDER BY steps, f.importance DESC, f.id DESC LIMIT @limit`, args).
			Query(postgres.Into(&found.Facts, toFact))
	})
	return found, err
}

// Near implements domain.IEntityReader.
func (g *FactGateway) Near(ctx context.Context, tenant access.Tenant, filter access.Filter, names []string) (facts []domain.Fact, err error) {
	sql := namedSQL(filter) + walkSQL + ` SELECT ` + unsourcedColumns + nearFactsSQL + `WHERE steps = 1 ORDER BY f.importance DESC, f.id DESC LIMIT @limit`
	args := scopeArgs(tenant, filter)
	// Nearly everything is one step from the user.
	args["names"], args["steps"], args["avoid"], args["limit"] = names, 1, []string{"user", "the user"}, domain.MaxWalkFacts
	err = g.snapshot(ctx, tenant, func(batch *pgx.Batch) { batch.Queue(sql, args).Query(postgres.Into(&facts, toFact)) })
	return facts, err
}

// CountEntities implements domain.IEntityReader. A relation is listed at both of its ends.
func (g *FactGateway) CountEntities(ctx context.Context, tenant access.Tenant, filter access.Filter) (counts domain.EntityCounts, err error) {
	sql := namedSQL(filter) + ` SELECT count(DISTINCT key), coalesce(sum(cardinality(linked)), 0) / 2 FROM named`
	err = g.snapshot(ctx, tenant, func(batch *pgx.Batch) {
		batch.Queue(sql, scopeArgs(tenant, filter)).Query(postgres.ForEach(func() {}, &counts.Entities, &counts.Relations))
	})
	return counts, err
}
