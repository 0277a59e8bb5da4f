// Package domain holds the types of the chat store: chats, their logs of messages, and the records
// through which other slices learn of changes.
package domain

import (
	"encoding/json"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Chat is one conversation between an agent and a user.
type Chat struct {
	ID         string
	AgentID    string
	UserID     string
	ExternalID string
	Title      string
	Metadata   json.RawMessage `json:",omitempty"`
	// Memory is false if nothing in the chat may be indexed or become a fact.
	Memory bool
	// MessageCount counts the messages of every kind that are not deleted.
	MessageCount int64
	CreatedAt    time.Time
	UpdatedAt    time.Time
	// ArchivedAt is zero unless the messages are in object storage.
	ArchivedAt time.Time
	ActiveTurn *ActiveTurn
	// SourceChatID is the chat that this one was handed off from, for as long as it has its note.
	SourceChatID string
	// DeletedByUser is true if a restricted key has deleted the chat, and the operator's entries are all that is left.
	DeletedByUser bool

	// HeadSeq is the message that ends the current branch, or 0 for none.
	HeadSeq int64
	// WindowAfterSeq is the message after which prompts start.
	WindowAfterSeq int64
	// WindowMovedSeq is what LastSeq was when the window last moved.
	WindowMovedSeq int64
	// Branched is true if a message has ever left the current branch.
	Branched bool
	// HeadBehind is true if the head may not be the newest message.
	HeadBehind bool
	// MovedByUser is true if a restricted key has moved the head or the window. That must
	// not rid it of the operator's system messages, so from then on prompts hold all of them.
	MovedByUser bool

	// TitleSeq is the message that the title was made from, if it was.
	TitleSeq int64
	// LastSeq is the highest seq ever given out.
	LastSeq int64
	// ClearedSeq is the last seq that memory was told to forget.
	ClearedSeq int64
	// Revision rises with every change to the log or to what memory may hold of it.
	Revision int64
	// ResetRevision is the last revision that voided all that was indexed before it.
	ResetRevision int64
}

// Owner returns the agent and user to whom the chat belongs.
func (c Chat) Owner() access.Owner {
	return access.Owner{AgentID: c.AgentID, UserID: c.UserID}
}

// Archived reports whether the chat's messages are in object storage.
func (c Chat) Archived() bool { return !c.ArchivedAt.IsZero() }

// Recalls reports whether memory may index, return or learn from a message of this chat.
func (c Chat) Recalls(m Message) bool {
	return c.Memory && m.Seq > c.ClearedSeq && !m.OffBranch && m.Indexable()
}

// IndexesEvent reports whether the message is an event that a search for events may return.
func (c Chat) IndexesEvent(m Message) bool {
	return c.Memory && m.Seq > c.ClearedSeq && !m.OffBranch && !m.NoMemory && m.Kind == KindEvent
}

// HeadingQuery picks chats by their ids, or else those of an owner by their metadata.
type HeadingQuery struct {
	ChatIDs []string
	Owner   access.Filter
	// Containing lists JSON objects. The answer has every chat whose metadata contains one, and perhaps a few more.
	Containing []string
}

// Heading is what a search needs to know of a chat.
type Heading struct {
	ID, AgentID, UserID, Title string
	Metadata                   json.RawMessage `json:",omitempty"`
}

// ActiveTurn describes the turn that is running in a chat.
type ActiveTurn struct {
	ExternalID string
	StartedAt  time.Time
}

// ChatRef names a chat.
type ChatRef struct{ ChatID string }

// NewChat asks for a chat. An empty AgentID or UserID comes from the caller's binding.
type NewChat struct {
	AgentID    string
	UserID     string
	ExternalID string
	Title      string
	Metadata   json.RawMessage `json:",omitempty"`
	NoMemory   bool
	// CreatedAt is now if zero.
	CreatedAt time.Time
}

// OpenedChat answers NewChat. Created is false if the external id already had a chat.
type OpenedChat struct {
	Chat    Chat
	Created bool
}

// ChatQuery selects chats, most recently active first. An empty id means any.
type ChatQuery struct {
	AgentID    string
	UserID     string
	ExternalID string
	// Restricted leaves out the chats that their user has deleted. The service sets it.
	Restricted bool
	// After is the Next of the previous page.
	After *ChatPosition
	Limit int
}

// ChatPosition is a place in a list of chats.
type ChatPosition struct {
	UpdatedAt time.Time `json:"t"`
	ID        string    `json:"i"`
}

// ChatPage is a page of chats. Next is nil at the end.
type ChatPage struct {
	Chats []Chat
	Next  *ChatPosition
}

// ChatPatch changes a chat. A nil field is left alone.
type ChatPatch struct {
	ChatID string
	// Title removes the title if it points to "".
	Title *string
	// Metadata is a JSON Merge Patch of the metadata; JSON null removes all of it.
	Metadata json.RawMessage `json:",omitempty"`
	Memory   *bool
	// HeadSeq switches to the newest leaf under that message.
	HeadSeq        *int64
	WindowAfterSeq *int64
}

// DerivedTitle is a title made from a message. It is given only to an untitled
// chat, and is removed again when that message is deleted.
type DerivedTitle struct {
	ChatID  string
	Title   string
	FromSeq int64
}

// Scope is an agent and a user that have data. A shared bank of facts leaves one or both empty.
type Scope struct {
	AgentID  string
	UserID   string
	Chats    int64
	Messages int64
}

// ScopeQuery selects scopes, ordered by agent and then user.
type ScopeQuery struct {
	AgentID string
	UserID  string
	After   *access.Owner
	Limit   int
}

// ScopePage is a page of scopes. Next is nil at the end.
type ScopePage struct {
	Scopes []Scope
	Next   *access.Owner
}

// Handoff asks to continue a chat with another agent: HANDOFF_AGENT_ID, if TargetAgentID is empty.
type Handoff struct {
	ChatID        string
	TargetAgentID string
}

// HandoffNote is the first message of a new chat, and where it came from.
type HandoffNote struct {
	Draft Draft
	// Source is the chat as it was when the Quoted messages were read. They are in the order of their seqs.
	Source Chat
	Quoted []Message
}
