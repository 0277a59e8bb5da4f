package chat

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	claimCall            = "feed/claim"
	changesCall          = "feed/changes"
	confirmCall          = "feed/confirm"
	failCall             = "feed/fail"
	heartbeatCall        = "feed/heartbeat"
	generationsCall      = "feed/generations"
	openGenerationCall   = "feed/openGeneration"
	retireGenerationCall = "feed/retireGeneration"
	markGenerationCall   = "feed/markGeneration"
	unindexedCall        = "feed/unindexed"
	caughtUpCall         = "feed/caughtUp"
	backlogCall          = "feed/backlog"
	censusCall           = "feed/census"
	requeueCall          = "feed/requeue"
)

func serveFeed(server *rpc.Server, feed *domain.Feed) {
	// WORKER_TOKEN only reads and confirms changes.
	worker := server.ForWorker()
	rpc.HandleSystem(worker, claimCall, feed.Claim)
	rpc.HandleSystem(worker, changesCall, feed.Changes)
	rpc.HandleSystem(worker, confirmCall, feed.Confirm)
	rpc.HandleSystem(worker, failCall, feed.Fail)
	rpc.HandleSystem(worker, heartbeatCall, feed.Heartbeat)
	rpc.HandleSystem(worker, generationsCall, feed.Generations)

	rpc.HandleSystem(server, openGenerationCall, feed.OpenGeneration)
	rpc.HandleSystem(server, retireGenerationCall, feed.RetireGeneration)
	rpc.HandleSystem(server, markGenerationCall, feed.MarkGeneration)
	rpc.HandleSystem(server, unindexedCall, feed.Unindexed)
	rpc.HandleSystem(server, caughtUpCall, feed.CaughtUp)
	rpc.HandleSystem(server, backlogCall, feed.Backlog)
	rpc.HandleSystem(server, censusCall, feed.Census)
	rpc.HandleSystem(server, requeueCall, feed.Requeue)
}

// RemoteFeed is [domain.Feed] in the chat role.
type RemoteFeed struct {
	client *rpc.Client
}

// NewRemoteFeed takes a client of the chat role.
func NewRemoteFeed(client *rpc.Client) *RemoteFeed { return &RemoteFeed{client: client} }

// Claim is [domain.Feed.Claim].
func (r *RemoteFeed) Claim(ctx context.Context, in domain.Claim) ([]domain.Work, error) {
	return rpc.CallSystem[[]domain.Work](ctx, r.client, claimCall, in)
}

// Changes is [domain.Feed.Changes].
func (r *RemoteFeed) Changes(ctx context.Context, in domain.ChangesQuery) ([]domain.Changes, error) {
	return rpc.CallSystem[[]domain.Changes](ctx, r.client, changesCall, in)
}

// Confirm is [domain.Feed.Confirm].
func (r *RemoteFeed) Confirm(ctx context.Context, in domain.Confirmation) (struct{}, error) {
	return rpc.CallSystem[struct{}](ctx, r.client, confirmCall, in)
}

// Fail is [domain.Feed.Fail].
func (r *RemoteFeed) Fail(ctx context.Context, in domain.Failure) (struct{}, error) {
	return rpc.CallSystem[struct{}](ctx, r.client, failCall, in)
}

// Heartbeat is [domain.Feed.Heartbeat].
func (r *RemoteFeed) Heartbeat(ctx context.Context, in struct{}) (struct{}, error) {
	return rpc.CallSystem[struct{}](ctx, r.client, heartbeatCall, in)
}

// Generations is [domain.Feed.Generations].
func (r *RemoteFeed) Generations(ctx context.Context, in struct{}) ([]domain.Generation, error) {
	return rpc.CallSystem[[]domain.Generation](ctx, r.client, generationsCall, in)
}

// OpenGeneration is [domain.Feed.OpenGeneration].
func (r *RemoteFeed) OpenGeneration(ctx context.Context, in domain.GenerationRef) (struct{}, error) {
	return rpc.CallSystem[struct{}](ctx, r.client, openGenerationCall, in)
}

// RetireGeneration is [domain.Feed.RetireGeneration].
func (r *RemoteFeed) RetireGeneration(ctx context.Context, in domain.GenerationRef) (struct{}, error) {
	return rpc.CallSystem[struct{}](ctx, r.client, retireGenerationCall, in)
}

// MarkGeneration is [domain.Feed.MarkGeneration].
func (r *RemoteFeed) MarkGeneration(ctx context.Context, in domain.GenerationMark) (int64, error) {
	return rpc.CallSystem[int64](ctx, r.client, markGenerationCall, in)
}

// Unindexed is [domain.Feed.Unindexed].
func (r *RemoteFeed) Unindexed(ctx context.Context, in domain.FeedScope) (domain.Unindexed, error) {
	return rpc.CallSystem[domain.Unindexed](ctx, r.client, unindexedCall, in)
}

// CaughtUp is [domain.Feed.CaughtUp].
func (r *RemoteFeed) CaughtUp(ctx context.Context, in domain.CatchUp) (bool, error) {
	return rpc.CallSystem[bool](ctx, r.client, caughtUpCall, in)
}

// Backlog is [domain.Feed.Backlog].
func (r *RemoteFeed) Backlog(ctx context.Context, in domain.FeedScope) (domain.Backlog, error) {
	return rpc.CallSystem[domain.Backlog](ctx, r.client, backlogCall, in)
}

// Census is [domain.Feed.Census].
func (r *RemoteFeed) Census(ctx context.Context, in domain.CensusQuery) (domain.Census, error) {
	return rpc.CallSystem[domain.Census](ctx, r.client, censusCall, in)
}

// Requeue is [domain.Feed.Requeue].
func (r *RemoteFeed) Requeue(ctx context.Context, in domain.Requeue) (struct{}, error) {
	return rpc.CallSystem[struct{}](ctx, r.client, requeueCall, in)
}
