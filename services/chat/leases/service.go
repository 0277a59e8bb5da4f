// Package leases lets one replica at a time run a turn or a job in a chat, and closes the turns of replicas that died.
package leases

import (
	"cmp"
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Service hands out chats' leases.
type Service struct {
	leases domain.ILeaseGateway
	logs   *chatlog.Store
	chats  *chats.Service
}

// NewService returns a Service.
func NewService(leases domain.ILeaseGateway, logs *chatlog.Store, chats *chats.Service) *Service {
	return &Service{leases: leases, logs: logs, chats: chats}
}

// AcquireLease takes a chat's lease if it is free, expired, or already the holder's.
func (s *Service) AcquireLease(ctx context.Context, caller access.Caller, in domain.ChatLease) (domain.LeaseState, error) {
	target := domain.TargetOf(caller, in.ChatID)
	state, err := s.leases.Acquire(ctx, caller.Tenant, target, in)
	if err != nil || state.Lost == nil {
		return state, err
	}
	if err := s.closeLostTurn(ctx, *state.Lost); err != nil {
		return domain.LeaseState{}, err
	}
	return s.leases.Acquire(ctx, caller.Tenant, target, in)
}

// RenewLease extends a lease by its TTL, unless somebody else has taken it.
func (s *Service) RenewLease(ctx context.Context, caller access.Caller, in domain.ChatLease) (domain.LeaseState, error) {
	return s.leases.Renew(ctx, caller.Tenant, in)
}

// ReleaseLease ends a lease if it is still the holder's.
func (s *Service) ReleaseLease(ctx context.Context, caller access.Caller, in domain.ChatLease) error {
	return s.leases.Release(ctx, caller.Tenant, in)
}

// CancelTurn tells a chat's running turn to stop, and returns that turn, or nil if there was none.
func (s *Service) CancelTurn(ctx context.Context, caller access.Caller, in domain.ChatRef) (*domain.ActiveTurn, error) {
	chat, err := s.chats.GetChat(ctx, caller, in)
	if err = cmp.Or(err, chat.Permit(domain.Write)); err != nil || chat.ActiveTurn == nil {
		return nil, err
	}
	if running, err := s.leases.Cancel(ctx, caller.Tenant, domain.TargetOf(caller, in.ChatID), domain.PurposeTurn); err != nil || !running {
		return nil, err
	}
	return chat.ActiveTurn, nil
}
