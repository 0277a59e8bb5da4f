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
	if err := domain.NormalizeName("targetAgentId", &in.TargetAgentID); err != nil {
		return domain.Chat{}, err
	}
	recent := func(role domain.Role) domain.Selection {
		return domain.Selection{Kinds: []domain.Kind{domain.KindMessage}, Role: role, Limit: noteMessages, MaxBytes: domain.MaxPageBytes}
	}
	brief := domain.Selection{Kinds: []domain.Kind{domain.KindMessage}, Role: domain.RoleUser, Ascending: true, Limit: 1}
	earlierNote := domain.Selection{Kinds: []domain.Kind{domain.KindHandoff}, Ascending: true, Limit: 1}
	for {
		log, err := s.read(ctx, caller, in.ChatID, brief, recent(domain.RoleUser), earlierNote, recent(domain.RoleAssistant))
		if err = cmp.Or(err, log.Chat.Permit(domain.Manage)); err != nil {
			return domain.Chat{}, err
		}
		target, err := s.handoffTarget(ctx, caller, log.Chat, in.TargetAgentID)
		if err != nil {
			return domain.Chat{}, err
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

// handoffTarget returns the agent that was named, or else the one in the record of the chat's agent, or else the server's.
func (s *Service) handoffTarget(ctx context.Context, caller access.Caller, source domain.Chat, named string) (string, error) {
	usual := s.deps.HandoffAgentID
	if s.deps.Agents != nil {
		page, err := s.deps.Agents.List(ctx, caller, source.AgentID, "", 1)
		if err != nil {
			return "", err
		}
		if len(page.Agents) > 0 {
			usual = cmp.Or(page.Agents[0].HandoffTo, usual)
		}
	}
	if caller.AgentID != "" && named != "" && named != usual {
		return "", access.ErrForbidden.Saying("A key that is bound to an agent may hand off only to %q.", usual)
	}
	return cmp.Or(named, usual), nil
}
