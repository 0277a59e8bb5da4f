package domain

import (
	"context"
	"errors"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// FindMessage returns a message by its id alone, if it is of a sort that memory holds. The caller must be bound to an agent and a user.
func (s *Service) FindMessage(ctx context.Context, caller access.Caller, messageID string) (Message, error) {
	chatIDs, err := s.chats.ChatsThatMayHold(ctx, caller.Tenant, access.Owner(caller.Binding()), messageID)
	if err != nil {
		return Message{}, err
	}
	for _, chatID := range chatIDs {
		message, err := s.GetMessage(ctx, caller, MessageRef{ChatID: chatID, MessageID: messageID})
		if err == nil && (Draft{Role: message.Role, Kind: message.Kind}).Indexable() {
			return message, nil
		} else if err != nil && !errors.Is(err, ErrMessageNotFound) && !errors.Is(err, ErrChatNotFound) {
			return Message{}, err
		}
	}
	return Message{}, ErrMessageNotFound
}

// Forget takes a message out of memory, and a user's with the replies to it. The log keeps them. It returns their ids.
func (s *Service) Forget(ctx context.Context, caller access.Caller, chatID string, seq int64) (ids []string, err error) {
	err = s.logs.write(ctx, caller.Tenant, func() (err error) {
		ids, err = s.chats.Forget(ctx, caller.Tenant, reach(caller, chatID), seq)
		return err
	})
	return ids, err
}
