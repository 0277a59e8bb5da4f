// Package documents stores documents, and gives their sections to the index and to searches.
package documents

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/internal/shorten"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/document/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

// Service stores and reads documents.
type Service struct {
	reader  domain.IDocumentReader
	writer  domain.IDocumentWriter
	files   domain.IFileReader
	signals chat.ISignalGateway
}

// NewService returns a Service.
func NewService(reader domain.IDocumentReader, writer domain.IDocumentWriter, files domain.IFileReader, signals chat.ISignalGateway) *Service {
	return &Service{reader: reader, writer: writer, files: files, signals: signals}
}

// Put stores a document, and reports whether its external id is new. If nothing has changed, it writes nothing.
func (s *Service) Put(ctx context.Context, caller access.Caller, in domain.NewDocument) (_ domain.Document, created bool, _ error) {
	owner, err := fact.WritableBank(caller, in.Bank, in.AgentID, in.UserID)
	if err != nil {
		return domain.Document{}, false, err
	}
	d := domain.Document{ID: domain.Entity.New(), Owner: owner, ExternalID: in.ExternalID, Title: in.Title, FileID: in.FileID, Metadata: in.Metadata}
	if err := cmp.Or(normalize(&d), s.identify(ctx, caller, &d, in)); err != nil {
		return d, false, err
	}
	known, err := s.reader.List(ctx, caller.Tenant, domain.Query{Filter: access.Filter(owner), Bank: owner.Bank(), ExternalID: d.ExternalID, Limit: 1})
	if err != nil {
		return d, false, err
	}
	if len(known) > 0 && isUnchanged(known[0], d) {
		return known[0], false, nil
	}
	if d.FileID == "" {
		d.Text, err = doctext.Extract(ctx, d.Format, strings.NewReader(in.Text))
	} else {
		var content file.Content
		content, err = s.files.Text(ctx, caller, d.FileID)
		d.Text = content.Text
	}
	if err != nil {
		return d, false, err
	}
	defer s.signals.Signal()
	stored, err := s.writer.Put(ctx, caller.Tenant, d, sectionsOf(d))
	return stored, stored.Revision == 1, err
}

// isUnchanged lets a second upload of the same bytes go unheld, unless the document has lost its own file.
func isUnchanged(known, d domain.Document) bool {
	return known.SHA256 == d.SHA256 && known.Format == d.Format && known.Title == d.Title && jsonobject.Equal(known.Metadata, d.Metadata) &&
		(known.FileID != "" || d.FileID == "")
}

func normalize(d *domain.Document) error {
	if d.ExternalID, d.Title = cleantext.String(d.ExternalID), cleantext.String(d.Title); d.ExternalID == "" {
		return apperr.Field("externalId", "is required")
	}
	return cmp.Or(
		chat.CheckLength("externalId", d.ExternalID, domain.MaxNameChars), chat.CheckLength("title", d.Title, domain.MaxNameChars),
		jsonobject.Normalize("metadata", &d.Metadata),
	)
}

// identify gives a document the hash and the format of its content, without parsing that.
func (s *Service) identify(ctx context.Context, caller access.Caller, d *domain.Document, in domain.NewDocument) error {
	switch {
	case (in.Text == "") == (in.FileID == ""):
		return apperr.Field("text", "or fileId is required, but not both")
	case len(in.Text) > doctext.MaxBytes:
		return doctext.ErrTooLarge
	case in.Text != "":
		d.SHA256, d.Format = fmt.Sprintf("%x", sha256.Sum256([]byte(in.Text))), doctext.FormatOf(in.ExternalID, in.MediaType)
		return nil
	}
	// Only its owner's key may have a document hold a file. A reader could otherwise keep it after leaving a chat.
	upload, err := s.files.Get(ctx, caller, in.FileID)
	if errors.Is(err, file.ErrNotFound) || err == nil && !caller.Reaches(upload.Owner()) {
		return apperr.Field("fileId", "names no file of this key's")
	}
	d.SHA256, d.Format = upload.SHA256, upload.Format()
	return err
}

// sectionsOf scrubs before it cuts, since half a credential is no longer recognised as one.
func sectionsOf(d domain.Document) []doctext.Section {
	return doctext.Split(d.Format, scrub.CredentialsKeepingLines(d.Text))
}

