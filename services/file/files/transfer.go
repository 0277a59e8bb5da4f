package files

import (
	"context"
	"errors"
	"io"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/file/domain"
)

const exportBatch = 100

// Export emits, with its bytes, each file of the filter's owners and of their chats and documents.
func (s *Service) Export(ctx context.Context, caller access.Caller, filter access.Filter, emit func(domain.File, io.Reader) error) error {
	for after := ""; ; {
		files, err := s.store.List(ctx, caller, filter, after, exportBatch)
		if err != nil || len(files) == 0 {
			return err
		}
		for _, file := range files {
			after, file.NoText = file.ID, ""
			content, err := s.open(ctx, caller.Tenant, file)
			if err == nil {
				err = errors.Join(emit(file, content), content.Close())
			}
			if err != nil && !errors.Is(err, domain.ErrNotFound) {
				return err
			}
		}
	}
}

// Import stores an exported file under its own id, which messages name. It reports whether the file
// is new. If not, it returns ErrNotFound for one that was deleted here.
func (s *Service) Import(ctx context.Context, caller access.Caller, record domain.File, content io.Reader) (bool, error) {
	owner, err := caller.Owner(record.AgentID, record.UserID)
	if err != nil {
		return false, err
	}
	if _, ok := domain.Entity.Parse(record.ID); !ok {
		return false, apperr.Field("id", "must be the id of a file")
	}
	file := domain.File{ID: record.ID, AgentID: owner.AgentID, UserID: owner.UserID, Name: record.Name, MediaType: record.MediaType, CreatedAt: record.CreatedAt}
	isNew, err := s.write(ctx, caller.Tenant, &file, content, func() error {
		if file.SHA256 != record.SHA256 {
			return apperr.Field("sha256", "does not match the file's data")
		}
		return nil
	})
	if !isNew && err == nil {
		_, err = s.store.Get(ctx, caller, file.ID)
	}
	return isNew, err
}
