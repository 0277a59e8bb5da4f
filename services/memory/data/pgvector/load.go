package pgvector

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// loadCandidates returns the shortlist's candidates, and the index of each in the roster.
func (s *search) loadCandidates(ctx context.Context, survey *rank.Survey) ([]int, []rank.Candidate, error) {
	const sql = `
		SELECT wanted.n - 1, item.name, item.importance, item.digest, passage.similarity, passage.terms
		FROM unnest($2::bigint[], $3::integer[]) WITH ORDINALITY AS wanted (scope, ordinal, n),
		     LATERAL (SELECT name, importance, digest
		              FROM item
		              WHERE tenant = $4 AND scope = wanted.scope AND ordinal = wanted.ordinal
		              OFFSET 0) AS item,
		     LATERAL (SELECT coalesce(inner_product(embedding, $1), 0) AS similarity, terms
		              FROM passage
		              WHERE tenant = $4 AND scope = wanted.scope AND ordinal = wanted.ordinal
		              ORDER BY part) AS passage`
	shortlist := survey.Shortlist()
	scopes, ordinals := s.roster.places(shortlist)
	var (
		details = make([]rank.Detail, len(shortlist))

		n          int
		row        rank.Detail
		similarity float64
		terms      pgtype.DriverBytes
	)
	batch := s.batch(s.tenant)
	batch.Queue(sql, s.halfvec(), scopes, ordinals, s.tenant).Query(forEach(
		[]any{&n, &row.Speaker, &row.Importance, (*[]byte)(&row.Digest), &similarity, &terms},
		func() {
			row.Passages = details[n].Passages
			row.Passages = append(row.Passages, rank.Passage{Similarity: similarity, Terms: findTerms(terms, s.terms)})
			details[n] = row
		}))
	if err := batch.Send(ctx); err != nil {
		return nil, nil, err
	}
	indexes, candidates := make([]int, 0, len(shortlist)), make([]rank.Candidate, 0, len(shortlist))
	for i, detail := range details {
		if len(detail.Passages) > 0 {
			indexes, candidates = append(indexes, shortlist[i]), append(candidates, survey.Candidate(shortlist[i], detail))
		}
	}
	return indexes, candidates, nil
}

// loadHits reads the text of the ranked candidates, in their order.
func (s *search) loadHits(ctx context.Context, ranked []rank.Ranked, indexes []int, candidates []rank.Candidate) ([]domain.Hit, error) {
	const sql = `
		SELECT wanted.n - 1, item.kind, item.id, item.chat_id, item.seq, item.external_id, item.role, item.name,
		       item.importance, item.created_at, item.passages > 1, passage.text
		FROM unnest($1::bigint[], $2::integer[], $3::integer[]) WITH ORDINALITY AS wanted (scope, ordinal, part, n),
		     LATERAL (SELECT *, CASE kind WHEN 'message' THEN source ELSE '' END AS chat_id
		              FROM item
		              WHERE tenant = $4 AND scope = wanted.scope AND ordinal = wanted.ordinal
		              OFFSET 0) AS item,
		     LATERAL (SELECT text
		              FROM passage
		              WHERE tenant = $4 AND scope = wanted.scope AND ordinal = wanted.ordinal AND part = wanted.part
		              OFFSET 0) AS passage
		ORDER BY wanted.n`
	winners, parts := make([]int, len(ranked)), make([]int32, len(ranked))
	for i, r := range ranked {
		winners[i], parts[i] = indexes[r.Index], int32(candidates[r.Index].Part)
	}
	scopes, ordinals := s.roster.places(winners)
	var (
		hits []domain.Hit
		hit  domain.Hit
		n    int
		ids  = make([]string, len(ranked))
	)
	batch := s.batch(s.tenant)
	batch.Queue(sql, scopes, ordinals, parts, s.tenant).Query(forEach(
		[]any{
			&n, &hit.Kind, &hit.ID, &hit.ChatID, &hit.Seq, &hit.ExternalID, &hit.Role, &hit.Name,
			&hit.Importance, &hit.CreatedAt, &hit.Truncated, &hit.Text,
		},
		func() {
			hit.Score, hit.CreatedAt = ranked[n].Score, hit.CreatedAt.UTC()
			ids[n], hit.Repeats = hit.ID, nil
			for _, place := range ranked[n].Repeats {
				hit.Repeats = append(hit.Repeats, ids[place])
			}
			hits = append(hits, hit)
		}))
	err := batch.Send(ctx)
	return hits, err
}
