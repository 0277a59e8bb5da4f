package domain

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// ErrTurnLost is the failure of a turn whose replica died.
var ErrTurnLost = apperr.New(apperr.Unavailable, "TURN_LOST", "The server stopped before it had answered. Send the message again.")

// NoticeMetadata is the metadata of a failure notice. It lets a retry be answered as the first request was.
type NoticeMetadata struct {
	Code   string      `json:"code"`
	Status apperr.Kind `json:"status"`
}

// FailureNotice returns the entry which records that a message got no complete reply.
func FailureNotice(failure *apperr.Error, askedSeq int64, traceID string) Draft {
	metadata, _ := json.Marshal(NoticeMetadata{Code: failure.Code, Status: failure.Kind}) // A string and a number always encode.
	return Draft{
		Role: RoleSystem, Kind: KindFailure, ReplyToSeq: askedSeq, TraceID: traceID,
		Content: Content{Text: failure.Message}, Metadata: metadata,
	}
}

// LostTurn is a turn whose lease expired without being released.
type LostTurn struct {
	Tenant access.Tenant
	Lease  ChatLease
	// AfterSeq was the chat's last seq when the turn began.
	AfterSeq int64
}

// CloseLostTurns leaves a failure notice for each turn whose replica has died.
func (s *Service) CloseLostTurns(ctx context.Context) error {
	lost, err := s.leases.LostTurns(ctx)
	for _, turn := range lost {
		err = errors.Join(err, s.closeLostTurn(ctx, turn))
	}
	return err
}

// closeLostTurn may run on several replicas at once: the notice's external id keeps it to one.
func (s *Service) closeLostTurn(ctx context.Context, turn LostTurn) error {
	caller := access.TenantCaller(turn.Tenant)
	asked, err := s.unanswered(ctx, caller, turn)
	if asked != nil {
		notice := FailureNotice(ErrTurnLost, asked.Seq, asked.TraceID)
		notice.ExternalID = "lost-turn:" + turn.Lease.Holder
		_, err = s.Append(ctx, caller, Append{ChatID: asked.ChatID, Drafts: []Draft{notice}})
	}
	if err != nil && !errors.Is(err, ErrChatNotFound) {
		return err
	}
	return s.leases.Release(ctx, turn.Tenant, turn.Lease)
}

// unanswered returns a lost turn's message, or nil if the turn died before it
// had stored that or after it had stored an outcome.
func (s *Service) unanswered(ctx context.Context, caller access.Caller, turn LostTurn) (*Message, error) {
	lease := turn.Lease
	// Clients may have appended messages beside the turn's.
	const nearby = 50
	question := Selection{Ascending: true, AfterSeq: turn.AfterSeq, Role: RoleUser, Limit: nearby}
	if lease.ExternalID != "" {
		question = Selection{ExternalID: lease.ExternalID, Limit: 1}
	}
	log, err := s.read(ctx, caller, lease.ChatID, question)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(log.Selected[0], func(m Message) bool { return lease.ExternalID != "" || m.TraceID == lease.TraceID })
	if at < 0 {
		return nil, nil //nolint:nilnil // Nothing was asked.
	}
	asked := log.Selected[0][at]
	if log, err = s.read(ctx, caller, lease.ChatID, Selection{ReplyToSeq: asked.Seq, Limit: 1}); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(log.Selected[0], func(last Message) bool {
		return last.Seq > turn.AfterSeq || last.Kind == KindMessage && last.Status == StatusComplete
	}) {
		return nil, nil //nolint:nilnil // It was answered.
	}
	return &asked, nil
}
