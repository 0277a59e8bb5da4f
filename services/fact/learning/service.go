// Package learning is all that a model can do to facts: retain one, forget one, and store what
// extraction found. It writes only in the bank of one agent and user, so no user can plant a fact for others.
package learning

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/fact/history"
)

// Service changes facts for a model.
type Service struct {
	store  domain.ILearningStore
	chats  domain.IChatReader
	facts  *facts.Service
	writer *history.Writer
}

// NewService returns a Service.
func NewService(store domain.ILearningStore, chats domain.IChatReader, reader *facts.Service, writer *history.Writer) *Service {
	return &Service{store: store, chats: chats, facts: reader, writer: writer}
}

// Retain stores a fact that an agent chose to remember. The text of an active fact returns
// that one, with any new relations: the agent may just be repeating what it recalled.
func (s *Service) Retain(ctx context.Context, caller access.Caller, in domain.RetainInput) (domain.WriteResult, error) {
	owner, err := domain.WritableBank(caller, domain.BankOwn, in.Owner.AgentID, in.Owner.UserID)
	if err != nil {
		return domain.WriteResult{}, err
	}
	fact, err := s.writer.Prepare(ctx, caller, in.Draft, owner, domain.OriginAgent)
	if err != nil {
		return domain.WriteResult{}, err
	}
	return s.writer.WriteOne(ctx, caller, domain.BankQuery{Owner: owner, Facts: []domain.Fact{fact}, Similar: true}, func(bank history.Bank) (*domain.Fact, bool, error) {
		repeated := bank.Find(func(known *domain.Fact) bool {
			// A key or a kind that the known fact lacks is news.
			return known.Status == domain.Active && !known.Suspended && (fact.Key == "" || fact.Key == known.Key) &&
				(in.Kind == "" || in.Kind == known.Kind) && gist.Same(known.Text, fact.Text)
		})
		if repeated != nil {
			if !repeated.Protected() || fact.SetBy != domain.ByUser {
				bank.AddNames(repeated, fact.Statement)
			}
			return repeated, true, nil
		}
		return bank.Add(fact, domain.Active), false, nil
	})
}
