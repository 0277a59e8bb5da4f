package pgvector

import (
	"maps"
	"slices"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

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
			Query(forEach([]any{&at.scope, &at.ordinal, &id}, func() { m.retagged[at] = id }))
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
