package domain

import (
	"context"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// IChatGateway stores chats. As in every gateway here, a change is committed together with its
// record in the change feed. Input has been validated, but an id may be malformed, and then names nothing.
type IChatGateway interface {
	// CreateChat stores a chat, or returns the one that the owner has under that external id.
	CreateChat(ctx context.Context, tenant access.Tenant, chat NewChat) (OpenedChat, error)

	// ListChats returns up to query.Limit chats, most recently active first.
	ListChats(ctx context.Context, tenant access.Tenant, query ChatQuery) ([]Chat, error)

	// Headings returns the chats that a query picks, in no order.
	Headings(ctx context.Context, tenant access.Tenant, query HeadingQuery) ([]Heading, error)

	// UpdateChat applies a patch under the chat's lock, all or nothing. A switch
	// of branch fails with ArchivedError, or with ErrChatBusy during a turn.
	UpdateChat(ctx context.Context, tenant access.Tenant, target ChatTarget, patch ChatPatch) (Chat, error)

	// NameChat sets the title unless the message was deleted or lost text. It replaces only a title made from a message that has left the current branch.
	NameChat(ctx context.Context, tenant access.Tenant, target ChatTarget, title DerivedTitle) error

	// DeleteChat removes a chat, its messages, and the hand-off notes made from them. For a restricted
	// target it keeps any system messages and events, in a chat that is marked as DeletedByUser.
	DeleteChat(ctx context.Context, tenant access.Tenant, target ChatTarget) error

	// ListScopes returns up to query.Limit scopes, ordered bytewise by agent and user.
	ListScopes(ctx context.Context, tenant access.Tenant, query ScopeQuery) ([]Scope, error)
}

// IMessageGateway changes chats' logs. It fails with ArchivedError for a log that is in object storage.
type IMessageGateway interface {
	// Append stores all the new drafts or none, under consecutive seqs, and
	// answers each draft in order. No two drafts share an external id. Appends
	// to one chat become visible in the order of their seqs.
	Append(ctx context.Context, tenant access.Tenant, target ChatTarget, in Append) ([]Appended, error)

	// EditMessage calls edit under the chat's lock, and stores the message as that leaves
	// it. Text that is taken away goes from all that was derived from it, as in DeleteMessage.
	EditMessage(ctx context.Context, tenant access.Tenant, target ChatTarget, messageID string, edit func(Chat, *Draft) error) (Message, error)

	// MoveHead makes the current branch end at a message, even during a turn.
	MoveHead(ctx context.Context, tenant access.Tenant, target ChatTarget, in HeadMove) error

	// Rewind takes the last messages off the current branch, and returns them oldest first.
	Rewind(ctx context.Context, tenant access.Tenant, target ChatTarget, in Rewind) ([]Message, error)

	// DeleteMessage removes a message and what was derived from it: summaries
	// that cover it, hand-off notes that quote it, and a title made from it.
	DeleteMessage(ctx context.Context, tenant access.Tenant, target ChatTarget, messageID string) error

	// HandOff stores a chat together with its note. It fails with
	// ErrSourcesDeleted if the source has lost a message or its text, or been cleared, since it was read.
	HandOff(ctx context.Context, tenant access.Tenant, chat NewChat, note HandoffNote) (Chat, error)
}

// ILogGateway reads the logs that are in the database.
type ILogGateway interface {
	// Read answers each query, all as of one moment.
	Read(ctx context.Context, tenant access.Tenant, queries []LogQuery) ([]Log, error)
}

// IForgettingGateway takes messages out of memory, and leaves them in their logs.
type IForgettingGateway interface {
	// Clear moves the ClearedSeq of each of an owner's chats to its end. restricted is as in a Target.
	Clear(ctx context.Context, tenant access.Tenant, owner access.Owner, restricted bool) error

	// Forget turns memory off for a message, for the replies to it and for the notes that quote them. It
	// returns the ids of the messages that it changed.
	Forget(ctx context.Context, tenant access.Tenant, target ChatTarget, seq int64) ([]string, error)

	// ChatsThatMayHold returns the chat that has a message, if it is not archived, and then the owner's archived chats.
	ChatsThatMayHold(ctx context.Context, tenant access.Tenant, owner access.Owner, messageID string) ([]string, error)
}

// IRemovalGateway serves the records that deletes, clears and erasures leave.
type IRemovalGateway interface {
	ClaimRemovals(ctx context.Context, claim RemovalClaim) ([]Removal, error)
	SettleRemovals(ctx context.Context, ack RemovalAck) error
}

// IOriginGateway finds imported messages by the ids that they had in their file.
type IOriginGateway interface {
	// ResolveImported answers in order. A message that was not imported, or was deleted or lost text here, maps to the zero value.
	ResolveImported(ctx context.Context, tenant access.Tenant, refs []MessageRef) ([]MessageRef, error)
}

// IFeedGateway keeps, for each generation of the index, which sources it is behind on.
type IFeedGateway interface {
	IGenerationGateway
	IWorkGateway
	IBacklogGateway
}

// IGenerationGateway keeps the list of generations that the feed tracks.
type IGenerationGateway interface {
	// OpenGeneration starts tracking a generation and makes every source
	// pending for it, missing no write in flight. It is idempotent, and resumes.
	OpenGeneration(ctx context.Context, generationID string) error
	// RetireGeneration forgets a generation and its pending work. It is idempotent.
	RetireGeneration(ctx context.Context, generationID string) error
	// MarkGeneration raises the generation's mark to at least mark, and returns
	// what it was. It fails with ErrGenerationNotOpen if the generation is not.
	MarkGeneration(ctx context.Context, generationID string, mark int64) (int64, error)
	// Generations lists the open generations, oldest first.
	Generations(ctx context.Context) ([]TrackedGeneration, error)
}

// IWorkGateway hands pending work to workers.
type IWorkGateway interface {
	// Claim returns work that is due now; it ignores claim.Wait.
	Claim(ctx context.Context, claim WorkClaim) ([]Work, error)
	Confirm(ctx context.Context, tenant access.Tenant, generationID string, receipts []Receipt) error
	Fail(ctx context.Context, tenant access.Tenant, failure WorkFailure) error

	// Heartbeat records that a worker is alive.
	Heartbeat(ctx context.Context) error
	// Now returns the store's time, which is the only clock that the feed compares.
	Now(ctx context.Context) (time.Time, error)
}

// IBacklogGateway says how far a generation is behind, and has it look at sources again.
type IBacklogGateway interface {
	// Unindexed, CaughtUp and Backlog fail with ErrGenerationNotOpen if it is not.
	Unindexed(ctx context.Context, tenant access.Tenant, scope FeedScope) (Unindexed, error)
	Outstanding(ctx context.Context, tenant access.Tenant, scope FeedScope) (Outstanding, error)
	CaughtUp(ctx context.Context, tenant access.Tenant, scope FeedScope, asOf time.Time) (bool, error)
	Backlog(ctx context.Context, tenant access.Tenant, scope FeedScope) (Backlog, error)

	CountSources(ctx context.Context, query SourceCountQuery) (SourceCounts, error)
	Requeue(ctx context.Context, tenant access.Tenant, generationID string, sourceIDs []string) error
}

// ISignalGateway carries "something changed" between replicas. A signal is a
// hint: it may be merged with others, or lost.
type ISignalGateway interface {
	// Signal never blocks.
	Signal()
	// Signalled returns a channel that is closed at the next signal from any replica.
	Signalled() <-chan struct{}
}

// ILeaseGateway stores chats' leases. They expire by the store's clock.
type ILeaseGateway interface {
	Acquire(ctx context.Context, tenant access.Tenant, target ChatTarget, lease ChatLease) (LeaseState, error)
	Renew(ctx context.Context, tenant access.Tenant, lease ChatLease) (LeaseState, error)
	Release(ctx context.Context, tenant access.Tenant, lease ChatLease) error
	// LostTurns returns some of the turns whose leases have expired, across tenants.
	LostTurns(ctx context.Context) ([]LostTurn, error)
	Cancel(ctx context.Context, tenant access.Tenant, target ChatTarget, purpose string) (bool, error)
}

// IJobLeaseGateway stores the leases of scheduled jobs.
type IJobLeaseGateway interface {
	// AcquireJob takes or renews a lease, and reports whether the holder has it.
	// A job runs once a period if its TTL is that period and it is never released.
	AcquireJob(ctx context.Context, lease JobLease) (bool, error)
	ReleaseJob(ctx context.Context, lease JobLease) error
}

// ITraceProjectGateway stores the id of the Langfuse project. Only the orchestrator has the keys to ask Langfuse for it.
type ITraceProjectGateway interface {
	// TraceProject returns "" until one is set.
	TraceProject(ctx context.Context) (string, error)
	SetTraceProject(ctx context.Context, id string) error
}

// Watch is a chat that a key is following.
type Watch struct {
	Tenant access.Tenant
	ChatID string
	KeyID  string
}

// WatchState is how a Watch stands. Version changes whenever the chat or its turn does.
type WatchState struct {
	Version string
	Revoked bool
}

// ILiveGateway serves those who follow chats as they happen.
type ILiveGateway interface {
	// States answers any number of watches, of any tenants, in order and in one query.
	States(ctx context.Context, watches []Watch) ([]WatchState, error)
	// AddSteps reports whether anybody has read the turn's steps.
	AddSteps(ctx context.Context, tenant access.Tenant, in NewSteps) (watched bool, err error)
	Steps(ctx context.Context, tenant access.Tenant, query StepQuery) (StepPage, error)
	// DropFinishedSteps deletes the steps of the turns that ended some seconds ago.
	DropFinishedSteps(ctx context.Context) error
}

// ISharingGateway stores who takes part in chats, and who is mentioned there.
type ISharingGateway interface {
	// SetParticipant adds a participant, or changes their role. An empty role removes them.
	// A chat that becomes shared, or stops being so, moves to another scope of the index.
	SetParticipant(ctx context.Context, tenant access.Tenant, target ChatTarget, participant Participant) (Participant, error)
	// Participants returns a chat's members and viewers, in the order of their ids.
	Participants(ctx context.Context, tenant access.Tenant, chatID string) ([]Participant, error)
	// Mentions returns up to query.Limit of those that are on the current branch of a chat that the user can still read.
	Mentions(ctx context.Context, tenant access.Tenant, query MentionQuery) ([]Mention, error)
}

// PinReader lets a chat pin what another slice keeps.
type PinReader interface {
	// Pinned returns what some ids stand for now, in any order. It leaves out those of another kind, and what the caller does not see.
	Pinned(ctx context.Context, caller access.Caller, ids []string) ([]Pin, error)
	// ImportedIDs returns the ids that an import may have given what a file pins in a chat, the likeliest first. It has none for another kind.
	ImportedIDs(ctx context.Context, tenant access.Tenant, chatID string, pin PinRecord) ([]string, error)
}
