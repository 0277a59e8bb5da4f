package pgvector

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/postgres"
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
	visible    *visibleItems
	// vector is nil when the search goes by keywords alone.
	vector []float32

	// details and passages hold what has been read so far, by index on the visible list.
	details  map[int32]rank.Detail
	passages map[int32][]rank.Passage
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

	share := int64(min(s.items(), maxScanned))
	if err := g.scanned.Acquire(ctx, share); err != nil {
		return domain.Matches{}, err
	}
	defer g.scanned.Release(share)
	if err := s.listVisible(ctx, query); err != nil {
		return domain.Matches{}, fmt.Errorf("read pages: %w", err)
	}
	defer s.visible.release()
	expected := rescored
	if s.isSmall() {
		expected = len(s.visible.entries)
	}
	s.details, s.passages = make(map[int32]rank.Detail, expected), make(map[int32][]rank.Passage, expected)
	matches := domain.Matches{NoFacts: !slices.ContainsFunc(s.scopes, func(scope scopeRow) bool { return scope.facts > 0 })}
	var (
		pass  *rank.FirstPass
		sides errgroup.Group
	)
	sides.Go(func() (err error) {
		defer apperr.Recover(&err)
		pass, err = s.scoreWords(ctx)
		return err
	})
	sides.Go(func() (err error) {
		defer apperr.Recover(&err)
		if s.vector, err = awaitVector(); err != nil && ctx.Err() == nil {
			g.log.WarnContext(ctx, "searching by keywords alone", "error", err)
			matches.Degraded = append(matches.Degraded, domain.DegradedVector)
		}
		return cmp.Or(ctx.Err(), s.measureSimilarity(ctx))
	})
	if err := sides.Wait(); err != nil {
		return domain.Matches{}, fmt.Errorf("score scopes: %w", err)
	}
	defer pass.Release()
	if len(s.visible.entries) == 0 {
		return matches, nil
	}
	picks, err := s.pick(ctx, pass, query)
	if err != nil {
		return domain.Matches{}, fmt.Errorf("load candidates: %w", err)
	}
	if matches.Hits, err = s.loadHits(ctx, picks); err != nil {
		return domain.Matches{}, fmt.Errorf("load hits: %w", err)
	}
	return matches, nil
}

// pick chooses the hits. Those past a first page come from a longer shortlist, which must not reorder that page.
func (s *search) pick(ctx context.Context, pass *rank.FirstPass, query domain.Query) ([]rank.Ranked, error) {
	if query.Text == "" {
		return rank.Newest(s.visible.entries, query.Limit), nil
	}
	if s.query.Resumes() {
		return rank.Latest(s.visible.entries, query.Limit), nil
	}
	candidates, err := s.loadCandidates(ctx, pass, pass.Shortlist(domain.MaxLimit))
	if err != nil {
		return nil, err
	}
	picks := rank.Rank(s.query, pass.Corpus(), candidates, min(query.Limit, domain.MaxLimit), query.MinRelevance)
	if query.Limit <= domain.MaxLimit {
		return picks, nil
	}
	if candidates, err = s.loadCandidates(ctx, pass, pass.Shortlist(domain.MaxDepth)); err != nil {
		return nil, err
	}
	picks = rank.Extend(picks, rank.Rank(s.query, pass.Corpus(), candidates, domain.MaxDepth, query.MinRelevance))
	return picks[:min(len(picks), query.Limit)], nil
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
	batch.Queue(sql, args...).Query(postgres.ForEach(func() { s.scopes = append(s.scopes, row) },
		&row.id, &row.nextOrdinal, &row.messages, &row.facts, &row.passages, &row.embedded))
	sql, args = covered(`id, indexed_at`, scope, generation)
	batch.Queue(fmt.Sprintf(speakersSQL, sql), args...).Query(postgres.ForEach(func() { speakers = append(speakers, name) }, &name))
	// Read last, so that the dimension is known if any of those scopes has a vector.
	batch.Queue(liveGenerationSQL, generation.ID).QueryRow(scanDimensions(&s.dimensions))
	err := batch.Send(ctx)
	s.query = s.query.WithSpeakers(speakers)
	slices.SortFunc(s.scopes, func(a, b scopeRow) int { return cmp.Compare(a.id, b.id) })
	return err
}

// isSmall reports whether it is quickest to read all of the scopes' passages and items.
func (s *search) isSmall() bool {
	passages := 0
	for _, scope := range s.scopes {
		passages += scope.passages
	}
	return passages <= exactScanLimit
}

func (s *search) items() (items int) {
	for _, scope := range s.scopes {
		items += scope.messages + scope.facts
	}
	return items
}

// read sends what queue adds to a batch, and saves the round trip if that is nothing.
func (s *search) read(ctx context.Context, queue func(*postgres.Batch)) error {
	batch := s.batch(s.tenant)
	empty := batch.Len()
	if queue(batch); batch.Len() == empty {
		return nil
	}
	return batch.Send(ctx)
}

// loadHits reads the text of the ranked candidates, in their order.
func (s *search) loadHits(ctx context.Context, ranked []rank.Ranked) ([]domain.Hit, error) {
	const sql = `
		SELECT wanted.n - 1, item.kind, item.id, item.chat_id, item.seq, item.external_id, item.role, item.name,
		       item.importance, item.created_at, item.passages > 1, passage.text, NULLIF(item.metadata, '')
		FROM unnest($1::bigint[], $2::integer[], $3::integer[]) WITH ORDINALITY AS wanted (scope, ordinal, part, n),
		     LATERAL (SELECT *, CASE WHEN kind IN ('message', 'event') THEN source ELSE '' END AS chat_id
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
		winners[i], parts[i] = r.Entry, int32(r.Part)
	}
	scopes, ordinals := s.visible.locations(winners)
	var (
		hits []domain.Hit
		hit  domain.Hit
		n    int
		ids  = make([]string, len(ranked))
	)
	batch := s.batch(s.tenant)
	batch.Queue(sql, scopes, ordinals, parts, s.tenant).Query(postgres.ForEach(func() {
		hit.Score, hit.Relevance, hit.CreatedAt = ranked[n].Score, ranked[n].Relevance, hit.CreatedAt.UTC()
		ids[n], hit.Repeats = hit.ID, nil
		for _, above := range ranked[n].Repeats {
			hit.Repeats = append(hit.Repeats, ids[above])
		}
		hits = append(hits, hit)
	}, &n, &hit.Kind, &hit.ID, &hit.ChatID, &hit.Seq, &hit.ExternalID, &hit.Role, &hit.Name,
		&hit.Importance, &hit.CreatedAt, &hit.Truncated, &hit.Text, (*[]byte)(&hit.Metadata)))
	err := batch.Send(ctx)
	return hits, err
}
