package domain

import (
	"context"
	"slices"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// ErasureStatus is how far an erasure, or one store's part in it, has come.
type ErasureStatus string

// The statuses. Failed is not final: the work is tried again until it is done.
const (
	ErasurePending ErasureStatus = "pending"
	ErasureFailed  ErasureStatus = "failed"
	ErasureDone    ErasureStatus = "done"
)

// Erasure is the removal of a user's or an agent's data from every store.
type Erasure struct {
	ID         string
	Stores     []StoreReport
	AcceptedAt time.Time
	// DoneAt is zero until every store has confirmed.
	DoneAt time.Time
}

// StoreReport is one store's part in an erasure. Its JSON names are stored.
type StoreReport struct {
	Name   string        `json:"name"`
	Status ErasureStatus `json:"status"`
	Note   string        `json:"note,omitempty"`
}

// Status sums up the stores.
func (e Erasure) Status() ErasureStatus {
	for _, status := range []ErasureStatus{ErasureFailed, ErasurePending} {
		if slices.ContainsFunc(e.Stores, func(store StoreReport) bool { return store.Status == status }) {
			return status
		}
	}
	return ErasureDone
}

// ErasureProgress is what an erasure is still waiting for, as of one moment.
type ErasureProgress struct {
	// Messages remain to be deleted; Running turns or jobs have yet to stop.
	Messages, Running  bool
	CleanFailed        bool
	Index, IndexFailed bool
	Objects            bool
	// ObjectFailure names an object that a sweep could not delete, and the reason.
	ObjectFailure string
	Consumers     []ConsumerProgress
}

// ConsumerProgress is what an erasure is waiting for of a consumer of removals.
type ConsumerProgress struct {
	Name    string
	Note    string
	Waiting bool
	Failure string
}

// IErasureGateway carries out erasures in the chat store.
type IErasureGateway interface {
	// Accept makes the matching chats unreachable, hides them and the notes that quote them from search,
	// revokes the matching keys, cancels running work and announces the removal, in one commit.
	Accept(ctx context.Context, tenant access.Tenant, filter access.Filter) (Erasure, error)
	// Get returns an erasure that lies within reach. Only a finished one has Stores.
	Get(ctx context.Context, tenant access.Tenant, reach access.Filter, id string) (Erasure, error)
	// Unfinished lists the erasures that are not done, oldest first.
	Unfinished(ctx context.Context) ([]TenantRef, error)
	// Clean deletes some of the messages that an erasure has left, and reports whether more may remain.
	Clean(ctx context.Context, tenant access.Tenant, id string) (bool, error)
	// Fail records that cleaning has failed.
	Fail(ctx context.Context, tenant access.Tenant, id string) error
	Progress(ctx context.Context, tenant access.Tenant, id string) (ErasureProgress, error)
	// Finish stores the final report, and forgets whose data it was.
	Finish(ctx context.Context, tenant access.Tenant, id string, stores []StoreReport) error
}

// RemovalKind says what was removed.
type RemovalKind string

// The kinds of removal. An erasure also makes a RemovedChat for each of its chats.
const (
	RemovedMessage RemovalKind = "message"
	RemovedChat    RemovalKind = "chat"
	RemovedMemory  RemovalKind = "clear"
	RemovedOwner   RemovalKind = "erasure"
)

// Removal tells another store that something was taken out of this one.
type Removal struct {
	ID     int64
	Tenant access.Tenant
	Kind   RemovalKind
	// AgentID or UserID is empty, meaning any, only in an erasure.
	AgentID   string
	UserID    string
	ChatID    string
	MessageID string
	// TraceID is that of a removed message, and StoredAt the server's time of storing it.
	TraceID   string
	StoredAt  time.Time
	RemovedAt time.Time
}

// RemovalClaim asks for the oldest removals that a consumer has yet to confirm.
// The first claim registers the consumer: from then on every removal, and so
// every erasure, waits for it. A removal is held back while a turn or a job
// that began before it still runs in its chat.
type RemovalClaim struct {
	// Consumer is the store's name in an erasure's report, and Note what that says of it once it is done.
	Consumer string
	Note     string
	Limit    int
	// Lease is how long the removals are not offered again. To look at one again later, just leave it unsettled.
	Lease time.Duration
}

// RemovalAck confirms removals, of any tenants, or says why they could not be carried out.
type RemovalAck struct {
	Consumer string
	IDs      []int64
	// Failure, if set, is shown in an erasure's report; the removals come again when their lease ends.
	Failure string
}

// Clearing names the agent and user whose memory is cleared.
type Clearing struct {
	AgentID string
	UserID  string
}
