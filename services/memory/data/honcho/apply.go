package honcho

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const embedPoll = 50 * time.Millisecond

// Apply applies the changes one source at a time.
func (g *Gateway) Apply(ctx context.Context, tenant access.Tenant, generation domain.Generation, changes []domain.Change) (stale []string, err error) {
	for _, change := range changes {
		w := writer{Gateway: g, tenant: string(tenant), generation: generation.ID, workspace: workspaceOf(tenant, generation), change: change}
		applied, err := w.apply(ctx)
		if err != nil {
			return nil, fmt.Errorf("apply a change of %s: %w", change.Source.ID, err)
		}
		if !applied {
			stale = append(stale, change.Source.ID)
		}
	}
	return stale, nil
}

// writer applies one change.
type writer struct {
	*Gateway
	tenant, generation, workspace string
	change                        domain.Change
}

// apply holds the source's lock in a transaction that ends by moving the cursor.
// The steps before that commit on their own, and each is safe to repeat. So the
// cursor passes a delete only once Honcho has accepted it.
func (w writer) apply(ctx context.Context) (applied bool, err error) {
	if err := w.writers.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer w.writers.Release(1)

	err = w.db.InTx(ctx, w.tenant, func(tx pgx.Tx) error {
		if applied, err = w.lock(ctx, tx); err != nil || !applied {
			return err
		}
		if err := w.remove(ctx); err != nil {
			return err
		}
		if err := w.sweep(ctx); err != nil {
			return err
		}
		var batch pgx.Batch
		if err := w.add(ctx, &batch); err != nil {
			return err
		}
		w.queueCursor(&batch)
		return tx.SendBatch(ctx, &batch).Close()
	})
	return applied, err
}

// lock reports whether the change starts at the source's cursor.
func (w writer) lock(ctx context.Context, tx pgx.Tx) (current bool, err error) {
	const (
		// Drop waits for this lock.
		generationSQL = `SELECT count(*) > 0 FROM (SELECT FROM honcho_generation WHERE id = $1 AND NOT dropped FOR SHARE) live`
		lockSQL       = `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`
		cursorSQL     = `
			SELECT coalesce(
				(SELECT agent_key IS NOT NULL AND revision = $3 AND seq = $4 FROM honcho_source
				 WHERE generation = $1 AND tenant = $5 AND id = $2),
				$3 = 0 AND $4 = 0)`
	)
	var live bool
	var batch pgx.Batch
	batch.Queue(generationSQL, w.generation).QueryRow(func(row pgx.Row) error { return row.Scan(&live) })
	batch.Queue(lockSQL, w.workspace+w.change.Source.ID)
	batch.Queue(cursorSQL, w.generation, w.change.Source.ID, w.change.From.Revision, w.change.From.Seq, w.tenant).
		QueryRow(func(row pgx.Row) error { return row.Scan(&current) })
	if err = tx.SendBatch(ctx, &batch).Close(); err == nil && !live {
		err = domain.ErrNoGeneration
	}
	return current, err
}

// remove turns each session that holds a doomed item into a leftover, after copying its other items out.
func (w writer) remove(ctx context.Context) error {
	const sql = `
		SELECT session, array_agg(id) FILTER (WHERE NOT $3 AND id <> ALL ($4))
		FROM honcho_item
		WHERE generation = $1 AND tenant = $5 AND source_id = $2
		  AND session IN (SELECT session FROM honcho_item
		                  WHERE generation = $1 AND tenant = $5 AND source_id = $2 AND ($3 OR id = ANY ($4)))
		GROUP BY session`
	doomed := append([]string{}, w.change.Removed...)
	for _, replaced := range w.change.Added {
		doomed = append(doomed, replaced.ID)
	}
	type session struct {
		Name      string
		Survivors []string
	}
	sessions, err := postgres.Collect(ctx, w.db, w.tenant, pgx.RowToStructByPos[session],
		sql, w.generation, w.change.Source.ID, w.change.Gone || w.change.Reset, doomed, w.tenant)
	if err != nil {
		return err
	}
	for _, old := range sessions {
		if err := w.vacate(ctx, old.Name, old.Survivors); err != nil {
			return err
		}
	}
	return nil
}

func (w writer) vacate(ctx context.Context, old string, survivors []string) error {
	batch := w.db.Batch(w.tenant)
	if len(survivors) > 0 {
		parts, err := w.api.messages(ctx, w.workspace, old)
		// A session of blank items was never made.
		if absentIsFine(err) != nil {
			return err
		}
		parts = slices.DeleteFunc(parts, func(part message) bool { return !slices.Contains(survivors, part.Metadata.Item) })
		for i := range parts {
			parts[i].Session = ""
		}
		copied, err := w.upload(ctx, parts, &batch.Batch)
		if err != nil {
			return err
		}
		batch.Queue(`UPDATE honcho_item SET session = $2 WHERE tenant = $4 AND session = $1 AND id = ANY ($3)`, old, copied, survivors, w.tenant)
	}
	batch.Queue(`DELETE FROM honcho_item WHERE tenant = $1 AND session = $2`, w.tenant, old)
	batch.Queue(addLeftoverSQL, w.tenant, w.generation, w.change.Source.ID, old)
	return batch.Send(ctx)
}

