// Package chatsql holds the SQL and the row mapping that the chat slice's stores share.
package chatsql

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// LockChat reads a chat and holds its lock, which every change of the chat or its log takes first.
func LockChat(ctx context.Context, tx pgx.Tx, tenant access.Tenant, target domain.ChatTarget) (domain.Chat, error) {
	if target.Restricted {
		if _, err := tx.Exec(ctx, RestrictedSQL); err != nil {
			return domain.Chat{}, err
		}
	}
	rows, _ := tx.Query(ctx, SelectChatSQL+` AND `+TargetSQL+` FOR NO KEY UPDATE OF c`, TargetArgs(tenant, target))
	chat, err := pgx.CollectOneRow(rows, ToChat)
	if err != nil {
		return chat, postgres.OrMissing(err, domain.ErrChatNotFound)
	}
	if user := target.Binding.UserID; user != "" && user != chat.UserID {
		// The role is read again, since it may have been taken away during the wait for the lock.
		if err := tx.QueryRow(ctx, `SELECT `+roleSQL+` FROM chat c WHERE `+TargetSQL, TargetArgs(tenant, target)).Scan(&chat.Role); err != nil {
			return chat, postgres.OrMissing(err, domain.ErrChatNotFound)
		}
	}
	return chat, chat.Permit(target.Needs)
}

// FailedAfter is how many failures in a row make a source count as failed.
const FailedAfter = 3

// RestrictedSQL tells the triggers on facts that the transaction may remove none of the operator's.
const RestrictedSQL = `SELECT set_config('threadkeep.restricted', 'on', true)`

// IndexPlansSQL makes the rest of a transaction plan each statement once, as a
// walk along indexes. Left alone, Postgres plans a partitioned query anew each
// time, and takes every chat to be small enough to read whole and sort.
const IndexPlansSQL = `
	SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
	       set_config('enable_seqscan', 'off', true),
	       set_config('enable_bitmapscan', 'off', true),
	       set_config('enable_sort', 'off', true)`

// TenantWideSQL is always true. It is the predicate of the indexes that are kept for reading many rows of a tenant.
const TenantWideSQL = `tenant <> ''`

// roleSQL is the role that user @user has in chat c, or ” if it has none or is not shared.
const roleSQL = `CASE WHEN c.shared THEN
	coalesce((SELECT NULLIF(role, 'none') FROM participant WHERE tenant = @tenant AND chat_id = c.id AND user_id = @user::text), '') ELSE '' END`

// SharedChatsSQL selects the ids of the shared chats that user @user is in, their own included.
const SharedChatsSQL = `SELECT chat_id FROM participant WHERE tenant = @tenant AND user_id = @user AND user_id <> '' AND role <> 'none'`

// TargetSQL is the condition on chat c for the arguments that TargetArgs makes.
const TargetSQL = `c.tenant = @tenant AND c.id = @chat AND @agent::text IN ('', c.agent_id)
	AND (@user::text IN ('', c.user_id) OR ` + roleSQL + ` <> '')
	AND NOT (@restricted::boolean AND c.deleted_by_user)`

// TargetArgs returns the arguments of TargetSQL.
func TargetArgs(tenant access.Tenant, target domain.ChatTarget) pgx.NamedArgs {
	return pgx.NamedArgs{
		"tenant": tenant, "chat": Key(ChatEntity, target.ChatID),
		"agent": target.Binding.AgentID, "user": target.Binding.UserID, "restricted": target.Restricted,
	}
}

// ChatArgs returns the arguments @tenant and @chat.
func ChatArgs(tenant access.Tenant, chatID [16]byte) pgx.NamedArgs {
	return pgx.NamedArgs{"tenant": tenant, "chat": chatID}
}

// InLogSQL is the condition on message for the log of chat @chat. It leads to one partition.
const InLogSQL = `tenant = @tenant AND chat_id = @chat AND agent_hash = (SELECT agent_hash FROM chat WHERE tenant = @tenant AND id = @chat)`

// Conditions collects the optional parts of a WHERE clause. Each combination
// is a statement of its own, which can then have a plan of its own.
type Conditions []string

func (c *Conditions) AddIf(wanted bool, sql string) {
	if wanted {
		*c = append(*c, sql)
	}
}

// And returns the conditions, each after an AND.
func (c *Conditions) And() string {
	return strings.Join(slices.Concat([]string{""}, *c), " AND ")
}

// OwnerConditions selects among a tenant's rows by the arguments @agent and @user.
func OwnerConditions(filter access.Filter) *Conditions {
	where := Conditions{TenantWideSQL}
	where.AddIf(filter.AgentID != "", "agent_id = @agent")
	where.AddIf(filter.UserID != "", "user_id = @user")
	return &where
}

// Indexed starts a batch for a tenant, under IndexPlansSQL.
func Indexed(db *postgres.DB, tenant access.Tenant) *postgres.Batch {
	batch := db.Batch(string(tenant))
	batch.Queue(IndexPlansSQL)
	return batch
}

// Snapshot sends the reads that queue adds in one round trip, and runs them all as of one moment.
func Snapshot(ctx context.Context, db *postgres.DB, tenant access.Tenant, queue func(*pgx.Batch)) error {
	batch := db.Snapshot(string(tenant))
	batch.Queue(IndexPlansSQL)
	queue(&batch.Batch)
	return batch.Send(ctx)
}

// SkipFlushSQL lets a transaction commit without waiting for the disk. It is for
// bookkeeping whose loss in a crash only makes work happen again.
const SkipFlushSQL = `SELECT set_config('synchronous_commit', 'off', true)`

// MergeJobSQL ends an insert into chat_job j. A new request ends the wait after a failure.
const MergeJobSQL = `
	ON CONFLICT (tenant, chat_id, kind, consolidation_id) DO UPDATE
		SET requests = j.requests + 1, turns = j.turns + excluded.turns, asked_at = now(),
		    due_at = CASE WHEN j.attempts > 0 THEN now() ELSE j.due_at END,
		    model = excluded.model, context_tokens = excluded.context_tokens, history_tokens = excluded.history_tokens`

// SeqOfMessageSQL finds message @id in chat @chat. Asking for an order of ids holds the
// planner to their index; with plain equality it may read through the whole chat instead.
const SeqOfMessageSQL = `SELECT seq FROM message WHERE tenant = @tenant AND id BETWEEN @id AND @id AND chat_id = @chat ORDER BY id LIMIT 1`
