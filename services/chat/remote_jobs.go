package chat

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	consolidateCall      = "chat/consolidate"
	getConsolidationCall = "chat/getConsolidation"
	queueCompactionCall  = "chat/queueCompaction"
	nextUnreadCall       = "chat/nextUnread"
	setUnreadCall        = "chat/setUnread"
	claimJobCall         = "chat/claimJob"
	settleJobCall        = "chat/settleJob"
)

func serveJobQueue(server *rpc.Server, queue *domain.JobQueue) {
	rpc.Handle(server, consolidateCall, queue.Consolidate)
	rpc.Handle(server, getConsolidationCall, queue.GetConsolidation)
	rpc.HandleCommand(server, queueCompactionCall, queue.QueueCompaction)
	rpc.Handle(server, nextUnreadCall, queue.NextUnread)
	rpc.HandleCommand(server, setUnreadCall, queue.SetUnread)
	rpc.HandleSystem(server, claimJobCall, queue.ClaimJob)
	rpc.HandleSystemCommand(server, settleJobCall, queue.SettleJob)
}

// Consolidate is [domain.JobQueue.Consolidate].
func (r *Remote) Consolidate(ctx context.Context, caller access.Caller, in domain.NewConsolidation) (domain.Consolidation, error) {
	return rpc.Call[domain.Consolidation](ctx, r.client, consolidateCall, caller, in)
}

// GetConsolidation is [domain.JobQueue.GetConsolidation].
func (r *Remote) GetConsolidation(ctx context.Context, caller access.Caller, in domain.ConsolidationRef) (domain.Consolidation, error) {
	return rpc.Call[domain.Consolidation](ctx, r.client, getConsolidationCall, caller, in)
}

// QueueCompaction is [domain.JobQueue.QueueCompaction].
func (r *Remote) QueueCompaction(ctx context.Context, caller access.Caller, in domain.Compaction) error {
	return rpc.Command(ctx, r.client, queueCompactionCall, caller, in)
}

// NextUnread is [domain.JobQueue.NextUnread].
func (r *Remote) NextUnread(ctx context.Context, caller access.Caller, in domain.UnreadRange) (domain.UnreadRange, error) {
	return rpc.Call[domain.UnreadRange](ctx, r.client, nextUnreadCall, caller, in)
}

// SetUnread is [domain.JobQueue.SetUnread].
func (r *Remote) SetUnread(ctx context.Context, caller access.Caller, in domain.UnreadRange) error {
	return rpc.Command(ctx, r.client, setUnreadCall, caller, in)
}

// ClaimJob is [domain.JobQueue.ClaimJob].
func (r *Remote) ClaimJob(ctx context.Context, in domain.JobClaim) ([]domain.Job, error) {
	return rpc.CallSystem[[]domain.Job](ctx, r.client, claimJobCall, in)
}

// SettleJob is [domain.JobQueue.SettleJob].
func (r *Remote) SettleJob(ctx context.Context, in domain.JobResult) error {
	return rpc.SystemCommand(ctx, r.client, settleJobCall, in)
}
