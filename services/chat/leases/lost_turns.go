package leases

import (
	"context"
	"errors"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// CloseLostTurns leaves a failure notice for each turn whose replica has died.
func (s *Service) CloseLostTurns(ctx context.Context) error {
	lost, err := s.leases.LostTurns(ctx)
	for _, turn := range lost {
		err = errors.Join(err, s.closeLostTurn(ctx, turn))
	}
	return err
}

// closeLostTurn may run on several replicas at once: the notice's external id keeps it to one.
func (s *Service) closeLostTurn(ctx context.Context, turn domain.LostTurn) error {
	caller := access.TenantCaller(turn.Tenant)
	asked, err := s.unanswered(ctx, turn)
	if asked != nil {
		notice := domain.FailureNotice(domain.ErrTurnLost, asked.Seq, asked.TraceID)
		notice.ExternalID = "lost-turn:" + turn.Lease.Holder
		_, err = s.chats.Append(ctx, caller, domain.Append{ChatID: asked.ChatID, Drafts: []domain.Draft{notice}})
	}
	if err != nil && !errors.Is(err, domain.ErrChatNotFound) {
		return err
	}
	return s.leases.Release(ctx, turn.Tenant, turn.Lease)
}

// unanswered returns a lost turn's message, or nil if the turn died before it
// had stored that or after it had stored an outcome.
func (s *Service) unanswered(ctx context.Context, turn domain.LostTurn) (*domain.Message, error) {
	lease := turn.Lease
	// Clients may have appended messages beside the turn's.
	const nearby = 50
	question := domain.Selection{Ascending: true, AfterSeq: turn.AfterSeq, Role: domain.RoleUser, Limit: nearby}
	if lease.ExternalID != "" {
		question = domain.Selection{ExternalID: lease.ExternalID, AllBranches: true, Limit: 1}
	}
	found, err := s.read(ctx, turn, question)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(found, func(m domain.Message) bool { return lease.ExternalID != "" || m.TraceID == lease.TraceID })
	if at < 0 {
		return s.regenerated(ctx, turn)
	}
	asked := found[at]
	if asked.Role == domain.RoleAssistant {
		return nil, nil //nolint:nilnil // A regenerated reply has its turn's external id.
	}
	if found, err = s.read(ctx, turn, domain.Selection{ReplyToSeq: asked.Seq, Limit: 1}); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(found, func(last domain.Message) bool {
		return last.Seq > turn.AfterSeq || last.Kind == domain.KindMessage && last.Status == domain.StatusComplete
	}) {
		return nil, nil //nolint:nilnil // It was answered.
	}
	return &asked, nil
}

// regenerated returns the message of a lost turn that stored none of its own: the head, if its last reply has left the branch.
func (s *Service) regenerated(ctx context.Context, turn domain.LostTurn) (*domain.Message, error) {
	head, err := s.read(ctx, turn, domain.Selection{Kinds: []domain.Kind{domain.KindMessage}, Limit: 1})
	if err != nil || len(head) == 0 || head[0].Role != domain.RoleUser {
		return nil, err
	}
	replies, err := s.read(ctx, turn, domain.Selection{ReplyToSeq: head[0].Seq, AllBranches: true, Limit: 1})
	if err != nil || len(replies) == 0 || !replies[0].OffBranch {
		return nil, err
	}
	return &head[0], nil
}

// read returns nothing from a chat that is gone.
func (s *Service) read(ctx context.Context, turn domain.LostTurn, selection domain.Selection) ([]domain.Message, error) {
	logs, err := s.logs.Read(ctx, turn.Tenant, []domain.LogQuery{{Target: domain.ChatTarget{ChatID: turn.Lease.ChatID}, Selections: []domain.Selection{selection}}})
	if err != nil || !logs[0].Found {
		return nil, err
	}
	return logs[0].Selected[0], nil
}
