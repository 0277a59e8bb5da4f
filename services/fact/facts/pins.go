package facts

import (
	"context"
	"errors"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// maxSuccessors ends the walk along a history, which an import may have made a circle.
const maxSuccessors = 200

// Pinned implements chat.PinReader. The pin of a superseded fact passes to its successor.
func (s *Service) Pinned(ctx context.Context, caller access.Caller, id string) (chat.Pin, bool, error) {
	for range maxSuccessors {
		if _, isFact := domain.Entity.Parse(id); !isFact {
			break
		}
		fact, err := s.Get(ctx, caller, id)
		if err != nil && !errors.Is(err, domain.ErrFactNotFound) {
			return chat.Pin{}, false, err
		}
		if fact.Status == domain.Active && !fact.Suspended {
			return chat.Pin{Kind: string(domain.Entity), ID: id, Owner: access.Owner(fact.Owner), Label: string(fact.Kind), Text: fact.Text}, true, nil
		}
		id = fact.SupersededBy
	}
	return chat.Pin{}, false, nil
}

// ImportedID implements chat.PinReader.
func (*Service) ImportedID(_ context.Context, tenant access.Tenant, pin chat.PinRecord) (string, error) {
	if _, isFact := domain.Entity.Parse(pin.ID); !isFact {
		return "", nil
	}
	return domain.LocalID(tenant, domain.BankOwner{AgentID: pin.AgentID, UserID: pin.UserID}, pin.ID), nil
}
