// Package archivestore records which chats are in which objects of the archive.
package archivestore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Gateway implements domain.IArchiveGateway.
type Gateway struct{ db *postgres.DB }

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB) *Gateway { return &Gateway{db: db} }

// IdleChats implements domain.IArchiveGateway.
func (g *Gateway) IdleChats(ctx context.Context, query domain.IdleQuery) ([]domain.TenantRef, error) {
	return postgres.Collect(ctx, g.db, postgres.NoTenant, pgx.RowToStructByPos[domain.TenantRef],
		`SELECT tenant, 'chat-' || id FROM idle_chats($1, $2, $3, $4, $5)`,
		query.IdleSince, chatsql.Nullable(query.StoredBefore), query.After.Tenant, chatsql.Key(chatsql.ChatEntity, query.After.ID), query.Limit)
}

// Reserve implements domain.IArchiveGateway.
func (g *Gateway) Reserve(ctx context.Context, tenant access.Tenant, chat domain.Chat) (string, error) {
	// The id's random end spreads a tenant's objects over 256 folders.
	objectKey := fmt.Sprintf("%s/%s/%s-%s.jsonl.zst", tenant, chat.ID[len(chat.ID)-2:], chat.ID, strings.ToLower(rand.Text()))
	batch := g.db.Batch(string(tenant))
	batch.Queue(`INSERT INTO archive_object (tenant, key, chat_id, agent_hash, user_hash) VALUES ($1, $2, $3, $4, $5)`,
		tenant, objectKey, chatsql.Key(chatsql.ChatEntity, chat.ID), chatsql.Hash(chat.AgentID), chatsql.Hash(chat.UserID))
	return objectKey, batch.Send(ctx)
}

// Commit implements domain.IArchiveGateway.
func (g *Gateway) Commit(ctx context.Context, tenant access.Tenant, chat domain.Chat, object domain.Object) (bool, error) {
	const (
		// The sweep may have forgotten the row already, if this upload outlived its lease.
		decideSQL = `
			INSERT INTO archive_object AS o (tenant, key, chat_id, agent_hash, user_hash, state)
			VALUES (@tenant, @key, @chat, @ownerAgent, @ownerUser, 'discarded')
			ON CONFLICT (key) DO UPDATE SET blocks = @blocks, state = CASE
				WHEN o.state = 'uploading'
				 AND EXISTS (SELECT FROM chat WHERE tenant = @tenant AND id = @chat AND revision = @revision AND message_count = @count AND archived_at IS NULL)
				 AND NOT EXISTS (SELECT FROM chat_lease WHERE tenant = @tenant AND chat_id = @chat AND purpose = 'turn' AND expires_at > now())
				THEN 'live' ELSE 'discarded' END
			WHERE o.tenant = @tenant
			RETURNING state = 'live'`
		isLiveSQL = ` AND EXISTS (SELECT FROM archive_object WHERE tenant = @tenant AND key = @key AND state = 'live')`
	)
	count := 0
	for _, block := range object.Blocks {
		count += block.Messages
	}
	args := pgx.NamedArgs{
		"tenant": tenant, "key": object.Key, "blocks": object.Blocks, "count": count,
		"ownerAgent": chatsql.Hash(chat.AgentID), "ownerUser": chatsql.Hash(chat.UserID),
		"chat": chatsql.Key(chatsql.ChatEntity, chat.ID), "agentHash": chatsql.AgentHash(chat.AgentID), "revision": chat.Revision,
	}
	var committed bool
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(`SELECT FROM chat WHERE tenant = @tenant AND id = @chat FOR NO KEY UPDATE`, args)
	batch.Queue(decideSQL, args).Query(postgres.Optional(new(bool), &committed))
	batch.Queue(`UPDATE chat SET archived_at = now() WHERE tenant = @tenant AND id = @chat`+isLiveSQL, args)
	batch.Queue(`DELETE FROM message WHERE tenant = @tenant AND chat_id = @chat AND agent_hash = @agentHash`+isLiveSQL, args)
	err := batch.Send(ctx)
	return committed && err == nil, err
}

