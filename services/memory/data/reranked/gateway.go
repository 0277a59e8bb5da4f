// Package reranked adds a cross-encoder to any memory gateway's search.
package reranked

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/services/memory/data/rerank"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// Gateway reorders the best hits of the gateway inside it.
type Gateway struct {
	domain.IMemoryGateway

	scorer     rerank.Scorer
	candidates int
	timeout    time.Duration
	log        *slog.Logger
}

// New wraps a gateway.
func New(inner domain.IMemoryGateway, scorer rerank.Scorer, settings rerank.Settings, log *slog.Logger) *Gateway {
	return &Gateway{IMemoryGateway: inner, scorer: scorer, candidates: settings.Candidates, timeout: settings.Timeout, log: log}
}

// Search keeps the inner gateway's order, and says so, if the scores fail or come late.
func (g *Gateway) Search(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation, query domain.Query) (domain.Matches, error) {
	if query.Text == "" || slices.Contains(query.Disable, rank.Rerank) {
		return g.IMemoryGateway.Search(ctx, scope, generation, query)
	}
	limit := query.Limit
	query.Limit = max(limit, g.candidates)
	matches, err := g.IMemoryGateway.Search(ctx, scope, generation, query)
	if err != nil {
		return domain.Matches{}, err
	}
	if err := g.reorder(ctx, query.Text, matches.Hits[:min(len(matches.Hits), g.candidates)]); err != nil {
		if ctx.Err() != nil {
			return domain.Matches{}, ctx.Err()
		}
		g.log.WarnContext(ctx, "searching without the reranker", "error", err)
		matches.Degraded = append(matches.Degraded, domain.DegradedRerank)
	}
	matches.Hits = matches.Hits[:min(len(matches.Hits), limit)]
	return matches, nil
}

func (g *Gateway) reorder(ctx context.Context, query string, hits []domain.Hit) error {
	if len(hits) < 2 {
		return nil
	}
	texts, scores := make([]string, len(hits)), make([]float64, len(hits))
	for i, hit := range hits {
		texts[i], scores[i] = hit.Text, hit.Score
		if hit.Name != "" {
			texts[i] = hit.Name + ": " + hit.Text
		}
	}
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	reranked, err := g.scorer.Score(ctx, query, texts)
	if err != nil {
		return err
	}
	creditOriginals(hits, reranked)
	before := slices.Clone(hits)
	for i, place := range rank.Blend(scores, reranked) {
		hits[i] = before[place.Index]
		hits[i].Score = place.Score
	}
	return nil
}

// creditOriginals gives a hit the score of any reply that repeats it. A cross-encoder
// prefers the echo, which is in the words of the question, and would put it first.
func creditOriginals(hits []domain.Hit, scores []float64) {
	for i, reply := range slices.Backward(hits) {
		for j, above := range hits[:i] {
			if slices.Contains(reply.Repeats, above.ID) {
				scores[j] = max(scores[j], scores[i])
			}
		}
	}
}
