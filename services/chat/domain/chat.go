// Package domain holds the types of the chat store: chats, their logs of messages, and the records
// through which other slices learn of changes.
package domain

import (
	"cmp"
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

	// Shared is true while the chat has participants. Role is then that of the user for whom it was read, if any.
	Shared bool
	Role   ParticipantRole

	// Pins holds the ids of what is in each prompt.
	Pins []string `json:",omitempty"`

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
	// Pins replaces the chat's, unless it is nil. They must have been checked.
	Pins []string
}

// The limits of a chat's pins.
const (
	MaxPins        = 50
	MaxPinnedChars = 32_000
)

// Pin is a pinned message, fact or document as it is now.
type Pin struct {
	// Kind is the prefix of ID.
	Kind string
	ID   string
	// Seq is a message's.
	Seq int64
	// Owner is the bank of a fact or a document, and ExternalID a document's.
	Owner      access.Owner
	ExternalID string
	// Label says who wrote it, or gives its title.
	Label string
	Text  string
}

// DerivedTitle is a title made from a message. It is given only to an untitled
// chat, and is removed again when that message is deleted.
type DerivedTitle struct {
	ChatID  string
	Title   string
	FromSeq int64
	// ReadAtRevision is the chat's revision from before the message was read. If that has lost text since, the title is dropped.
	ReadAtRevision int64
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

// ParticipantRole says what a user may do in a shared chat.
type ParticipantRole string

// The roles. Only the first two can be given.
const (
	Member ParticipantRole = "member"
	Viewer ParticipantRole = "viewer"
	Owner  ParticipantRole = "owner"
)

// Participant is a user with whom a chat is shared. Its JSON names are stored.
type Participant struct {
	UserID  string          `json:"userId"`
	Role    ParticipantRole `json:"role"`
	AddedAt time.Time       `json:"addedAt,omitzero"`
}

// Right is what a change of a chat needs of a user.
type Right int

// The rights. The zero value is the strictest.
const (
	// Manage is for the chat's own user, Write for members too, and Read for all participants.
	Manage Right = iota
	Write
	Read
)

// Permit fails unless the user for whom the chat was read has a right.
func (c Chat) Permit(right Right) error {
	switch {
	case c.Role == "" || c.Role == Owner || right == Read || right == Write && c.Role == Member:
		return nil
	case right == Write:
		return access.ErrForbidden.Saying("A viewer of a chat may only read it.")
	default:
		return access.ErrForbidden.Saying("Only the chat's own user may do that.")
	}
}

// AuthorOf returns the user who wrote a message, or "" if it is not a user's.
func (c Chat) AuthorOf(m Draft) string {
	if m.Role != RoleUser {
		return ""
	}
	return cmp.Or(m.AuthorID, c.UserID)
}

// SpeakerOf returns the name under which memory holds a message. In a shared chat, "the user" could be anyone.
func (c Chat) SpeakerOf(m Draft) string {
	if c.Shared {
		return cmp.Or(m.Name, c.AuthorOf(m))
	}
	return m.Name
}

// MemoryOwner returns whose memory holds the chat, and is recalled in its turns. For a shared
// chat that is a user who has nothing else, so its prompts can hold nobody's private memory.
func (c Chat) MemoryOwner() access.Owner {
	if c.Shared {
		return access.Owner{AgentID: c.AgentID, UserID: access.ReservedUserPrefix + c.ID}
	}
	return c.Owner()
}

// ActingAs returns a caller with the rights of another, who in a shared chat acts for someone else than the chat's user.
func (c Chat) ActingAs(caller access.Caller, owner access.Owner) access.Caller {
	if !c.Shared {
		return caller
	}
	return access.Caller{Tenant: caller.Tenant, AgentID: owner.AgentID, UserID: owner.UserID, Trusted: !caller.Restricted()}
}

// MentionQuery selects the messages that mention a user, newest first.
type MentionQuery struct {
	AgentID string
	UserID  string
	// Since keeps the messages that are later than it.
	Since time.Time
	// After is the Next of the previous page.
	After *Mention
	Limit int
}

// Mention names a message that mentions a user.
type Mention struct {
	CreatedAt time.Time `json:"t"`
	ChatID    string    `json:"c"`
	Seq       int64     `json:"s"`
}

// MentionPage is a page of messages. Next is nil at the end.
type MentionPage struct {
	Messages []Message
	Next     *Mention
}
