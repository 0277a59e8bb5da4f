package domain

import (
	"crypto/sha256"
	"encoding/json"
	"time"
)

// The export format is one JSON record a line: a header, each chat followed by
// its messages, then facts, then an end. Archive objects are in it too. Files
// are kept for years, so a field may be added here but never renamed.
const (
	FormatName    = "threadkeep"
	FormatVersion = 2

	RecordHeader  = "header"
	RecordChat    = "chat"
	RecordMessage = "message"
	RecordDeleted = "deletedMessage"
	// RecordStored stands for a message that the chat has already, so that a later record can follow it. No export has one.
	RecordStored = "storedMessage"
	// RecordAuthored is a message that an export's user wrote in someone else's chat. Only that chat's own export can bring it back.
	RecordAuthored = "authoredMessage"
	RecordEnd      = "end"
)

// MarkerRecord is the header or the end of a file.
type MarkerRecord struct {
	Type    string `json:"type"`
	Format  string `json:"format,omitempty"`
	Version int    `json:"version,omitempty"`
}

// Header returns the first record of a file.
func Header() MarkerRecord {
	return MarkerRecord{Type: RecordHeader, Format: FormatName, Version: FormatVersion}
}

// OriginHash stands for a record's id, or is nil if it has none. Each installation mints ids of its own, so an
// export gives the hash of a record's first id too. No external id holds a NUL, so the two never share a hash.
func OriginHash(id string) []byte {
	if id == "" {
		return nil
	}
	sum := sha256.Sum256([]byte("\x00" + id))
	return sum[:]
}

// ChatRecord is a chat in a file. An import knows it by its owner and its external id, or else its origin or its id.
type ChatRecord struct {
	Type          string          `json:"type"`
	ID            string          `json:"id,omitempty"`
	AgentID       string          `json:"agentId"`
	UserID        string          `json:"userId"`
	ExternalID    string          `json:"externalId,omitempty"`
	Title         string          `json:"title,omitempty"`
	TitleSeq      int64           `json:"titleSeq,omitempty"`
	Metadata      json.RawMessage `json:"metadata,omitempty"`
	Memory        *bool           `json:"memory,omitempty"`
	ClearedSeq    int64           `json:"clearedSeq,omitempty"`
	Handoff       *HandoffSource  `json:"handoff,omitempty"`
	CreatedAt     time.Time       `json:"createdAt,omitzero"`
	UpdatedAt     time.Time       `json:"updatedAt,omitzero"`
	OriginHash    []byte          `json:"originHash,omitempty"`
	DeletedByUser bool            `json:"deletedByUser,omitempty"`
	// HeadSeq is set if the chat's messages form a tree, and is the seq in this file that ends its current branch.
	HeadSeq        *int64 `json:"headSeq,omitempty"`
	WindowAfterSeq int64  `json:"windowAfterSeq,omitempty"`
	WindowMovedSeq int64  `json:"windowMovedSeq,omitempty"`
	MovedByUser    bool   `json:"movedByUser,omitempty"`

	Participants []Participant `json:"participants,omitempty"`
}

// HandoffSource names the messages that a chat's hand-off note quotes.
type HandoffSource struct {
	ChatID string  `json:"chatId"`
	Seqs   []int64 `json:"seqs"`
	// These name them in any installation. A hash is that of the external id, or else of the origin.
	AgentID       string   `json:"agentId,omitempty"`
	ChatHash      []byte   `json:"chatHash,omitempty"`
	MessageHashes [][]byte `json:"messageHashes,omitempty"`
}

// Record returns the chat as a file holds it.
func (c Chat) Record() ChatRecord {
	var head *int64
	if c.Branched {
		head = &c.HeadSeq
	}
	return ChatRecord{
		Type: RecordChat, ID: c.ID, AgentID: c.AgentID, UserID: c.UserID, ExternalID: c.ExternalID, Title: c.Title, TitleSeq: c.TitleSeq,
		Metadata: c.Metadata, Memory: &c.Memory, ClearedSeq: c.ClearedSeq, CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt,
		DeletedByUser: c.DeletedByUser, HeadSeq: head, WindowAfterSeq: c.WindowAfterSeq, WindowMovedSeq: c.WindowMovedSeq, MovedByUser: c.MovedByUser,
	}
}

