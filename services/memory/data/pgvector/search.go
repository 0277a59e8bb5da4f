package pgvector

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// search is the state of one call. Its steps read on separate snapshots, which
// is safe because no ordinal is used twice: an item that comes or goes in
// between is only left out.
type search struct {
	*Gateway

	tenant     access.Tenant
	generation string
	query      rank.Query
	terms      []int64

	dimensions int
	scopes     []scopeRow
	roster     *roster
	// vector is nil when the search goes by keywords alone.
	vector []float32
}

// Search scores every item in scope by its words and its meaning, and ranks the best.
func (g *Gateway) Search(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation, query domain.Query) (domain.Matches, error) {
	s := &search{Gateway: g, tenant: scope.Tenant, generation: generation.ID, query: rank.Parse(query.Text, query.Now, query.Disable...)}
	for _, term := range s.query.Terms {
		s.terms = append(s.terms, int64(hashOf(term)))
	}
	if err := s.findScopes(ctx, scope, generation); err != nil {
		return domain.Matches{}, fmt.Errorf("find scopes: %w", err)
	}
	awaitVector, cancel := s.startEmbedding(ctx, generation)
	defer cancel()

	share := int64(min(s.items(), maxSurveyed))
	if err := g.surveyed.Acquire(ctx, share); err != nil {
		return domain.Matches{}, err
	}
	defer g.surveyed.Release(share)
	survey, err := s.survey(ctx, query)
	if err != nil {
		return domain.Matches{}, fmt.Errorf("survey scopes: %w", err)
	}
	var matches domain.Matches
	if s.vector, err = awaitVector(); err != nil {
		if ctx.Err() != nil {
			return domain.Matches{}, ctx.Err()
		}
		g.log.WarnContext(ctx, "searching by keywords alone", "error", err)
		matches.Degraded = append(matches.Degraded, domain.DegradedVector)
	}
	if len(s.roster.entries) == 0 {
		return matches, nil
	}
	if err := s.measureSimilarity(ctx); err != nil {
		return domain.Matches{}, fmt.Errorf("compare vectors: %w", err)
	}
	indexes, candidates, err := s.loadCandidates(ctx, survey)
	if err != nil {
		return domain.Matches{}, fmt.Errorf("load candidates: %w", err)
	}
	ranked := rank.Rank(s.query, survey.Corpus(), candidates, query.Limit)
	if matches.Hits, err = s.loadHits(ctx, ranked, indexes, candidates); err != nil {
		return domain.Matches{}, fmt.Errorf("load hits: %w", err)
	}
	return matches, nil
}

// findScopes also tells the query who has spoken there lately, so that it can tell a speaker from a subject.
func (s *search) findScopes(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation) error {
	const speakersSQL = `
		SELECT DISTINCT name
		FROM (SELECT id FROM (%s) AS covered ORDER BY indexed_at DESC LIMIT 4) AS active,
		     LATERAL (SELECT name FROM item WHERE tenant = $2 AND scope = active.id ORDER BY ordinal DESC LIMIT 64) AS latest
		WHERE name <> ''
		ORDER BY name`
	var (
		row      scopeRow
		name     string
		speakers []string
	)
	sql, args := covered(`id, next_ordinal, messages, facts, passages, coalesce(first_waiting, next_ordinal)`, scope, generation)
	batch := s.batch(s.tenant)
	batch.Queue(sql, args...).Query(forEach(
		[]any{&row.id, &row.nextOrdinal, &row.messages, &row.facts, &row.passages, &row.embedded},
		func() { s.scopes = append(s.scopes, row) }))
	sql, args = covered(`id, indexed_at`, scope, generation)
	batch.Queue(fmt.Sprintf(speakersSQL, sql), args...).Query(forEach([]any{&name}, func() { speakers = append(speakers, name) }))
	// Read last, so that the dimension is known if any of those scopes has a vector.
	batch.Queue(liveGenerationSQL, generation.ID).QueryRow(scanDimensions(&s.dimensions))
	err := batch.Send(ctx)
	s.query = s.query.WithSpeakers(speakers)
	slices.SortFunc(s.scopes, func(a, b scopeRow) int { return cmp.Compare(a.id, b.id) })
	return err
}

func (s *search) scopeIDs() []int64 {
	ids := make([]int64, len(s.scopes))
	for i, scope := range s.scopes {
		ids[i] = scope.id
	}
	return ids
}

func (s *search) items() (items int) {
	for _, scope := range s.scopes {
		items += scope.messages + scope.facts
	}
	return items
}
