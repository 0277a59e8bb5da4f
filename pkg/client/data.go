package client

import (
	"context"
	"fmt"
	"io"
	"time"
)

// An ErasureStatus is how far an erasure, or one store's part in it, has come.
type ErasureStatus string

// The statuses of an erasure.
const (
	ErasurePending ErasureStatus = "pending"
	ErasureFailed  ErasureStatus = "failed"
	ErasureDone    ErasureStatus = "done"
)

// An Erasure is a request to remove a user's or an agent's data from every store.
type Erasure struct {
	ID        string         `json:"id"`
	Status    ErasureStatus  `json:"status"`
	Stores    []ErasureStore `json:"stores"`
	CreatedAt time.Time      `json:"createdAt"`
	DoneAt    time.Time      `json:"doneAt,omitzero"`
}

// An ErasureStore is one store's part in an [Erasure].
type ErasureStore struct {
	Name   string        `json:"name"`
	Status ErasureStatus `json:"status"`
	Note   string        `json:"note,omitempty"`
}

// Erase starts erasing a user, an agent, or what the two have in common.
// Follow it with [Client.GetErasure].
func (c *Client) Erase(ctx context.Context, whose Owner) (Erasure, error) {
	return call[Erasure](ctx, c, post("/v1/erasures", whose))
}

// GetErasure returns an erasure's progress.
func (c *Client) GetErasure(ctx context.Context, id string) (Erasure, error) {
	return call[Erasure](ctx, c, get("/v1/erasures/{}", nil, id))
}

// Export writes agents, chats, messages, facts, files and documents to w as JSON lines. The zero Owner
// exports all that the key reaches.
func (c *Client) Export(ctx context.Context, whose Owner, w io.Writer) error {
	return c.ExportChats(ctx, whose, nil, w)
}

// ExportChats is [Client.Export] for the chats that have one of up to 200 external ids, without facts, files or documents.
func (c *Client) ExportChats(ctx context.Context, whose Owner, externalIDs []string, w io.Writer) error {
	selection := get("/v1/export", whose.query())
	selection.query["externalId"] = externalIDs
	body, err := c.open(ctx, selection)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if _, err := io.Copy(w, body); err != nil {
		return fmt.Errorf("threadkeep: export: %w", err)
	}
	return nil
}

// An ImportResult says what became of a file's records.
type ImportResult struct {
	Agents    ImportTally `json:"agents"`
	Chats     ImportTally `json:"chats"`
	Messages  ImportTally `json:"messages"`
	Facts     ImportTally `json:"facts"`
	Files     ImportTally `json:"files"`
	Documents ImportTally `json:"documents"`
	// Unknown counts the records of a type that the server does not know.
	Unknown int64 `json:"unknown"`
}

// An ImportTally counts the records of one type.
type ImportTally struct {
	Stored   int64 `json:"stored"`
	Existing int64 `json:"existing"`
	// Deleted were deleted earlier, and are not stored again.
	Deleted int64 `json:"deleted"`
	// Conflicting are stored with another role or content, which was kept.
	Conflicting int64 `json:"conflicting"`
}

// Import stores what [Client.Export] wrote. Repeating it stores nothing twice.
func (c *Client) Import(ctx context.Context, export io.Reader) (ImportResult, error) {
	r := post("/v1/imports", io.NopCloser(export))
	r.contentType = "application/x-ndjson"
	return call[ImportResult](ctx, c, r)
}
