package domain

import (
	"context"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	document "github.com/threadkeep/threadkeep/services/document/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// IChatStore is the chat store, which alone knows what memory may return.
type IChatStore interface {
	Recall(ctx context.Context, caller access.Caller, windows []chat.Window) ([]chat.Excerpt, error)
	Headings(ctx context.Context, caller access.Caller, query chat.HeadingQuery) ([]chat.Heading, error)
	ListMessages(ctx context.Context, caller access.Caller, in chat.MessageQuery) (chat.MessagePage, error)
	Clear(ctx context.Context, caller access.Caller, in chat.Clearing) error
}

// IFactReader reads facts from their own store, which unlike the index is never behind.
type IFactReader interface {
	BlockFacts(ctx context.Context, caller access.Caller, in fact.BlockQuery) (fact.BlockFacts, error)
	Active(ctx context.Context, caller access.Caller, ids []string) ([]fact.Fact, error)
	Stats(ctx context.Context, caller access.Caller, in access.Filter) ([]fact.BankStats, error)
}

// IEntityReader reads the relations of facts.
type IEntityReader interface {
	Near(ctx context.Context, caller access.Caller, in fact.NearQuery) ([]fact.Fact, error)
	CountEntities(ctx context.Context, caller access.Caller, in access.Filter) (fact.EntityCounts, error)
}

// IDocumentReader reads documents from their own store.
type IDocumentReader interface {
	Passages(ctx context.Context, caller access.Caller, refs []document.SectionRef) ([]document.Passage, error)
	Count(ctx context.Context, caller access.Caller, in access.Filter) (int64, error)
}

// IFeedState is the part of the change feed that the memory role needs.
type IFeedState interface {
	IFeedGenerations
	IFeedProgress
	IFeedAudit
}

// IFeedGenerations tells the change feed which generations to track.
type IFeedGenerations interface {
	OpenGeneration(ctx context.Context, in chat.GenerationRef) error
	RetireGeneration(ctx context.Context, in chat.GenerationRef) error
	MarkGeneration(ctx context.Context, in chat.GenerationMark) (int64, error)
	Generations(ctx context.Context) ([]chat.TrackedGeneration, error)
}

// IFeedProgress says how far a generation is behind the chat store.
type IFeedProgress interface {
	Unindexed(ctx context.Context, in chat.FeedScope) (chat.Unindexed, error)
	CaughtUp(ctx context.Context, in chat.CatchUp) (bool, error)
	Backlog(ctx context.Context, in chat.FeedScope) (chat.Backlog, error)
	Outstanding(ctx context.Context, in chat.FeedScope) (chat.Outstanding, error)
}

// IFeedAudit lists what the index should hold, and queues it again.
type IFeedAudit interface {
	CountSources(ctx context.Context, in chat.SourceCountQuery) (chat.SourceCounts, error)
	Requeue(ctx context.Context, in chat.Requeue) error
}

// IFeedWork is all that a worker may do with the chat store.
type IFeedWork interface {
	Claim(ctx context.Context, in chat.WorkClaim) ([]chat.Work, error)
	Changes(ctx context.Context, in chat.ChangesQuery) ([]chat.Changes, error)
	Confirm(ctx context.Context, in chat.Confirmation) error
	Fail(ctx context.Context, in chat.WorkFailure) error
	Heartbeat(ctx context.Context) error
}

// IMeter counts what memory does.
type IMeter interface {
	Searched(took time.Duration, degraded []Degradation)
	// Indexed reports stored items, and CaughtUp how long a source had been behind.
	Indexed(items int)
	CaughtUp(lag time.Duration)
	IndexFailed()
}
