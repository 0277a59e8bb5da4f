package domain

import (
	"context"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// PurposeJob is the purpose of the one lease that all of a chat's jobs take, so that they never overlap.
const PurposeJob = "job"

// ErrConsolidationNotFound is also the answer for a consolidation that is out of the caller's reach.
var ErrConsolidationNotFound = apperr.New(apperr.NotFound, "CONSOLIDATION_NOT_FOUND", "No such consolidation.")

// JobKind says what a model is to do with a chat.
type JobKind string

// The kinds of job. An append of a user's message queues an extraction in its own commit.
const (
	JobExtraction    JobKind = "extraction"
	JobCompaction    JobKind = "compaction"
	JobConsolidation JobKind = "consolidation"
)

// Job is stored work on one chat. Requests for the same work are merged, so
// whoever runs it must work out from the stores what is left to do.
type Job struct {
	Tenant          access.Tenant
	ChatID          string
	Kind            JobKind
	ConsolidationID string
	// Bulk is set for one of a consolidation's many chats.
	Bulk bool
	// Requests is how many requests this run serves, and Attempts how many runs have failed.
	Requests   int
	Attempts   int
	Compaction Compaction
}

// Compaction asks for a chat's summary to be rolled forward by the model of its last turn.
type Compaction struct {
	ChatID        string
	Model         string
	ContextTokens int
	// HistoryTokens is the room that the turn's prompt had for earlier messages.
	HistoryTokens int
}

// JobClaim asks for one job that is due.
type JobClaim struct {
	// Running has the tenant of each job that the caller is running. None gets more than PerTenant.
	Running   []access.Tenant
	PerTenant int
	// Lease is how long the caller has to take the chat's PurposeJob lease.
	Lease time.Duration
	// An extraction is due after so many Turns, or a Pause since the last. Unless Extracting, it is dropped then.
	Extracting bool
	Turns      int
	Pause      time.Duration
}

// JobResult says how a run of a job ended.
type JobResult struct {
	Job Job
	// Again keeps the job, and makes it due After that long.
	Again bool
	After time.Duration
	// Failure is a cause fit for the client, if the run failed.
	Failure string
	// Facts and Summaries count what the run stored.
	Facts, Summaries int
}

// UnreadRange is messages that extraction passed over. It is empty unless AfterSeq is below ThroughSeq.
type UnreadRange struct {
	ChatID     string
	AfterSeq   int64
	ThroughSeq int64
	// Changed is true if they were edited or came back to the current branch, rather than skipped.
	Changed bool
}

// NewConsolidation names one chat, or else an agent and perhaps a user.
type NewConsolidation struct {
	ChatID  string
	AgentID string
	UserID  string
}

// ConsolidationRef names a consolidation.
type ConsolidationRef struct{ ID string }

// Consolidation is a request to read chats now, and how far it has come.
type Consolidation struct {
	ID string
	// ChatID is empty unless it is for one chat.
	ChatID string
	// Chats includes those that are Pending and those that Failed.
	Chats, Pending, Failed int
	Facts, Summaries       int
	// Failure is the cause of the latest chat's failure.
	Failure   string
	CreatedAt time.Time
}

// IJobGateway stores jobs. They go with their chat.
type IJobGateway interface {
	QueueCompaction(ctx context.Context, tenant access.Tenant, in Compaction) error
	// Consolidate queues a job for the chat, or if chatID is empty for each of the owners' chats with
	// unread messages. It adds them to an unfinished consolidation of the same target, if there is one.
	Consolidate(ctx context.Context, tenant access.Tenant, owners access.Filter, chatID string) (id string, err error)
	Consolidation(ctx context.Context, tenant access.Tenant, reach access.Filter, id string) (Consolidation, error)
	// DropOldConsolidations forgets those that are finished and a week old.
	DropOldConsolidations(ctx context.Context) error

	// Claim returns at most one job.
	Claim(ctx context.Context, claim JobClaim) ([]Job, error)
	// Settle removes a job, unless it is to run again or was asked for since its claim.
	Settle(ctx context.Context, result JobResult) error

	// NextUnread returns the chat's first range that ends above afterSeq, or an empty one.
	NextUnread(ctx context.Context, tenant access.Tenant, chatID string, afterSeq int64) (UnreadRange, error)
	// SetUnread stores a range in place of the one with the same end. An empty one only removes that.
	SetUnread(ctx context.Context, tenant access.Tenant, unread UnreadRange) error
}
