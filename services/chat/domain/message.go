package domain

import (
	"encoding/json"
	"reflect"
	"time"
)

// Role says who is speaking.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleSystem    Role = "system"
	RoleTool      Role = "tool"
)

// Kind tells what was said from the records that share its log.
type Kind string

// The kinds of message.
const (
	KindMessage Kind = "message"
	KindHandoff Kind = "handoff_context"
	KindSummary Kind = "summary"
	KindFailure Kind = "failure"
	KindEvent   Kind = "event"
)

// AllKinds returns every kind of message.
func AllKinds() []Kind {
	return []Kind{KindMessage, KindHandoff, KindSummary, KindFailure, KindEvent}
}

// Status says whether a reply was finished.
type Status string

// The statuses of a message.
const (
	StatusComplete    Status = "complete"
	StatusInterrupted Status = "interrupted"
	// StatusStreaming marks a reply that its writer is still adding to.
	StatusStreaming Status = "streaming"
	// StatusAwaitingTools marks a reply whose tool calls the caller has yet to answer.
	StatusAwaitingTools Status = "awaiting_tools"
)

// AllStatuses returns every status of a message.
func AllStatuses() []Status {
	return []Status{StatusComplete, StatusInterrupted, StatusStreaming, StatusAwaitingTools}
}

// Usage counts the tokens that a reply cost. Its JSON names, and those of Budget, are stored.
type Usage struct {
	InputTokens  int `json:"inputTokens"`
	OutputTokens int `json:"outputTokens"`
}

// Budget gives the tokens of a reply's prompt by part.
type Budget struct {
	Window  int `json:"window"`
	System  int `json:"system"`
	Pinned  int `json:"pinned"`
	Memory  int `json:"memory"`
	Summary int `json:"summary"`
	History int `json:"history"`
	Tools   int `json:"tools"`
	// Dropped counts the messages that fitted neither the prompt nor a summary.
	Dropped int `json:"dropped,omitempty"`
}

// Recalled names a memory that a reply's model was given. Its JSON names are stored.
type Recalled struct {
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	ChatID string `json:"chatId,omitempty"`
	Seq    int64  `json:"seq,omitempty"`
	Via    string `json:"via"`
	// These place a document's passage.
	FromLine int `json:"fromLine,omitempty"`
	ToLine   int `json:"toLine,omitempty"`
	Page     int `json:"page,omitempty"`
}

// The ways in which a memory reaches a model.
const (
	ViaBlock = "block"
	ViaTool  = "tool"
	ViaPin   = "pin"
)

// Draft is a message before it is stored. Only Role and Content are needed.
type Draft struct {
	Role       Role
	Kind       Kind
	Status     Status
	Name       string
	Content    Content
	ExternalID string
	Metadata   json.RawMessage `json:",omitempty"`
	NoMemory   bool
	Model      string
	Provider   string
	Usage      *Usage
	Budget     *Budget
	Recalled   []Recalled
	TraceID    string
	// ReplyToSeq is the user message that a reply or a failure notice answers.
	ReplyToSeq int64
	// CoversSeq is the last seq that a summary covers: all before it, if zero.
	CoversSeq int64
	CreatedAt time.Time
	AuthorID  string
	// Mentions holds ids of the chat's user and participants.
	Mentions []string
	// ParentSeq is the message that this one follows, or 0 for none. In an append, nil
	// means the head. In a stored message it means the last one before it of the kind KindMessage.
	ParentSeq *int64

	// These two count only in a request. MemoryAsked is true if it said that memory is to hold
	// the message, as a tool's message needs. IfRevision is the Revision that a replace expects.
	MemoryAsked bool
	IfRevision  *int64

	History
}

// History is what has happened to a message since it was stored. Its JSON names are stored.
type History struct {
	// Revision counts its edits.
	Revision int64     `json:"revision,omitempty"`
	EditedAt time.Time `json:"editedAt,omitzero"`
	// Excluded is true if an edit turned its memory off, which also suspends the facts that rest on it.
	Excluded bool      `json:"excluded,omitempty"`
	Feedback *Feedback `json:"feedback,omitempty"`
}

// Indexable reports whether the message is of a sort that memory holds.
// System prompts are not; a hand-off note is, although its role is system.
func (d Draft) Indexable() bool {
	return !d.NoMemory && (d.Kind == KindHandoff || d.Kind == KindMessage && d.Role != RoleSystem)
}

