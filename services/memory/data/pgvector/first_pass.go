package pgvector

import (
	"context"
	"slices"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// postingRow is a row of the table posting, with the index of its term in the query.
type postingRow struct {
	scope   int64
	block   int32
	term    int
	entries []byte
}

// firstPass makes the visible list, and scores it by the postings of the query's terms.
func (s *search) firstPass(ctx context.Context, query domain.Query) (*rank.FirstPass, error) {
	filter, batch := newItemFilter(query), s.batch(s.tenant)
	s.queueHidden(batch, query.Hidden.Items, filter)
	snapshots, renewed := s.queuePages(batch)
	var rows []postingRow
	s.queuePostings(batch, s.terms, &rows)
	tags := s.queueTags(batch, query.Tags)
	if err := batch.Send(ctx); err != nil {
		return nil, err
	}
	for _, i := range renewed {
		s.cache.put(cacheKey{s.generation, s.scopes[i].id}, snapshots[i])
	}

	s.visible = newVisibleItems(s.items())
	for i, scope := range s.scopes {
		for _, p := range snapshots[i].pages {
			s.visible.addPage(scope.id, p, filter)
		}
	}
	tags.apply(s.visible)
	pass := rank.NewFirstPass(s.query, s.visible.entries, s.visible.postings(len(s.terms), rows))
	if s.query.Dated() {
		pass.NoteMentions(s.visible.mentions())
	}
	return pass, nil
}

func (s *search) queueHidden(batch *postgres.Batch, ids []string, filter *itemFilter) {
	if len(ids) == 0 {
		return
	}
	var at location
	batch.Queue(`SELECT scope, ordinal FROM item WHERE tenant = $1 AND id = ANY ($2)`, s.tenant, ids).
		Query(forEach([]any{&at.scope, &at.ordinal}, func() { filter.hidden[at] = true }))
}

// queuePages returns a snapshot for each scope, and the indexes of those that the batch will complete.
func (s *search) queuePages(batch *postgres.Batch) (snapshots []*snapshot, renewed []int) {
	const sql = `
		SELECT wanted.n - 1, found.number, found.entries, found.signs, found.dates
		FROM unnest($1::bigint[], $2::integer[]) WITH ORDINALITY AS wanted (scope, first, n),
		     LATERAL (SELECT number, entries, signs, dates
		              FROM page
		              WHERE tenant = $3 AND scope = wanted.scope AND number >= wanted.first
		              ORDER BY number) AS found`
	var (
		scopes []int64
		firsts []int32
	)
	for i, scope := range s.scopes {
		kept, from, stale := s.cache.get(cacheKey{s.generation, scope.id}).update(scope)
		if snapshots = append(snapshots, kept); stale {
			renewed, scopes, firsts = append(renewed, i), append(scopes, scope.id), append(firsts, from)
		}
	}
	if len(renewed) > 0 {
		var (
			n   int
			row page
		)
		batch.Queue(sql, scopes, firsts, s.tenant).Query(forEach([]any{&n, &row.number, &row.entries, &row.signs, &row.dates}, func() {
			snapshot := snapshots[renewed[n]]
			snapshot.pages = append(snapshot.pages, row)
		}))
	}
	return snapshots, renewed
}

// queuePostings reads blocks in the order of the pages, which is that of the visible list.
func (s *search) queuePostings(batch *postgres.Batch, terms []int64, rows *[]postingRow) {
	// OFFSET 0, here and elsewhere, keeps a subquery as one index lookup for each outer row.
	const sql = `
		SELECT wanted.scope, wanted.block, found.term, found.entries
		FROM unnest($1::bigint[], $2::integer[]) AS wanted (scope, block),
		     LATERAL (SELECT term, entries
		              FROM posting
		              WHERE tenant = $4 AND scope = wanted.scope AND block = wanted.block AND term = ANY ($3)
		              OFFSET 0) AS found`
	var (
		scopes []int64
		blocks []int32
		row    postingRow
		term   int64
	)
	if len(terms) == 0 {
		return
	}
	for _, scope := range s.scopes {
		for block := int32(0); block*blockSize < scope.nextOrdinal; block++ {
			scopes, blocks = append(scopes, scope.id), append(blocks, block)
		}
	}
	batch.Queue(sql, scopes, blocks, terms, s.tenant).Query(forEach([]any{&row.scope, &row.block, &term, &row.entries}, func() {
		row.term = slices.Index(terms, term)
		*rows = append(*rows, row)
	}))
}
