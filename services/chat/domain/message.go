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
)

// Content is what a message says. Its JSON names, and those of Usage and Budget,
// are stored in the database and in files, so they cannot change.
type Content struct {
	Text        string       `json:"text"`
	ToolRefs    []ToolRef    `json:"toolRefs,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

// ToolRef names a tool call. Its arguments and result are in the trace only.
type ToolRef struct {
	CallID string `json:"callId"`
	Name   string `json:"name"`
	Status string `json:"status"`
}

// Attachment points to a file, which is never fetched.
type Attachment struct {
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	URL       string `json:"url"`
	Size      *int64 `json:"size,omitempty"`
}

// Usage counts the tokens that a reply cost.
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
	TraceID    string
	// ReplyToSeq is the user message that a reply or a failure notice answers.
	ReplyToSeq int64
	// CoversSeq is the last seq that a summary covers: all before it, if zero.
	CoversSeq int64
	CreatedAt time.Time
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
	rest := Draft{Content: Content{ToolRefs: d.Content.ToolRefs, Attachments: d.Content.Attachments}}
	rest.Model, rest.Provider, rest.Usage, rest.Budget = d.Model, d.Provider, d.Usage, d.Budget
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
	// append fails with ErrSourcesDeleted if a message was deleted since.
	ReadAtRevision int64
}

// WriteOutcome says what became of a draft.
type WriteOutcome string

// The outcomes of appending a draft.
const (
	// Stored means that the draft is a new message.
	Stored WriteOutcome = "stored"
	// Repeated means that its external id was already stored.
	Repeated WriteOutcome = "repeated"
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
	Limit      int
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
}

// Excerpt answers a Window with messages that memory may return, oldest first.
// It is empty if the message itself is not one of those, or is out of reach.
type Excerpt struct {
	AgentID  string
	UserID   string
	Messages []Message
}
