package pgvector

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// Cursors returns the stored cursor of each known source.
func (g *Gateway) Cursors(ctx context.Context, tenant access.Tenant, generation domain.Generation, sourceIDs []string) (map[string]domain.Cursor, error) {
	const sql = `SELECT id, revision, seq FROM source WHERE generation = $1 AND tenant = $3 AND id = ANY ($2)`
	var (
		id     string
		cursor domain.Cursor
	)
	cursors := make(map[string]domain.Cursor, len(sourceIDs))
	batch := g.batch(tenant)
	batch.Queue(sql, generation.ID, sourceIDs, tenant).
		Query(postgres.ForEach(func() { cursors[id] = cursor }, &id, &cursor.Revision, &cursor.Seq))
	if err := batch.Send(ctx); err != nil {
		return nil, fmt.Errorf("read cursors: %w", err)
	}
	return cursors, nil
}

// Apply commits the changes that only remove first, so that a model that cannot
// be loaded holds back no delete. It leaves the vectors to [Gateway.EmbedNext].
func (g *Gateway) Apply(ctx context.Context, tenant access.Tenant, generation domain.Generation, changes []domain.Change) ([]string, error) {
	var removing, adding []domain.Change
	for _, change := range changes {
		if change.Gone || len(change.Added) == 0 {
			change.Added = nil
			removing = append(removing, change)
		} else {
			adding = append(adding, change)
		}
	}
	var stale []string
	for _, group := range [][]domain.Change{removing, adding} {
		if len(group) == 0 {
			continue
		}
		documents, err := g.analyse(ctx, generation, group)
		if err != nil {
			return nil, err
		}
		err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
			w := &writer{tx: tx, tenant: tenant, generation: generation.ID, documents: documents}
			passedOver, err := w.write(ctx, group)
			stale = append(stale, passedOver...)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("apply changes: %w", err)
		}
	}
	return stale, nil
}

// writer is one transaction of Apply. It locks the generation, then sources,
// then scopes, each in order, so that writers cannot deadlock.
type writer struct {
	tx         pgx.Tx
	tenant     access.Tenant
	generation string
	dimensions int
	documents  map[string][]document
	sources    map[string]*sourceRow
}

func (w *writer) write(ctx context.Context, changes []domain.Change) (stale []string, err error) {
	if err := w.lockSources(ctx, changes); err != nil {
		return nil, err
	}
	byOwner := map[owner][]domain.Change{}
	for _, change := range changes {
		if source, live := w.sources[change.Source.ID]; live && source.cursor == change.From {
			byOwner[source.owner] = append(byOwner[source.owner], change)
		} else {
			stale = append(stale, change.Source.ID)
		}
	}
	for _, o := range slices.SortedFunc(maps.Keys(byOwner), owner.compare) {
		if err := w.writeScope(ctx, o, byOwner[o]); err != nil {
			return nil, err
		}
	}
	return stale, nil
}

type sourceRow struct {
	cursor domain.Cursor
	owner  owner
	items  int
}

// lockSources reads the sources that are no tombstones, and creates those
// whose change starts from nothing.
func (w *writer) lockSources(ctx context.Context, changes []domain.Change) error {
	const (
		createSQL = `
			INSERT INTO source (tenant, generation, id, agent_key, user_key)
			VALUES ($5, $1, unnest($2::text[]), unnest($3::uuid[]), unnest($4::uuid[]))
			ON CONFLICT (generation, tenant, id) DO UPDATE SET user_key = excluded.user_key
			WHERE source.revision = 0 AND source.seq = 0 AND source.user_key <> excluded.user_key`
		lockSQL = `
			SELECT id, revision, seq, items, agent_key, user_key
			FROM source
			WHERE generation = $1 AND tenant = $3 AND id = ANY ($2) AND agent_key IS NOT NULL
			ORDER BY id
			FOR UPDATE`
	)
	var (
		ids, newIDs   []string
		agents, users []key
	)
	byID := func(a, b domain.Change) int { return cmp.Compare(a.Source.ID, b.Source.ID) }
	for _, change := range slices.SortedFunc(slices.Values(changes), byID) {
		ids = append(ids, change.Source.ID)
		if change.From == (domain.Cursor{}) {
			newIDs = append(newIDs, change.Source.ID)
			agents, users = append(agents, keyOf(change.Source.AgentID)), append(users, keyOf(change.Source.UserID))
		}
	}
	var (
		batch pgx.Batch
		id    string
		row   sourceRow
	)
	w.sources = make(map[string]*sourceRow, len(changes))
	w.queueGenerationLock(&batch)
	batch.Queue(createSQL, w.generation, newIDs, agents, users, w.tenant)
	batch.Queue(lockSQL, w.generation, ids, w.tenant).Query(postgres.ForEach(func() { w.sources[id] = new(row) },
		&id, &row.cursor.Revision, &row.cursor.Seq, &row.items, &row.owner.agent, &row.owner.user))
	return w.tx.SendBatch(ctx, &batch).Close()
}

