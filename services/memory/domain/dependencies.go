package domain

import (
	"context"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// IChatStore is the chat store, which alone knows what memory may return.
type IChatStore interface {
	Recall(ctx context.Context, caller access.Caller, windows []chat.Window) ([]chat.Excerpt, error)
	Clear(ctx context.Context, caller access.Caller, in chat.Clearing) (struct{}, error)
}

// IFactReader reads facts from their own store, which unlike the index is never behind.
type IFactReader interface {
	BlockFacts(ctx context.Context, caller access.Caller, in fact.BlockQuery) (fact.BlockFacts, error)
	Stats(ctx context.Context, caller access.Caller, in access.Filter) ([]fact.BankStats, error)
}

// IFeedState is the part of the change feed that the memory role needs.
type IFeedState interface {
	IFeedGenerations
	IFeedProgress
	IFeedAudit
}

// IFeedGenerations tells the change feed which generations to track.
type IFeedGenerations interface {
	OpenGeneration(ctx context.Context, in chat.GenerationRef) (struct{}, error)
	RetireGeneration(ctx context.Context, in chat.GenerationRef) (struct{}, error)
	MarkGeneration(ctx context.Context, in chat.GenerationMark) (int64, error)
	Generations(ctx context.Context, in struct{}) ([]chat.Generation, error)
}

// IFeedProgress says how far a generation is behind the chat store.
type IFeedProgress interface {
	Unindexed(ctx context.Context, in chat.FeedScope) (chat.Unindexed, error)
	CaughtUp(ctx context.Context, in chat.CatchUp) (bool, error)
	Backlog(ctx context.Context, in chat.FeedScope) (chat.Backlog, error)
}

// IFeedAudit lists what the index should hold, and queues it again.
type IFeedAudit interface {
	Census(ctx context.Context, in chat.CensusQuery) (chat.Census, error)
	Requeue(ctx context.Context, in chat.Requeue) (struct{}, error)
}

// IFeedWork is all that a worker may do with the chat store.
type IFeedWork interface {
	Claim(ctx context.Context, in chat.Claim) ([]chat.Work, error)
	Changes(ctx context.Context, in chat.ChangesQuery) ([]chat.Changes, error)
	Confirm(ctx context.Context, in chat.Confirmation) (struct{}, error)
	Fail(ctx context.Context, in chat.Failure) (struct{}, error)
	Heartbeat(ctx context.Context, in struct{}) (struct{}, error)
}

// IMeter counts what memory does.
type IMeter interface {
	Searched(took time.Duration, degraded []Degradation)
	// Indexed reports stored items, and CaughtUp how long a source had been behind.
	Indexed(items int)
	CaughtUp(lag time.Duration)
	IndexFailed()
}
