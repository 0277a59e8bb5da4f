// Package postgres keeps documents and their sections in the chat database.
package postgres

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/document/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

// columnsSQL lists what scanDocument takes of document d.
const columnsSQL = `
	'document-' || d.id, d.agent_id, d.user_id, coalesce('chat-' || d.chat_id, ''), d.external_id, d.title, coalesce('file-' || d.file_id, ''),
	d.format, d.sha256, d.metadata, coalesce(octet_length(d.text), 0), d.text IS NULL, d.sections, d.revision, d.created_at, d.updated_at`

// Gateway implements domain.IDocumentReader and domain.IDocumentWriter.
type Gateway struct{ db *postgres.DB }

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB) *Gateway { return &Gateway{db: db} }

// key is nil, which no row has, for a malformed id.
func key(id string) uuid.UUID {
	parsed, _ := domain.Entity.Parse(id)
	return parsed
}

// scanDocument scans columnsSQL, and then more.
func scanDocument(row pgx.Row, d *domain.Document, more ...any) error {
	err := row.Scan(append([]any{
		&d.ID, &d.Owner.AgentID, &d.Owner.UserID, &d.ChatID, &d.ExternalID, &d.Title, &d.FileID,
		&d.Format, &d.SHA256, (*[]byte)(&d.Metadata), &d.Size, &d.Unread, &d.Sections, &d.Revision, &d.CreatedAt, &d.UpdatedAt,
	}, more...)...)
	d.CreatedAt, d.UpdatedAt = d.CreatedAt.UTC(), d.UpdatedAt.UTC()
	return err
}

// Get implements domain.IDocumentReader.
func (g *Gateway) Get(ctx context.Context, caller access.Caller, ids []string, maxChars int) ([]domain.Document, error) {
	const sql = `
		SELECT ` + columnsSQL + `, coalesce(substr(d.text, 1, $5), '') FROM document d
		WHERE tenant = $1 AND id = ANY ($2) AND ($3 = '' OR agent_id IN ('', $3))
		  AND ($4 = '' OR user_id IN ('', $4)
		       OR EXISTS (SELECT FROM participant WHERE tenant = $1 AND chat_id = d.chat_id AND user_id = $4 AND role <> 'none'))`
	keys := make([]uuid.UUID, len(ids))
	for i, id := range ids {
		keys[i] = key(id)
	}
	return postgres.Collect(ctx, g.db, string(caller.Tenant), func(row pgx.CollectableRow) (d domain.Document, err error) {
		err = scanDocument(row, &d, &d.Text)
		return d, err
	}, sql, caller.Tenant, keys, caller.AgentID, caller.UserID, maxChars)
}

// List implements domain.IDocumentReader.
func (g *Gateway) List(ctx context.Context, tenant access.Tenant, query domain.Query) ([]domain.Document, error) {
	side := func(column, id string, inBank bool) string {
		switch {
		case query.Bank != "" && !inBank:
			return ` AND ` + column + ` = ''`
		case id != "":
			return ` AND ` + column + ` = @` + column
		case query.Bank != "":
			return ` AND ` + column + ` <> ''`
		}
		return ""
	}
	sql := `SELECT ` + columnsSQL + ` FROM document d WHERE tenant = @tenant` +
		side("agent_id", query.Filter.AgentID, query.Bank.HasAgent()) + side("user_id", query.Filter.UserID, query.Bank.HasUser())
	if query.ExternalID == "" {
		sql += ` AND chat_id IS NULL AND id > @after ORDER BY id LIMIT @limit`
	} else {
		// Comparing text keeps the planner on the index of external ids.
		sql += ` AND external_hash = @hash AND id::text > @after::uuid::text ORDER BY id::text LIMIT @limit`
	}
	return postgres.Collect(ctx, g.db, string(tenant), func(row pgx.CollectableRow) (d domain.Document, err error) {
		err = scanDocument(row, &d)
		return d, err
	}, sql, pgx.NamedArgs{
		"tenant": tenant, "agent_id": query.Filter.AgentID, "user_id": query.Filter.UserID, "hash": hash(query.ExternalID),
		"after": key(query.AfterID), "limit": query.Limit,
	})
}

// AttachmentIDs implements domain.IDocumentReader.
func (g *Gateway) AttachmentIDs(ctx context.Context, tenant access.Tenant, chatID, fileID string) ([]string, error) {
	const sql = `
		SELECT 'document-' || id FROM document WHERE tenant = $1 AND file_id = $2 AND chat_id IS NOT NULL
		ORDER BY 'chat-' || chat_id <> $3 LIMIT 20`
	fileKey, _ := file.Entity.Parse(fileID)
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[string], sql, tenant, fileKey, chatID)
}

// Count implements domain.IDocumentReader.
func (g *Gateway) Count(ctx context.Context, tenant access.Tenant, filter access.Filter) (count int64, err error) {
	const sql = `
		SELECT count(*) FROM document WHERE tenant = $1 AND chat_id IS NULL AND CASE
			WHEN $2 <> '' AND $3 <> '' THEN agent_id IN ($2, '') AND user_id IN ($3, '')
			ELSE $2 IN ('', agent_id) AND $3 IN ('', user_id) OR agent_id = '' AND user_id = '' END`
	batch := g.db.Batch(string(tenant))
	batch.Queue(sql, tenant, filter.AgentID, filter.UserID).Query(postgres.Optional(new(bool), &count))
	err = batch.Send(ctx)
	return count, err
}

// Passages implements domain.IDocumentReader.
func (g *Gateway) Passages(ctx context.Context, tenant access.Tenant, refs []domain.SectionRef) ([]domain.Passage, error) {
	const sql = `
		SELECT ` + columnsSQL + `, s.number, s.heading, s.text, s.first_line, s.last_line, s.page
		FROM unnest($2::uuid[], $3::bigint[], $4::integer[]) WITH ORDINALITY AS wanted (id, revision, number, place),
		     LATERAL (SELECT * FROM document WHERE tenant = $1 AND id = wanted.id AND revision = wanted.revision OFFSET 0) d,
		     LATERAL (SELECT * FROM document_section WHERE tenant = $1 AND document_id = d.id AND number = wanted.number OFFSET 0) s
		ORDER BY place`
	ids, revisions, numbers := make([]uuid.UUID, len(refs)), make([]int64, len(refs)), make([]int, len(refs))
	for i, ref := range refs {
		ids[i], revisions[i], numbers[i] = key(ref.DocumentID), ref.Revision, ref.Number
	}
	return postgres.Collect(ctx, g.db, string(tenant), func(row pgx.CollectableRow) (p domain.Passage, err error) {
		s := &p.Section
		err = scanDocument(row, &p.Document, &p.Ref.Number, &s.Heading, &s.Text, &s.FirstLine, &s.LastLine, &s.Page)
		p.Ref.DocumentID, p.Ref.Revision = p.Document.ID, p.Document.Revision
		return p, err
	}, sql, tenant, ids, revisions, numbers)
}
