package pgvector

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// search is the state of one call. Its steps read on separate snapshots, which
// is safe because no ordinal is used twice: an item that comes or goes in
// between is only left out.
type search struct {
	*Gateway

	tenant access.Tenant
	query  rank.Query
	terms  []int64

	dimensions int
	scopes     []scopeRow
	roster     *roster
	// vector is nil when the search goes by keywords alone.
	vector []float32
}

// Search scores every item in scope by its words and its meaning, and ranks the best.
func (g *Gateway) Search(ctx context.Context, scope domain.Scope, generation domain.Generation, query domain.Query) (domain.Matches, error) {
	s := &search{Gateway: g, tenant: scope.Tenant, query: rank.Parse(query.Text, query.Now, query.Disable...)}
	awaitVector, cancel := s.startEmbedding(ctx, generation)
	defer cancel()

	for _, term := range s.query.Terms {
		s.terms = append(s.terms, int64(hashOf(term)))
	}
	if err := s.findScopes(ctx, scope, generation); err != nil {
		return domain.Matches{}, fmt.Errorf("find scopes: %w", err)
	}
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

func (s *search) findScopes(ctx context.Context, scope domain.Scope, generation domain.Generation) error {
	var row scopeRow
	sql, args := covered(`id, next_ordinal, messages, facts, passages`, scope, generation)
	batch := s.batch(s.tenant)
	batch.Queue(sql, args...).Query(forEach(
		[]any{&row.id, &row.nextOrdinal, &row.messages, &row.facts, &row.passages},
		func() { s.scopes = append(s.scopes, row) }))
	// Read second, so that the dimension is known if any of those scopes has a vector.
	batch.Queue(liveGenerationSQL, generation.ID).QueryRow(scanDimensions(&s.dimensions))
	err := batch.Send(ctx)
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

// survey reads the roster and the postings of the query's terms.
func (s *search) survey(ctx context.Context, query domain.Query) (*rank.Survey, error) {
	const (
		hiddenSQL = `SELECT scope, ordinal FROM item WHERE id = ANY ($1)`
		pagesSQL  = `SELECT scope, number, entries FROM page WHERE scope = ANY ($1) ORDER BY scope, number`
		// OFFSET 0, here and elsewhere, keeps a subquery as one index lookup for each outer row.
		postingsSQL = `
			SELECT wanted.scope, wanted.block, found.term, found.entries
			FROM unnest($1::bigint[], $2::integer[]) AS wanted (scope, block),
			     LATERAL (SELECT term, entries
			              FROM posting
			              WHERE scope = wanted.scope AND block = wanted.block AND term = ANY ($3)
			              OFFSET 0) AS found`
	)
	var (
		items       int
		blockScopes []int64
		blocks      []int32
	)
	for _, scope := range s.scopes {
		items += scope.messages + scope.facts
		for block := int32(0); block*blockSize < scope.nextOrdinal; block++ {
			blockScopes, blocks = append(blockScopes, scope.id), append(blocks, block)
		}
	}
	var (
		sieve    = newSieve(query)
		postings = make([][]rank.Posting, len(s.terms))

		scope, term int64
		number      int32
		packed      pgtype.DriverBytes
	)
	s.roster = newRoster(items)
	batch := s.batch(s.tenant)
	if len(query.Hidden.Items) > 0 {
		batch.Queue(hiddenSQL, query.Hidden.Items).Query(forEach([]any{&scope, &number}, func() {
			sieve.hidden[place{scope, number}] = true
		}))
	}
	batch.Queue(pagesSQL, s.scopeIDs()).Query(forEach([]any{&scope, &number, &packed}, func() {
		s.roster.addPage(pageKey{scope, number}, packed, sieve)
	}))
	// Blocks come in the order of the pages, which keeps each term's postings in the roster's order.
	batch.Queue(postingsSQL, blockScopes, blocks, s.terms).Query(forEach([]any{&scope, &number, &term, &packed}, func() {
		t := slices.Index(s.terms, term)
		postings[t] = s.roster.appendPostings(postings[t], scope, number, packed)
	}))
	if err := batch.Send(ctx); err != nil {
		return nil, err
	}
	return rank.NewSurvey(s.query, s.roster.entries, postings), nil
}
