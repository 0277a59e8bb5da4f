package chats

import (
	"cmp"
	"context"
	"errors"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// HandOff opens a chat between the same user and another agent, which starts with a note of what was said.
func (s *Service) HandOff(ctx context.Context, caller access.Caller, in domain.Handoff) (domain.Chat, error) {
	target := cmp.Or(in.TargetAgentID, s.deps.HandoffAgentID)
	if err := domain.NormalizeName("targetAgentId", &target); err != nil {
		return domain.Chat{}, err
	}
	recent := func(role domain.Role) domain.Selection {
		return domain.Selection{Kinds: []domain.Kind{domain.KindMessage}, Role: role, Limit: noteMessages, MaxBytes: domain.MaxPageBytes}
	}
	brief := domain.Selection{Kinds: []domain.Kind{domain.KindMessage}, Role: domain.RoleUser, Ascending: true, Limit: 1}
	earlierNote := domain.Selection{Kinds: []domain.Kind{domain.KindHandoff}, Ascending: true, Limit: 1}
	for {
		log, err := s.read(ctx, caller, in.ChatID, brief, recent(domain.RoleUser), earlierNote, recent(domain.RoleAssistant))
		if err != nil {
			return domain.Chat{}, err
		}
		if caller.AgentID != "" && target != s.deps.HandoffAgentID {
			return domain.Chat{}, access.ErrForbidden.Saying("A key that is bound to an agent may hand off only to %q.", s.deps.HandoffAgentID)
		}
		note := writeNote(log.Chat, slices.Concat(log.Selected[:2]...), slices.Concat(log.Selected[2:]...))
		chat := domain.NewChat{AgentID: target, UserID: log.Chat.UserID, Title: titleOf(note), NoMemory: !log.Chat.Memory}
		opened, err := s.deps.Messages.HandOff(ctx, caller.Tenant, chat, note)
		if !errors.Is(err, domain.ErrSourcesDeleted) {
			s.deps.Signals.Signal()
			return opened, err
		}
	}
}
