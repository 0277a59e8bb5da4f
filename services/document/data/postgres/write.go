package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/internal/entityid"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/document/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

const (
	// holdSQL keeps file @file from expiring, and locks it.
	holdSQL   = `UPDATE file SET expires_at = NULL WHERE tenant = @tenant AND id = @file`
	insertSQL = `
		INSERT INTO document AS d (tenant, id, agent_id, user_id, external_id, external_hash, title, file_id,
		                           format, text, sha256, metadata, sections, origin_id, created_at, updated_at)
		VALUES (@tenant, @id, @agent, @user, @externalID, @hash, @title, (SELECT id FROM file WHERE tenant = @tenant AND id = @file),
		        @format, @text, @sha256, nullif(@metadata, '')::json, @sections, @origin, coalesce(@createdAt, now()), coalesce(@updatedAt, now()))`
	sameNameSQL = `tenant = @tenant AND external_hash = @hash AND agent_id = @agent AND user_id = @user`
)

func hash(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

func argsOf(tenant access.Tenant, d domain.Document, sections []doctext.Section) pgx.NamedArgs {
	fileID, _ := file.Entity.Parse(d.FileID)
	return pgx.NamedArgs{
		"tenant": tenant, "id": key(d.ID), "agent": d.Owner.AgentID, "user": d.Owner.UserID, "externalID": d.ExternalID, "hash": hash(d.ExternalID),
		"title": d.Title, "file": fileID, "format": d.Format, "text": d.Text, "sha256": d.SHA256, "metadata": string(d.Metadata), "sections": len(sections),
	}
}

// Put implements domain.IDocumentWriter.
func (g *Gateway) Put(ctx context.Context, tenant access.Tenant, d domain.Document, sections []doctext.Section) (stored domain.Document, err error) {
	const (
		lockSQL = `SELECT ARRAY(SELECT file_id FROM document WHERE ` + sameNameSQL + ` FOR UPDATE)`
		putSQL  = insertSQL + `
			ON CONFLICT (tenant, external_hash, agent_id, user_id) WHERE external_hash IS NOT NULL DO UPDATE SET
				title = excluded.title, file_id = excluded.file_id, format = excluded.format, text = excluded.text, sha256 = excluded.sha256,
				metadata = excluded.metadata, sections = excluded.sections, revision = d.revision + 1, updated_at = excluded.updated_at
			RETURNING ` + columnsSQL
	)
	args := argsOf(tenant, d, sections)
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		if d.FileID != "" {
			if held, err := tx.Exec(ctx, holdSQL, args); err != nil || held.RowsAffected() == 0 {
				return cmp.Or[error](err, file.ErrNotFound)
			}
		}
		var (
			batch    pgx.Batch
			replaced []*uuid.UUID
		)
		batch.Queue(lockSQL, args).QueryRow(func(row pgx.Row) error { return row.Scan(&replaced) })
		batch.Queue(putSQL, args).QueryRow(func(row pgx.Row) error { return scanDocument(row, &stored) })
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		rest := sectionsBatch(tenant, stored, sections)
		rest.Queue(`SELECT release_files($1, $2)`, tenant, replaced)
		queueChange(rest, stored)
		return tx.SendBatch(ctx, rest).Close()
	})
	return stored, err
}

// sectionsBatch returns the statements that give a locked document its sections, in place of any that it has.
func sectionsBatch(tenant access.Tenant, d domain.Document, sections []doctext.Section) *pgx.Batch {
	const sql = `
		INSERT INTO document_section (tenant, document_id, number, heading, text, first_line, last_line, page)
		SELECT $1, $2, place - 1, heading, text, first_line, last_line, page
		FROM unnest($3::text[], $4::text[], $5::integer[], $6::integer[], $7::integer[]) WITH ORDINALITY AS s (heading, text, first_line, last_line, page, place)`
	var (
		headings, texts      []string
		firsts, lasts, pages []int
		batch                pgx.Batch
	)
	for _, s := range sections {
		headings, texts = append(headings, s.Heading), append(texts, s.Text)
		firsts, lasts, pages = append(firsts, s.FirstLine), append(lasts, s.LastLine), append(pages, s.Page)
	}
	batch.Queue(`DELETE FROM document_section WHERE tenant = $1 AND document_id = $2`, tenant, key(d.ID))
	batch.Queue(sql, tenant, key(d.ID), headings, texts, firsts, lasts, pages)
	return &batch
}

// queueChange tells the feed of a revision, and hides any earlier one from search until the index has dropped it.
func queueChange(batch *pgx.Batch, d domain.Document) {
	const sql = `SELECT queue_change($1, $2, $3, $4, CASE WHEN $4::bigint > 1 THEN ARRAY[$1::text] ELSE '{}' END)`
	batch.Queue(sql, d.ID, d.Owner.AgentID, d.Owner.UserID, d.Revision)
}

// Import implements domain.IDocumentWriter.
func (g *Gateway) Import(ctx context.Context, tenant access.Tenant, d domain.Document, sections []doctext.Section) (outcome chat.WriteOutcome, err error) {
	const knownSQL = `
		SELECT EXISTS (SELECT FROM deleted_id WHERE tenant = @tenant AND id = @id),
		       (SELECT sha256 = @sha256 FROM document WHERE ` + sameNameSQL + `), set_config('threadkeep.bulk', 'on', true)`
	args := argsOf(tenant, d, sections)
	args["createdAt"], args["updatedAt"] = d.CreatedAt, d.UpdatedAt
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		var (
			deleted bool
			same    *bool
		)
		switch err := tx.QueryRow(ctx, knownSQL, args).Scan(&deleted, &same, nil); {
		case err != nil:
			return err
		case deleted:
			outcome = chat.Deleted
			return nil
		case same != nil && *same:
			outcome = chat.Repeated
			return nil
		}
		// An erasure leaves no tombstone, but the index remembers the id as gone. So the document gets a new one.
		args["id"], args["origin"] = entityid.NewUUID(), args["id"]
		err := scanDocument(tx.QueryRow(ctx, insertSQL+` ON CONFLICT DO NOTHING RETURNING `+columnsSQL, args), &d)
		if outcome = chat.Conflicting; errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		outcome = chat.Stored
		batch := sectionsBatch(tenant, d, sections)
		batch.Queue(holdSQL, args)

		queueChange(batch, d)
		return tx.SendBatch(ctx, batch).Close()
	})
	return outcome, err
}

// Fill implements domain.IDocumentWriter. The attachment has been pending since it was made.
func (g *Gateway) Fill(ctx context.Context, tenant access.Tenant, d domain.Document, sections []doctext.Section) error {
	const sql = `UPDATE document SET text = @text, format = @format, sections = @sections WHERE tenant = @tenant AND id = @id AND text IS NULL`
	return g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		if filled, err := tx.Exec(ctx, sql, argsOf(tenant, d, sections)); err != nil || filled.RowsAffected() == 0 {
			return err
		}
		return tx.SendBatch(ctx, sectionsBatch(tenant, d, sections)).Close()
	})
}

// Delete implements domain.IDocumentWriter.
func (g *Gateway) Delete(ctx context.Context, tenant access.Tenant, id string) error {
	batch := g.db.Batch(string(tenant))
	batch.Queue(`SELECT release_files($1, discard_documents($1, ARRAY[$2::uuid]))`, tenant, key(id))
	return batch.Send(ctx)
}
