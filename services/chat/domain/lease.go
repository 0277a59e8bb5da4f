package domain

import (
	"encoding/json"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// PurposeTurn is the purpose of the lease that makes a chat busy.
const PurposeTurn = "turn"

// ChatLease is the sole right to do one thing in a chat for a while. Deleting
// or erasing the chat cancels it, and an erasure is not done until it has ended.
type ChatLease struct {
	ChatID string
	// Purpose is PurposeTurn, or that of background work such as PurposeJob.
	Purpose string
	// Holder is a token that the taker makes up for this one attempt.
	Holder string
	// ExternalID is the turn's external id, if it has one.
	ExternalID string
	// TraceID is set by a turn. If such a lease expires, the turn's message gets a failure notice.
	TraceID string
	TTL     time.Duration
}

// LeaseState answers an attempt to take or renew a ChatLease.
type LeaseState struct {
	Held bool
	// Cancelled tells the holder to stop, and then to release the lease.
	Cancelled bool
	// ExternalID is that of the current holder, whoever that is.
	ExternalID string
	// Lost is set by the gateway if a lost turn must be closed before the lease can be taken.
	Lost *LostTurn `json:"-"`
}

// JobLease is the sole right to run a scheduled job, across tenants and replicas.
type JobLease struct {
	Name   string
	Holder string
	TTL    time.Duration
}

// ErrTurnLost is the failure of a turn whose replica died.
var ErrTurnLost = apperr.New(apperr.Unavailable, "TURN_LOST", "The server stopped before it had answered. Send the message again.")

// NoticeMetadata is the metadata of a failure notice. It lets a retry be answered as the first request was.
type NoticeMetadata struct {
	Code   string      `json:"code"`
	Status apperr.Kind `json:"status"`
}

// FailureNotice returns the entry which records that a message got no complete reply.
func FailureNotice(failure *apperr.Error, askedSeq int64, traceID string) Draft {
	metadata, _ := json.Marshal(NoticeMetadata{Code: failure.Code, Status: failure.Kind}) // A string and a number always encode.
	return Draft{
		Role: RoleSystem, Kind: KindFailure, ReplyToSeq: askedSeq, TraceID: traceID,
		Content: Content{Text: failure.Message}, Metadata: metadata,
	}
}

// LostTurn is a turn whose lease expired without being released.
type LostTurn struct {
	Tenant access.Tenant
	Lease  ChatLease
	// AfterSeq was the chat's last seq when the turn began.
	AfterSeq int64
}

// StepType says what a running turn did.
type StepType string

// The steps of a turn. StepEnd says that its outcome is about to be stored.
const (
	StepStart     StepType = "start"
	StepToken     StepType = "token"
	StepReasoning StepType = "reasoning"
	StepTool      StepType = "tool"
	StepEnd       StepType = "end"
)

// TurnStep is something that a running turn did. Its type says which fields are set.
type TurnStep struct {
	Type          StepType
	UserMessageID string  `json:",omitempty"`
	Token         string  `json:",omitempty"`
	Tool          ToolRef `json:",omitzero"`
}

// NewSteps is the latest steps of the turn whose lease has this holder.
type NewSteps struct {
	ChatID string
	Holder string
	Steps  []TurnStep
}

// StoredStep is a step and its place: among the chat's steps, and after which of its messages.
type StoredStep struct {
	Number   int64
	AfterSeq int64
	Step     TurnStep
}

// StepQuery asks for a chat's steps after one of them. After 0, it asks for those of the turn that is running.
type StepQuery struct {
	ChatID string
	After  int64
}

// StepPage answers a StepQuery.
type StepPage struct {
	Steps []StoredStep
	// After is the number that the steps follow, which is never 0.
	After int64
	More  bool
	// LeaseEnd moves on for as long as the running turn's replica is alive.
	LeaseEnd time.Time
}
