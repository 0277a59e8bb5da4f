package chatsql

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

// holdSQL makes message @seq hold those of the files @files that exist and meet a condition, and returns them.
func holdSQL(condition string) string {
	return `
		WITH kept AS (
			UPDATE file f SET expires_at = NULL WHERE tenant = @tenant AND id = ANY (@files) AND sha256 <> '' AND ` + condition + ` RETURNING id
		), held AS (
			INSERT INTO file_hold (tenant, chat_id, seq, file_id, message_id, hidden) SELECT @tenant, @chat, @seq, id, @message, @hidden FROM kept
			ON CONFLICT DO NOTHING
		)
		SELECT 'file-' || id FROM kept`
}

const settleAttachmentsSQL = `SELECT settle_attachments(@tenant, @chat)`

func holdArgs(tenant access.Tenant, chatID, messageID [16]byte, m domain.Message) pgx.NamedArgs {
	files := [][16]byte{}
	for _, id := range m.Content.FileIDs() {
		files = append(files, Key(file.Entity, id))
	}
	return pgx.NamedArgs{"tenant": tenant, "chat": chatID, "seq": m.Seq, "message": messageID, "hidden": m.HiddenFromUser(), "files": files}
}

// QueueImportedHolds makes an imported message hold those of its files that are here.
func QueueImportedHolds(batch *pgx.Batch, tenant access.Tenant, chatID, messageID [16]byte, m domain.Message) {
	if len(m.Content.FileIDs()) > 0 {
		args := holdArgs(tenant, chatID, messageID, m)
		batch.Queue(holdSQL(`true`), args)
		batch.Queue(settleAttachmentsSQL, args)
	}
}

// HoldFiles makes a stored message hold its files in place of those that it had before, and returns any that it may not hold.
// It may hold its writer's uploads, and what the chat already shows.
func (l *LockedLog) HoldFiles(ctx context.Context, m domain.Message, before []string) (refused string, err error) {
	const (
		allowedSQL = `(agent_id = @agent AND user_id = @user
			OR EXISTS (SELECT FROM file_hold WHERE tenant = @tenant AND file_id = f.id AND chat_id = @chat AND NOT hidden))`
		releaseSQL = `
			WITH released AS (
				DELETE FROM file_hold WHERE tenant = @tenant AND chat_id = @chat AND seq = @seq AND file_id <> ALL (@files) RETURNING file_id
			)
			SELECT ARRAY(SELECT file_id FROM released)`
	)
	ids := m.Content.FileIDs()
	if slices.Equal(ids, before) {
		return "", nil
	}
	args := holdArgs(l.Tenant, Key(ChatEntity, l.Chat.ID), Key(MessageEntity, m.ID), m)
	args["agent"], args["user"] = l.Chat.AgentID, cmp.Or(l.userID, m.AuthorID, l.Chat.UserID)
	var (
		batch    pgx.Batch
		held     []string
		released [][16]byte
	)
	batch.Queue(holdSQL(allowedSQL), args).Query(postgres.Into(&held, pgx.RowTo[string]))
	batch.Queue(releaseSQL, args).Query(postgres.Optional(new(bool), &released))
	batch.Queue(settleAttachmentsSQL, args)
	if err := l.Tx.SendBatch(ctx, &batch).Close(); err != nil {
		return "", err
	}
	// A file that has been deleted since does not stand in the way of an edit.
	if at := slices.IndexFunc(ids, func(id string) bool { return !slices.Contains(held, id) && !slices.Contains(before, id) }); at >= 0 {
		return ids[at], nil
	}
	if len(released) > 0 {
		_, err = l.Tx.Exec(ctx, `SELECT release_files($1, $2)`, l.Tenant, released)
	}
	return "", err
}
