package domain

import (
	"encoding/json"
	"time"

	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Draft is what the writer of a fact chooses. Only Text is required.
type Draft struct {
	Statement

	// Importance is DefaultImportance if nil.
	Importance *float64
	Sources    []SourceMessage
	// CreatedAt is now if zero.
	CreatedAt time.Time
}

// NewFact asks to store a fact in any bank. Empty ids come from the caller's binding.
type NewFact struct {
	Draft

	Bank    Bank
	AgentID string
	UserID  string
	Pinned  bool
	// Supersedes is the id of a fact in the same bank that this one replaces, whatever their keys.
	Supersedes string
}

// WriteResult is a stored fact. Repeated means that it was there before.
type WriteResult struct {
	Fact     Fact
	Repeated bool
}

// Patch changes the fields that are set.
type Patch struct {
	ID         string
	Status     Status
	Pinned     *bool
	Importance *float64
	// Details is a JSON Merge Patch.
	Details json.RawMessage
}

// AnyStatus makes a [Query] list the whole history.
const AnyStatus Status = "all"

// Query selects facts, newest first. An empty field matches any.
type Query struct {
	Bank    Bank
	AgentID string
	UserID  string
	Kind    Kind
	Key     string
	// SupersededBy selects the predecessors of a fact.
	SupersededBy string
	// Status is Active if it, SupersededBy and AsOf are all empty.
	Status Status
	// AsOf selects the facts that were active then.
	AsOf  *time.Time
	After *Position
	Limit int
}

// Position is a fact's place in a list.
type Position struct {
	CreatedAt time.Time
	ID        string
}

// Page is a page of facts. Next is nil on the last one.
type Page struct {
	Facts []Fact
	Next  *Position
}

// RetainInput asks, for an agent, to remember something in the own bank.
type RetainInput struct {
	Draft

	Owner access.Owner
}

// ForgetInput asks, for an agent, to delete a fact of the own bank, or to take a message out of memory.
type ForgetInput struct {
	Owner access.Owner
	ID    string
	// AskedIn holds the message that asked for it, if any. It names the fact, and so must not be recalled or become its new source.
	AskedIn []SourceMessage
}

// ForgetResult answers a [ForgetInput].
type ForgetResult struct {
	// Text is what the fact or the message said, without credentials.
	Text string
	// IDs lists every fact that was deleted and every message that left memory.
	IDs []string
}

// MessageAt names a message by its place in a chat.
type MessageAt struct {
	ChatID string
	Seq    int64
}

// BlockQuery asks what a memory block for one agent and user needs to know.
type BlockQuery struct {
	Owner access.Owner
	// Standing is the most directives and open decisions that are wanted.
	Standing int
	// FactIDs and Messages are what a search found, and Terms are those of the messages' texts.
	FactIDs  []string
	Messages []MessageAt
	Terms    gist.Terms
	// NoPinned leaves the pinned facts out.
	NoPinned bool
}

// BlockFacts holds active facts of the four banks that an agent and a user see, without their sources.
type BlockFacts struct {
	// Pinned is oldest first, so that a new pin leaves the start of a prompt unchanged.
	Pinned []Fact
	// Standing holds the unpinned directives and then the open decisions, the most important first,
	// and after them those that the user set.
	Standing []Fact
	// Found holds those of FactIDs that are still active, in no order.
	Found []Fact
	// Retired holds the facts that rested on any of Messages, or have any of Terms.
	Retired []Retired
}

// Retired is a fact that messages may still tell, although it was superseded, rejected, suspended or deleted.
type Retired struct {
	// Source is the queried message that it rested on, or zero.
	Source MessageAt
	// Terms is empty for a fact that was deleted in format version 1.
	Terms gist.Terms
	// Successor holds the terms of the fact that superseded it.
	Successor gist.Terms
	// At is when it ceased to be true. A fact that only lost its sources never did, and has the epoch.
	At time.Time
}

// ExtractedFacts is what extraction found in some messages of one chat.
type ExtractedFacts struct {
	ChatID    string
	Proposals []Proposal
	// Review stores candidates instead of active facts.
	Review bool
	// ThroughSeq is the last message that was read.
	ThroughSeq int64
	// UserID is the author of the messages, if that is not the chat's own user.
	UserID string
	// ReadAtRevision is the chat's revision when its messages were read.
	ReadAtRevision int64
}

// Proposal is an extracted fact. Its sources are in the chat of the [ExtractedFacts], and have their Seq.
type Proposal struct {
	Draft

	// Replaces is the id of a fact that it makes untrue, if any.
	Replaces string
}

// ProposalResult says what became of a proposal.
type ProposalResult string

// The results of a proposal.
const (
	Stored ProposalResult = "stored"
	// Repeated means that the bank already says so.
	Repeated ProposalResult = "repeated"
	// Dismissed means that it was once rejected or deleted.
	Dismissed ProposalResult = "dismissed"
	// Unsourced means that its sources were deleted or cleared.
	Unsourced ProposalResult = "unsourced"
	// Invalid means that it breaks a limit.
	Invalid ProposalResult = "invalid"
)

// KnownFactsQuery asks what the banks of an agent and a user already hold, before extracting more.
type KnownFactsQuery struct {
	Owner access.Owner
	// FactIDs are the facts that a search found related.
	FactIDs []string
	// Recent is how many of the own bank's newest active facts to add, which the index may not have yet.
	Recent int
}
