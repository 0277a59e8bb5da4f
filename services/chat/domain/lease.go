package domain

import (
	"context"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// PurposeTurn is the purpose of the lease that makes a chat busy.
const PurposeTurn = "turn"

// ChatLease is the sole right to do one thing in a chat for a while. Deleting
// or erasing the chat cancels it, and an erasure is not done until it has ended.
type ChatLease struct {
	ChatID string
	// Purpose is PurposeTurn, or that of background work such as PurposeJob.
	Purpose string
	// Holder is a token that the taker makes up for this one attempt.
	Holder string
	// ExternalID is the turn's external id, if it has one.
	ExternalID string
	// TraceID is set by a turn. If such a lease expires, the turn's message gets a failure notice.
	TraceID string
	TTL     time.Duration
}

// LeaseState answers an attempt to take or renew a ChatLease.
type LeaseState struct {
	Held bool
	// Cancelled tells the holder to stop, and then to release the lease.
	Cancelled bool
	// ExternalID is that of the current holder, whoever that is.
	ExternalID string
	// Lost is set by the gateway if a lost turn must be closed before the lease can be taken.
	Lost *LostTurn `json:"-"`
}

// JobLease is the sole right to run a scheduled job, across tenants and replicas.
type JobLease struct {
	Name   string
	Holder string
	TTL    time.Duration
}

// AcquireLease takes a chat's lease if it is free, expired, or already the holder's.
func (s *Service) AcquireLease(ctx context.Context, caller access.Caller, in ChatLease) (LeaseState, error) {
	target := reach(caller, in.ChatID)
	state, err := s.leases.Acquire(ctx, caller.Tenant, target, in)
	if err != nil || state.Lost == nil {
		return state, err
	}
	if err := s.closeLostTurn(ctx, *state.Lost); err != nil {
		return LeaseState{}, err
	}
	return s.leases.Acquire(ctx, caller.Tenant, target, in)
}

// RenewLease extends a lease by its TTL, unless somebody else has taken it.
func (s *Service) RenewLease(ctx context.Context, caller access.Caller, in ChatLease) (LeaseState, error) {
	return s.leases.Renew(ctx, caller.Tenant, in)
}

// ReleaseLease ends a lease if it is still the holder's.
func (s *Service) ReleaseLease(ctx context.Context, caller access.Caller, in ChatLease) (struct{}, error) {
	return struct{}{}, s.leases.Release(ctx, caller.Tenant, in)
}

// CancelTurn tells a chat's running turn to stop, and reports whether there was one.
func (s *Service) CancelTurn(ctx context.Context, caller access.Caller, in ChatRef) (bool, error) {
	return s.leases.Cancel(ctx, caller.Tenant, reach(caller, in.ChatID), PurposeTurn)
}

// AcquireJob takes or renews a job's lease, and reports whether the holder has
// it. A job runs once a period if its TTL is that period and it is never released.
func (s *Service) AcquireJob(ctx context.Context, in JobLease) (bool, error) {
	return s.leases.AcquireJob(ctx, in)
}

// ReleaseJob ends a job's lease if it is still the holder's.
func (s *Service) ReleaseJob(ctx context.Context, in JobLease) (struct{}, error) {
	return struct{}{}, s.leases.ReleaseJob(ctx, in)
}
