// Package dtos holds the wire shapes of the file routes.
package dtos

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"strconv"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/file/domain"
)

// File is an upload.
type File struct {
	ID        string    `json:"id"`
	AgentID   string    `json:"agentId"`
	UserID    string    `json:"userId"`
	Name      string    `json:"name"`
	MediaType string    `json:"mediaType" doc:"An image's or a PDF's comes from its bytes."`
	Size      int64     `json:"size"`
	SHA256    string    `json:"sha256" doc:"In hex."`
	NoText    string    `json:"noText,omitempty" doc:"Why the file has no text. It is set once a turn, a document or the index has looked for some."`
	CreatedAt time.Time `json:"createdAt"`
}

// FromFile maps a file to the wire.
func FromFile(f domain.File) File {
	return File{
		ID: f.ID, AgentID: f.AgentID, UserID: f.UserID, Name: f.Name, MediaType: f.MediaType, Size: f.Size, SHA256: f.SHA256,
		NoText: f.NoText, CreatedAt: f.CreatedAt,
	}
}

// FilePath names one file.
type FilePath struct {
	ID string `path:"id"`
}

// FileForm describes the form of an upload.
type FileForm struct {
	File    string `json:"file" format:"binary" doc:"At most 50 MiB."`
	AgentID string `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Required unless the key is bound to an agent."`
	UserID  string `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"The key's user, or else default."`
}

// maxFormBytes is the room for a form's other fields and its framing.
const maxFormBytes = 64 << 10

var errBadForm = apperr.New(apperr.Malformed, "MALFORMED_FORM", "The body must be a whole multipart/form-data form.")

// ToUpload reads a form up to its file. The fields may come in any order.
func ToUpload(body *httpapi.StreamedBody) (domain.Upload, error) {
	if length, _ := strconv.ParseInt(body.Header("Content-Length"), 10, 64); length > domain.MaxBytes+maxFormBytes {
		return domain.Upload{}, domain.ErrTooLarge
	}
	_, parameters, _ := mime.ParseMediaType(body.Header("Content-Type"))
	f := &form{parts: multipart.NewReader(io.LimitReader(body, domain.MaxBytes+maxFormBytes), parameters["boundary"])}
	if err := f.advance(); err != nil {
		return domain.Upload{}, err
	}
	if f.file == nil {
		return domain.Upload{}, apperr.Field("file", "is required")
	}
	return domain.Upload{Name: f.file.FileName(), MediaType: f.file.Header.Get("Content-Type"), Content: f, Whose: func() (access.Filter, error) {
		err := f.advance()
		return f.whose, err
	}}, nil
}

type form struct {
	parts *multipart.Reader
	file  *multipart.Part
	whose access.Filter
}

// advance reads fields as far as the file, or the end.
func (f *form) advance() error {
	for {
		part, err := f.parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A form that is cut short gives a wrapped EOF.
			return nil
		} else if err != nil {
			return formError(err)
		}
		field := map[string]*string{"agentId": &f.whose.AgentID, "userId": &f.whose.UserID}[part.FormName()]
		switch {
		case part.FormName() == "file" && f.file == nil:
			f.file = part
			return nil
		case field == nil || *field != "":
			return apperr.Field("body", "may hold only file, agentId and userId, each once")
		}
		value, err := io.ReadAll(io.LimitReader(part, maxFormBytes))
		if *field = cleantext.String(string(value)); err != nil {
			return formError(err)
		} else if *field == "" {
			return apperr.Field(part.FormName(), "must not be empty")
		}
	}
}

// Read implements io.Reader for the file.
func (f *form) Read(into []byte) (int, error) {
	n, err := f.file.Read(into)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, formError(err)
}

func formError(err error) error {
	if known, ok := errors.AsType[*apperr.Error](err); ok {
		return known
	}
	return errBadForm
}
