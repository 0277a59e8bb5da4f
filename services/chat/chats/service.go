// Package chats serves chats and their messages to callers, each within its own reach.
package chats

import (
	"cmp"
	"context"

	"github.com/threadkeep/threadkeep/internal/cleantext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Deps is what a Service works with.
type Deps struct {
	// Agents is nil where the agent slice does not run.
	Agents     domain.IAgentGateway
	Chats      domain.IChatGateway
	Messages   domain.IMessageGateway
	Forgetting domain.IForgettingGateway
	Origins    domain.IOriginGateway
	Signals    domain.ISignalGateway
	Logs       *chatlog.Store
	TraceLinks *TraceLinks
	// HandoffAgentID receives a hand-off that names no agent.
	HandoffAgentID string
}

// Service is the chat store as callers see it.
type Service struct{ deps Deps }

// NewService returns a Service.
func NewService(deps Deps) *Service { return &Service{deps: deps} }

// CreateChat opens a chat, or finds the one that has its external id.
func (s *Service) CreateChat(ctx context.Context, caller access.Caller, in domain.NewChat) (domain.OpenedChat, error) {
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err != nil {
		return domain.OpenedChat{}, err
	}
	in.AgentID, in.UserID = owner.AgentID, owner.UserID
	if err := in.Normalize(); err != nil {
		return domain.OpenedChat{}, err
	}
	return s.deps.Chats.CreateChat(ctx, caller.Tenant, in)
}

// GetChat returns a chat.
func (s *Service) GetChat(ctx context.Context, caller access.Caller, in domain.ChatRef) (domain.Chat, error) {
	log, err := s.read(ctx, caller, in.ChatID)
	return log.Chat, err
}

// ListChats returns a page of chats.
func (s *Service) ListChats(ctx context.Context, caller access.Caller, in domain.ChatQuery) (domain.ChatPage, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return domain.ChatPage{}, err
	}
	limit := domain.PageSize(in.Limit)
	in.AgentID, in.UserID, in.Limit = filter.AgentID, filter.UserID, limit+1
	in.Restricted = caller.Restricted()
	chats, err := s.deps.Chats.ListChats(ctx, caller.Tenant, in)
	if err != nil || len(chats) <= limit {
		return domain.ChatPage{Chats: chats}, err
	}
	last := chats[limit-1]
	return domain.ChatPage{Chats: chats[:limit], Next: &domain.ChatPosition{UpdatedAt: last.UpdatedAt, ID: last.ID}}, nil
}

// UpdateChat patches a chat.
func (s *Service) UpdateChat(ctx context.Context, caller access.Caller, in domain.ChatPatch) (chat domain.Chat, err error) {
	target := domain.TargetOf(caller, in.ChatID)
	if in.Memory == nil && in.Metadata == nil {
		target.Needs = domain.Write
	}
	err = s.deps.Logs.Write(ctx, caller.Tenant, func() (err error) {
		chat, err = s.deps.Chats.UpdateChat(ctx, caller.Tenant, target, in)
		return err
	})
	return chat, err
}

// NameChat gives an untitled chat a title that was made from one of its messages.
func (s *Service) NameChat(ctx context.Context, caller access.Caller, in domain.DerivedTitle) error {
	in.Title = cleantext.String(in.Title)
	if err := domain.CheckLength("title", in.Title, domain.MaxTitleChars); err != nil {
		return err
	}
	return s.deps.Chats.NameChat(ctx, caller.Tenant, domain.TargetOf(caller, in.ChatID), in)
}

// DeleteChat removes a chat and all that was derived from it.
func (s *Service) DeleteChat(ctx context.Context, caller access.Caller, in domain.ChatRef) error {
	return s.deps.Logs.Write(ctx, caller.Tenant, func() error {
		return s.deps.Chats.DeleteChat(ctx, caller.Tenant, domain.TargetOf(caller, in.ChatID))
	})
}

// ListScopes returns a page of the agents and users that have data.
func (s *Service) ListScopes(ctx context.Context, caller access.Caller, in domain.ScopeQuery) (domain.ScopePage, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return domain.ScopePage{}, err
	}
	limit := domain.PageSize(in.Limit)
	in.AgentID, in.UserID, in.Limit = filter.AgentID, filter.UserID, limit+1
	scopes, err := s.deps.Chats.ListScopes(ctx, caller.Tenant, in)
	if err != nil || len(scopes) <= limit {
		return domain.ScopePage{Scopes: scopes}, err
	}
	last := scopes[limit-1]
	return domain.ScopePage{Scopes: scopes[:limit], Next: &access.Owner{AgentID: last.AgentID, UserID: last.UserID}}, nil
}

func (s *Service) read(ctx context.Context, caller access.Caller, chatID string, selections ...domain.Selection) (domain.Log, error) {
	return s.Read(ctx, caller, chatID, domain.LogQuery{Selections: selections})
}

// Read answers a query with what the caller may see of a chat's log, or with ErrChatNotFound.
func (s *Service) Read(ctx context.Context, caller access.Caller, chatID string, query domain.LogQuery) (domain.Log, error) {
	query.Target.ChatID = chatID
	logs, err := s.ReadAll(ctx, caller, []domain.LogQuery{query})
	if err != nil {
		return domain.Log{}, err
	}
	if !logs[0].Found {
		return domain.Log{}, domain.ErrChatNotFound
	}
	return logs[0], nil
}

// ReadAll is Read for the chats that several queries' targets name, in one round trip. A chat out of reach is not Found.
func (s *Service) ReadAll(ctx context.Context, caller access.Caller, queries []domain.LogQuery) ([]domain.Log, error) {
	for i, query := range queries {
		queries[i].Target = domain.TargetOf(caller, query.Target.ChatID)
		for j := range query.Selections {
			query.Selections[j].Restricted = caller.Restricted()
		}
	}
	logs, err := s.deps.Logs.Read(ctx, caller.Tenant, queries)
	for _, log := range logs {
		for _, messages := range log.Selected {
			for i := range messages {
				if s.present(caller, &messages[i]); log.Chat.Shared {
					messages[i].AuthorID = cmp.Or(messages[i].AuthorID, log.Chat.AuthorOf(messages[i].Draft))
				}
			}
		}
	}
	return logs, err
}

// present shows or hides a message's trace, as befits the caller.
func (s *Service) present(caller access.Caller, m *domain.Message) {
	switch {
	case caller.Bound():
		m.TraceID = ""
	case m.TraceID != "":
		m.TraceURL = s.deps.TraceLinks.url(m.TraceID)
	}
}
