package chats

import (
	"cmp"
	"context"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// EditMessage changes a message. Text that it takes away also goes from all that was derived from it.
func (s *Service) EditMessage(ctx context.Context, caller access.Caller, in domain.MessagePatch) (domain.Message, error) {
	asked := domain.Draft{Content: *cmp.Or(in.Content, &domain.Content{}), Status: in.Status}
	if err := checkUsersDraft(caller, asked, ""); err != nil {
		return domain.Message{}, err
	}
	if err := s.checkResults(ctx, caller, in.ChatID, []domain.Draft{asked}, func(int) string { return "content" }); err != nil {
		return domain.Message{}, err
	}
	target := domain.TargetOf(caller, in.ChatID).Needing(domain.Write)
	return s.edit(ctx, caller, target, in.MessageID, func(chat domain.Chat, d *domain.Draft) error {
		if !target.MayChange(chat, *d) {
			return domain.ErrNotAuthor
		}
		return in.Apply(d)
	})
}

// SetFeedback rates a message, or with nil takes the rating away.
func (s *Service) SetFeedback(ctx context.Context, caller access.Caller, ref domain.MessageRef, feedback *domain.Feedback) (domain.Message, error) {
	if err := feedback.Normalize(""); err != nil {
		return domain.Message{}, err
	}
	return s.edit(ctx, caller, domain.TargetOf(caller, ref.ChatID).Needing(domain.Write), ref.MessageID, func(_ domain.Chat, d *domain.Draft) error {
		d.Feedback = feedback
		return nil
	})
}

func (s *Service) edit(
	ctx context.Context, caller access.Caller, target domain.ChatTarget, messageID string, edit func(domain.Chat, *domain.Draft) error,
) (edited domain.Message, err error) {
	if messageID == "" {
		return edited, domain.ErrMessageNotFound
	}
	err = s.deps.Logs.Write(ctx, caller.Tenant, func() (err error) {
		edited, err = s.deps.Messages.EditMessage(ctx, caller.Tenant, target, messageID, edit)
		return err
	})
	s.present(caller, &edited)
	return edited, err
}

// MoveHead lets a running turn go back to the message that it answers.
func (s *Service) MoveHead(ctx context.Context, caller access.Caller, in domain.HeadMove) error {
	return s.deps.Logs.Write(ctx, caller.Tenant, func() error {
		return s.deps.Messages.MoveHead(ctx, caller.Tenant, domain.TargetOf(caller, in.ChatID), in)
	})
}

// Rewind takes a chat's last messages off its current branch, and returns them oldest first.
func (s *Service) Rewind(ctx context.Context, caller access.Caller, in domain.Rewind) (left []domain.Message, err error) {
	if in.Count < 1 || in.Count > domain.MaxAppendMessages {
		return nil, apperr.Field("count", "must be from 1 to %d", domain.MaxAppendMessages)
	}
	err = s.deps.Logs.Write(ctx, caller.Tenant, func() (err error) {
		left, err = s.deps.Messages.Rewind(ctx, caller.Tenant, domain.TargetOf(caller, in.ChatID).Needing(domain.Write), in)
		return err
	})
	for i := range left {
		s.present(caller, &left[i])
	}
	return left, err
}