// MessageRecord is a message in a file. It belongs to the chat before it, in
// which an import knows it by its external id, its origin or its id.
type MessageRecord struct {
	Type       string          `json:"type"`
	ID         string          `json:"id,omitempty"`
	ChatID     string          `json:"chatId,omitempty"`
	Seq        int64           `json:"seq,omitempty"`
	Role       Role            `json:"role"`
	Kind       Kind            `json:"kind,omitempty"`
	Status     Status          `json:"status,omitempty"`
	Name       string          `json:"name,omitempty"`
	Content    *Content        `json:"content"`
	ExternalID string          `json:"externalId,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	Memory     *bool           `json:"memory,omitempty"`
	Model      string          `json:"model,omitempty"`
	Provider   string          `json:"provider,omitempty"`
	Usage      *Usage          `json:"usage,omitempty"`
	Budget     *Budget         `json:"budget,omitempty"`
	Recalled   []Recalled      `json:"recalled,omitempty"`
	ReplyToSeq int64           `json:"replyToSeq,omitempty"`
	CoversSeq  int64           `json:"coversSeq,omitempty"`
	TraceID    string          `json:"traceId,omitempty"`
	CreatedAt  time.Time       `json:"createdAt,omitzero"`
	OriginHash []byte          `json:"originHash,omitempty"`
	AuthorID   string          `json:"authorId,omitempty"`
	Mentions   []string        `json:"mentions,omitempty"`
	// ParentSeq is the seq in this file that it follows, or 0 for none. By default that is the last record of the kind "message".
	ParentSeq *int64 `json:"parentSeq,omitempty"`
	// These two spare a reader of the archive the whole tree. An import ignores them.
	OffBranch   bool    `json:"offBranch,omitempty"`
	SiblingSeqs []int64 `json:"siblingSeqs,omitempty"`

	History
}

// Record returns the message as a file holds it.
func (m Message) Record() MessageRecord {
	return MessageRecord{
		Type: RecordMessage, ID: m.ID, ChatID: m.ChatID, Seq: m.Seq, Role: m.Role, Kind: m.Kind, Status: m.Status, Name: m.Name,
		Content: &m.Content, ExternalID: m.ExternalID, Metadata: m.Metadata, Memory: new(!m.NoMemory), Model: m.Model, Provider: m.Provider,
		Usage: m.Usage, Budget: m.Budget, ReplyToSeq: m.ReplyToSeq, CoversSeq: m.CoversSeq, TraceID: m.TraceID, CreatedAt: m.CreatedAt,
		AuthorID: m.AuthorID, Mentions: m.Mentions, ParentSeq: m.ParentSeq, OffBranch: m.OffBranch, SiblingSeqs: m.SiblingSeqs, History: m.History, Recalled: m.Recalled,
	}
}

// Message is the reverse of Message.Record.
func (r MessageRecord) Message() Message {
	m := Message{ID: r.ID, ChatID: r.ChatID, Seq: r.Seq, OffBranch: r.OffBranch, SiblingSeqs: r.SiblingSeqs, Draft: Draft{
		Role: r.Role, Kind: r.Kind, Status: r.Status, Name: r.Name, ExternalID: r.ExternalID, Metadata: r.Metadata,
		NoMemory: r.Memory != nil && !*r.Memory, Model: r.Model, Provider: r.Provider, Usage: r.Usage, Budget: r.Budget,
		ReplyToSeq: r.ReplyToSeq, CoversSeq: r.CoversSeq, TraceID: r.TraceID, CreatedAt: r.CreatedAt,
		AuthorID: r.AuthorID, Mentions: r.Mentions, ParentSeq: r.ParentSeq, History: r.History, Recalled: r.Recalled,
	}}
	if r.Content != nil {
		m.Content = *r.Content
	}
	return m
}

// DeletedRecord stands in a file for a deleted message, so that no import brings it back.
type DeletedRecord struct {
	Type   string `json:"type"`
	ID     string `json:"id"`
	ChatID string `json:"chatId"`
	Seq    int64  `json:"seq"`
	// ExternalHash is the SHA-256 of its external id, if it had one.
	ExternalHash []byte `json:"externalHash,omitempty"`
	OriginHash   []byte `json:"originHash,omitempty"`
}

// RecordPins is the type of a [PinsRecord].
const RecordPins = "pins"

// PinsRecord holds a chat's pins by their ids in the file. It comes after all that it names.
type PinsRecord struct {
	Type   string      `json:"type"`
	ChatID string      `json:"chatId"`
	Pins   []PinRecord `json:"pins"`
}

// PinRecord names a message, or a fact or a document with its bank.
type PinRecord struct {
	ID         string `json:"id"`
	AgentID    string `json:"agentId,omitempty"`
	UserID     string `json:"userId,omitempty"`
	ExternalID string `json:"externalId,omitempty"`
}
