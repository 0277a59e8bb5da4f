// Package domain holds the types, limits, errors and gateway interfaces of uploaded files.
package domain

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/internal/entityid"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Entity starts a file's id.
const Entity entityid.Entity = "file"

// The limits of a file.
const (
	MaxBytes     = 50 << 20
	MaxNameChars = 256
)

// The errors of the slice.
var (
	ErrNotFound = apperr.New(apperr.NotFound, "FILE_NOT_FOUND", "No such file.")
	ErrTooLarge = apperr.New(apperr.TooLarge, "FILE_TOO_LARGE", "The file is larger than 50 MiB.")
)

// File is an upload. It lives as long as a message or a document holds it, or for a day if none does.
// Exports have its JSON names.
type File struct {
	ID        string `json:"id"`
	AgentID   string `json:"agentId"`
	UserID    string `json:"userId"`
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	Size      int64  `json:"size"`
	// SHA256 is in hex.
	SHA256    string    `json:"sha256"`
	CreatedAt time.Time `json:"createdAt"`
	// NoText says why the file has no text, once something has looked for it.
	NoText string `json:"noText,omitempty"`
	// Key is where the bucket has its bytes.
	Key string `json:"-"`
}

// Owner returns whose file it is.
func (f File) Owner() access.Owner { return access.Owner{AgentID: f.AgentID, UserID: f.UserID} }

// Format returns how the file's text is read.
func (f File) Format() doctext.Format { return doctext.FormatOf(f.Name, f.MediaType) }

// IsImage reports whether the file is an image of a type that models read.
func (f File) IsImage() bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, f.MediaType)
}

// Upload is a file as it arrives.
type Upload struct {
	Name, MediaType string
	Content         io.Reader
	// Whose is called after Content has been read, since a form may name the owner last.
	Whose func() (access.Filter, error)
}

// ContentQuery asks for files as a model is shown them: those that Owner uploaded, or that a chat holds.
type ContentQuery struct {
	Owner  access.Owner
	ChatID string
	IDs    []string
	// MaxChars bounds each text. With zero the files are only looked up.
	MaxChars int
}

// Content is a file as a model is shown it: as an image, as text, or with NoText.
type Content struct {
	File
	// ImageURL is a data URL.
	ImageURL string
	Text     string
	// Cut is true if Text is only the start.
	Cut bool
}

// IFileStore keeps the records of files. Deleting one leaves its bytes to the archive's sweep.
type IFileStore interface {
	// Reserve records where a file's bytes will go, so that they are swept if it is never finished.
	// It reports false if the id is taken, or was that of a deleted file.
	Reserve(ctx context.Context, tenant access.Tenant, file File) (bool, error)
	Finish(ctx context.Context, tenant access.Tenant, file File) error
	// Get returns a file that the caller owns, or that a message or a document which it can read holds.
	Get(ctx context.Context, caller access.Caller, id string) (File, error)
	Select(ctx context.Context, tenant access.Tenant, query ContentQuery) ([]File, error)
	// List returns, in order of their ids, the next files that the filter's owners, or their chats or documents, have.
	List(ctx context.Context, caller access.Caller, filter access.Filter, afterID string, limit int) ([]File, error)
	Delete(ctx context.Context, tenant access.Tenant, id string) error
	// Text returns the start of a file's text, or nil if it has not been read.
	Text(ctx context.Context, tenant access.Tenant, id string, maxChars int) (*string, error)
	SetText(ctx context.Context, tenant access.Tenant, id, text, noText string) error
	DropExpired(ctx context.Context) error
}

// IObjectStore is the bucket.
type IObjectStore interface {
	// Write stores all of content, or nothing. An error of content comes back as it is.
	Write(ctx context.Context, key string, content io.Reader) error
	Read(ctx context.Context, key string) (io.ReadCloser, error)
	Delete(ctx context.Context, key string) error
}