// queueGenerationLock makes Drop wait for this transaction, or this transaction see the drop.
func (w *writer) queueGenerationLock(batch *pgx.Batch) {
	batch.Queue(beginSQL)
	batch.Queue(liveGenerationSQL+` FOR SHARE`, w.generation).QueryRow(scanDimensions(&w.dimensions))
	batch.Queue(`DELETE FROM two_phase_commit`) // Its migration says why.
}

func (w *writer) writeScope(ctx context.Context, o owner, changes []domain.Change) error {
	scope, err := w.lockScope(ctx, o)
	if err != nil {
		return err
	}
	if err := w.remove(ctx, scope, changes); err != nil {
		return err
	}
	var (
		batch pgx.Batch
		added []document
	)
	for _, change := range changes {
		added = append(added, w.documents[change.Source.ID]...)
		w.queueCursor(&batch, change)
		w.queueBacklogExit(&batch, scope.id, change.Source.ID)
		w.queueBacklog(&batch, scope.id, change.Source.ID, w.documents[change.Source.ID])
	}
	w.queueFirstWaiting(&batch, o, scope.id, scope.nextOrdinal)
	w.queueAdditions(&batch, scope, added)
	w.queueCounters(&batch, o, scope)
	return w.tx.SendBatch(ctx, &batch).Close()
}

func (w *writer) lockScope(ctx context.Context, o owner) (*scopeRow, error) {
	const sql = `
		INSERT INTO scope (tenant, generation, agent_key, user_key)
		VALUES ($4, $1, $2, $3)
		ON CONFLICT (generation, tenant, agent_key, user_key) DO UPDATE SET indexed_at = excluded.indexed_at
		RETURNING id, next_ordinal, messages, facts, passages, events`
	var s scopeRow
	err := w.tx.QueryRow(ctx, sql, w.generation, o.agent, o.user, w.tenant).Scan(&s.id, &s.nextOrdinal, &s.messages, &s.facts, &s.passages, &s.events)
	return &s, err
}

func (w *writer) queueCursor(batch *pgx.Batch, change domain.Change) {
	const sql = `
		UPDATE source
		SET revision  = $3,
		    seq       = $4,
		    items     = $6,
		    agent_key = CASE WHEN NOT $5 THEN agent_key END,
		    user_key  = CASE WHEN $5 THEN NULL WHEN $8 THEN $9 ELSE user_key END
		WHERE generation = $1 AND tenant = $7 AND id = $2`
	items := w.sources[change.Source.ID].items + len(change.Added)
	batch.Queue(sql, w.generation, change.Source.ID, change.To.Revision, change.To.Seq, change.Gone, items, w.tenant,
		change.Reset && len(change.Added) == 0, keyOf(change.Source.UserID))
}

// queueCounters saves the scope's counters. An empty scope goes, so that
// nothing remains of an erased user.
func (w *writer) queueCounters(batch *pgx.Batch, o owner, s *scopeRow) {
	if s.messages+s.facts == 0 {
		const sql = `DELETE FROM scope WHERE generation = $1 AND tenant = $2 AND agent_key = $3 AND user_key = $4`
		batch.Queue(sql, w.generation, w.tenant, o.agent, o.user)
		return
	}
	const sql = `
		UPDATE scope
		SET next_ordinal = $4, messages = $5, facts = $6, passages = $7, events = $9
		WHERE generation = $1 AND tenant = $8 AND agent_key = $2 AND user_key = $3`
	batch.Queue(sql, w.generation, o.agent, o.user, s.nextOrdinal, s.messages, s.facts, s.passages, w.tenant, s.events)
}
