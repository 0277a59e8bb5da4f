package domain

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Options are the service's settings.
type Options struct {
	// HandoffAgentID receives a hand-off that names no agent.
	HandoffAgentID string
	// TraceLinks is nil if traces have no URL.
	TraceLinks *TraceLinks
	// Archiving is true if there is a bucket.
	Archiving bool
}

// Service is the chat store as callers see it.
type Service struct {
	chats   IChatGateway
	leases  ILeaseGateway
	signals ISignalGateway
	logs    *Logs
	options Options
}

// NewService returns a Service.
func NewService(logs *Logs, leases ILeaseGateway, options Options) *Service {
	return &Service{chats: logs.chats, signals: logs.signals, logs: logs, leases: leases, options: options}
}

// CreateChat opens a chat, or finds the one that has its external id.
func (s *Service) CreateChat(ctx context.Context, caller access.Caller, in NewChat) (OpenedChat, error) {
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err != nil {
		return OpenedChat{}, err
	}
	in.AgentID, in.UserID = owner.AgentID, owner.UserID
	if err := in.normalize(); err != nil {
		return OpenedChat{}, err
	}
	return s.chats.CreateChat(ctx, caller.Tenant, in)
}

// GetChat returns a chat.
func (s *Service) GetChat(ctx context.Context, caller access.Caller, in ChatRef) (Chat, error) {
	log, err := s.read(ctx, caller, in.ChatID)
	return log.Chat, err
}

// ListChats returns a page of chats.
func (s *Service) ListChats(ctx context.Context, caller access.Caller, in ChatQuery) (ChatPage, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return ChatPage{}, err
	}
	limit := pageSize(in.Limit)
	in.AgentID, in.UserID, in.Limit = filter.AgentID, filter.UserID, limit+1
	in.Restricted = caller.Restricted()
	chats, err := s.chats.ListChats(ctx, caller.Tenant, in)
	if err != nil || len(chats) <= limit {
		return ChatPage{Chats: chats}, err
	}
	last := chats[limit-1]
	return ChatPage{Chats: chats[:limit], Next: &ChatPosition{UpdatedAt: last.UpdatedAt, ID: last.ID}}, nil
}

// UpdateChat patches a chat.
func (s *Service) UpdateChat(ctx context.Context, caller access.Caller, in ChatPatch) (Chat, error) {
	defer s.signals.Signal()
	return s.chats.UpdateChat(ctx, caller.Tenant, reach(caller, in.ChatID), in.apply)
}

// NameChat gives an untitled chat a title that was made from one of its messages.
func (s *Service) NameChat(ctx context.Context, caller access.Caller, in DerivedTitle) (struct{}, error) {
	in.Title = storable(in.Title)
	if err := checkLength("title", in.Title, MaxTitleChars); err != nil {
		return struct{}{}, err
	}
	return struct{}{}, s.chats.NameChat(ctx, caller.Tenant, reach(caller, in.ChatID), in)
}

// DeleteChat removes a chat and all that was derived from it.
func (s *Service) DeleteChat(ctx context.Context, caller access.Caller, in ChatRef) (struct{}, error) {
	return struct{}{}, s.logs.write(ctx, caller.Tenant, func() error {
		return s.chats.DeleteChat(ctx, caller.Tenant, reach(caller, in.ChatID))
	})
}

// ListScopes returns a page of the agents and users that have data.
func (s *Service) ListScopes(ctx context.Context, caller access.Caller, in ScopeQuery) (ScopePage, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return ScopePage{}, err
	}
	limit := pageSize(in.Limit)
	in.AgentID, in.UserID, in.Limit = filter.AgentID, filter.UserID, limit+1
	scopes, err := s.chats.ListScopes(ctx, caller.Tenant, in)
	if err != nil || len(scopes) <= limit {
		return ScopePage{Scopes: scopes}, err
	}
	last := scopes[limit-1]
	return ScopePage{Scopes: scopes[:limit], Next: &access.Owner{AgentID: last.AgentID, UserID: last.UserID}}, nil
}

// read returns a chat and selections from what the caller may see of its log, or ErrChatNotFound.
func (s *Service) read(ctx context.Context, caller access.Caller, chatID string, selections ...Selection) (Log, error) {
	for i := range selections {
		selections[i].Restricted = caller.Restricted()
	}
	logs, err := s.logs.read(ctx, caller.Tenant, []LogQuery{{Target: reach(caller, chatID), Selections: selections}})
	if err != nil {
		return Log{}, err
	}
	if !logs[0].Found {
		return Log{}, ErrChatNotFound
	}
	for _, messages := range logs[0].Selected {
		for i := range messages {
			s.present(caller, &messages[i])
		}
	}
	return logs[0], nil
}

// present shows or hides a message's trace, as befits the caller.
func (s *Service) present(caller access.Caller, m *Message) {
	switch {
	case caller.Bound():
		m.TraceID = ""
	case m.TraceID != "" && s.options.TraceLinks != nil:
		m.TraceURL = s.options.TraceLinks.url(m.TraceID)
	}
}

func reach(caller access.Caller, chatID string) Target {
	return Target{ChatID: chatID, Reach: caller.Binding(), Restricted: caller.Restricted()}
}

func pageSize(limit int) int {
	if limit <= 0 {
		return DefaultPageSize
	}
	return min(limit, maxInternalPageSize)
}