// HiddenFromUser reports whether a restricted key must not see the message: a system
// message, an event, or a summary, which may retell either.
func (d Draft) HiddenFromUser() bool {
	return d.Kind == KindEvent || d.Kind == KindSummary || d.Kind == KindMessage && d.Role == RoleSystem
}

// Size counts the bytes of a message that its writer can make many. It is never less than a store's own count.
func (d Draft) Size() int {
	size := len(d.Content.Text) + len(d.Metadata)
	rest := Draft{Content: d.Content, Model: d.Model, Provider: d.Provider, Usage: d.Usage, Budget: d.Budget, AuthorID: d.AuthorID, Mentions: d.Mentions, History: d.History}
	rest.Content.Text, rest.Recalled = "", d.Recalled
	if !reflect.ValueOf(rest).IsZero() {
		// Strings and numbers always encode.
		encoded, _ := json.Marshal(rest)
		size += len(encoded)
	}
	return size
}

// Message is an entry in a chat's log.
type Message struct {
	ID     string
	ChatID string
	Seq    int64
	Draft
	// OffBranch is true if the message is not on its chat's current branch.
	OffBranch bool
	// SiblingSeqs lists the alternatives to a message that has any, itself included.
	SiblingSeqs []int64
	// TraceURL is made from TraceID on reading. A bound caller sees neither.
	TraceURL string
}

// MessageRef names a message.
type MessageRef struct {
	ChatID    string
	MessageID string
}

// Append adds messages to a chat, all or none.
type Append struct {
	ChatID string
	Drafts []Draft
	// ReadAtRevision guards text that was derived from the chat, such as a
	// summary. Set it to the chat's Revision when the sources were read: the
	// append fails with ErrSourcesDeleted if a message was deleted, lost text or left the branch since.
	ReadAtRevision int64
	// Replace edits a stored message to match a draft with its external id, where that would be a conflict.
	Replace bool
	// InTurn is set by the turn that the chat is busy with, which alone may then start a branch.
	InTurn bool
	// ByUser is true if a restricted key has chosen the parents, though another caller appends.
	ByUser bool
}

// WriteOutcome says what became of a draft.
type WriteOutcome string

// The outcomes of appending a draft.
const (
	// Stored means that the draft is a new message.
	Stored WriteOutcome = "stored"
	// Repeated means that its external id was already stored.
	Repeated WriteOutcome = "repeated"
	// Replaced means that the message with its external id was edited to match it.
	Replaced WriteOutcome = "replaced"
	// Deleted means that its external id belonged to a message that was deleted.
	Deleted WriteOutcome = "deleted"
	// Conflicting is Repeated with another role or content. An import counts it; an append fails.
	Conflicting WriteOutcome = "conflicting"
)

// Appended answers one draft. If it is Deleted, Message holds only the ids and the seq.
type Appended struct {
	Message Message
	Outcome WriteOutcome
}

// MessageQuery selects a page of a chat's messages. Zero values set no bound.
type MessageQuery struct {
	ChatID    string
	Ascending bool
	AfterSeq  int64
	BeforeSeq int64
	// Kinds is message and handoff_context if empty.
	Kinds []Kind
	// Role is any if empty.
	Role Role
	// ExternalID picks the message that has it, and ReplyToSeq the answers to that message.
	ExternalID string
	ReplyToSeq int64
	// AllBranches, Window and Instructions are as in a Selection.
	AllBranches  bool
	Window       bool
	Instructions bool
	Limit        int
	// MaxBytes and FirstChars are as in a Selection. No page is without a limit in bytes.
	MaxBytes   int
	FirstChars int
}

// MessagePage is a page of messages, and their chat as it was at that moment.
type MessagePage struct {
	Chat     Chat
	Messages []Message
	More     bool
}

// Window names a message and how many neighbours to read on each side of it.
type Window struct {
	ChatID  string
	Seq     int64
	Context int
	// FirstChars, if set, cuts each text to that length.
	FirstChars int
	// Events also reads the events that the index holds.
	Events bool
}

// Excerpt answers a Window with messages that memory may return, oldest first.
// It is empty if the message itself is not one of those, or is out of reach.
type Excerpt struct {
	AgentID  string
	UserID   string
	Messages []Message
}