// Get returns a document with its text as it was stored.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string) (domain.Document, error) {
	found, err := s.read(ctx, caller, []string{id}, doctext.MaxBytes)
	if err != nil || len(found) == 0 {
		return domain.Document{}, cmp.Or[error](err, domain.ErrNotFound)
	}
	return found[0], nil
}

// Texts returns those of some documents that the caller sees, in any order, with their titles and texts scrubbed.
func (s *Service) Texts(ctx context.Context, caller access.Caller, in domain.TextQuery) ([]domain.Document, error) {
	// This much more is read, to find the end of a credential that starts before the cut.
	const margin = 16 << 10
	found, err := s.read(ctx, caller, in.IDs, min(in.MaxChars, doctext.MaxBytes)+margin)
	for i := range found {
		found[i] = scrubbed(found[i])
		found[i].Text = shorten.Start(scrub.Credentials(found[i].Text), in.MaxChars)
	}
	return found, err
}

func scrubbed(d domain.Document) domain.Document {
	d.ExternalID, d.Title = scrub.Credentials(d.ExternalID), scrub.Credentials(d.Title)
	d.Metadata, _ = scrub.JSON(d.Metadata)
	return d
}

// read is the reader's Get, after it has filled the attachments that were unread.
func (s *Service) read(ctx context.Context, caller access.Caller, ids []string, maxChars int) ([]domain.Document, error) {
	found, err := s.reader.Get(ctx, caller, ids, maxChars)
	filled := false
	for _, d := range found {
		if !d.Unread {
			continue
		}
		if err := s.fill(ctx, caller.Tenant, &d); err != nil {
			return nil, err
		}
		filled = true
	}
	if !filled {
		return found, err
	}
	return s.reader.Get(ctx, caller, ids, maxChars)
}

// fill reads an attachment's file. One without text gets no sections, and the file keeps the reason.
func (s *Service) fill(ctx context.Context, tenant access.Tenant, d *domain.Document) error {
	content, err := s.files.Text(ctx, access.TenantCaller(tenant), d.FileID)
	if err != nil && !errors.Is(err, doctext.ErrNoText) && !errors.Is(err, file.ErrNotFound) {
		return err
	}
	d.Text, d.Format = content.Text, content.Format()
	sections := sectionsOf(*d)
	d.Sections = len(sections)
	return s.writer.Fill(ctx, tenant, *d, sections)
}

// List returns a page of documents, and where the next starts if there is one.
func (s *Service) List(ctx context.Context, caller access.Caller, in domain.Query) (page []domain.Document, next *string, err error) {
	if in.Filter, err = caller.Filter(in.Filter.AgentID, in.Filter.UserID); err != nil {
		return nil, nil, err
	}
	limit := chat.PageSize(in.Limit)
	in.Limit = limit + 1
	if page, err = s.reader.List(ctx, caller.Tenant, in); len(page) > limit {
		return page[:limit], &page[limit-1].ID, err
	}
	return page, nil, err
}

// Delete deletes a document. No search finds it afterwards.
func (s *Service) Delete(ctx context.Context, caller access.Caller, id string) error {
	switch found, err := s.reader.Get(ctx, caller, []string{id}, 0); {
	case err != nil || len(found) == 0:
		return cmp.Or[error](err, domain.ErrNotFound)
	case found[0].ChatID != "":
		return domain.ErrAttachment
	case !found[0].Owner.Inside(caller):
		return fact.ErrSharedBank
	}
	defer s.signals.Signal()
	return s.writer.Delete(ctx, caller.Tenant, id)
}

// Count counts the documents in the banks that a search sees.
func (s *Service) Count(ctx context.Context, caller access.Caller, in access.Filter) (int64, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return 0, err
	}
	return s.reader.Count(ctx, caller.Tenant, filter)
}

// Passages returns, scrubbed, those of a search's sections that are still current. The search has checked the caller's reach.
func (s *Service) Passages(ctx context.Context, caller access.Caller, refs []domain.SectionRef) ([]domain.Passage, error) {
	passages, err := s.reader.Passages(ctx, caller.Tenant, refs)
	for i := range passages {
		passages[i].Document = scrubbed(passages[i].Document)
	}
	return passages, err
}
