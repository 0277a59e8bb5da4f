// Package erasurestore carries out erasures in the chat database.
package erasurestore

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	erasureEntity entityid.Entity = "erasure"
	// cleanBatch is how many chats' messages one transaction deletes.
	cleanBatch = 50
)

// Gateway implements domain.IErasureGateway.
type Gateway struct{ db *postgres.DB }

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB) *Gateway { return &Gateway{db: db} }

func erasureArgs(tenant access.Tenant, id string) pgx.NamedArgs {
	return pgx.NamedArgs{"tenant": tenant, "erasure": chatsql.Key(erasureEntity, id)}
}

// Accept implements domain.IErasureGateway.
func (g *Gateway) Accept(ctx context.Context, tenant access.Tenant, filter access.Filter) (domain.Erasure, error) {
	id, matching := chatsql.NewKey(), chatsql.OwnerConditions(filter).And()
	args := pgx.NamedArgs{
		"tenant": tenant, "erasure": id, "agent": filter.AgentID, "user": filter.UserID,
		"agentHash": chatsql.Hash(filter.AgentID), "userHash": chatsql.Hash(filter.UserID),
	}
	erasure := domain.Erasure{ID: chatsql.PublicID(erasureEntity, id)}
	var batch pgx.Batch
	batch.Queue(chatsql.LockWithNotesSQL(`SELECT id FROM chat WHERE tenant = @tenant`+matching+` UNION ALL `+joinedSQL), args)
	batch.Queue(`
		INSERT INTO erasure (tenant, id, agent_id, user_id, agent_hash, user_hash)
		VALUES (@tenant, @erasure, @agent, @user, @agentHash, @userHash)`, args)
	batch.Queue(`
		INSERT INTO erasure_chat (tenant, erasure_id, chat_id, agent_hash, erased)
		SELECT @tenant, @erasure, id, agent_hash, true FROM chat WHERE tenant = @tenant`+matching+` ORDER BY id FOR UPDATE`, args)
	batch.Queue(`
		INSERT INTO erasure_chat (tenant, erasure_id, chat_id, agent_hash, erased)
		SELECT @tenant, @erasure, holder, 0, false FROM unnest(`+chatsql.HoldersSQL(`source_chat_id = ANY (`+erasedChatsSQL+`)`)+`) AS holder
		ON CONFLICT DO NOTHING`, args)
	batch.Queue(chatsql.DiscardChatsSQL(erasedChatsSQL), args)
	batch.Queue(`
		INSERT INTO erasure_chat (tenant, erasure_id, chat_id, agent_hash, erased, has_note, authored_through)
		SELECT @tenant, @erasure, id, 0, false, false, last_seq FROM chat WHERE tenant = @tenant AND id = ANY (ARRAY(`+joinedSQL+`))
		ON CONFLICT (erasure_id, chat_id) DO UPDATE SET authored_through = excluded.authored_through`, args)
	batch.Queue(`
		DELETE FROM deleted_chat
		WHERE tenant = @tenant AND agent_hash = coalesce(@agentHash, agent_hash) AND user_hash = coalesce(@userHash, user_hash)`, args)
	// The keys belong to the access slice, but must go in this commit: each holds the erased ids.
	batch.Queue(`DELETE FROM api_key WHERE tenant = @tenant`+matching, args)
	// So must what the agent slice keeps. An agent's record stays if only one of its users is erased.
	batch.Queue(`DELETE FROM token_usage WHERE tenant = @tenant`+matching, args)
	batch.Queue(`DELETE FROM agent WHERE tenant = @tenant AND agent_id = @agent AND @user::text = ''`, args)
	batch.Queue(`INSERT INTO removal (tenant, kind, agent_id, user_id) VALUES (@tenant, 'erasure', @agent, @user)`, args)
	err := g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		if err := leaveChats(ctx, tx, args); err != nil {
			return err
		}
		if err := eraseNotes(ctx, tx, tenant, id); err != nil {
			return err
		}
		// From here on, accepted_at is later than every record that the erasure has to wait for.
		return tx.QueryRow(ctx, `UPDATE erasure SET accepted_at = clock_timestamp() WHERE tenant = @tenant AND id = @erasure RETURNING accepted_at`, args).
			Scan(&erasure.AcceptedAt)
	})
	erasure.AcceptedAt = erasure.AcceptedAt.UTC()
	return erasure, err
}

