// Package postgres keeps the records of files in the chat database.
package postgres

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/file/domain"
)

const selectSQL = `
	SELECT 'file-' || id, agent_id, user_id, name, media_type, size, sha256, created_at, no_text, object_key
	FROM file f WHERE tenant = @tenant AND sha256 <> ''`

// ownedSQL holds for a row, of whichever table is nearest, that belongs to @agent and @user.
const ownedSQL = `(@agent::text IN ('', agent_id) AND @user::text IN ('', user_id))`

// holdsSQL selects the messages that hold file f and that the caller may see in their chats.
const holdsSQL = `SELECT FROM file_hold h WHERE tenant = @tenant AND file_id = f.id AND NOT (hidden AND @restricted)`

// Gateway implements domain.IFileStore. It reads the chat's and the document's tables, which say who else may read a file.
type Gateway struct{ db *postgres.DB }

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB) *Gateway { return &Gateway{db: db} }

// key is nil, which no row has, for a malformed id.
func key(id string) uuid.UUID {
	parsed, _ := domain.Entity.Parse(id)
	return parsed
}

func toFile(row pgx.CollectableRow) (domain.File, error) {
	file, err := pgx.RowToStructByPos[domain.File](row)
	file.CreatedAt = file.CreatedAt.UTC()
	return file, err
}

// Reserve implements domain.IFileStore.
func (g *Gateway) Reserve(ctx context.Context, tenant access.Tenant, file domain.File) (bool, error) {
	const (
		// An import that was cut off has left this row.
		abandonSQL = `SELECT discard_files($1, ARRAY(SELECT id FROM file WHERE tenant = $1 AND id = $2 AND sha256 = ''))`
		reserveSQL = `
			INSERT INTO file (tenant, id, object_key) SELECT $1, $2, $3
			WHERE NOT EXISTS (SELECT FROM deleted_id WHERE tenant = $1 AND id = $2)
			ON CONFLICT DO NOTHING RETURNING true`
	)
	var reserved bool
	batch := g.db.Batch(string(tenant))
	batch.Queue(abandonSQL, tenant, key(file.ID))
	batch.Queue(reserveSQL, tenant, key(file.ID), file.Key).Query(postgres.Optional(&reserved, new(bool)))
	err := batch.Send(ctx)
	return reserved && err == nil, err
}

// Finish implements domain.IFileStore.
func (g *Gateway) Finish(ctx context.Context, tenant access.Tenant, f domain.File) error {
	const (
		finishSQL = `
			UPDATE file SET agent_id = $4, user_id = $5, name = $6, media_type = $7, size = $8, sha256 = $9, created_at = $10
			WHERE tenant = $1 AND id = $2 AND object_key = $3 RETURNING true`
		// The row went while the bytes were arriving, so the sweep may have come too early.
		sweepSQL = `
			INSERT INTO archive_object (tenant, key, chat_id, state) SELECT $1, $3, $2, 'discarded'
			WHERE NOT EXISTS (SELECT FROM file WHERE tenant = $1 AND id = $2 AND object_key = $3) ON CONFLICT DO NOTHING`
	)
	var finished bool
	batch := g.db.Batch(string(tenant))
	batch.Queue(finishSQL, tenant, key(f.ID), f.Key, f.AgentID, f.UserID, f.Name, f.MediaType, f.Size, f.SHA256, f.CreatedAt).
		Query(postgres.Optional(&finished, new(bool)))
	batch.Queue(sweepSQL, tenant, key(f.ID), f.Key)
	if err := batch.Send(ctx); err != nil || finished {
		return err
	}
	return domain.ErrNotFound
}

