// Package dtos holds the wire shapes of the document routes.
package dtos

import (
	"encoding/json"
	"time"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chatdtos "github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/document/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// Document is a text that memory holds.
type Document struct {
	ID         string          `json:"id"`
	Bank       fact.Bank       `json:"bank,omitempty" enum:"own,agent,user,tenant" doc:"Absent for a file that is attached in a chat."`
	AgentID    string          `json:"agentId,omitempty" doc:"Absent in a bank that all agents share."`
	UserID     string          `json:"userId,omitempty" doc:"Absent if several users share it."`
	ChatID     string          `json:"chatId,omitempty" doc:"The chat in which the file is attached."`
	ExternalID string          `json:"externalId"`
	Title      string          `json:"title,omitempty"`
	FileID     string          `json:"fileId,omitempty"`
	Size       int64           `json:"size" doc:"Of its text, in bytes."`
	SHA256     string          `json:"sha256" doc:"Of the text as it was sent, or of the file, in hex."`
	Revision   int64           `json:"revision" doc:"1, and one more for each change."`
	Metadata   chatdtos.Object `json:"metadata,omitempty"`
	Text       string          `json:"text,omitempty" doc:"Only when one document is read. A form feed stands between a PDF's pages."`
	CreatedAt  time.Time       `json:"createdAt"`
	UpdatedAt  time.Time       `json:"updatedAt"`
}

// FromDocument maps a document to the wire.
func FromDocument(d domain.Document) Document {
	return Document{
		ID: d.ID, Bank: d.Bank(), AgentID: d.Owner.AgentID, UserID: d.UserID(), ChatID: d.ChatID, ExternalID: d.ExternalID, Title: d.Title, FileID: d.FileID,
		Size: d.Size, SHA256: d.SHA256, Revision: d.Revision, Metadata: chatdtos.Object(d.Metadata), Text: d.Text, CreatedAt: d.CreatedAt, UpdatedAt: d.UpdatedAt,
	}
}

// PutDocument asks to store a document. It has text or a fileId.
type PutDocument struct {
	ExternalID string          `json:"externalId" minLength:"1" maxLength:"1024" doc:"Replaces the bank's document that has it. An extension such as .md, .go or .html says how text is read."`
	Bank       fact.Bank       `json:"bank,omitempty" enum:"own,agent,user,tenant" default:"own" doc:"As for a fact."`
	AgentID    string          `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Required for the banks own and agent, unless the key is bound to an agent."`
	UserID     string          `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"The key's user, or else default."`
	Title      string          `json:"title,omitempty" maxLength:"1024"`
	Text       string          `json:"text,omitempty" doc:"At most 10 MiB."`
	MediaType  string          `json:"mediaType,omitempty" enum:"text/markdown,text/html" doc:"Of text, if externalId does not say."`
	FileID     string          `json:"fileId,omitempty" minLength:"1" maxLength:"256" doc:"An upload: text, Markdown, HTML, source code or a PDF."`
	Metadata   chatdtos.Object `json:"metadata,omitempty" doc:"A search can filter on it."`
}

// ToDomain maps the request to the domain.
func (p PutDocument) ToDomain() domain.NewDocument {
	return domain.NewDocument{
		Bank: p.Bank, AgentID: p.AgentID, UserID: p.UserID, ExternalID: p.ExternalID, Title: p.Title,
		Text: p.Text, MediaType: p.MediaType, FileID: p.FileID, Metadata: json.RawMessage(p.Metadata),
	}
}

// WrittenDocument answers PutDocument, with the status 201 or 200.
type WrittenDocument struct {
	Status int
	Body   Document
}

// ListDocuments asks for a page of documents.
type ListDocuments struct {
	chatdtos.OwnerFilter
	httpapi.PageQuery
	Bank       fact.Bank `query:"bank" enum:"own,agent,user,tenant" doc:"An id that this sort of bank does not have is ignored."`
	ExternalID string    `query:"externalId" minLength:"1" maxLength:"1024"`
}

// ToDomain maps the request to the domain.
func (l ListDocuments) ToDomain() (domain.Query, error) {
	query := domain.Query{Filter: access.Filter(l.OwnerFilter), Bank: l.Bank, ExternalID: l.ExternalID, Limit: l.Limit}
	after, err := httpapi.Position[string](l.PageQuery)
	if after != nil {
		query.AfterID = *after
	}
	return query, err
}

// DocumentPath names one document.
type DocumentPath struct {
	ID string `path:"id"`
}
