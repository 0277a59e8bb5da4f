// Package sharing lets several users take part in one chat, and tells each where they were mentioned.
package sharing

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/threadkeep/threadkeep/internal/cleantext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Service keeps the participants of chats.
type Service struct {
	chats   *chats.Service
	store   domain.ISharingGateway
	signals domain.ISignalGateway
}

// NewService returns a Service.
func NewService(chats *chats.Service, store domain.ISharingGateway, signals domain.ISignalGateway) *Service {
	return &Service{chats: chats, store: store, signals: signals}
}

// Add shares a chat with a user, or changes their role.
func (s *Service) Add(ctx context.Context, caller access.Caller, chatID string, participant domain.Participant) (domain.Participant, error) {
	defer s.signals.Signal()
	return s.store.SetParticipant(ctx, caller.Tenant, domain.TargetOf(caller, chatID), participant)
}

// Remove takes a chat from a participant, who may also leave by themselves. What they wrote stays.
func (s *Service) Remove(ctx context.Context, caller access.Caller, chatID, userID string) error {
	defer s.signals.Signal()
	target := domain.TargetOf(caller, chatID)
	if userID == caller.UserID {
		target.Needs = domain.Read
	}
	_, err := s.store.SetParticipant(ctx, caller.Tenant, target, domain.Participant{UserID: cleantext.String(userID)})
	return err
}

// List returns a chat's participants.
func (s *Service) List(ctx context.Context, caller access.Caller, chatID string) ([]domain.Participant, error) {
	if _, err := s.chats.GetChat(ctx, caller, domain.ChatRef{ChatID: chatID}); err != nil {
		return nil, err
	}
	return s.store.Participants(ctx, caller.Tenant, chatID)
}

// Mentions returns a page of the messages that mention a user.
func (s *Service) Mentions(ctx context.Context, caller access.Caller, in domain.MentionQuery) (page domain.MentionPage, err error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return page, err
	}
	limit := domain.PageSize(in.Limit)
	in.AgentID, in.UserID, in.Limit = filter.AgentID, cmp.Or(filter.UserID, access.DefaultUser), limit+1
	mentions, err := s.store.Mentions(ctx, caller.Tenant, in)
	if err != nil {
		return page, err
	}
	size := 0
	for i, mention := range mentions {
		if i == limit || size >= domain.MaxPageBytes {
			page.Next = &mentions[i-1]
			break
		}
		log, err := s.chats.Read(ctx, caller, mention.ChatID, domain.LogQuery{Selections: []domain.Selection{{Seqs: []int64{mention.Seq}, Limit: 1}}})
		if err != nil && !errors.Is(err, domain.ErrChatNotFound) {
			return page, err
		}
		for _, m := range slices.Concat(log.Selected...) {
			page.Messages, size = append(page.Messages, m), size+m.Size()
		}
	}
	return page, nil
}
