package learning

import (
	"context"
	"errors"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// Forget deletes a fact of the own bank, and takes the messages that it rests on out of memory. Given a
// message, it takes that out, and deletes the facts of the own bank that rest on it alone.
func (s *Service) Forget(ctx context.Context, caller access.Caller, in domain.ForgetInput) (domain.ForgetResult, error) {
	owner, err := caller.Owner(in.Owner.AgentID, in.Owner.UserID)
	if err != nil {
		return domain.ForgetResult{}, err
	}
	// Narrowed to the own bank and its chats, with the rights that the key has.
	caller.Trusted = !caller.Restricted()
	caller.AgentID, caller.UserID = owner.AgentID, owner.UserID

	find := s.messageToForget
	if _, isFact := domain.Entity.Parse(in.ID); isFact {
		find = s.factToForget
	}
	target, err := find(ctx, caller, in.ID)
	if err != nil {
		return domain.ForgetResult{}, err
	}
	forgotten := domain.ForgetResult{Text: target.text}
	// The facts go last, so that a call that fails half way can be made again.
	for _, source := range slices.Concat(target.messages, in.AskedIn) {
		ids, err := s.chats.Forget(ctx, caller, source.ChatID, source.Seq)
		if err != nil && !errors.Is(err, chat.ErrChatNotFound) {
			return domain.ForgetResult{}, err
		}
		forgotten.IDs = append(forgotten.IDs, ids...)
	}
	for _, fact := range target.facts {
		if err := s.writer.Delete(ctx, caller, fact, in.AskedIn); err != nil {
			return domain.ForgetResult{}, err
		}
		forgotten.IDs = append(forgotten.IDs, fact.ID)
	}
	return forgotten, nil
}

// forgetSet is all that goes with one id.
type forgetSet struct {
	text     string
	facts    []domain.Fact
	messages []domain.SourceMessage
}

func (s *Service) factToForget(ctx context.Context, caller access.Caller, id string) (forgetSet, error) {
	fact, err := s.facts.GetWritable(ctx, caller, id)
	switch {
	case err != nil:
		return forgetSet{}, err
	case fact.Protected() && caller.Restricted():
		return forgetSet{}, domain.ErrProtected
	}
	return forgetSet{text: fact.Text, facts: []domain.Fact{fact}, messages: fact.Sources}, nil
}

func (s *Service) messageToForget(ctx context.Context, caller access.Caller, id string) (forgetSet, error) {
	message, err := s.chats.FindMessage(ctx, caller, id)
	if err != nil {
		return forgetSet{}, err
	}
	target := forgetSet{text: domain.StoredText(message.Content.Text), messages: []domain.SourceMessage{{ChatID: message.ChatID, MessageID: id, Seq: message.Seq}}}
	resting, err := s.store.RestingOn(ctx, caller.Tenant, domain.MessageAt{ChatID: message.ChatID, Seq: message.Seq})
	if err != nil {
		return forgetSet{}, err
	}
	for _, factID := range resting {
		found, err := s.factToForget(ctx, caller, factID)
		if err != nil && !apperr.IsKind(err, apperr.NotFound) && !errors.Is(err, access.ErrForbidden) {
			return forgetSet{}, err
		}
		target.facts = append(target.facts, found.facts...)
	}
	return target, nil
}
