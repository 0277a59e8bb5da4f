package domain

import (
	"context"
	"errors"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// Forget deletes a fact of the own bank, and takes the messages that it rests on out of memory. Given a
// message, it takes that out, and deletes the facts of the own bank that rest on it alone.
func (s *Service) Forget(ctx context.Context, caller access.Caller, in ForgetInput) (ForgetResult, error) {
	owner, err := caller.Owner(in.Owner.AgentID, in.Owner.UserID)
	if err != nil {
		return ForgetResult{}, err
	}
	// Narrowed to the own bank and its chats, with the rights that the key has.
	caller.Trusted = !caller.Restricted()
	caller.AgentID, caller.UserID = owner.AgentID, owner.UserID

	find := s.messageToForget
	if _, isFact := Entity.Parse(in.ID); isFact {
		find = s.factToForget
	}
	target, err := find(ctx, caller, in.ID)
	if err != nil {
		return ForgetResult{}, err
	}
	forgotten := ForgetResult{Text: target.text}
	// The facts go last, so that a call that fails half way can be made again.
	for _, source := range slices.Concat(target.messages, in.AskedIn) {
		ids, err := s.chats.Forget(ctx, caller, source.ChatID, source.Seq)
		if err != nil && !errors.Is(err, chat.ErrChatNotFound) {
			return ForgetResult{}, err
		}
		forgotten.IDs = append(forgotten.IDs, ids...)
	}
	for _, fact := range target.facts {
		if err := s.discard(ctx, caller, fact, in.AskedIn); err != nil {
			return ForgetResult{}, err
		}
		forgotten.IDs = append(forgotten.IDs, fact.ID)
	}
	return forgotten, nil
}

// forgetTarget is all that goes with one id.
type forgetTarget struct {
	text     string
	facts    []Fact
	messages []SourceMessage
}

func (s *Service) factToForget(ctx context.Context, caller access.Caller, id string) (forgetTarget, error) {
	fact, err := s.getWritable(ctx, caller, id)
	switch {
	case err != nil:
		return forgetTarget{}, err
	case fact.protected() && caller.Restricted():
		return forgetTarget{}, ErrProtected
	}
	return forgetTarget{text: fact.Text, facts: []Fact{fact}, messages: fact.Sources}, nil
}

func (s *Service) messageToForget(ctx context.Context, caller access.Caller, id string) (forgetTarget, error) {
	message, err := s.chats.FindMessage(ctx, caller, id)
	if err != nil {
		return forgetTarget{}, err
	}
	target := forgetTarget{text: storedText(message.Content.Text), messages: []SourceMessage{{ChatID: message.ChatID, MessageID: id, Seq: message.Seq}}}
	resting, err := s.facts.RestingOn(ctx, caller.Tenant, MessageAt{ChatID: message.ChatID, Seq: message.Seq})
	if err != nil {
		return forgetTarget{}, err
	}
	for _, factID := range resting {
		found, err := s.factToForget(ctx, caller, factID)
		if err != nil && !apperr.IsKind(err, apperr.NotFound) && !errors.Is(err, access.ErrForbidden) {
			return forgetTarget{}, err
		}
		target.facts = append(target.facts, found.facts...)
	}
	return target, nil
}
