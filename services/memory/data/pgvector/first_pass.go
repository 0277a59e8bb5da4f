package pgvector

import (
	"context"
	"maps"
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

// listVisible makes the visible list. For scopes that have not changed since their last search, that may take no query.
func (s *search) listVisible(ctx context.Context, query domain.Query) error {
	var (
		filter    = newItemFilter(query)
		snapshots []*snapshot
		renewed   []int
		tags      *tagMatches
	)
	err := s.read(ctx, func(batch *postgres.Batch) {
		s.queueHidden(batch, query.Hidden.Items, filter)
		snapshots, renewed = s.queuePages(batch)
		tags = s.queueTags(batch, query.Tags)
	})
	if err != nil {
		return err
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
	return nil
}

// scoreWords scores the visible list by the postings of the query's terms.
func (s *search) scoreWords(ctx context.Context) (*rank.FirstPass, error) {
	var rows []postingRow
	err := s.read(ctx, func(batch *postgres.Batch) {
		s.queuePostings(batch, s.terms, &rows)
		if s.isSmall() && s.query.Text != "" {
			// Read while the query is being embedded, these save a round trip after it.
			s.queueDetails(batch, s.entriesThat(func(entry *rank.Entry) bool { return entry.Admitted }))
		}
	})
	if err != nil {
		return nil, err
	}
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
		Query(postgres.ForEach(func() {
			filter.hidden[pageKey{at.scope, at.ordinal / pageSize}] |= 1 << (at.ordinal % pageSize)
		}, &at.scope, &at.ordinal))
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
	batch.Queue(sql, scopes, blocks, terms, s.tenant).Query(postgres.ForEach(func() {
		row.term = slices.Index(terms, term)
		*rows = append(*rows, row)
	}, &row.scope, &row.block, &term, &row.entries))
}

// tagMatches holds what the index knows of a metadata filter.
type tagMatches struct {
	domain.TagFilter

	// rows holds the postings of each condition's tags.
	rows     [][]postingRow
	retagged map[location]string
}

func (s *search) queueTags(batch *postgres.Batch, filter domain.TagFilter) *tagMatches {
	m := &tagMatches{TagFilter: filter, rows: make([][]postingRow, len(filter.Conditions)), retagged: map[location]string{}}
	for i, condition := range filter.Conditions {
		terms := make([]int64, len(condition.Tags))
		for t, tag := range condition.Tags {
			terms[t] = int64(termOf(tag))
		}
		s.queuePostings(batch, terms, &m.rows[i])
	}
	if len(filter.Retagged) > 0 {
		var (
			at location
			id string
		)
		batch.Queue(`SELECT scope, ordinal, id FROM item WHERE tenant = $1 AND id = ANY ($2)`, s.tenant, slices.Collect(maps.Keys(filter.Retagged))).
			Query(postgres.ForEach(func() { m.retagged[at] = id }, &at.scope, &at.ordinal, &id))
	}
	return m
}

// apply keeps the entries that fail a condition from being hits.
func (m *tagMatches) apply(visible *visibleItems) {
	for c, condition := range m.Conditions {
		met := make([]bool, len(visible.entries))
		for _, postings := range visible.postings(len(condition.Tags), m.rows[c]) {
			for _, posting := range postings {
				met[posting.Entry] = true
			}
		}
		for at, id := range m.retagged {
			if index, ok := visible.index(at); ok {
				met[index] = condition.MetBy(m.Retagged[id])
			}
		}
		sources := make(map[uint64]bool, len(condition.Sources))
		for _, id := range condition.Sources {
			sources[hashOf(id)] = true
		}
		for i := range visible.entries {
			entry := &visible.entries[i]
			entry.Admitted = entry.Admitted && (met[i] || len(sources) > 0 && sources[entry.Chat])
		}
	}
}
