package search

import (
	"context"
	"slices"
	"strings"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	document "github.com/threadkeep/threadkeep/services/document/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// withPassages gives each hit in a document its whole section and its place, which the index does not keep.
// It drops those whose document has changed since the index was read.
func (s *Service) withPassages(ctx context.Context, caller access.Caller, hits []domain.Hit) ([]domain.Hit, error) {
	var refs []document.SectionRef
	for _, hit := range hits {
		if hit.Kind == domain.KindDocument {
			refs = append(refs, document.ParseSectionRef(hit.ID))
		}
	}
	if len(refs) == 0 {
		return hits, nil
	}
	passages, err := s.documents.Passages(ctx, caller, refs)
	for _, p := range passages {
		hit, d := &hits[slices.IndexFunc(hits, func(h domain.Hit) bool { return h.ID == p.Ref.String() })], p.Document
		hit.Text, hit.Truncated, hit.ExternalID = strings.Trim(p.Section.Text, "\r\n"), false, d.ExternalID
		hit.AgentID, hit.UserID, hit.Bank = d.Owner.AgentID, d.UserID(), string(d.Bank())
		if hit.Place = (domain.Place{DocumentID: d.ID, FileID: d.FileID, Title: d.Title, Page: p.Section.Page}); hit.Page == 0 {
			hit.Lines = &domain.Lines{From: p.Section.FirstLine, To: p.Section.LastLine}
		}
	}
	return slices.DeleteFunc(hits, func(h domain.Hit) bool { return h.Kind == domain.KindDocument && h.DocumentID == "" }), err
}
