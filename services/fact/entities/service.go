// Package entities lists the people, places and things that facts name, and walks the relations between them.
package entities

import (
	"cmp"
	"context"
	"slices"

	"regexp"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// Service reads entities for a caller.
type Service struct{ store domain.IEntityReader }

// NewService returns a Service.
func NewService(store domain.IEntityReader) *Service { return &Service{store: store} }

// List returns a page of entities.
func (s *Service) List(ctx context.Context, caller access.Caller, in domain.EntityQuery) (page domain.EntityPage, err error) {
	if in.Owner, err = caller.Owner(in.Owner.AgentID, in.Owner.UserID); err != nil {
		return page, err
	}
	limit := chat.PageSize(in.Limit)
	in.Containing, in.Limit = cleantext.String(in.Containing), limit+1
	if page.Entities, err = s.store.Entities(ctx, caller.Tenant, in); len(page.Entities) > limit {
		page.Entities, page.Next = page.Entities[:limit], &page.Entities[limit-1].EntityPosition
	}
	return page, err
}

// Walk returns the facts around an entity. It fails with ErrEntityNotFound if none names it.
func (s *Service) Walk(ctx context.Context, caller access.Caller, in domain.Walk) (found domain.Neighbourhood, err error) {
	if in.Owner, err = caller.Owner(in.Owner.AgentID, in.Owner.UserID); err != nil {
		return found, err
	}
	if in.Name, in.Depth = cleantext.String(in.Name), cmp.Or(in.Depth, 1); in.Depth < 1 || in.Depth > domain.MaxDepth {
		return found, apperr.Field("depth", "must be from 1 to %d", domain.MaxDepth)
	}
	if found, err = s.store.Walk(ctx, caller.Tenant, in); err != nil || len(found.Spellings) == 0 {
		return found, cmp.Or[error](err, domain.ErrEntityNotFound)
	}
	found.Facts, found.Truncated = found.Facts[:min(len(found.Facts), domain.MaxWalkFacts)], len(found.Facts) > domain.MaxWalkFacts
	for i, fact := range found.Facts {
		found.Facts[i] = fact.ShownTo(caller)
	}
	return found, nil
}

// Near returns the facts that are one relation away from what a text names. Those that share the most words with it come first.
func (s *Service) Near(ctx context.Context, caller access.Caller, in domain.NearQuery) ([]domain.Fact, error) {
	filter, err := caller.Filter(in.Owner.AgentID, in.Owner.UserID)
	if err != nil {
		return nil, err
	}
	facts, err := s.store.Near(ctx, caller.Tenant, filter, possibleNames(cleantext.String(in.Text)))
	asked, shared := gist.TermsOf(in.Text), map[string]int{}
	for _, fact := range facts {
		shared[fact.ID] = gist.TermsOf(fact.Text).Shared(asked)
	}
	slices.SortStableFunc(facts, func(a, b domain.Fact) int { return shared[b.ID] - shared[a.ID] })
	return facts[:min(len(facts), in.Limit)], err
}

// CountEntities covers the banks that a search of that scope sees. An empty id means any.
func (s *Service) CountEntities(ctx context.Context, caller access.Caller, in access.Filter) (domain.EntityCounts, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return domain.EntityCounts{}, err
	}
	return s.store.CountEntities(ctx, caller.Tenant, filter)
}

// word is a character of a script that is written without spaces, or else a run of letters and digits, as in "C++".
var word = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー]|(?:[^\PL\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\pN\pM])+[+#]*`)

// possibleNames returns each short run of words near the start of a text, with what lies between them.
func possibleNames(text string) (names []string) {
	const maxWords, nameWords = 48, 5
	words := word.FindAllStringIndex(text, maxWords)
	for i, first := range words {
		for _, last := range words[i:min(i+nameWords, len(words))] {
			if last[1]-first[0] <= domain.MaxNameChars {
				names = append(names, text[first[0]:last[1]])
			}
		}
	}
	return names
}
