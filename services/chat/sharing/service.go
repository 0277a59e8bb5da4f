// Package sharing lets several users take part in one chat, and tells each where they were mentioned.
package sharing

import (
	"cmp"
	"context"
	"slices"

	"github.com/threadkeep/threadkeep/internal/cleantext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// mentionBatch is how many messages are read at once. Each may have megabytes, and a page ends at MaxPageBytes.
const mentionBatch = 16

// Service keeps the participants of chats.
type Service struct {
	chats   *chats.Service
	store   domain.ISharingGateway
	signals domain.ISignalGateway
}

// NewService returns a Service.
func NewService(chats *chats.Service, store domain.ISharingGateway, signals domain.ISignalGateway) *Service {
	return &Service{chats: chats, store: store, signals: signals}
}

// Add shares a chat with a user, or changes their role.
func (s *Service) Add(ctx context.Context, caller access.Caller, chatID string, participant domain.Participant) (domain.Participant, error) {
	defer s.signals.Signal()
	return s.store.SetParticipant(ctx, caller.Tenant, domain.TargetOf(caller, chatID), participant)
}

// Remove takes a chat from a participant, who may also leave by themselves. What they wrote stays.
func (s *Service) Remove(ctx context.Context, caller access.Caller, chatID, userID string) error {
	defer s.signals.Signal()
	target := domain.TargetOf(caller, chatID)
	if userID == caller.UserID {
		target.Needs = domain.Read
	}
	_, err := s.store.SetParticipant(ctx, caller.Tenant, target, domain.Participant{UserID: cleantext.String(userID)})
	return err
}

// List returns a chat's participants.
func (s *Service) List(ctx context.Context, caller access.Caller, chatID string) ([]domain.Participant, error) {
	if _, err := s.chats.GetChat(ctx, caller, domain.ChatRef{ChatID: chatID}); err != nil {
		return nil, err
	}
	return s.store.Participants(ctx, caller.Tenant, chatID)
}

// Mentions returns a page of the messages that mention a user.
func (s *Service) Mentions(ctx context.Context, caller access.Caller, in domain.MentionQuery) (page domain.MentionPage, err error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return page, err
	}
	limit := domain.PageSize(in.Limit)
	in.AgentID, in.UserID, in.Limit = filter.AgentID, cmp.Or(filter.UserID, access.DefaultUser), limit+1
	mentions, err := s.store.Mentions(ctx, caller.Tenant, in)
	if err != nil {
		return page, err
	}
	taken, size := 0, 0
	for batch := range slices.Chunk(mentions[:min(limit, len(mentions))], mentionBatch) {
		if size >= domain.MaxPageBytes {
			break
		}
		queries := make([]domain.LogQuery, len(batch))
		for i, mention := range batch {
			queries[i] = domain.LogQuery{Target: domain.TargetOf(caller, mention.ChatID), Selections: []domain.Selection{{Seqs: []int64{mention.Seq}, Limit: 1}}}
		}
		logs, err := s.chats.ReadAll(ctx, caller, queries)
		if err != nil {
			return page, err
		}
		for i := 0; i < len(logs) && size < domain.MaxPageBytes; i, taken = i+1, taken+1 {
			for _, m := range slices.Concat(logs[i].Selected...) {
				page.Messages, size = append(page.Messages, m), size+m.Size()
			}
		}
	}
	if taken < len(mentions) {
		page.Next = &mentions[taken-1]
	}
	return page, nil
}
