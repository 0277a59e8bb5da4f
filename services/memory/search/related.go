package search

import (
	"context"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	// Related facts come after the first relatedAfter hits, wherever the page ends.
	relatedAfter = 4
	maxRelated   = 4
	// relatedRelevance is above the memory block's floor: the query names what the fact is linked to.
	relatedRelevance = 0.5
)

// withRelated adds the facts that are one relation away from an entity which the query names. They need share no word with it.
func (s *Service) withRelated(ctx context.Context, owners domain.OwnerFilter, query domain.Query, hits []domain.Hit) ([]domain.Hit, error) {
	if query.Text == "" || len(hits) == 0 || !query.Filter.AdmitsKind(domain.KindFact) || len(query.Tags.Conditions) > 0 {
		return hits, nil
	}
	scope := access.Filter{AgentID: owners.AgentID, UserID: owners.UserID}
	near, err := s.entities.Near(ctx, reader(owners), fact.NearQuery{Owner: scope, Text: query.Text, Limit: maxRelated})
	at := min(len(hits), relatedAfter)
	for _, f := range near {
		hit := domain.Hit{Item: domain.Item{Kind: domain.KindFact, ID: f.ID, Text: f.Text, CreatedAt: f.CreatedAt}, Score: hits[at-1].Score, Relevance: relatedRelevance}
		found := slices.IndexFunc(hits, func(h domain.Hit) bool { return h.ID == f.ID })
		switch {
		case found >= 0 && found < at:
			hits[found].Relevance = max(hits[found].Relevance, relatedRelevance)
		case query.Filter.Admits(hit.Item) && query.MinRelevance <= relatedRelevance:
			if found >= 0 {
				hit.Relevance, hits = max(hit.Relevance, hits[found].Relevance), slices.Delete(hits, found, found+1)
			}
			hits, at = slices.Insert(hits, at, hit), at+1
		}
	}
	return hits[:min(len(hits), query.Limit)], err
}