// Object implements domain.IArchiveGateway.
func (g *Gateway) Object(ctx context.Context, tenant access.Tenant, chatID string) (domain.Object, bool, error) {
	const sql = `
		SELECT o.key, o.blocks
		FROM chat c LEFT JOIN archive_object o ON o.tenant = $1 AND o.chat_id = c.id AND o.state = 'live'
		WHERE c.tenant = $1 AND c.id = $2 AND c.archived_at IS NOT NULL`
	var (
		archived  bool
		objectKey pgtype.Text
		blocks    []domain.Block
	)
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(sql, tenant, chatsql.Key(chatsql.ChatEntity, chatID)).Query(postgres.Optional(&archived, &objectKey, &blocks))
	if err := batch.Send(ctx); err != nil {
		return domain.Object{}, false, err
	}
	if archived && len(blocks) == 0 {
		return domain.Object{}, false, domain.ErrArchiveDamaged.Wrap(fmt.Errorf("no object is recorded for %s", chatID))
	}
	return domain.Object{Key: objectKey.String, Blocks: blocks}, archived, nil
}

// Restore implements domain.IArchiveGateway.
func (g *Gateway) Restore(ctx context.Context, tenant access.Tenant, chatID, objectKey string, pages domain.Pages) error {
	const takeSQL = `
		WITH released AS (
			UPDATE archive_object SET state = 'discarded' WHERE tenant = $3 AND key = $2 AND state = 'live' RETURNING chat_id
		)
		UPDATE chat SET archived_at = NULL WHERE tenant = $3 AND id = $1 AND id = (SELECT chat_id FROM released)`
	return g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		chat, err := chatsql.LockChat(ctx, tx, tenant, domain.ChatTarget{ChatID: chatID})
		if errors.Is(err, domain.ErrChatNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		id := chatsql.Key(chatsql.ChatEntity, chatID)
		if taken, err := tx.Exec(ctx, takeSQL, id, objectKey, tenant); err != nil || taken.RowsAffected() == 0 {
			return err
		}
		for page, err := range pages {
			if err != nil {
				return err
			}
			var rows chatsql.MessageRows
			for _, m := range page {
				rows.Add(id, chatsql.AgentHash(chat.AgentID), chatsql.Key(chatsql.MessageEntity, m.ID), m)
			}
			if _, err := tx.Exec(ctx, chatsql.InsertMessagesSQL, rows.Args(tenant)...); err != nil {
				return err
			}
		}
		return nil
	})
}

// Discarded implements domain.IArchiveGateway.
func (g *Gateway) Discarded(ctx context.Context, limit int) ([]domain.TenantRef, error) {
	return postgres.Collect(ctx, g.db, postgres.NoTenant, pgx.RowToStructByPos[domain.TenantRef],
		`SELECT tenant, key FROM discarded_objects($1)`, limit)
}

// Swept implements domain.IArchiveGateway.
func (g *Gateway) Swept(ctx context.Context, tenant access.Tenant, objectKey, failure string) error {
	sql := `UPDATE archive_object SET failed_at = now(), failure = @failure WHERE tenant = @tenant AND key = @key`
	if failure == "" {
		sql = `DELETE FROM archive_object WHERE tenant = @tenant AND key = @key AND state = 'discarded'`
	}
	batch := g.db.Batch(string(tenant))
	batch.Queue(sql, pgx.NamedArgs{"tenant": tenant, "key": objectKey, "failure": failure})
	return batch.Send(ctx)
}

// Compact implements domain.IArchiveGateway. A partition that is in use is left for the next time.
func (g *Gateway) Compact(ctx context.Context) (freed int64, err error) {
	sparse, err := postgres.Collect(ctx, g.db, postgres.NoTenant, pgx.RowTo[string], `SELECT sparse_partitions()`)
	if err != nil {
		return 0, err
	}
	for _, partition := range sparse {
		var bytes int64
		if err := g.db.QueryRow(ctx, `SELECT rewrite_partition($1)`, partition).Scan(&bytes); err != nil && !postgres.HasState(err, postgres.LockTimeout) {
			return freed, err
		}
		freed += max(bytes, 0)
	}
	return freed, nil
}
