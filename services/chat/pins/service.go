// Package pins keeps chosen messages, facts and documents in each prompt of a chat. A chat holds only
// their ids, so an edit or a deletion reaches its prompts at once.
package pins

import (
	"cmp"
	"context"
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

// UpdateChat patches a chat, if the patch's new pins can all be read and keep it within the limits.
// The pins that it has already may have gone or grown since, which must not keep one of them from being removed.
func (s *Service) UpdateChat(ctx context.Context, caller access.Caller, in domain.ChatPatch) (domain.Chat, error) {
	if len(in.Pins) == 0 {
		return s.chats.UpdateChat(ctx, caller, in)
	}
	if err := checkCount(len(in.Pins)); err != nil {
		return domain.Chat{}, err
	}
	chat, err := s.chats.GetChat(ctx, caller, domain.ChatRef{ChatID: in.ChatID})
	if err = cmp.Or(err, chat.Permit(domain.Write)); err != nil {
		return domain.Chat{}, err
	}
	found, err := s.read(ctx, caller, chat, in.Pins)
	if err != nil {
		return domain.Chat{}, err
	}
	isNew := func(id string) bool { return !slices.Contains(chat.Pins, id) }
	var kept pinList
	for i, id := range in.Pins {
		pin, exists := found[id]
		switch field := fmt.Sprintf("pins[%d]", i); {
		case !exists && isNew(id):
			return domain.Chat{}, apperr.Field(field, "must be a message of this chat, or a fact or a document that its turns may recall")
		case !kept.fits(id, pin.Text) && slices.ContainsFunc(in.Pins, isNew):
			return domain.Chat{}, apperr.Field(field, "takes the pins past the %d characters that a chat may have", domain.MaxPinnedChars)
		}
		kept.add(id, pin.Text)
	}
	in.Pins = kept.ids
	return s.chats.UpdateChat(ctx, caller, in)
}

func checkCount(pins int) error {
	if pins > domain.MaxPins {
		return apperr.Field("pins", "must hold at most %d ids", domain.MaxPins)
	}
	return nil
}

// A pinList holds each id once, and counts the characters of their texts.
type pinList struct {
	ids   []string
	chars int
}

func (l *pinList) fits(id, text string) bool {
	return slices.Contains(l.ids, id) || l.chars+utf8.RuneCountInString(text) <= domain.MaxPinnedChars
}

func (l *pinList) add(id, text string) {
	if !slices.Contains(l.ids, id) {
		l.ids, l.chars = append(l.ids, id), l.chars+utf8.RuneCountInString(text)
	}
}

// Pins returns what a chat's pins say now, in order. One that has grown may take them past the limit, and is cut just beyond it.
func (s *Service) Pins(ctx context.Context, caller access.Caller, in domain.ChatRef) (pins []domain.Pin, err error) {
	chat, err := s.chats.GetChat(ctx, caller, in)
	if err != nil {
		return nil, err
	}
	found, err := s.read(ctx, caller, chat, chat.Pins)
	for _, id := range chat.Pins {
		if pin, exists := found[id]; exists {
			pin.Text = shorten.Start(pin.Text, domain.MaxPinnedChars+1)
			pins = append(pins, pin)
		}
	}
	return pins, err
}

// read returns those of some pins that exist, by their ids, in one round trip for each kind.
// It has the reach of the chat's turns, so a private pin leaves the prompts of a chat that becomes shared.
func (s *Service) read(ctx context.Context, caller access.Caller, chat domain.Chat, ids []string) (map[string]domain.Pin, error) {
	pins, err := s.messages(ctx, caller, chat, ids)
	if err != nil {
		return nil, err
	}
	owner := chat.MemoryOwner()
	reader := access.Caller{Tenant: caller.Tenant, AgentID: owner.AgentID, UserID: owner.UserID, Trusted: true}
	for _, kind := range s.readers {
		more, err := kind.Pinned(ctx, reader, ids)
		if err != nil {
			return nil, err
		}
		pins = append(pins, more...)
	}
	found := map[string]domain.Pin{}
	for _, pin := range pins {
		found[pin.ID] = pin
	}
	return found, nil
}

func (s *Service) messages(ctx context.Context, caller access.Caller, chat domain.Chat, ids []string) (pins []domain.Pin, err error) {
	var query domain.LogQuery
	for _, id := range entityid.Entity("message").Among(ids) {
		query.Selections = append(query.Selections, domain.Selection{MessageID: id, AllBranches: true, Limit: 1})
	}
	if len(query.Selections) == 0 {
		return nil, nil
	}
	log, err := s.chats.Read(ctx, caller, chat.ID, query)
	for _, m := range slices.Concat(log.Selected...) {
		label := strings.TrimSpace(string(m.Role) + " " + chat.SpeakerOf(m.Draft))
		pins = append(pins, domain.Pin{Kind: "message", ID: m.ID, Seq: m.Seq, Label: label, Text: m.Content.IndexedText()})
	}
	return pins, err
}
