// Package pins keeps chosen messages, facts and documents in each prompt of a chat. A chat holds only
// their ids, so an edit or a deletion reaches its prompts at once.
package pins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/shorten"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Service checks and reads the pins of chats.
type Service struct {
	chats   *chats.Service
	readers []domain.PinReader
}

// NewService returns a Service.
func NewService(chats *chats.Service, readers []domain.PinReader) *Service {
	return &Service{chats: chats, readers: readers}
}

// UpdateChat patches a chat, if the patch's pins can all be read and keep to the limits. A pin that the chat has already may have gone since.
func (s *Service) UpdateChat(ctx context.Context, caller access.Caller, in domain.ChatPatch) (domain.Chat, error) {
	if len(in.Pins) == 0 {
		return s.chats.UpdateChat(ctx, caller, in)
	}
	if len(in.Pins) > domain.MaxPins {
		return domain.Chat{}, apperr.Field("pins", "must hold at most %d ids", domain.MaxPins)
	}
	chat, err := s.chats.GetChat(ctx, caller, domain.ChatRef{ChatID: in.ChatID})
	if err = cmp.Or(err, chat.Permit(domain.Write)); err != nil {
		return domain.Chat{}, err
	}
	kept, chars := []string{}, 0
	for i, id := range in.Pins {
		pin, found, err := s.read(ctx, caller, chat, id)
		switch {
		case err != nil:
			return domain.Chat{}, err
		case !found && !slices.Contains(chat.Pins, id):
			return domain.Chat{}, apperr.Field(fmt.Sprintf("pins[%d]", i), "must be a message of this chat, or a fact or a document that its turns may recall")
		case !slices.Contains(kept, id):
			kept, chars = append(kept, id), chars+utf8.RuneCountInString(pin.Text)
		}
		if chars > domain.MaxPinnedChars {
			return domain.Chat{}, apperr.Field(fmt.Sprintf("pins[%d]", i), "brings the pins to %d characters, and a chat may have %d", chars, domain.MaxPinnedChars)
		}
	}
	in.Pins = kept
	return s.chats.UpdateChat(ctx, caller, in)
}

// Pins returns what a chat's pins say now, in order. One that has grown may take them past the limit, and is cut just beyond it.
func (s *Service) Pins(ctx context.Context, caller access.Caller, in domain.ChatRef) (pins []domain.Pin, err error) {
	chat, err := s.chats.GetChat(ctx, caller, in)
	for _, id := range chat.Pins {
		pin, found, err := s.read(ctx, caller, chat, id)
		if err != nil {
			return nil, err
		}
		if pin.Text = shorten.Start(pin.Text, domain.MaxPinnedChars+1); found {
			pins = append(pins, pin)
		}
	}
	return pins, err
}

// read has the reach of the chat's turns, so a private pin leaves the prompts of a chat that becomes shared.
func (s *Service) read(ctx context.Context, caller access.Caller, chat domain.Chat, id string) (domain.Pin, bool, error) {
	if _, isMessage := entityid.Entity("message").Parse(id); isMessage {
		m, err := s.chats.GetMessage(ctx, caller, domain.MessageRef{ChatID: chat.ID, MessageID: id})
		if errors.Is(err, domain.ErrMessageNotFound) {
			return domain.Pin{}, false, nil
		}
		return domain.Pin{Kind: "message", ID: id, Seq: m.Seq, Label: strings.TrimSpace(string(m.Role) + " " + chat.SpeakerOf(m.Draft)), Text: m.Content.IndexedText()}, err == nil, err
	}
	owner := chat.MemoryOwner()
	reader := access.Caller{Tenant: caller.Tenant, AgentID: owner.AgentID, UserID: owner.UserID, Trusted: true}
	for _, kind := range s.readers {
		if pin, found, err := kind.Pinned(ctx, reader, id); found || err != nil {
			return pin, found, err
		}
	}
	return domain.Pin{}, false, nil
}
