package pins

import (
	"context"
	"errors"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Record returns a chat's pins as an export holds them. It has none if the chat has gone.
func (s *Service) Record(ctx context.Context, caller access.Caller, chatID string) (domain.PinsRecord, error) {
	record := domain.PinsRecord{Type: domain.RecordPins, ChatID: chatID}
	pins, err := s.Pins(ctx, caller, domain.ChatRef{ChatID: chatID})
	if errors.Is(err, domain.ErrChatNotFound) {
		err = nil
	}
	for _, pin := range pins {
		record.Pins = append(record.Pins, domain.PinRecord{ID: pin.ID, AgentID: pin.Owner.AgentID, UserID: pin.Owner.UserID, ExternalID: pin.ExternalID})
	}
	return record, err
}

// Import gives an imported chat those of a file's pins that exist here, unless it has some of its own.
func (s *Service) Import(ctx context.Context, caller access.Caller, record domain.PinsRecord) error {
	if len(record.Pins) > domain.MaxPins {
		return apperr.Field("pins", "must hold at most %d ids", domain.MaxPins)
	}
	refs := []domain.MessageRef{{ChatID: record.ChatID}}
	for _, pin := range record.Pins {
		refs = append(refs, domain.MessageRef{ChatID: record.ChatID, MessageID: pin.ID})
	}
	local, err := s.chats.ResolveImported(ctx, caller, refs)
	if err != nil || local[0].ChatID == "" {
		return err
	}
	chat, err := s.chats.GetChat(ctx, caller, domain.ChatRef{ChatID: local[0].ChatID})
	if err != nil || len(chat.Pins) > 0 {
		return err
	}
	patch := domain.ChatPatch{ChatID: chat.ID}
	for i, pin := range record.Pins {
		// A file may be imported where it was exported, so its own id is tried too.
		ids := []string{local[i+1].MessageID, pin.ID}
		for _, kind := range s.readers {
			id, err := kind.ImportedID(ctx, caller.Tenant, pin)
			if err != nil {
				return err
			}
			ids = append(ids, id)
		}
		for _, id := range ids {
			if _, found, err := s.read(ctx, caller, chat, id); err != nil {
				return err
			} else if found {
				patch.Pins = append(patch.Pins, id)
				break
			}
		}
	}
	_, err = s.chats.UpdateChat(ctx, caller, patch)
	return err
}
