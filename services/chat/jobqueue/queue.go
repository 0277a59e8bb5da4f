// Package jobqueue keeps the work that waits for a model: extraction, compaction and consolidation.
package jobqueue

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Queue keeps model jobs for the orchestrators that run them.
type Queue struct {
	chats *chats.Service
	jobs  domain.IJobGateway
}

// NewQueue returns a Queue.
func NewQueue(chats *chats.Service, jobs domain.IJobGateway) *Queue {
	return &Queue{chats: chats, jobs: jobs}
}

// Consolidate queues a consolidation of chats within the caller's reach.
func (q *Queue) Consolidate(ctx context.Context, caller access.Caller, in domain.NewConsolidation) (domain.Consolidation, error) {
	owners, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return domain.Consolidation{}, err
	}
	if in.ChatID != "" {
		chat, err := q.chats.GetChat(ctx, caller, domain.ChatRef{ChatID: in.ChatID})
		if err != nil {
			return domain.Consolidation{}, err
		}
		if !owners.Matches(chat.Owner()) {
			return domain.Consolidation{}, domain.ErrChatNotFound
		}
		owners = access.Filter{AgentID: chat.AgentID, UserID: chat.UserID}
	} else if owners.AgentID == "" {
		return domain.Consolidation{}, apperr.Field("agentId", "is required without chatId")
	}
	id, err := q.jobs.Consolidate(ctx, caller.Tenant, owners, in.ChatID)
	if err != nil {
		return domain.Consolidation{}, err
	}
	return q.GetConsolidation(ctx, caller, domain.ConsolidationRef{ID: id})
}

// GetConsolidation returns a consolidation's progress.
func (q *Queue) GetConsolidation(ctx context.Context, caller access.Caller, in domain.ConsolidationRef) (domain.Consolidation, error) {
	return q.jobs.Consolidation(ctx, caller.Tenant, caller.Binding(), in.ID)
}

// QueueCompaction is IJobGateway.QueueCompaction.
func (q *Queue) QueueCompaction(ctx context.Context, caller access.Caller, in domain.Compaction) error {
	return q.jobs.QueueCompaction(ctx, caller.Tenant, in)
}

// ClaimJob is IJobGateway.Claim.
func (q *Queue) ClaimJob(ctx context.Context, in domain.JobClaim) ([]domain.Job, error) {
	return q.jobs.Claim(ctx, in)
}

// SettleJob is IJobGateway.Settle.
func (q *Queue) SettleJob(ctx context.Context, in domain.JobResult) error {
	return q.jobs.Settle(ctx, in)
}

// NextUnread is IJobGateway.NextUnread.
func (q *Queue) NextUnread(ctx context.Context, caller access.Caller, in domain.UnreadRange) (domain.UnreadRange, error) {
	return q.jobs.NextUnread(ctx, caller.Tenant, in.ChatID, in.AfterSeq)
}

// SetUnread is IJobGateway.SetUnread.
func (q *Queue) SetUnread(ctx context.Context, caller access.Caller, in domain.UnreadRange) error {
	return q.jobs.SetUnread(ctx, caller.Tenant, in)
}
