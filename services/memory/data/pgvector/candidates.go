package pgvector

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// selection lists items to read, in the order of their tables. Each scope has the ordinals from
// its first to its last, counted from 1, so that it takes one scan of an index.
type selection struct {
	scopes                  []int64
	firsts, lasts, ordinals []int32
}

// selectEntries takes indexes on the visible list.
func (s *search) selectEntries(indexes []int) (chosen selection) {
	var scopes []int64
	scopes, chosen.ordinals = s.visible.locations(slices.Sorted(slices.Values(indexes)))
	for i, scope := range scopes {
		if i == 0 || scope != scopes[i-1] {
			chosen.scopes, chosen.firsts, chosen.lasts = append(chosen.scopes, scope), append(chosen.firsts, int32(i+1)), append(chosen.lasts, 0)
		}
		chosen.lasts[len(chosen.lasts)-1] = int32(i + 1)
	}
	return chosen
}

// entriesThat returns the indexes on the visible list that pass a test.
func (s *search) entriesThat(pass func(entry *rank.Entry) bool) (indexes []int) {
	for i := range s.visible.entries {
		if pass(&s.visible.entries[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// queueDetails fills in s.details for some entries.
func (s *search) queueDetails(batch *postgres.Batch, indexes []int) {
	const sql = `
		SELECT wanted.scope, found.ordinal, found.name, found.importance, found.digest
		FROM unnest($2::bigint[], $3::integer[], $4::integer[]) AS wanted (scope, first, last),
		     LATERAL (SELECT ordinal, name, importance, digest
		              FROM item
		              WHERE tenant = $1 AND scope = wanted.scope AND ordinal = ANY (($5::integer[])[wanted.first:wanted.last])
		              OFFSET 0) AS found`
	if len(indexes) == 0 {
		return
	}
	var (
		at  location
		row rank.Detail
	)
	chosen := s.selectEntries(indexes)
	batch.Queue(sql, s.tenant, chosen.scopes, chosen.firsts, chosen.lasts, chosen.ordinals).Query(postgres.ForEach(func() {
		index, _ := s.visible.index(at)
		s.details[index] = row
	}, &at.scope, &at.ordinal, &row.Speaker, &row.Importance, (*[]byte)(&row.Digest)))
}

// queuePassages fills in s.passages for some entries. A passage without a vector has a similarity of zero.
func (s *search) queuePassages(batch *postgres.Batch, indexes []int) {
	const sql = `
		SELECT wanted.scope, found.ordinal, found.similarity, found.terms
		FROM unnest($2::bigint[], $3::integer[], $4::integer[]) AS wanted (scope, first, last),
		     LATERAL (SELECT ordinal, part, coalesce(inner_product(embedding, $6), 0) AS similarity, terms
		              FROM passage
		              WHERE tenant = $1 AND scope = wanted.scope AND ordinal = ANY (($5::integer[])[wanted.first:wanted.last])
		              OFFSET 0) AS found
		ORDER BY found.part`
	if len(indexes) == 0 {
		return
	}
	var (
		at         location
		similarity float64
		terms      pgtype.DriverBytes
	)
	chosen := s.selectEntries(indexes)
	batch.Queue(sql, s.tenant, chosen.scopes, chosen.firsts, chosen.lasts, chosen.ordinals, s.halfvec()).Query(postgres.ForEach(func() {
		index, _ := s.visible.index(at)
		s.passages[index] = append(s.passages[index], rank.Passage{Similarity: similarity, Terms: findTerms(terms, s.terms)})
	}, &at.scope, &at.ordinal, &similarity, &terms))
}

// loadCandidates reads what ranking still needs to know of the entries on a shortlist.
func (s *search) loadCandidates(ctx context.Context, pass *rank.FirstPass, shortlist []int) ([]rank.Candidate, error) {
	err := s.read(ctx, func(batch *postgres.Batch) {
		s.queueDetails(batch, missingFrom(s.details, shortlist))
		s.queuePassages(batch, missingFrom(s.passages, shortlist))
	})
	if err != nil {
		return nil, err
	}
	candidates := make([]rank.Candidate, 0, len(shortlist))
	for _, index := range shortlist {
		detail, found := s.details[int32(index)]
		if detail.Passages = s.passages[int32(index)]; found && len(detail.Passages) > 0 {
			candidates = append(candidates, pass.Candidate(index, detail))
		}
	}
	return candidates, nil
}

func missingFrom[T any](known map[int32]T, indexes []int) []int {
	return slices.DeleteFunc(slices.Clone(indexes), func(index int) bool {
		_, found := known[int32(index)]
		return found
	})
}