const (
	addLeftoverSQL  = `INSERT INTO honcho_leftover (tenant, generation, source_id, session) VALUES ($1, $2, $3, $4)`
	dropLeftoverSQL = `DELETE FROM honcho_leftover WHERE tenant = $1 AND generation = $2 AND source_id = $3 AND session = $4`
)

// sweep deletes the source's leftovers from Honcho, also those of an attempt that failed.
func (w writer) sweep(ctx context.Context) error {
	const sql = `SELECT session FROM honcho_leftover WHERE tenant = $1 AND generation = $2 AND source_id = $3`
	sessions, err := postgres.Collect(ctx, w.db, w.tenant, pgx.RowTo[string], sql, w.tenant, w.generation, w.change.Source.ID)
	if err != nil {
		return err
	}
	for _, session := range sessions {
		if err := w.api.deleteSession(ctx, w.workspace, session); err != nil {
			return err
		}
		if err := w.exec(ctx, dropLeftoverSQL, w.tenant, w.generation, w.change.Source.ID, session); err != nil {
			return err
		}
	}
	return nil
}

// add uploads the new items, and queues the statements that make them count.
func (w writer) add(ctx context.Context, commit *pgx.Batch) error {
	const sql = `
		INSERT INTO honcho_item (tenant, generation, source_id, id, kind, session, created_at, tags)
		SELECT $6, $1, $2, unnest($3::text[]), unnest($4::text[]), $5, unnest($7::timestamptz[]), unnest($8::text[])`
	if w.change.Gone || len(w.change.Added) == 0 {
		return nil
	}
	var ids, kinds, tags []string
	var times []time.Time
	var parts []message
	for _, item := range w.change.Added {
		ids, parts = append(ids, item.ID), append(parts, toMessages(w.change.Source, item)...)
		kinds = append(kinds, string(item.Kind))
		times, tags = append(times, item.CreatedAt), append(tags, strings.Join(keysOf(item.Tags), " "))
	}
	session, err := w.upload(ctx, parts, commit)
	commit.Queue(sql, w.generation, w.change.Source.ID, ids, kinds, session, w.tenant, times, tags)
	return err
}

// upload writes parts into a new session, which is a leftover until commit runs.
func (w writer) upload(ctx context.Context, parts []message, commit *pgx.Batch) (session string, err error) {
	session = entityid.NewUUID().String()
	if len(parts) == 0 {
		return session, nil
	}
	if err := w.exec(ctx, addLeftoverSQL, w.tenant, w.generation, w.change.Source.ID, session); err != nil {
		return "", err
	}
	commit.Queue(dropLeftoverSQL, w.tenant, w.generation, w.change.Source.ID, session)
	if err := w.api.openWorkspace(ctx, w.workspace, w.generation); err != nil {
		return "", err
	}
	if err := w.api.addMessages(ctx, w.workspace, session, parts); err != nil {
		return "", err
	}
	return session, w.awaitEmbedding(ctx, session, parts[len(parts)-1])
}

// awaitEmbedding waits until Honcho, which embeds in the background, finds the
// last part by a query that no text contains. Honcho catches up by itself if
// the wait runs out, so that is no failure.
func (w writer) awaitEmbedding(ctx context.Context, session string, last message) error {
	conditions := []filter{{"session_id": session}, labelled("item", last.Metadata.Item), labelled("part", last.Metadata.Part)}
	deadline := time.Now().Add(w.embedWait)
	for pause := embedPoll; time.Now().Before(deadline); pause += embedPoll {
		found, err := w.api.search(ctx, w.workspace, session, conditions, 1)
		if err != nil || len(found) > 0 {
			return err
		}
		if wait.For(ctx, pause) != nil {
			return ctx.Err()
		}
	}
	if w.embedWait > 0 {
		w.log.WarnContext(ctx, "Honcho has not embedded new messages yet; if it embeds none, set HONCHO_EMBED_WAIT=0")
	}
	return nil
}

func (w writer) queueCursor(commit *pgx.Batch) {
	const sql = `
		INSERT INTO honcho_source AS s (tenant, generation, id, revision, seq, agent_key, user_key)
		VALUES ($8, $1, $2, $3, $4, CASE WHEN NOT $7 THEN $5 END, CASE WHEN NOT $7 THEN $6 END)
		ON CONFLICT (generation, tenant, id) DO UPDATE
		SET revision   = excluded.revision,
		    seq        = excluded.seq,
		    agent_key  = CASE WHEN NOT $7 THEN s.agent_key END,
		    user_key   = CASE WHEN $9 THEN excluded.user_key WHEN NOT $7 THEN s.user_key END,
		    indexed_at = now()`
	c := w.change
	commit.Queue(sql, w.generation, c.Source.ID, c.To.Revision, c.To.Seq, keyOf(c.Source.AgentID), keyOf(c.Source.UserID), c.Gone, w.tenant,
		c.Reset || c.From == domain.Cursor{})
}

// exec commits a statement at once, outside the transaction that holds the lock.
func (w writer) exec(ctx context.Context, sql string, args ...any) error {
	batch := w.db.Batch(w.tenant)
	batch.Queue(sql, args...)
	return batch.Send(ctx)
}