// eraseNotes deletes the hand-off notes that quote an erasure's chats. One in
// the archive only leaves memory for now, so that accepting needs no bucket.
func eraseNotes(ctx context.Context, tx pgx.Tx, tenant access.Tenant, erasure [16]byte) error {
	const (
		notedSQL = `ARRAY(SELECT chat_id FROM erasure_chat WHERE tenant = @tenant AND erasure_id = @erasure AND NOT erased AND has_note)`
		liveSQL  = `SELECT id FROM chat WHERE tenant = @tenant AND id = ANY (` + notedSQL + `) AND archived_at IS NULL ORDER BY id FOR NO KEY UPDATE`
	)
	args := pgx.NamedArgs{"tenant": tenant, "erasure": erasure}
	rows, _ := tx.Query(ctx, liveSQL, args)
	live, err := pgx.CollectRows(rows, pgx.RowTo[[16]byte])
	if err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(chatsql.IndexPlansSQL)
	for _, holder := range live {
		batch.Queue(chatsql.DeleteMessageSQL, chatsql.NoteArgs(tenant, holder))
	}
	batch.Queue(chatsql.ClearNotesSQL(`ARRAY(SELECT chat_id FROM handoff_note WHERE tenant = @tenant AND chat_id = ANY (`+notedSQL+`))`), args)
	return tx.SendBatch(ctx, &batch).Close()
}

const erasedChatsSQL = `ARRAY(SELECT chat_id FROM erasure_chat WHERE tenant = @tenant AND erasure_id = @erasure AND erased)`

// Get implements domain.IErasureGateway.
func (g *Gateway) Get(ctx context.Context, tenant access.Tenant, reach access.Filter, id string) (domain.Erasure, error) {
	const sql = `
		SELECT accepted_at, done_at, stores FROM erasure
		WHERE tenant = @tenant AND id = @erasure AND (@agentHash::bytea IS NULL OR agent_hash = @agentHash) AND (@userHash::bytea IS NULL OR user_hash = @userHash)`
	var (
		erasure = domain.Erasure{ID: id}
		found   bool
		doneAt  pgtype.Timestamptz
	)
	batch := g.db.Batch(string(tenant))
	args := erasureArgs(tenant, id)
	args["agentHash"], args["userHash"] = chatsql.Hash(reach.AgentID), chatsql.Hash(reach.UserID)
	batch.Queue(sql, args).Query(postgres.Optional(&found, &erasure.AcceptedAt, &doneAt, &erasure.Stores))
	if err := batch.Send(ctx); err != nil {
		return domain.Erasure{}, err
	}
	if !found {
		return domain.Erasure{}, domain.ErrErasureNotFound
	}
	erasure.AcceptedAt, erasure.DoneAt = erasure.AcceptedAt.UTC(), doneAt.Time.UTC()
	return erasure, nil
}

// Unfinished implements domain.IErasureGateway.
func (g *Gateway) Unfinished(ctx context.Context) ([]domain.TenantRef, error) {
	return postgres.Collect(ctx, g.db, postgres.NoTenant, pgx.RowToStructByPos[domain.TenantRef],
		`SELECT tenant, 'erasure-' || id FROM unfinished_erasures()`)
}

// Clean implements domain.IErasureGateway. Archived notes come last, since they have to wait for the bucket.
func (g *Gateway) Clean(ctx context.Context, tenant access.Tenant, id string) (more bool, err error) {
	const takeSQL = `
		UPDATE erasure_chat SET cleaned = true
		WHERE tenant = @tenant AND erasure_id = @erasure AND chat_id = ANY (ARRAY(
			SELECT chat_id FROM erasure_chat WHERE tenant = @tenant AND erasure_id = @erasure AND erased = @erased AND NOT cleaned
			LIMIT @limit
			FOR UPDATE SKIP LOCKED))
		RETURNING chat_id, agent_hash, has_note, authored_through`
	type takenChat struct {
		ID              [16]byte
		AgentHash       int32
		HasNote         bool
		AuthoredThrough int64
	}
	err = g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		take := func(erased bool, limit int) ([]takenChat, error) {
			args := erasureArgs(tenant, id)
			args["erased"], args["limit"] = erased, limit
			rows, _ := tx.Query(ctx, takeSQL, args)
			chats, err := pgx.CollectRows(rows, pgx.RowToStructByPos[takenChat])
			more = len(chats) > 0
			return chats, err
		}
		chats, err := take(true, cleanBatch)
		if err != nil {
			return err
		}
		if more {
			var batch pgx.Batch
			batch.Queue(chatsql.IndexPlansSQL)
			for _, chat := range chats {
				chatsql.QueueDeleteLog(&batch, tenant, chat.ID, chat.AgentHash)
			}
			return tx.SendBatch(ctx, &batch).Close()
		}
		if chats, err = take(false, 1); err != nil || !more {
			return err
		}
		if err := deleteAuthored(ctx, tx, tenant, id, chats[0].ID, chats[0].AuthoredThrough); err != nil || !chats[0].HasNote {
			return err
		}
		return chatsql.DeleteNotes(ctx, tx, tenant, `chat_id = @chat`, chatsql.ChatArgs(tenant, chats[0].ID))
	})
	return more, err
}

// Fail implements domain.IErasureGateway.
func (g *Gateway) Fail(ctx context.Context, tenant access.Tenant, id string) error {
	batch := g.db.Batch(string(tenant))
	batch.Queue(`UPDATE erasure SET clean_failed = true WHERE tenant = @tenant AND id = @erasure AND NOT clean_failed`, erasureArgs(tenant, id))
	return batch.Send(ctx)
}

