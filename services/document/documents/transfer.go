package documents

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/doctext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/document/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

const (
	recordType  = "document"
	exportBatch = 100
)

// record is a document in an export. Its JSON names cannot change.
type record struct {
	Type       string          `json:"type"`
	ID         string          `json:"id"`
	AgentID    string          `json:"agentId,omitempty"`
	UserID     string          `json:"userId,omitempty"`
	ExternalID string          `json:"externalId"`
	Title      string          `json:"title,omitempty"`
	FileID     string          `json:"fileId,omitempty"`
	Format     doctext.Format  `json:"format"`
	SHA256     string          `json:"sha256"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	CreatedAt  time.Time       `json:"createdAt"`
	UpdatedAt  time.Time       `json:"updatedAt"`
	Text       string          `json:"text"`
}

// RecordTypes implements chat.DocumentRecords.
func (*Service) RecordTypes() []string { return []string{recordType} }

// ExportRecords implements chat.DocumentRecords. Attachments are left out, since their messages make them again.
func (s *Service) ExportRecords(ctx context.Context, caller access.Caller, filter access.Filter, emit func(json.RawMessage) error) error {
	for query := (domain.Query{Filter: filter, Limit: exportBatch}); ; {
		page, err := s.reader.List(ctx, caller.Tenant, query)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, listed := range page {
			query.AfterID = listed.ID
			found, err := s.reader.Get(ctx, caller, []string{listed.ID}, doctext.MaxBytes)
			if err == nil && len(found) > 0 {
				err = emit(encode(found[0]))
			}
			if err != nil {
				return err
			}
		}
	}
}

func encode(d domain.Document) json.RawMessage {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	// Escaping would make markup six times its size, against the limit on a line.
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(record{ // The metadata was checked when it was stored.
		Type: recordType, ID: d.ID, AgentID: d.Owner.AgentID, UserID: d.Owner.UserID, ExternalID: d.ExternalID, Title: d.Title, FileID: d.FileID,
		Format: d.Format, SHA256: d.SHA256, Metadata: d.Metadata, CreatedAt: d.CreatedAt, UpdatedAt: d.UpdatedAt, Text: d.Text,
	})
	return line.Bytes()
}

// ImportRecord implements chat.DocumentRecords.
func (s *Service) ImportRecord(ctx context.Context, caller access.Caller, line json.RawMessage) (outcome chat.WriteOutcome, err error) {
	var r record
	if err := json.Unmarshal(line, &r); err != nil {
		return outcome, apperr.Field("body", "has a document that is not well formed: %v", err)
	}
	now := time.Now()
	d := domain.Document{
		ID: r.ID, Owner: fact.BankOwner{AgentID: r.AgentID, UserID: r.UserID}, ExternalID: r.ExternalID, Title: r.Title, FileID: r.FileID,
		Format: r.Format, SHA256: r.SHA256, Metadata: r.Metadata, CreatedAt: cmp.Or(r.CreatedAt, now), UpdatedAt: cmp.Or(r.UpdatedAt, now), Text: r.Text,
	}
	_, err = caller.Filter(r.AgentID, r.UserID)
	switch _, isID := domain.Entity.Parse(r.ID); {
	case !isID:
		err = apperr.Field("id", "must be the id of a document")
	case !slices.Contains([]doctext.Format{doctext.Prose, doctext.Code, doctext.HTML, doctext.PDF}, r.Format):
		err = apperr.Field("format", "must be prose, code, html or pdf")
	case strings.TrimSpace(r.Text) == "" || len(r.Text) > doctext.MaxBytes:
		err = apperr.Field("text", "must not be blank, or longer than 10 MiB")
	}
	err = cmp.Or(err, normalize(&d), chat.NormalizeName("sha256", &d.SHA256), chat.NormalizeTime("createdAt", &d.CreatedAt), chat.NormalizeTime("updatedAt", &d.UpdatedAt))
	if err != nil {
		return outcome, err
	}
	defer s.signals.Signal()
	return s.writer.Import(ctx, caller.Tenant, d, sectionsOf(d))
}
