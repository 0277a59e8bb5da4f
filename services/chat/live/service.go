package live

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Service opens streams, and takes the steps of running turns for them.
type Service struct {
	chats   *chats.Service
	store   domain.ILiveGateway
	signals domain.ISignalGateway
	hub     *Hub
}

// NewService returns a Service.
func NewService(chats *chats.Service, store domain.ILiveGateway, signals domain.ISignalGateway, hub *Hub) *Service {
	return &Service{chats: chats, store: store, signals: signals, hub: hub}
}

// Open starts following a chat for a caller, until ctx ends.
func (s *Service) Open(ctx context.Context, caller access.Caller, chatID string, start Start) (*Stream, error) {
	chat, err := s.chats.GetChat(ctx, caller, domain.ChatRef{ChatID: chatID})
	if err != nil {
		return nil, err
	}
	at, err := start.position(chat)
	if err != nil {
		return nil, err
	}
	if at.Step == 0 {
		running, err := s.store.Steps(ctx, caller.Tenant, domain.StepQuery{ChatID: chatID})
		if at.Step = running.After; err != nil {
			return nil, err
		}
	}
	changed := s.hub.subscribe(ctx, domain.Watch{Tenant: caller.Tenant, ChatID: chatID, KeyID: caller.KeyID})
	return &Stream{service: s, caller: caller, chatID: chatID, at: at, changed: changed}, nil
}

// AddSteps passes on what a turn has done, and reports whether anybody is following it.
func (s *Service) AddSteps(ctx context.Context, caller access.Caller, in domain.NewSteps) (bool, error) {
	watched, err := s.store.AddSteps(ctx, caller.Tenant, in)
	if watched || len(in.Steps) > 0 && in.Steps[0].Type == domain.StepStart {
		s.signals.Signal()
	}
	return watched, err
}

// Steps returns what a chat's turn has done, for the retry of that turn.
func (s *Service) Steps(ctx context.Context, caller access.Caller, in domain.StepQuery) (domain.StepPage, error) {
	return s.store.Steps(ctx, caller.Tenant, in)
}
