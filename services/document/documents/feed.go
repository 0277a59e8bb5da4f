package documents

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/document/domain"
)

// Source is the chat.SourceReader of documents. A cursor's Seq counts the sections of its Revision that have been read.
type Source struct {
	documents *Service
	log       *slog.Logger
}

// NewSource returns a Source.
func NewSource(documents *Service, log *slog.Logger) *Source {
	return &Source{documents: documents, log: log}
}

// Kind implements chat.SourceReader.
func (*Source) Kind() chat.SourceKind { return chat.SourceDocument }

// Changes implements chat.SourceReader.
func (s *Source) Changes(ctx context.Context, query chat.ChangesQuery) ([]chat.Changes, error) {
	// sectionBytes is about the size of a section.
	const sectionBytes = 800
	ids := make([]string, len(query.Sources))
	for i, source := range query.Sources {
		ids[i] = source.SourceID
	}
	found, err := s.documents.reader.Get(ctx, access.TenantCaller(query.Tenant), ids, 0)
	if err != nil {
		return nil, err
	}
	pages := make([]chat.Changes, len(ids))
	var wanted []domain.SectionRef
	for i, source := range query.Sources {
		at := slices.IndexFunc(found, func(d domain.Document) bool { return d.ID == source.SourceID })
		if at < 0 {
			pages[i] = chat.GoneChanges(chat.SourceDocument, source.SourceID)
			continue
		}
		if found[at].Unread {
			// It stays pending, and does not hold back the chats that came in the same query.
			if err := s.documents.fill(ctx, query.Tenant, &found[at]); err != nil {
				s.log.WarnContext(ctx, "an attached file is not indexed yet", "file", found[at].FileID, "error", err)
				pages[i] = chat.Changes{Source: chat.Source{ID: source.SourceID, Kind: chat.SourceDocument}, Next: source.Cursor, Later: true}
				continue
			}
		}
		var refs []domain.SectionRef
		pages[i], refs = nextPage(found[at], source.Cursor, min(query.MaxItems, query.MaxBytes/sectionBytes+1))
		wanted = append(wanted, refs...)
	}
	// If a document has changed meanwhile its sections are missing here, but then its next page voids this one.
	passages, err := s.documents.reader.Passages(ctx, query.Tenant, wanted)
	for _, p := range passages {
		page := &pages[slices.Index(ids, p.Ref.DocumentID)]
		page.Added = append(page.Added, chat.Item{ID: p.Ref.String(), Text: indexedText(p), CreatedAt: p.Document.UpdatedAt, Metadata: p.Document.Metadata})
	}
	return pages, err
}

// nextPage returns the page after a cursor, and the sections to add to it.
func nextPage(d domain.Document, from chat.Cursor, limit int) (page chat.Changes, refs []domain.SectionRef) {
	page.Source = chat.Source{ID: d.ID, Kind: chat.SourceDocument, AgentID: d.Owner.AgentID, UserID: d.Owner.UserID}
	if from.Revision > d.Revision {
		page.Ahead, page.Next = true, from
		return page, nil
	}
	if from.Revision < d.Revision {
		page.Reset, from.Seq = from.Revision > 0, 0
	}
	end := min(int(from.Seq)+limit, d.Sections)
	page.Next, page.More = chat.Cursor{Revision: d.Revision, Seq: int64(end)}, end < d.Sections
	for number := int(from.Seq); number < end; number++ {
		refs = append(refs, domain.SectionRef{DocumentID: d.ID, Revision: d.Revision, Number: number})
	}
	return page, refs
}

// indexedText says where a section is from, since a question often names the file or the subject that the section does not.
func indexedText(p domain.Passage) string {
	labels := slices.Compact([]string{p.Document.Name(), p.Document.Title})
	if !strings.Contains(p.Section.Text, p.Section.Heading) {
		labels = append(labels, p.Section.Heading)
	}
	return strings.TrimSpace(strings.Join(labels, " ")) + "\n" + p.Section.Text
}
