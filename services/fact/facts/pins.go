package facts

import (
	"context"
	"errors"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// maxSuccessors ends the walk along a history, which an import may have made a circle.
const maxSuccessors = 200

// Pinned implements chat.PinReader. The pin of a superseded fact passes to its successor.
func (s *Service) Pinned(ctx context.Context, caller access.Caller, ids []string) (pins []chat.Pin, err error) {
	if ids = domain.Entity.Among(ids); len(ids) == 0 {
		return nil, nil
	}
	active, err := s.Active(ctx, caller, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		var fact domain.Fact
		if at := slices.IndexFunc(active, func(f domain.Fact) bool { return f.ID == id }); at >= 0 {
			fact = active[at]
		} else if fact, err = s.successorOf(ctx, caller, id); err != nil {
			return nil, err
		}
		if fact.ID != "" {
			pins = append(pins, chat.Pin{Kind: string(domain.Entity), ID: id, Owner: access.Owner(fact.Owner), Label: string(fact.Kind), Text: fact.Text})
		}
	}
	return pins, nil
}

// successorOf returns the fact that is in force in the place of one, or the zero Fact.
func (s *Service) successorOf(ctx context.Context, caller access.Caller, id string) (domain.Fact, error) {
	for step := 0; step < maxSuccessors && id != ""; step++ {
		fact, err := s.Get(ctx, caller, id)
		if err != nil && !errors.Is(err, domain.ErrFactNotFound) {
			return domain.Fact{}, err
		}
		if fact.Status == domain.Active && !fact.Suspended {
			return fact, nil
		}
		id = fact.SupersededBy
	}
	return domain.Fact{}, nil
}

// ImportedIDs implements chat.PinReader.
func (*Service) ImportedIDs(_ context.Context, tenant access.Tenant, _ string, pin chat.PinRecord) ([]string, error) {
	if _, isFact := domain.Entity.Parse(pin.ID); !isFact {
		return nil, nil
	}
	return []string{domain.LocalID(tenant, domain.BankOwner{AgentID: pin.AgentID, UserID: pin.UserID}, pin.ID)}, nil
}
