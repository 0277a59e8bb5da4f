package documents

import (
	"cmp"
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/document/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// Pinned implements chat.PinReader. It reads one character more than a chat may pin, so that a longer text shows.
func (s *Service) Pinned(ctx context.Context, caller access.Caller, ids []string) (pins []chat.Pin, err error) {
	if ids = domain.Entity.Among(ids); len(ids) == 0 {
		return nil, nil
	}
	found, err := s.Texts(ctx, caller, domain.TextQuery{IDs: ids, MaxChars: chat.MaxPinnedChars + 1})
	for _, d := range found {
		pins = append(pins, chat.Pin{Kind: "document", ID: d.ID, Owner: access.Owner(d.Owner), ExternalID: d.ExternalID, Label: cmp.Or(d.Title, d.ExternalID), Text: d.Text})
	}
	return pins, err
}

// ImportedIDs implements chat.PinReader. An attachment's external id is its file's.
func (s *Service) ImportedIDs(ctx context.Context, tenant access.Tenant, chatID string, pin chat.PinRecord) ([]string, error) {
	if pin.ExternalID == "" {
		return nil, nil
	}
	owner := fact.BankOwner{AgentID: pin.AgentID, UserID: pin.UserID}
	found, err := s.reader.List(ctx, tenant, domain.Query{Filter: access.Filter(owner), Bank: owner.Bank(), ExternalID: pin.ExternalID, Limit: 1})
	switch {
	case err != nil:
		return nil, err
	case len(found) > 0:
		return []string{found[0].ID}, nil
	}
	return s.reader.AttachmentIDs(ctx, tenant, chatID, pin.ExternalID)
}
