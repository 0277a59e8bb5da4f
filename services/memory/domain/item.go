// Package domain holds the types, limits, errors and gateway interfaces of long-term memory.
package domain

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/scrub"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// Kind says what an item is.
type Kind string

// The kinds of item that memory holds.
const (
	KindMessage Kind = "message"
	KindFact    Kind = "fact"
	// KindDocument is a section of a document, or of a file in a chat.
	KindDocument Kind = "document"
	// KindEvent is an entry in a chat that only a search for events finds.
	KindEvent Kind = "event"
)

// Source is a chat, a bank of facts or a document: the unit that is indexed and has a cursor.
type Source struct {
	ID string
	// Kind is the kind of the source's items, a chat's events apart.
	Kind Kind
	// AgentID and UserID never change. A bank leaves empty the side on which it is shared.
	AgentID string
	UserID  string
}

// Item is a message or a fact. The text under one id never changes.
type Item struct {
	Kind Kind   `json:"kind"`
	ID   string `json:"id"`
	// Text is scrubbed of credentials. It may be blank, or as long as 1 MiB.
	Text      string    `json:"text"`
	CreatedAt time.Time `json:"createdAt"`

	// The next six are set only for a message or an event.
	ChatID     string          `json:"chatId,omitempty"`
	Seq        int64           `json:"seq,omitempty"`
	ExternalID string          `json:"externalId,omitempty"`
	Role       string          `json:"role,omitempty"`
	Name       string          `json:"name,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`

	// Importance, from 0 to 1, and Entities are set only for a fact. They are
	// ranking signals, and a hit need not carry them.
	Importance float64  `json:"importance,omitempty"`
	Entities   []string `json:"entities,omitempty"`

	// Tags are those of the metadata before it was scrubbed. An index keeps only their hashes.
	Tags []Tag `json:"-"`
}

// Cursor is how far the index has read a source. Only the chat store gives it
// meaning; a gateway stores it and compares it for equality. Zero is the start.
type Cursor struct {
	Revision int64
	Seq      int64
}

// Change moves one source from one cursor to the next. What it takes away is
// applied before what it adds, and taking away what is absent is no error.
type Change struct {
	// Source needs its agent and user only for a change that adds items or starts at the zero cursor, unless it is Gone.
	Source   Source
	From, To Cursor

	// Gone drops every item and leaves a tombstone that holds the source's id
	// and cursor, and nothing of its agent or user.
	Gone bool
	// Reset drops every item; the source lives on. With nothing Added it may give the source another user, as may a change from the zero cursor.
	Reset bool
	// Removed holds the ids of items to drop.
	Removed []string
	// Added holds items in the source's order. One whose id is already indexed replaces it.
	Added []Item
}

// OwnerFilter is whose memory is read. An empty AgentID or UserID means any.
type OwnerFilter struct {
	Tenant  access.Tenant
	AgentID string
	UserID  string
	// SharedChats holds the ids of the chats that are shared with UserID. Each is indexed under a user of its own.
	SharedChats []string
}

// Users returns UserID, and after it the users that stand for its shared chats.
func (f OwnerFilter) Users() []string {
	users := []string{f.UserID}
	for _, id := range f.SharedChats {
		users = append(users, access.ReservedUserPrefix+id)
	}
	return users
}

// Covers reports whether the scope sees a source of its tenant. A bank that is
// shared by an agent's users, or by a user's agents, is seen only by a scope
// that names that agent or user, or that names nobody.
func (f OwnerFilter) Covers(source Source) bool {
	switch {
	case f.AgentID == "" && f.UserID == "", source.AgentID == "" && source.UserID == "":
		return true
	case source.UserID == "":
		return source.AgentID == f.AgentID
	case source.AgentID == "":
		return source.UserID == f.UserID
	default:
		return (f.AgentID == "" || f.AgentID == source.AgentID) && (f.UserID == "" || slices.Contains(f.Users(), source.UserID))
	}
}

// Scrubbed is the item without credentials. Every item passes through it on its way in from the chat store.
func (i Item) Scrubbed() Item {
	i.Text, i.Name = scrub.Credentials(i.Text), scrub.Credentials(i.Name)
	i.Metadata = ScrubbedMetadata(i.Metadata)
	return i
}

// KindOf returns the kind of the items in a source.
func KindOf(sourceID string) Kind {
	if strings.HasPrefix(sourceID, string(chat.SourceChat)+"-") {
		return KindMessage
	}
	if strings.HasPrefix(sourceID, string(chat.SourceDocument)+"-") {
		return KindDocument
	}
	return KindFact
}

// Feed is the filter as the change feed knows it.
func (f OwnerFilter) Feed(generation Generation) chat.FeedScope {
	return chat.FeedScope{Tenant: f.Tenant, GenerationID: generation.ID, AgentID: f.AgentID, UserID: f.UserID}
}