// concernsSQL selects, among rows with an owner, those that erasure e waits for. A
// bank that is shared on one side counts: its facts may rest on erased messages.
const concernsSQL = `(e.agent_id = '' OR x.agent_id IN (e.agent_id, '')) AND (e.user_id = '' OR x.user_id IN (e.user_id, ''))`

// Progress implements domain.IErasureGateway.
func (g *Gateway) Progress(ctx context.Context, tenant access.Tenant, id string) (domain.ErasureProgress, error) {
	const (
		storesSQL = `
			WITH e AS (
				SELECT * FROM erasure WHERE tenant = @tenant AND id = @erasure AND done_at IS NULL
			), own AS (
				SELECT * FROM erasure_chat WHERE tenant = @tenant AND erasure_id = @erasure
			), unindexed AS (
				SELECT p.attempts FROM hidden_item x
				JOIN index_generation g ON g.id = x.generation
				JOIN pending_change p USING (source_id, generation), e
				WHERE x.tenant = @tenant AND p.tenant = @tenant
				  AND (x.hidden_at <= e.accepted_at AND ` + concernsSQL + `
				       OR x.source_id IN (SELECT 'chat-' || chat_id FROM own WHERE NOT erased)
				       OR x.user_id IN (SELECT '` + access.ReservedUserPrefix + `chat-' || chat_id FROM own))
			), unswept AS (
				-- The owner's objects count also if their chats were deleted earlier. One with no hashes may be anyone's.
				SELECT o.key, o.failure FROM archive_object o, e
				WHERE o.tenant = @tenant AND o.state <> 'live' AND (
					o.chat_id IN (SELECT chat_id FROM own)
					OR (o.agent_hash <> e.agent_hash OR o.user_hash <> e.user_hash) IS NOT TRUE
					   AND (o.state = 'discarded' OR NOT EXISTS (SELECT FROM chat WHERE tenant = @tenant AND id = o.chat_id)))
			)
			SELECT EXISTS (SELECT FROM own WHERE NOT cleaned), EXISTS (SELECT FROM e WHERE clean_failed),
			       EXISTS (SELECT FROM chat_lease l JOIN own USING (chat_id) WHERE l.tenant = @tenant AND own.erased AND l.expires_at > now()),
			       EXISTS (SELECT FROM unindexed), EXISTS (SELECT FROM unindexed WHERE attempts >= @failedAfter),
			       EXISTS (SELECT FROM unswept), coalesce((SELECT min(key || ': ' || failure) FROM unswept WHERE failure <> ''), '')`
		consumersSQL = `
			SELECT c.name, c.note, count(task.consumer) > 0, coalesce(max(task.failure), '')
			FROM removal_consumer c
			LEFT JOIN (
				SELECT t.consumer, t.failure FROM removal_task t JOIN removal x ON x.id = t.removal_id, erasure e
				WHERE t.tenant = @tenant AND x.tenant = @tenant AND e.tenant = @tenant AND e.id = @erasure AND e.done_at IS NULL
				  AND (x.removed_at <= e.accepted_at AND ` + concernsSQL + `
				       OR x.chat_id IN (SELECT chat_id FROM erasure_chat WHERE tenant = @tenant AND erasure_id = @erasure AND NOT erased))
			) task ON task.consumer = c.name
			GROUP BY c.name
			ORDER BY c.name`
	)
	var r domain.ErasureProgress
	args := erasureArgs(tenant, id)
	args["failedAfter"] = chatsql.FailedAfter
	batch := g.db.Batch(string(tenant))
	// Each step of an erasure can make work for those after it, so they are looked at in that order.
	batch.Queue(storesSQL, args).
		Query(postgres.Optional(new(bool), &r.Messages, &r.CleanFailed, &r.Running, &r.Index, &r.IndexFailed, &r.Objects, &r.ObjectFailure))
	batch.Queue(consumersSQL, args).Query(postgres.Into(&r.Consumers, pgx.RowToStructByPos[domain.ConsumerProgress]))
	err := batch.Send(ctx)
	return r, err
}

// Finish implements domain.IErasureGateway.
func (g *Gateway) Finish(ctx context.Context, tenant access.Tenant, id string, stores []domain.StoreReport) error {
	args := erasureArgs(tenant, id)
	args["stores"] = stores
	batch := g.db.Batch(string(tenant))
	batch.Queue(`
		UPDATE erasure SET agent_id = '', user_id = '', done_at = now(), stores = @stores
		WHERE tenant = @tenant AND id = @erasure AND done_at IS NULL`, args)
	batch.Queue(`DELETE FROM chat_lease WHERE tenant = @tenant AND chat_id = ANY (`+erasedChatsSQL+`)`, args)
	batch.Queue(`DELETE FROM erasure_chat WHERE tenant = @tenant AND erasure_id = @erasure`, args)
	batch.Queue(`SELECT drop_finished_records(), drop_retired_changes()`)
	return batch.Send(ctx)
}
