package pgvector

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// remove deletes all that the changes take away or replace, down to the last posting.
func (w *writer) remove(ctx context.Context, scope *scopeRow, changes []domain.Change) error {
	if scope.nextOrdinal == 0 {
		return nil
	}
	removed, err := w.deleteItems(ctx, scope, changes)
	if err != nil {
		return err
	}
	for _, change := range changes {
		if (change.Gone || change.Reset) && w.sources[change.Source.ID].items > 0 {
			if err := w.findLost(ctx, scope, change.Source.ID, removed); err != nil {
				return err
			}
		}
	}
	if len(removed) == 0 {
		return nil
	}
	const passagesSQL = `DELETE FROM passage WHERE tenant = $3 AND scope = $1 AND ordinal = ANY ($2)`
	var reads, writes pgx.Batch
	reads.Queue(passagesSQL, scope.id, slices.Collect(maps.Keys(removed)), w.tenant)
	w.filterPages(&reads, &writes, scope.id, removed)
	w.filterPostings(&reads, &writes, scope.id, removed)
	if err := w.tx.SendBatch(ctx, &reads).Close(); err != nil {
		return err
	}
	return w.tx.SendBatch(ctx, &writes).Close()
}

// deleteItems returns the ordinals that it deleted.
func (w *writer) deleteItems(ctx context.Context, scope *scopeRow, changes []domain.Change) (map[int32]bool, error) {
	// "+ 0" and "|| ''" keep the planner off indexes that would walk the whole scope or source.
	const (
		allSQL = `
			DELETE FROM item WHERE tenant = $3 AND source = $2 AND scope + 0 = $1
			RETURNING ordinal, kind, passages`
		byIDSQL = `
			DELETE FROM item WHERE tenant = $4 AND id = ANY ($3) AND scope + 0 = $1 AND source || '' = $2
			RETURNING ordinal, kind, passages`
	)
	var (
		batch    pgx.Batch
		ordinal  int32
		kind     domain.Kind
		passages int
	)
	removed := map[int32]bool{}
	for _, change := range changes {
		note := postgres.ForEach(func() {
			removed[ordinal] = true
			scope.tally(kind, passages, -1)
			w.sources[change.Source.ID].items--
		}, &ordinal, &kind, &passages)
		if change.Gone || change.Reset {
			batch.Queue(allSQL, scope.id, change.Source.ID, w.tenant).Query(note)
			continue
		}
		ids := slices.Clone(change.Removed)
		for i := range change.Added {
			ids = append(ids, change.Added[i].ID)
		}
		batch.Queue(byIDSQL, scope.id, change.Source.ID, ids, w.tenant).Query(note)
	}
	return removed, w.tx.SendBatch(ctx, &batch).Close()
}

// findLost adds to removed the items of a source whose rows have been lost to
// damage. That takes a walk through the scope, but a repair or a delete then
// leaves nothing of them.
func (w *writer) findLost(ctx context.Context, scope *scopeRow, sourceID string, removed map[int32]bool) error {
	const sql = `SELECT number, entries FROM page WHERE tenant = $3 AND scope = $1 AND position($2::bytea IN entries) > 0`
	var (
		number  int32
		entries []byte
		e       entry
	)
	source, hash := w.sources[sourceID], hashOf(sourceID)
	rows, _ := w.tx.Query(ctx, sql, scope.id, le.AppendUint64(nil, hash), w.tenant)
	err := postgres.ForEach(func() {
		for record := range slices.Chunk(entries, entrySize) {
			ordinal := number*pageSize + offsetOf(record, pageSize)
			if e.read((*[entrySize]byte)(record)); e.source == hash && !removed[ordinal] {
				removed[ordinal] = true
				// The number of its passages is lost too, but that count only chooses a plan.
				scope.tally(e.kind(), 0, -1)
				source.items--
			}
		}
	}, &number, &entries)(rows)
	// What has no entry either was a blank message.
	scope.messages -= source.items
	source.items = 0
	return err
}

// filterPages queues a read that, as it runs, queues the rewriting of each page.
func (w *writer) filterPages(reads, writes *pgx.Batch, scope int64, removed map[int32]bool) {
	const (
		readSQL   = `SELECT number, entries, signs, dates FROM page WHERE tenant = $3 AND scope = $1 AND number = ANY ($2)`
		updateSQL = `UPDATE page SET entries = $3, signs = $4, dates = $6 WHERE tenant = $5 AND scope = $1 AND number = $2`
		deleteSQL = `DELETE FROM page WHERE tenant = $3 AND scope = $1 AND number = $2`
	)
	var (
		number                int32
		entries, signs, dates []byte
	)
	reads.Queue(readSQL, scope, spansOf(removed, pageSize), w.tenant).Query(postgres.ForEach(func() {
		if kept := without(entries, entrySize, number, pageSize, removed); len(kept) > 0 {
			writes.Queue(updateSQL, scope, number, kept, without(signs, signsSize(w.dimensions), number, pageSize, removed), w.tenant,
				without(dates, mentionSize, number, pageSize, removed))
		} else {
			writes.Queue(deleteSQL, scope, number, w.tenant)
		}
	}, &number, &entries, &signs, &dates))
}

// filterPostings does the same for each block. It reads the whole block instead
// of the items' terms, so a delete is complete even if the lexicon has changed.
func (w *writer) filterPostings(reads, writes *pgx.Batch, scope int64, removed map[int32]bool) {
	const (
		readSQL   = `SELECT term, entries FROM posting WHERE tenant = $3 AND scope = $1 AND block = $2`
		deleteSQL = `DELETE FROM posting WHERE tenant = $4 AND scope = $1 AND block = $2 AND term = ANY ($3)`
		insertSQL = `
			INSERT INTO posting (tenant, scope, block, term, entries)
			VALUES ($5, $1, $2, unnest($3::bigint[]), unnest($4::bytea[]))`
	)
	for _, block := range spansOf(removed, blockSize) {
		reads.Queue(readSQL, scope, block, w.tenant).Query(func(rows pgx.Rows) error {
			var (
				term               int64
				entries            []byte
				changed, remaining []int64
				remainders         [][]byte
			)
			err := postgres.ForEach(func() {
				kept := without(entries, postingSize, block, blockSize, removed)
				if len(kept) == len(entries) {
					return
				}
				changed = append(changed, term)
				if len(kept) > 0 {
					remaining, remainders = append(remaining, term), append(remainders, kept)
				}
			}, &term, &entries)(rows)
			writes.Queue(deleteSQL, scope, block, changed, w.tenant)
			writes.Queue(insertSQL, scope, block, remaining, remainders, w.tenant)
			return err
		})
	}
}

// spansOf returns the numbers of the pages or blocks in which the ordinals lie.
func spansOf(ordinals map[int32]bool, span int32) []int32 {
	numbers := map[int32]bool{}
	for ordinal := range ordinals {
		numbers[ordinal/span] = true
	}
	return slices.Sorted(maps.Keys(numbers))
}
