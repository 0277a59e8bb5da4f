package chats

import (
	"context"
	"errors"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// FindMessage returns a message by its id alone, if it is of a sort that memory holds. The caller must be bound to an agent and a user.
func (s *Service) FindMessage(ctx context.Context, caller access.Caller, messageID string) (domain.Message, error) {
	chatIDs, err := s.deps.Forgetting.ChatsThatMayHold(ctx, caller.Tenant, access.Owner(caller.Binding()), messageID)
	if err != nil {
		return domain.Message{}, err
	}
	for _, chatID := range chatIDs {
		message, err := s.GetMessage(ctx, caller, domain.MessageRef{ChatID: chatID, MessageID: messageID})
		if err == nil && (domain.Draft{Role: message.Role, Kind: message.Kind}).Indexable() {
			return message, nil
		} else if err != nil && !errors.Is(err, domain.ErrMessageNotFound) && !errors.Is(err, domain.ErrChatNotFound) {
			return domain.Message{}, err
		}
	}
	return domain.Message{}, domain.ErrMessageNotFound
}

// Forget takes a message out of memory, and a user's with the replies to it. The log keeps them. It returns their ids.
func (s *Service) Forget(ctx context.Context, caller access.Caller, chatID string, seq int64) (ids []string, err error) {
	err = s.deps.Logs.Write(ctx, caller.Tenant, func() (err error) {
		ids, err = s.deps.Forgetting.Forget(ctx, caller.Tenant, domain.TargetOf(caller, chatID).Needing(domain.Read), seq)
		return err
	})
	return ids, err
}

// Clear makes memory forget an owner's messages so far. The chats stay.
func (s *Service) Clear(ctx context.Context, caller access.Caller, in domain.Clearing) error {
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err != nil {
		return err
	}
	defer s.deps.Signals.Signal()
	return s.deps.Forgetting.Clear(ctx, caller.Tenant, owner, caller.Restricted())
}
