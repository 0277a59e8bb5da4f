package domain

import (
	"cmp"
	"context"
	"errors"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Handoff asks to continue a chat with another agent: HANDOFF_AGENT_ID, if TargetAgentID is empty.
type Handoff struct {
	ChatID        string
	TargetAgentID string
}

// HandoffNote is the first message of a new chat, and where it came from.
type HandoffNote struct {
	Draft Draft
	// Source is the chat as it was when the Quoted messages were read. They are in the order of their seqs.
	Source Chat
	Quoted []Message
}

// HandOff opens a chat between the same user and another agent, which starts with a note of what was said.
func (s *Service) HandOff(ctx context.Context, caller access.Caller, in Handoff) (Chat, error) {
	target := cmp.Or(in.TargetAgentID, s.options.HandoffAgentID)
	if err := normalizeName("targetAgentId", &target); err != nil {
		return Chat{}, err
	}
	recent := func(role Role) Selection {
		return Selection{Kinds: []Kind{KindMessage}, Role: role, Limit: noteMessages, MaxBytes: MaxPageBytes}
	}
	brief := Selection{Kinds: []Kind{KindMessage}, Role: RoleUser, Ascending: true, Limit: 1}
	earlierNote := Selection{Kinds: []Kind{KindHandoff}, Ascending: true, Limit: 1}
	for {
		log, err := s.read(ctx, caller, in.ChatID, brief, recent(RoleUser), earlierNote, recent(RoleAssistant))
		if err != nil {
			return Chat{}, err
		}
		if caller.AgentID != "" && target != s.options.HandoffAgentID {
			return Chat{}, access.ErrForbidden.Saying("A key that is bound to an agent may hand off only to %q.", s.options.HandoffAgentID)
		}
		note := writeNote(log.Chat, slices.Concat(log.Selected[:2]...), slices.Concat(log.Selected[2:]...))
		chat := NewChat{AgentID: target, UserID: log.Chat.UserID, Title: note.title(), NoMemory: !log.Chat.Memory}
		opened, err := s.chats.HandOff(ctx, caller.Tenant, chat, note)
		if !errors.Is(err, ErrSourcesDeleted) {
			s.signals.Signal()
			return opened, err
		}
	}
}
