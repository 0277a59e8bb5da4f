// Package domain holds the types, limits, errors and gateway interfaces of documents.
package domain

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/internal/entityid"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

// Entity starts a document's id.
const Entity = entityid.Entity(chat.SourceDocument)

// MaxNameChars bounds an external id, which may be a path, and a title.
const MaxNameChars = 1024

// The errors of the slice.
var (
	ErrNotFound   = apperr.New(apperr.NotFound, "DOCUMENT_NOT_FOUND", "No such document.")
	ErrAttachment = apperr.New(apperr.Conflict, "DOCUMENT_IS_ATTACHMENT", "This document is a file in a chat. Delete the file or its message.")
)

// Document is a text that memory holds in a bank, section by section. A file that is attached to
// a message is one too, for as long as memory holds that message.
type Document struct {
	ID string
	// Owner of an attachment is its chat's MemoryOwner.
	Owner fact.BankOwner
	// ChatID is set only for an attachment, whose ExternalID is its file's id.
	ChatID     string
	ExternalID string
	Title      string
	FileID     string
	Format     doctext.Format
	// SHA256 is that of the text as it was sent, or of the file, in hex.
	SHA256   string
	Metadata json.RawMessage `json:",omitempty"`
	// Size is that of the text in bytes. Unread is true for an attachment whose file has not been read yet.
	Size                 int64
	Unread               bool
	Sections             int
	Revision             int64
	CreatedAt, UpdatedAt time.Time
	// Text is set only where a method says so.
	Text string
}

// Name is what to call the document: its external id, or an attachment's file name.
func (d Document) Name() string {
	if d.ChatID != "" {
		return d.Title
	}
	return d.ExternalID
}

// Bank returns the sort of the document's bank. An attachment is in none.
func (d Document) Bank() fact.Bank {
	if d.ChatID != "" {
		return ""
	}
	return d.Owner.Bank()
}

// UserID is the user of the document's bank, or "" if it is shared by several.
func (d Document) UserID() string {
	if strings.HasPrefix(d.Owner.UserID, access.ReservedUserPrefix) {
		return ""
	}
	return d.Owner.UserID
}

// NewDocument asks to store a document, in place of the one with its external id. It has Text or a FileID.
type NewDocument struct {
	Bank              fact.Bank
	AgentID, UserID   string
	ExternalID, Title string
	Text, FileID      string
	MediaType         string
	Metadata          json.RawMessage
}

// Query asks for a page of documents, in order of their ids. It never has attachments.
type Query struct {
	Filter access.Filter
	// Bank, if set, keeps to one sort of bank, and ignores an id in Filter that this sort does not have.
	Bank       fact.Bank
	ExternalID string
	AfterID    string
	Limit      int
}

// TextQuery asks for documents with their text as a prompt may hold it: scrubbed of credentials.
type TextQuery struct {
	IDs []string
	// MaxChars bounds each text. Size tells whether there is more.
	MaxChars int
}

// SectionRef names a section of one revision of a document, counting from 0.
type SectionRef struct {
	DocumentID string
	Revision   int64
	Number     int
}

// String is the section's id in the index.
func (r SectionRef) String() string {
	return fmt.Sprintf("%s.%d.%d", r.DocumentID, r.Revision, r.Number)
}

// ParseSectionRef is the reverse of String. Any other id gives a reference to nothing.
func ParseSectionRef(id string) (ref SectionRef) {
	ref.DocumentID, id, _ = strings.Cut(id, ".")
	_, _ = fmt.Sscanf(id, "%d.%d", &ref.Revision, &ref.Number)
	return ref
}

// Passage is a section with its document. The section is scrubbed of credentials.
type Passage struct {
	Ref      SectionRef
	Document Document
	Section  doctext.Section
}

// IDocumentReader reads documents.
type IDocumentReader interface {
	// Get returns those of some documents that a search of the caller's could find, each with the start of its Text.
	Get(ctx context.Context, caller access.Caller, ids []string, maxChars int) ([]Document, error)
	List(ctx context.Context, tenant access.Tenant, query Query) ([]Document, error)
	// AttachmentIDs returns some of the documents that a file is as an attachment, starting with a certain chat's.
	AttachmentIDs(ctx context.Context, tenant access.Tenant, chatID, fileID string) ([]string, error)
	// Count counts the documents in the banks that a search of the filter's scope sees.
	Count(ctx context.Context, tenant access.Tenant, filter access.Filter) (int64, error)
	// Passages leaves out the sections whose document has been replaced or deleted.
	Passages(ctx context.Context, tenant access.Tenant, refs []SectionRef) ([]Passage, error)
}

// IDocumentWriter changes documents, and queues each change for the index in the same commit.
type IDocumentWriter interface {
	// Put stores a document and its sections, or replaces the one with its external id. It fails with file.ErrNotFound if its file has gone.
	Put(ctx context.Context, tenant access.Tenant, document Document, sections []doctext.Section) (Document, error)
	// Import is Put for a document that keeps its dates, and replaces none.
	Import(ctx context.Context, tenant access.Tenant, document Document, sections []doctext.Section) (chat.WriteOutcome, error)
	// Fill gives an unread attachment its text and format.
	Fill(ctx context.Context, tenant access.Tenant, document Document, sections []doctext.Section) error
	Delete(ctx context.Context, tenant access.Tenant, id string) error
}

// IFileReader reads uploads.
type IFileReader interface {
	Get(ctx context.Context, caller access.Caller, id string) (file.File, error)
	Text(ctx context.Context, caller access.Caller, id string) (file.Content, error)
}
