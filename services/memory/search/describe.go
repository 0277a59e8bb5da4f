package search

import (
	"context"
	"slices"

	"github.com/threadkeep/threadkeep/internal/scrub"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// Describe fills in what the index does not keep of the hits: their owners, titles, banks and keys.
// It returns the facts among them that are still active.
func (s *Service) Describe(ctx context.Context, caller access.Caller, hits []domain.Hit) (facts []fact.Fact, err error) {
	var chatIDs, factIDs []string
	for _, hit := range hits {
		if hit.Kind == domain.KindFact {
			factIDs = append(factIDs, hit.ID)
		} else if hit.ChatID != "" && !slices.Contains(chatIDs, hit.ChatID) {
			chatIDs = append(chatIDs, hit.ChatID)
		}
	}
	var chats []chat.Heading
	if len(chatIDs) > 0 {
		if chats, err = s.chats.Headings(ctx, caller, chat.HeadingQuery{ChatIDs: chatIDs}); err != nil {
			return nil, err
		}
	}
	if len(factIDs) > 0 {
		if facts, err = s.facts.Active(ctx, caller, factIDs); err != nil {
			return nil, err
		}
	}
	for i := range hits {
		hit := &hits[i]
		if at := slices.IndexFunc(chats, func(c chat.Heading) bool { return c.ID == hit.ChatID }); at >= 0 {
			hit.AgentID, hit.UserID, hit.ChatTitle = chats[at].AgentID, chats[at].UserID, scrub.Credentials(chats[at].Title)
		}
		if at := slices.IndexFunc(facts, func(f fact.Fact) bool { return f.ID == hit.ID }); at >= 0 {
			owner := facts[at].Owner
			hit.AgentID, hit.UserID, hit.Bank, hit.Key = owner.AgentID, owner.UserID, string(owner.Bank()), facts[at].Key
		}
	}
	return facts, nil
}
