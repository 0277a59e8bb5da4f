package chat

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/feed"
)

// These are all that WORKER_TOKEN admits: reading changes and confirming them.
var (
	workerCalls rpc.Calls[*feed.Feed]

	claimCall     = rpc.SystemQuery(&workerCalls, "feed/claim", (*feed.Feed).Claim)
	changesCall   = rpc.SystemQuery(&workerCalls, "feed/changes", (*feed.Feed).Changes)
	confirmCall   = rpc.SystemCommand(&workerCalls, "feed/confirm", (*feed.Feed).Confirm)
	failCall      = rpc.SystemCommand(&workerCalls, "feed/fail", (*feed.Feed).Fail)
	heartbeatCall = rpc.SystemCommand(&workerCalls, "feed/heartbeat", func(f *feed.Feed, ctx context.Context, _ rpc.None) error {
		return f.Heartbeat(ctx)
	})
	generationsCall = rpc.SystemQuery(&workerCalls, "feed/generations", func(f *feed.Feed, ctx context.Context, _ rpc.None) ([]domain.TrackedGeneration, error) {
		return f.Generations(ctx)
	})
)

var (
	feedCalls rpc.Calls[*feed.Feed]

	openGenerationCall   = rpc.SystemCommand(&feedCalls, "feed/openGeneration", (*feed.Feed).OpenGeneration)
	retireGenerationCall = rpc.SystemCommand(&feedCalls, "feed/retireGeneration", (*feed.Feed).RetireGeneration)
	markGenerationCall   = rpc.SystemQuery(&feedCalls, "feed/markGeneration", (*feed.Feed).MarkGeneration)
	unindexedCall        = rpc.SystemQuery(&feedCalls, "feed/unindexed", (*feed.Feed).Unindexed)
	outstandingCall      = rpc.SystemQuery(&feedCalls, "feed/outstanding", (*feed.Feed).Outstanding)
	caughtUpCall         = rpc.SystemQuery(&feedCalls, "feed/caughtUp", (*feed.Feed).CaughtUp)
	backlogCall          = rpc.SystemQuery(&feedCalls, "feed/backlog", (*feed.Feed).Backlog)
	countSourcesCall     = rpc.SystemQuery(&feedCalls, "feed/countSources", (*feed.Feed).CountSources)
	requeueCall          = rpc.SystemCommand(&feedCalls, "feed/requeue", (*feed.Feed).Requeue)
)

func serveWorkers(server *rpc.Server, changes *feed.Feed) {
	workerCalls.Serve(server.ForWorker(), changes)
}

// RemoteFeed is [feed.Feed] in the chat role.
type RemoteFeed struct {
	client *rpc.Client
}

// NewRemoteFeed takes a client of the chat role.
func NewRemoteFeed(client *rpc.Client) *RemoteFeed { return &RemoteFeed{client: client} }

// Claim is [feed.Feed.Claim].
func (r *RemoteFeed) Claim(ctx context.Context, in domain.WorkClaim) ([]domain.Work, error) {
	return claimCall(ctx, r.client, in)
}

// Changes is [feed.Feed.Changes].
func (r *RemoteFeed) Changes(ctx context.Context, in domain.ChangesQuery) ([]domain.Changes, error) {
	return changesCall(ctx, r.client, in)
}

// Confirm is [feed.Feed.Confirm].
func (r *RemoteFeed) Confirm(ctx context.Context, in domain.Confirmation) error {
	return confirmCall(ctx, r.client, in)
}

// Fail is [feed.Feed.Fail].
func (r *RemoteFeed) Fail(ctx context.Context, in domain.WorkFailure) error {
	return failCall(ctx, r.client, in)
}

// Heartbeat is [feed.Feed.Heartbeat].
func (r *RemoteFeed) Heartbeat(ctx context.Context) error {
	return heartbeatCall(ctx, r.client, rpc.None{})
}

// Generations is [feed.Feed.Generations].
func (r *RemoteFeed) Generations(ctx context.Context) ([]domain.TrackedGeneration, error) {
	return generationsCall(ctx, r.client, rpc.None{})
}

// OpenGeneration is [feed.Feed.OpenGeneration].
func (r *RemoteFeed) OpenGeneration(ctx context.Context, in domain.GenerationRef) error {
	return openGenerationCall(ctx, r.client, in)
}

// RetireGeneration is [feed.Feed.RetireGeneration].
func (r *RemoteFeed) RetireGeneration(ctx context.Context, in domain.GenerationRef) error {
	return retireGenerationCall(ctx, r.client, in)
}

// MarkGeneration is [feed.Feed.MarkGeneration].
func (r *RemoteFeed) MarkGeneration(ctx context.Context, in domain.GenerationMark) (int64, error) {
	return markGenerationCall(ctx, r.client, in)
}

// Unindexed is [feed.Feed.Unindexed].
func (r *RemoteFeed) Unindexed(ctx context.Context, in domain.FeedScope) (domain.Unindexed, error) {
	return unindexedCall(ctx, r.client, in)
}

// Outstanding is [feed.Feed.Outstanding].
func (r *RemoteFeed) Outstanding(ctx context.Context, in domain.FeedScope) (domain.Outstanding, error) {
	return outstandingCall(ctx, r.client, in)
}

// CaughtUp is [feed.Feed.CaughtUp].
func (r *RemoteFeed) CaughtUp(ctx context.Context, in domain.CatchUp) (bool, error) {
	return caughtUpCall(ctx, r.client, in)
}

// Backlog is [feed.Feed.Backlog].
func (r *RemoteFeed) Backlog(ctx context.Context, in domain.FeedScope) (domain.Backlog, error) {
	return backlogCall(ctx, r.client, in)
}

// CountSources is [feed.Feed.CountSources].
func (r *RemoteFeed) CountSources(ctx context.Context, in domain.SourceCountQuery) (domain.SourceCounts, error) {
	return countSourcesCall(ctx, r.client, in)
}

// Requeue is [feed.Feed.Requeue].
func (r *RemoteFeed) Requeue(ctx context.Context, in domain.Requeue) error {
	return requeueCall(ctx, r.client, in)
}
