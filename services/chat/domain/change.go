package domain

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// SourceKind is the entity in a source's id.
type SourceKind string

// The kinds of source that are indexed.
const (
	SourceChat     SourceKind = "chat"
	SourceBank     SourceKind = "bank"
	SourceDocument SourceKind = "document"
)

// Source is a chat, a bank of facts or a document. A bank leaves empty the side on which it is shared.
type Source struct {
	ID      string
	Kind    SourceKind
	AgentID string
	UserID  string
}

// GenerationRef names a generation of the index, as "generation-<uuid>".
type GenerationRef struct{ GenerationID string }

// TrackedGeneration is an index for which the chat store keeps track of pending work.
type TrackedGeneration struct {
	ID       string
	OpenedAt time.Time
	// Queued is false until everything that existed at opening is pending.
	Queued bool
}

// GenerationMark is a number that the index raises in both databases. If they
// disagree, one of them was restored from a backup.
type GenerationMark struct {
	GenerationID string
	Mark         int64
}

// WorkClaim asks for work, taking turns between tenants. Within a tenant, live
// changes come before imports and rebuilds.
type WorkClaim struct {
	Limit int
	// PerTenant caps a tenant's claimed sources, earlier claims included, so
	// that a queue never fills with one tenant's backlog. Zero means Limit.
	PerTenant int
	// Lease is how long the work is offered to nobody else, unless it is confirmed or failed.
	Lease time.Duration
	// Wait is how long to wait for work if none is due.
	Wait time.Duration
}

// Work says that a source has changes which a generation lacks.
type Work struct {
	GenerationID string
	Tenant       access.Tenant
	SourceID     string
	Revision     int64
	// Attempts counts the failures since the last progress.
	Attempts int
	// Since is when the oldest of the changes was made.
	Since time.Time
}

// QuietTime is how long a message must have stopped growing before it is indexed again.
const QuietTime = 700 * time.Millisecond

// GoneRevision is the revision of a deleted source: later than any that it had.
const GoneRevision = math.MaxInt64

// Cursor is how far an index has read a source. Zero is the start.
type Cursor struct {
	Revision int64
	Seq      int64
}

// SourceCursor pairs a source with a cursor.
type SourceCursor struct {
	SourceID string
	Cursor   Cursor
}

// ChangesQuery asks for the next page of changes of some sources of one tenant.
type ChangesQuery struct {
	Tenant  access.Tenant
	Sources []SourceCursor
	// MaxItems and MaxBytes bound each source's page, which holds at least one item if there is one.
	MaxItems int
	MaxBytes int
}

// Changes is one page of a source's changes. Apply what it takes away, then what it adds.
type Changes struct {
	// Source has only its id and kind if Gone.
	Source Source
	// Next is the cursor to store with this page.
	Next Cursor
	// More is true if another page may follow.
	More bool
	// Later is true if a message that is still being written was left for a later page.
	Later bool
	// Ahead is true, and the page empty, if the cursor lies beyond the source:
	// the chat database was restored from a backup, and the index must be rebuilt.
	Ahead bool
	// Gone means that the source was deleted.
	Gone bool
	// Reset means that all that was indexed is void, after a clear or a change of the memory flag.
	Reset bool
	// Removed holds the ids of the items to drop. Some may never have been indexed.
	Removed []string
	// Added holds what memory may index, not yet scrubbed. An item replaces any with its id.
	Added []Item
	// ReadAt is the store's time just before the page was read.
	ReadAt time.Time
}

// Item is a message or a fact, as the index needs it.
type Item struct {
	ID        string
	Text      string
	CreatedAt time.Time

	// Set for a message.
	Seq        int64           `json:",omitempty"`
	ExternalID string          `json:",omitempty"`
	Role       Role            `json:",omitempty"`
	Name       string          `json:",omitempty"`
	Event      bool            `json:",omitempty"`
	Metadata   json.RawMessage `json:",omitempty"`

	// Set for a fact.
	Importance float64  `json:",omitempty"`
	Entities   []string `json:",omitempty"`
}

// Receipt returns what to confirm once the page is in the index.
func (c Changes) Receipt() Receipt {
	return Receipt{SourceID: c.Source.ID, Revision: c.Next.Revision, More: c.More, Later: c.Later, ReadAt: c.ReadAt}
}

// Receipt stands for the last page of a source that the index has stored.
type Receipt struct {
	SourceID string
	Revision int64
	More     bool
	Later    bool
	ReadAt   time.Time
}

