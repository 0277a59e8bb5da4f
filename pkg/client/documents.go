package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// A Document is a text that memory holds. A file that is attached in a chat is one too, with a ChatID and no Bank.
type Document struct {
	ID         string `json:"id"`
	Bank       Bank   `json:"bank,omitempty"`
	AgentID    string `json:"agentId,omitempty"`
	UserID     string `json:"userId,omitempty"`
	ChatID     string `json:"chatId,omitempty"`
	ExternalID string `json:"externalId"`
	Title      string `json:"title,omitempty"`
	FileID     string `json:"fileId,omitempty"`
	Size       int64  `json:"size"`
	// SHA256 is that of the text as it was sent, or of the file, in hex.
	SHA256   string          `json:"sha256"`
	Revision int64           `json:"revision"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	// Text is set only by [Client.GetDocument].
	Text      string    `json:"text,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// A NewDocument has Text or a FileID. The extension of ExternalID, or else MediaType, says how Text is read.
type NewDocument struct {
	ExternalID string          `json:"externalId"`
	Bank       Bank            `json:"bank,omitempty"`
	AgentID    string          `json:"agentId,omitempty"`
	UserID     string          `json:"userId,omitempty"`
	Title      string          `json:"title,omitempty"`
	Text       string          `json:"text,omitempty"`
	MediaType  string          `json:"mediaType,omitempty"`
	FileID     string          `json:"fileId,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
}

// Lines is a range of a document's lines, counted from 1.
type Lines struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// A DocumentQuery selects documents. Name a shared Bank to list it.
type DocumentQuery struct {
	AgentID    string
	UserID     string
	Bank       Bank
	ExternalID string
	Limit      int
	Cursor     string
}

// PutDocument stores a document, in place of the one in its bank that has its ExternalID.
func (c *Client) PutDocument(ctx context.Context, document NewDocument) (Document, error) {
	return call[Document](ctx, c, post("/v1/documents", document))
}

// GetDocument returns a document with its text.
func (c *Client) GetDocument(ctx context.Context, id string) (Document, error) {
	return call[Document](ctx, c, get("/v1/documents/{}", nil, id))
}

// ListDocuments returns one page of documents, oldest first.
func (c *Client) ListDocuments(ctx context.Context, q DocumentQuery) (Page[Document], error) {
	return call[Page[Document]](ctx, c, get("/v1/documents", query{
		"agentId": q.AgentID, "userId": q.UserID, "bank": string(q.Bank), "externalId": q.ExternalID, "limit": number(q.Limit), "cursor": q.Cursor,
	}))
}

// Documents iterates over every page of [Client.ListDocuments].
func (c *Client) Documents(ctx context.Context, q DocumentQuery) iter.Seq2[Document, error] {
	return paginate(q.Cursor, func(cursor string) (Page[Document], error) {
		q.Cursor = cursor
		return c.ListDocuments(ctx, q)
	})
}

// DeleteDocument deletes a document. No search finds it afterwards.
func (c *Client) DeleteDocument(ctx context.Context, id string) error {
	return c.exec(ctx, remove("/v1/documents/{}", id))
}
