package pins

import (
	"context"
	"errors"
	"slices"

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

// Import gives an imported chat those of a file's pins that exist here and fit, unless it has some of its own.
// Pins may have grown past the limit before they were exported, so that is no reason to refuse the file.
func (s *Service) Import(ctx context.Context, caller access.Caller, record domain.PinsRecord) error {
	if err := checkCount(len(record.Pins)); err != nil {
		return err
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
	candidates := make([][]string, len(record.Pins))
	for i, pin := range record.Pins {
		// A file may be imported where it was exported, so its own id is tried too.
		candidates[i] = []string{local[i+1].MessageID, pin.ID}
		for _, kind := range s.readers {
			ids, err := kind.ImportedIDs(ctx, caller.Tenant, chat.ID, pin)
			if err != nil {
				return err
			}
			candidates[i] = append(candidates[i], ids...)
		}
	}
	found, err := s.read(ctx, caller, chat, slices.Concat(candidates...))
	if err != nil {
		return err
	}
	var kept pinList
	for _, ids := range candidates {
		at := slices.IndexFunc(ids, func(id string) bool { return found[id].ID != "" })
		if at >= 0 && kept.fits(ids[at], found[ids[at]].Text) {
			kept.add(ids[at], found[ids[at]].Text)
		}
	}
	_, err = s.chats.UpdateChat(ctx, caller, domain.ChatPatch{ChatID: chat.ID, Pins: kept.ids})
	return err
}
