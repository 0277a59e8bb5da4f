package chatsql

import (
	"context"
	"maps"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// LockedLog is a chat whose lock a transaction holds, and whose messages are in the database.
type LockedLog struct {
	Tx     pgx.Tx
	Tenant access.Tenant
	Chat   domain.Chat
	// userID is the user that the caller is bound to, if any.
	userID string
}

// LockLog takes a chat's lock. It fails with domain.ArchivedError if the messages are in the archive.
func LockLog(ctx context.Context, tx pgx.Tx, tenant access.Tenant, target domain.ChatTarget) (*LockedLog, error) {
	if _, err := tx.Exec(ctx, IndexPlansSQL); err != nil {
		return nil, err
	}
	chat, err := LockChat(ctx, tx, tenant, target)
	if err == nil && chat.Archived() {
		err = domain.ArchivedError{ChatID: chat.ID}
	}
	return &LockedLog{Tx: tx, Tenant: tenant, Chat: chat, userID: target.Binding.UserID}, err
}

// OwnRowsSQL is the condition on message for the rows of a LockedLog.
const OwnRowsSQL = `tenant = @tenant AND chat_id = @chat AND agent_hash = @agentHash`

// Args returns the arguments of OwnRowsSQL, and more.
func (l *LockedLog) Args(more pgx.NamedArgs) pgx.NamedArgs {
	args := ChatArgs(l.Tenant, Key(ChatEntity, l.Chat.ID))
	args["agentHash"] = AgentHash(l.Chat.AgentID)
	maps.Copy(args, more)
	return args
}

// Changed names a message that has changed.
type Changed struct {
	Seq int64
	ID  [16]byte
}

// Record logs one kind of change to some messages, and queues the chat for the index.
func (l *LockedLog) Record(ctx context.Context, op domain.ChangeOp, messages ...Changed) error {
	const (
		undoSQL = `DELETE FROM message_change WHERE tenant = @tenant AND chat_id = @chat AND seq = ANY (@seqs) AND seq > 0 AND op = ANY (@undone)`
		logSQL  = `
			INSERT INTO message_change (tenant, chat_id, revision, seq, message_id, op)
			SELECT @tenant, @chat, (SELECT revision FROM chat WHERE tenant = @tenant AND id = @chat) + n, seq, id, @op
			FROM unnest(@seqs::bigint[], @ids::uuid[]) WITH ORDINALITY AS changed (seq, id, n)`
		queueSQL = `
			WITH raised AS (
				UPDATE chat SET revision = revision + cardinality(@ids::uuid[]) WHERE tenant = @tenant AND id = @chat RETURNING *
			)
			SELECT queue_change('chat-' || id, agent_id, user_id, revision, ARRAY(SELECT 'message-' || unnest(@ids::uuid[]))) FROM raised WHERE @hides`
	)
	if len(messages) == 0 {
		return nil
	}
	seqs, ids := make([]int64, len(messages)), make([][16]byte, len(messages))
	for i, m := range messages {
		seqs[i], ids[i] = m.Seq, m.ID
	}
	args := l.Args(pgx.NamedArgs{"seqs": seqs, "ids": ids, "op": op, "undone": op.Undoes(), "hides": op.Hides()})
	var batch pgx.Batch
	batch.Queue(undoSQL, args)
	batch.Queue(logSQL, args)
	batch.Queue(queueSQL, args)
	return l.Tx.SendBatch(ctx, &batch).Close()
}

// CheckUnchanged fails with domain.ErrSourcesDeleted if a message was deleted, or changed in one of some ways, after a revision.
func (l *LockedLog) CheckUnchanged(ctx context.Context, revision int64, ops ...domain.ChangeOp) error {
	const sql = `
		SELECT EXISTS (SELECT FROM deleted_message WHERE tenant = @tenant AND chat_id = @chat AND revision > @revision)
		    OR EXISTS (SELECT FROM message_change WHERE tenant = @tenant AND chat_id = @chat AND revision > @revision AND op = ANY (@ops))`
	var changed bool
	if err := l.Tx.QueryRow(ctx, sql, l.Args(pgx.NamedArgs{"revision": revision, "ops": ops})).Scan(&changed); err != nil || !changed {
		return err
	}
	return domain.ErrSourcesDeleted
}
