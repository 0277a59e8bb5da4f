// Package files stores uploads, and gives them back as bytes, as text, or as a model is shown them.
package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"mime"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/doctext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/file/domain"
)

const (
	anyBytes    = "application/octet-stream"
	undoTimeout = 10 * time.Second
)

// Service stores and reads files.
type Service struct {
	store   domain.IFileStore
	objects domain.IObjectStore
}

// NewService returns a Service.
func NewService(store domain.IFileStore, objects domain.IObjectStore) *Service {
	return &Service{store: store, objects: objects}
}

// Upload streams a file to the bucket.
func (s *Service) Upload(ctx context.Context, caller access.Caller, in domain.Upload) (domain.File, error) {
	file := domain.File{ID: domain.Entity.New(), Name: in.Name, MediaType: in.MediaType, CreatedAt: time.Now().UTC().Truncate(time.Microsecond)}
	_, err := s.write(ctx, caller.Tenant, &file, in.Content, func() error {
		named, err := in.Whose()
		if err != nil {
			return err
		}
		owner, err := caller.Owner(named.AgentID, named.UserID)
		file.AgentID, file.UserID = owner.AgentID, owner.UserID
		return err
	})
	return file, err
}

// write stores a file's bytes, fills in what they tell, and lets complete do the rest or refuse.
// It reports false, and reads nothing, if the id is not new.
func (s *Service) write(ctx context.Context, tenant access.Tenant, file *domain.File, content io.Reader, complete func() error) (bool, error) {
	if file.Name = cleantext.String(file.Name); utf8.RuneCountInString(file.Name) > domain.MaxNameChars {
		return false, apperr.Field("file", "must have a name of at most %d characters", domain.MaxNameChars)
	}
	// The key is not made from the id, which an import can bring back while the sweep still has the old bytes to delete.
	file.Key = string(tenant) + "/files/" + rand.Text()
	if isNew, err := s.store.Reserve(ctx, tenant, *file); !isNew {
		return false, err
	}
	measured := &measuredReader{source: content, sum: sha256.New()}
	buffered := bufio.NewReader(measured)
	start, _ := buffered.Peek(doctext.HeadBytes) // A failure comes again below.
	file.MediaType = mediaTypeOf(file.Name, file.MediaType, start)
	err := s.objects.Write(ctx, file.Key, buffered)
	if err == nil {
		file.Size, file.SHA256 = measured.size, hex.EncodeToString(measured.sum.Sum(nil))
		if err = complete(); err == nil {
			err = s.store.Finish(ctx, tenant, *file)
		}
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		// If this fails too, the file expires.
		_ = s.store.Delete(ctx, tenant, file.ID)
	}
	return true, err
}

// measuredReader counts and hashes what it reads. It fails past the limit, and goes on failing.
type measuredReader struct {
	source io.Reader
	sum    hash.Hash
	size   int64
	err    error
}

func (r *measuredReader) Read(into []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.source.Read(into)
		r.sum.Write(into[:n])
	}
	if r.size += int64(n); r.size > domain.MaxBytes {
		r.err = domain.ErrTooLarge
	}
	return n, r.err
}

// mediaTypeOf believes the sender, except about the types that go to a model or a parser as what they claim to be.
func mediaTypeOf(name, declared string, start []byte) string {
	if doctext.IsPDF(name, start) {
		return "application/pdf"
	}
	claimed, _, _ := mime.ParseMediaType(declared)
	seen, _, _ := mime.ParseMediaType(http.DetectContentType(start))
	// Much that is no page starts with a tag or a comment, and a bitmap's signature is only the letters BM.
	if seen == "text/html" || seen == "image/bmp" && bytes.IndexByte(start, 0) < 0 {
		seen = "text/plain"
	}
	isImage := func(mediaType string) bool { return domain.File{MediaType: mediaType}.IsImage() }
	if isImage(seen) || isImage(claimed) || claimed == anyBytes || len(claimed) > domain.MaxNameChars {
		return seen
	}
	return cmp.Or(claimed, seen)
}

// Get returns a file that the caller may read.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string) (domain.File, error) {
	return s.store.Get(ctx, caller, id)
}

// Open is Get with the file's bytes, which the caller must close.
func (s *Service) Open(ctx context.Context, caller access.Caller, id string) (domain.File, io.ReadCloser, error) {
	file, err := s.store.Get(ctx, caller, id)
	if err != nil {
		return file, nil, err
	}
	content, err := s.open(ctx, caller.Tenant, file)
	return file, content, err
}

// open tells a file that has just been deleted from a bucket that has lost one.
func (s *Service) open(ctx context.Context, tenant access.Tenant, file domain.File) (io.ReadCloser, error) {
	content, err := s.objects.Read(ctx, file.Key)
	if err != nil {
		if _, gone := s.store.Get(ctx, access.TenantCaller(tenant), file.ID); errors.Is(gone, domain.ErrNotFound) {
			return nil, gone
		}
	}
	return content, err
}

// Delete deletes a file, whatever holds it. Messages keep its id, and documents their text.
func (s *Service) Delete(ctx context.Context, caller access.Caller, id string) error {
	file, err := s.store.Get(ctx, caller, id)
	if err != nil {
		return err
	}
	if !caller.Reaches(file.Owner()) {
		return access.ErrForbidden.Saying("This key may read the file, but not delete it.")
	}
	return s.store.Delete(ctx, caller.Tenant, id)
}
