// Package postgres keeps chats, the change feed and leases in the chat database.
package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	chatEntity    entityid.Entity = "chat"
	messageEntity entityid.Entity = "message"
)

// ChatGateway implements domain.IChatGateway.
type ChatGateway struct {
	db         *postgres.DB
	partitions *partitions
}

// NewChatGateway returns a ChatGateway.
func NewChatGateway(db *postgres.DB) *ChatGateway {
	return &ChatGateway{db: db, partitions: &partitions{db: db}}
}

// indexPlansSQL makes the rest of a transaction plan each statement once, as a
// walk along indexes. Left alone, Postgres plans a partitioned query anew each
// time, and takes every chat to be small enough to read whole and sort.
const indexPlansSQL = `
	SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
	       set_config('enable_seqscan', 'off', true),
	       set_config('enable_bitmapscan', 'off', true),
	       set_config('enable_sort', 'off', true)`

// tenantWideSQL is always true. It is the predicate of the indexes that are kept for reading many rows of a tenant.
const tenantWideSQL = `tenant <> ''`

// targetSQL is the condition on chat c for the arguments that targetArgs makes.
const targetSQL = `c.tenant = @tenant AND c.id = @chat AND @agent::text IN ('', c.agent_id) AND @user::text IN ('', c.user_id)
	AND NOT (@restricted::boolean AND c.deleted_by_user)`

func targetArgs(tenant access.Tenant, target domain.Target) pgx.NamedArgs {
	return pgx.NamedArgs{
		"tenant": tenant, "chat": key(chatEntity, target.ChatID),
		"agent": target.Reach.AgentID, "user": target.Reach.UserID, "restricted": target.Restricted,
	}
}

func chatArgs(tenant access.Tenant, chatID [16]byte) pgx.NamedArgs {
	return pgx.NamedArgs{"tenant": tenant, "chat": chatID}
}

// inLogSQL is the condition on message for the log of chat @chat. It leads to one partition.
const inLogSQL = `tenant = @tenant AND chat_id = @chat AND agent_hash = (SELECT agent_hash FROM chat WHERE tenant = @tenant AND id = @chat)`

// key returns the stored form of an id. A malformed id becomes the nil UUID, which names nothing.
func key(entity entityid.Entity, id string) [16]byte {
	parsed, _ := entity.Parse(id)
	return parsed
}

func newKey() [16]byte { return entityid.NewUUID() }

func publicID(entity entityid.Entity, stored [16]byte) string {
	return entity.Format(uuid.UUID(stored))
}

// hash returns the SHA-256 of a caller's string, or nil for none.
func hash(text string) []byte {
	if text == "" {
		return nil
	}
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

func agentHash(agentID string) int32 {
	sum := sha256.Sum256([]byte(agentID))
	return int32(binary.BigEndian.Uint32(sum[:]) >> 1)
}

// conditions collects the optional parts of a WHERE clause. Each combination
// is a statement of its own, which can then have a plan of its own.
type conditions []string

func (c *conditions) addIf(wanted bool, sql string) {
	if wanted {
		*c = append(*c, sql)
	}
}

// and returns the conditions, each after an AND.
func (c *conditions) and() string {
	return strings.Join(slices.Concat([]string{""}, *c), " AND ")
}

// ownerConditions selects among a tenant's rows by the arguments @agent and @user.
func ownerConditions(filter access.Filter) *conditions {
	where := conditions{tenantWideSQL}
	where.addIf(filter.AgentID != "", "agent_id = @agent")
	where.addIf(filter.UserID != "", "user_id = @user")
	return &where
}

// indexed starts a batch for a tenant, under indexPlansSQL.
func indexed(db *postgres.DB, tenant access.Tenant) *postgres.Batch {
	batch := db.Batch(string(tenant))
	batch.Queue(indexPlansSQL)
	return batch
}

// snapshot sends the reads that queue adds in one round trip, and runs them all as of one moment.
func snapshot(ctx context.Context, db *postgres.DB, tenant access.Tenant, queue func(*pgx.Batch)) error {
	batch := db.Snapshot(string(tenant))
	batch.Queue(indexPlansSQL)
	queue(&batch.Batch)
	return batch.Send(ctx)
}

// into returns a batch callback that collects a query's rows.
func into[T any](collected *[]T, mapRow pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*collected, err = pgx.CollectRows(rows, mapRow)
		return err
	}
}

// optional returns a batch callback that scans a query's row, and notes whether there was one.
// A callback that fails makes pgx prepare the whole batch again, so no row must not be an error.
func optional(found *bool, targets ...any) func(pgx.Rows) error {
	return forEach(func() { *found = true }, targets...)
}

// forEach returns a batch callback that scans each row into targets, and then calls scanned.
func forEach(scanned func(), targets ...any) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, func() error {
			scanned()
			return nil
		})
		return err
	}
}

// orMissing replaces "no rows" with the domain's error.
func orMissing(err, missing error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return missing
	}
	return err
}

// unless returns err, or nil if it is the expected one.
func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// The SQLSTATEs that are worth another try.
const (
	uniqueViolation = "23505"
	deadlock        = "40P01"
	lockTimeout     = "55P03"
)

func hasState(err error, states ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(states, failure.Code)
}

// skipFlushSQL lets a transaction commit without waiting for the disk. It is for
// bookkeeping whose loss in a crash only makes work happen again.
const skipFlushSQL = `SELECT set_config('synchronous_commit', 'off', true)`
