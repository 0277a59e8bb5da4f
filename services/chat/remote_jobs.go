package chat

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/jobqueue"
)

var (
	jobCalls rpc.Calls[*jobqueue.Queue]

	consolidateCall      = rpc.Query(&jobCalls, "chat/consolidate", (*jobqueue.Queue).Consolidate)
	getConsolidationCall = rpc.Query(&jobCalls, "chat/getConsolidation", (*jobqueue.Queue).GetConsolidation)
	queueCompactionCall  = rpc.Command(&jobCalls, "chat/queueCompaction", (*jobqueue.Queue).QueueCompaction)
	nextUnreadCall       = rpc.Query(&jobCalls, "chat/nextUnread", (*jobqueue.Queue).NextUnread)
	setUnreadCall        = rpc.Command(&jobCalls, "chat/setUnread", (*jobqueue.Queue).SetUnread)
	claimJobCall         = rpc.SystemQuery(&jobCalls, "chat/claimJob", (*jobqueue.Queue).ClaimJob)
	settleJobCall        = rpc.SystemCommand(&jobCalls, "chat/settleJob", (*jobqueue.Queue).SettleJob)
)

// Consolidate is [jobqueue.Queue.Consolidate].
func (r *Remote) Consolidate(ctx context.Context, caller access.Caller, in domain.NewConsolidation) (domain.Consolidation, error) {
	return consolidateCall(ctx, r.client, caller, in)
}

// GetConsolidation is [jobqueue.Queue.GetConsolidation].
func (r *Remote) GetConsolidation(ctx context.Context, caller access.Caller, in domain.ConsolidationRef) (domain.Consolidation, error) {
	return getConsolidationCall(ctx, r.client, caller, in)
}

// QueueCompaction is [jobqueue.Queue.QueueCompaction].
func (r *Remote) QueueCompaction(ctx context.Context, caller access.Caller, in domain.Compaction) error {
	return queueCompactionCall(ctx, r.client, caller, in)
}

// NextUnread is [jobqueue.Queue.NextUnread].
func (r *Remote) NextUnread(ctx context.Context, caller access.Caller, in domain.UnreadRange) (domain.UnreadRange, error) {
	return nextUnreadCall(ctx, r.client, caller, in)
}

// SetUnread is [jobqueue.Queue.SetUnread].
func (r *Remote) SetUnread(ctx context.Context, caller access.Caller, in domain.UnreadRange) error {
	return setUnreadCall(ctx, r.client, caller, in)
}

// ClaimJob is [jobqueue.Queue.ClaimJob].
func (r *Remote) ClaimJob(ctx context.Context, in domain.JobClaim) ([]domain.Job, error) {
	return claimJobCall(ctx, r.client, in)
}

// SettleJob is [jobqueue.Queue.SettleJob].
func (r *Remote) SettleJob(ctx context.Context, in domain.JobResult) error {
	return settleJobCall(ctx, r.client, in)
}
