// Package facts creates, reads, changes and deletes facts, for the API and for the memory slice.
package facts

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/history"
)

// Service reads and writes facts for a caller. None of its work needs a language model.
type Service struct {
	store  domain.IFactReader
	writer *history.Writer
}

// NewService returns a Service.
func NewService(store domain.IFactReader, writer *history.Writer) *Service {
	return &Service{store: store, writer: writer}
}

// Create stores a fact in place of the one with its key. For an exact repeat
// of an active fact it returns that one, with the new sources and the pin added.
func (s *Service) Create(ctx context.Context, caller access.Caller, in domain.NewFact) (domain.WriteResult, error) {
	owner, err := domain.WritableBank(caller, in.Bank, in.AgentID, in.UserID)
	if err != nil {
		return domain.WriteResult{}, err
	}
	fact, err := s.writer.Prepare(ctx, caller, in.Draft, owner, domain.OriginAPI)
	if err != nil {
		return domain.WriteResult{}, err
	}
	fact.Pinned, fact.Replaces = in.Pinned, in.Supersedes

	return s.writer.WriteOne(ctx, caller, domain.BankQuery{Owner: owner, Facts: []domain.Fact{fact}}, func(bank history.Bank) (*domain.Fact, bool, error) {
		replaced := bank.ByID(in.Supersedes)
		if in.Supersedes != "" && replaced == nil {
			return nil, false, apperr.Field("supersedes", "must be the id of a fact in the same bank")
		}
		duplicate, current := bank.Duplicate(&fact), bank.Current(in.Supersedes)
		if current != nil && current != replaced && current != duplicate {
			return nil, false, domain.ErrSuperseded.Saying("That fact was superseded already. Supersede %s, which is current.", current.ID)
		}
		if duplicate == nil {
			if bank.NewerConflict(&fact) != nil {
				// Whatever its date, the caller says now that this is true.
				fact.RestatedAt = bank.Now
			}
			return bank.Add(fact, domain.Active), false, nil
		}
		bank.RecordRepeat(duplicate, fact)
		if fact.Pinned && !duplicate.Pinned {
			bank.Edit(duplicate, func() { duplicate.Pinned = true })
		}
		if fact.SetBy == domain.ByOperator && duplicate.SetBy != domain.ByOperator {
			bank.Edit(duplicate, func() { duplicate.SetBy = domain.ByOperator })
		}
		if current != nil && current != duplicate {
			bank.Supersede(current, duplicate, bank.Now)
		}
		return duplicate, true, nil
	})
}

// Update changes a fact's status, pin, importance or details. A fact that becomes active supersedes the holder
// of its key, but a candidate that was said before that one goes into the history instead.
func (s *Service) Update(ctx context.Context, caller access.Caller, in domain.Patch) (domain.Fact, error) {
	if err := in.Validate(); err != nil {
		return domain.Fact{}, err
	}
	updated, err := s.GetWritable(ctx, caller, in.ID)
	if err != nil {
		return domain.Fact{}, err
	}
	updated.Sources = nil // They need no checking, and so their chats no lock.
	query := domain.BankQuery{Owner: updated.Owner, IDs: []string{in.ID}, Facts: []domain.Fact{updated}}
	err = s.writer.Revise(ctx, caller, query, func(bank history.Bank) error {
		fact := bank.ByID(in.ID)
		if fact == nil {
			return domain.ErrFactNotFound
		}
		if in.Details != nil {
			details, err := fact.PatchedDetails(in.Details)
			if err != nil {
				return err
			}
			bank.Edit(fact, func() { fact.Details = details })
		}
		applyPatch(in, bank, fact)
		updated = *fact
		return nil
	})
	return updated, err
}

func applyPatch(p domain.Patch, bank history.Bank, fact *domain.Fact) {
	switch newer := bank.NewerConflict(fact); {
	case p.Status == "", p.Status == fact.Status:
	case p.Status != domain.Active:
		bank.Retire(fact, p.Status, bank.Now)
	case fact.Status != domain.Candidate:
		// Restoring a fact says it anew.
		bank.Activate(fact, bank.Now)
		fact.RestatedAt = bank.Now
	case newer != nil:
		bank.Retire(fact, domain.Superseded, bank.Now)
		fact.SupersededBy = newer.ID
	default:
		bank.Activate(fact, bank.Now)
	}
	if p.Pinned != nil && *p.Pinned != fact.Pinned {
		bank.Edit(fact, func() { fact.Pinned = *p.Pinned })
	}
	if p.Importance != nil && *p.Importance != fact.Importance {
		bank.Edit(fact, func() { fact.Importance = *p.Importance })
	}
}

// Delete removes a fact for good. Its predecessor stays superseded.
func (s *Service) Delete(ctx context.Context, caller access.Caller, id string) error {
	fact, err := s.GetWritable(ctx, caller, id)
	if err != nil {
		return err
	}
	return s.writer.Delete(ctx, caller, fact, nil)
}
