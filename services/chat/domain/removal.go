package domain

import (
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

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