// Confirmation ends claims. A source stops being pending if its receipt is its
// last page and it has not changed since; otherwise it is due again at once,
// behind the tenant's other work.
type Confirmation struct {
	Tenant       access.Tenant
	GenerationID string
	Receipts     []Receipt
}

// WorkFailure ends claims that made no progress. The sources stay pending, and are
// due again after a delay that doubles up to half a minute.
type WorkFailure struct {
	Tenant       access.Tenant
	GenerationID string
	SourceIDs    []string
	// Blameless is true if the work never ran, as when the queue is down. It
	// is due again in a second, and does not count towards being failed.
	Blameless bool
}

// FeedScope is the part of a generation's work that concerns an agent and a
// user, shared banks included. An empty AgentID or UserID means any.
type FeedScope struct {
	// Tenant may be empty only for a Backlog, which then covers all tenants.
	Tenant       access.Tenant
	GenerationID string
	AgentID      string
	UserID       string
}

// Unindexed is what a search must know before it reads the index.
type Unindexed struct {
	// HiddenSources and HiddenItems may still be in the index, and must not be returned.
	HiddenSources []string
	HiddenItems   []string
	// Retagged names the messages whose metadata has changed since they were indexed.
	Retagged []Window `json:",omitempty"`
	// SharedChats holds the ids of the shared chats that the scope's user takes part in at this moment.
	SharedChats []string `json:",omitempty"`
	// Pending is true if the index lacks any change in the scope.
	Pending bool
	// Mark is the generation's mark; see GenerationMark.
	Mark int64
	// AsOf is the store's time of this answer.
	AsOf time.Time
}

// CatchUp asks whether every change acknowledged before AsOf is in the index.
type CatchUp struct {
	Scope FeedScope
	AsOf  time.Time
}

// Backlog counts the sources that a generation is behind on.
type Backlog struct {
	Pending int64
	// Failed counts the pending sources that have failed three times in a row.
	Failed int64
	// Oldest is the age of the oldest pending change.
	Oldest time.Duration
	// Queued is false while the generation's opening has yet to queue everything.
	Queued bool
	// WorkerSilence is the time since the last heartbeat, or nil if there never was one.
	WorkerSilence *time.Duration
}

// SourceCountQuery asks for a page of all tenants' sources, to compare an index with.
type SourceCountQuery struct {
	GenerationID string
	// After is the Next of the previous page.
	After *SourcePosition
	Limit int
}

// SourcePosition is a place in the list of all sources.
type SourcePosition struct {
	Tenant access.Tenant
	Key    string
}

// SourceCounts is a page of sources as of one moment. Next is nil at the end.
type SourceCounts struct {
	Sources []CountedSource
	Next    *SourcePosition
}

// CountedSource is what an index should hold of a source that is not pending. One with revision 0 was never queued.
type CountedSource struct {
	Tenant   access.Tenant
	SourceID string
	Revision int64
	// Items counts what memory may index. It is -1 for an archived chat or a bank.
	Items   int64
	Pending bool
}

// Requeue makes sources pending again, whether or not they still exist.
type Requeue struct {
	Tenant       access.Tenant
	GenerationID string
	SourceIDs    []string
}

// SourceReader reads the changes of one kind of source. It answers each source
// in order, as of one moment, and leaves ReadAt to the feed. For a source that
// does not exist it answers GoneChanges.
type SourceReader interface {
	Kind() SourceKind
	Changes(ctx context.Context, query ChangesQuery) ([]Changes, error)
}

// GoneChanges is the last page of a deleted source.
func GoneChanges(kind SourceKind, sourceID string) Changes {
	return Changes{Source: Source{ID: sourceID, Kind: kind}, Gone: true, Next: Cursor{Revision: GoneRevision}}
}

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

// Outstanding is the background work of a scope that is left, or has failed.
type Outstanding struct {
	// LastSeqs has the last seq of the pending chats, by their ids. Beyond MaxOutstandingChats, only the sum is known.
	LastSeqs map[string]int64
	Beyond   int64
	// FailedExtraction is the latest failure in a chat that has not been read with success since, or nil.
	FailedExtraction *FailedExtraction
}

// MaxOutstandingChats bounds the chats that an [Outstanding] names.
const MaxOutstandingChats = 2000

// FailedExtraction says why a chat was not read for facts.
type FailedExtraction struct {
	ChatID  string
	Failure string
	At      time.Time
}