// Get implements domain.IFileStore.
func (g *Gateway) Get(ctx context.Context, caller access.Caller, id string) (domain.File, error) {
	const sql = selectSQL + ` AND id = @id AND (` + ownedSQL + `
		OR EXISTS (` + holdsSQL + ` AND (
			SELECT @agent::text IN ('', agent_id) AND (@user::text IN ('', user_id) OR EXISTS (
				SELECT FROM participant WHERE tenant = @tenant AND chat_id = h.chat_id AND user_id = @user AND role <> 'none'))
			FROM chat WHERE tenant = @tenant AND id = h.chat_id))
		OR EXISTS (
			SELECT FROM document WHERE tenant = @tenant AND file_id = f.id AND chat_id IS NULL
			  AND (@agent::text = '' OR agent_id IN ('', @agent)) AND (@user::text = '' OR user_id IN ('', @user))))`
	files, err := postgres.Collect(ctx, g.db, string(caller.Tenant), toFile, sql, pgx.NamedArgs{
		"tenant": caller.Tenant, "id": key(id), "agent": caller.AgentID, "user": caller.UserID, "restricted": caller.Restricted(),
	})
	switch {
	case err != nil:
		return domain.File{}, err
	case len(files) == 0:
		return domain.File{}, domain.ErrNotFound
	}
	return files[0], nil
}

// Select implements domain.IFileStore.
func (g *Gateway) Select(ctx context.Context, tenant access.Tenant, query domain.ContentQuery) ([]domain.File, error) {
	const sql = selectSQL + ` AND id = ANY (@ids) AND (agent_id = @agent AND user_id = @user
		OR EXISTS (SELECT FROM file_hold WHERE tenant = @tenant AND file_id = f.id AND chat_id = nullif(right(@chat, 36), '')::uuid))`
	ids := make([]uuid.UUID, len(query.IDs))
	for i, id := range query.IDs {
		ids[i] = key(id)
	}
	return postgres.Collect(ctx, g.db, string(tenant), toFile, sql, pgx.NamedArgs{
		"tenant": tenant, "ids": ids, "agent": query.Owner.AgentID, "user": query.Owner.UserID, "chat": query.ChatID,
	})
}

// List implements domain.IFileStore.
func (g *Gateway) List(ctx context.Context, caller access.Caller, filter access.Filter, afterID string, limit int) ([]domain.File, error) {
	const sql = selectSQL + ` AND id > @after AND (` + ownedSQL + `
		OR EXISTS (` + holdsSQL + ` AND (SELECT ` + ownedSQL + ` FROM chat WHERE tenant = @tenant AND id = h.chat_id))
		OR EXISTS (SELECT FROM document WHERE tenant = @tenant AND file_id = f.id AND chat_id IS NULL AND ` + ownedSQL + `))
		ORDER BY id LIMIT @limit`
	return postgres.Collect(ctx, g.db, string(caller.Tenant), toFile, sql, pgx.NamedArgs{
		"tenant": caller.Tenant, "after": key(afterID), "agent": filter.AgentID, "user": filter.UserID, "restricted": caller.Restricted(), "limit": limit,
	})
}

// Delete implements domain.IFileStore.
func (g *Gateway) Delete(ctx context.Context, tenant access.Tenant, id string) error {
	batch := g.db.Batch(string(tenant))
	// A file that was never held has a tombstone only if it is deleted by name.
	batch.Queue(`UPDATE file SET expires_at = NULL WHERE tenant = $1 AND id = $2 AND sha256 <> ''`, tenant, key(id))
	batch.Queue(`SELECT discard_files($1, ARRAY[$2::uuid])`, tenant, key(id))
	return batch.Send(ctx)
}

// Text implements domain.IFileStore.
func (g *Gateway) Text(ctx context.Context, tenant access.Tenant, id string, maxChars int) (text *string, err error) {
	batch := g.db.Batch(string(tenant))
	batch.Queue(`SELECT substr(text, 1, $3) FROM file WHERE tenant = $1 AND id = $2`, tenant, key(id), maxChars).Query(postgres.Optional(new(bool), &text))
	err = batch.Send(ctx)
	return text, err
}

// SetText implements domain.IFileStore.
func (g *Gateway) SetText(ctx context.Context, tenant access.Tenant, id, text, noText string) error {
	batch := g.db.Batch(string(tenant))
	batch.Queue(`UPDATE file SET text = $3, no_text = $4 WHERE tenant = $1 AND id = $2 AND text IS NULL`, tenant, key(id), text, noText)
	return batch.Send(ctx)
}

// DropExpired implements domain.IFileStore.
func (g *Gateway) DropExpired(ctx context.Context) (err error) {
	const batch = 200
	for dropped := batch; dropped == batch && err == nil; {
		err = g.db.QueryRow(ctx, `SELECT drop_expired_files($1)`, batch).Scan(&dropped)
	}
	return err
}
