// Package chatstore keeps chats and their messages in the chat database.
package chatstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const insertChatSQL = `
	WITH created AS (
		INSERT INTO chat (tenant, id, agent_id, user_id, agent_hash, external_id, external_hash, title, metadata, memory,
		                  created_at, updated_at)
		VALUES (@tenant, @chat, @agent, @user, @agentHash, @externalID, @externalHash, @title, @metadata, @memory,
		        coalesce(@createdAt, now()), now())
		ON CONFLICT DO NOTHING
		RETURNING id
	)
	INSERT INTO chat_origin (tenant, origin_hash, chat_id, alias) SELECT @tenant, origin_hash('chat-' || id), id, true FROM created`

// toCreate mints a chat's id, and returns it with the arguments of insertChatSQL.
func (g *Gateway) toCreate(ctx context.Context, tenant access.Tenant, chat domain.NewChat) ([16]byte, pgx.NamedArgs, error) {
	id := chatsql.NewKey()
	return id, pgx.NamedArgs{
		"tenant": tenant, "chat": id, "agent": chat.AgentID, "user": chat.UserID, "agentHash": chatsql.AgentHash(chat.AgentID),
		"externalID": chat.ExternalID, "externalHash": chatsql.Hash(chat.ExternalID),
		"title": chat.Title, "metadata": []byte(chat.Metadata), "memory": !chat.NoMemory,
		"createdAt": chatsql.Nullable(chat.CreatedAt),
	}, g.partitions.EnsureFor(ctx, id)
}

// CreateChat implements domain.IChatGateway.
func (g *Gateway) CreateChat(ctx context.Context, tenant access.Tenant, chat domain.NewChat) (domain.OpenedChat, error) {
	id, args, err := g.toCreate(ctx, tenant, chat)
	if err != nil {
		return domain.OpenedChat{}, err
	}
	find := chatsql.SelectChatSQL + ` AND c.id = @chat`
	if chat.ExternalID != "" {
		find = chatsql.SelectChatSQL + ` AND external_hash = @externalHash AND agent_id = @agent AND user_id = @user`
	}
	// The chat that was in the way may be deleted between the two statements.
	for {
		var found []domain.Chat
		batch := g.db.Batch(string(tenant))
		batch.Queue(insertChatSQL, args)
		batch.Queue(find, args).Query(postgres.Into(&found, chatsql.ToChat))
		if err := batch.Send(ctx); err != nil {
			return domain.OpenedChat{}, err
		}
		if len(found) > 0 {
			return domain.OpenedChat{Chat: found[0], Created: found[0].ID == chatsql.PublicID(chatsql.ChatEntity, id)}, nil
		}
	}
}

// ListChats implements domain.IChatGateway.
func (g *Gateway) ListChats(ctx context.Context, tenant access.Tenant, query domain.ChatQuery) ([]domain.Chat, error) {
	args := pgx.NamedArgs{"tenant": tenant, "agent": query.AgentID, "user": query.UserID, "externalHash": chatsql.Hash(query.ExternalID), "limit": query.Limit}
	var where chatsql.Conditions
	where.AddIf(query.AgentID != "", "agent_id = @agent")
	where.AddIf(query.ExternalID != "", "external_hash = @externalHash")
	where.AddIf(query.Restricted, "NOT deleted_by_user")
	if query.After != nil {
		where.AddIf(true, "(updated_at, id) < (@afterTime, @afterID)")
		args["afterTime"], args["afterID"] = query.After.UpdatedAt, chatsql.Key(chatsql.ChatEntity, query.After.ID)
	}
	const newestSQL = ` ORDER BY updated_at DESC, id DESC LIMIT @limit`
	which := chatsql.TenantWideSQL
	if query.UserID != "" && query.ExternalID != "" {
		// Otherwise anyone could catch a user's writes, by sharing a chat that has the id which their program looks for.
		which += ` AND user_id = @user`
	} else if query.UserID != "" {
		// The user's own chats come off an index in order, and the few that are shared with them join those.
		which = `c.id = ANY (ARRAY(` + chatsql.SharedChatsSQL + `) || ARRAY(
			SELECT id FROM chat WHERE tenant = @tenant AND ` + which + ` AND user_id = @user` + where.And() + newestSQL + `))`
	}
	sql := chatsql.SelectChatSQL + ` AND ` + which + where.And() + newestSQL
	return postgres.Collect(ctx, g.db, string(tenant), chatsql.ToChat, sql, args)
}

// UpdateChat implements domain.IChatGateway.
func (g *Gateway) UpdateChat(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, patch domain.ChatPatch) (domain.Chat, error) {
	const sql = `
		UPDATE chat SET
			title            = @title,
			title_seq        = CASE WHEN title = @title THEN title_seq ELSE 0 END,
			metadata         = @metadata,
			memory           = @memory,
			pins             = nullif(coalesce(@pins::text[], pins), '{}'),
			window_after_seq = @window,
			window_moved_seq = @windowMoved,
			moved_by_user    = moved_by_user OR @restricted::boolean AND window_after_seq < @window,
			revision         = CASE WHEN memory = @memory THEN revision ELSE revision + 1 END,
			reset_revision   = CASE WHEN memory = @memory THEN reset_revision ELSE revision + 1 END
		WHERE tenant = @tenant AND id = @chat
		RETURNING title_seq, revision, reset_revision, moved_by_user`
	var chat domain.Chat
	err := g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) (err error) {
		if patch.HeadSeq != nil {
			chat, err = switchBranch(ctx, tx, tenant, target, *patch.HeadSeq)
		} else {
			chat, err = chatsql.LockChat(ctx, tx, tenant, target)
		}
		if err != nil {
			return err
		}
		if err := patch.Apply(&chat); err != nil {
			return err
		}
		args := chatsql.TargetArgs(tenant, target)
		args["title"], args["metadata"], args["memory"], args["window"] = chat.Title, []byte(chat.Metadata), chat.Memory, chat.WindowAfterSeq
		args["windowMoved"], args["pins"] = chat.WindowMovedSeq, patch.Pins
		var batch pgx.Batch
		batch.Queue(sql, args).Query(postgres.ForEach(func() {}, &chat.TitleSeq, &chat.Revision, &chat.ResetRevision, &chat.MovedByUser))
		// Read last, because a trigger passes on the pin of an attachment that returns to memory.
		batch.Queue(`SELECT pins FROM chat WHERE tenant = @tenant AND id = @chat`, args).Query(postgres.ForEach(func() {}, &chat.Pins))
		if !chat.Memory {
			batch.Queue(chatsql.ForgetNotesSQL(`source_chat_id = @chat`), args)
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
	return chat, err
}

// NameChat implements domain.IChatGateway.
func (g *Gateway) NameChat(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, title domain.DerivedTitle) error {
	const sql = `
		UPDATE chat c SET title = @title, title_seq = @seq
		WHERE ` + chatsql.TargetSQL + ` AND (title = '' OR EXISTS (
			SELECT FROM message_change WHERE tenant = @tenant AND chat_id = @chat AND seq = c.title_seq AND seq > 0 AND op = 'left'))
		  AND NOT EXISTS (SELECT FROM deleted_message WHERE tenant = @tenant AND chat_id = @chat AND seq = @seq)
		  AND NOT EXISTS (
			SELECT FROM message_change WHERE tenant = @tenant AND chat_id = @chat AND seq = @seq AND seq > 0 AND op = 'replaced' AND revision > @readAt)`
	args := chatsql.TargetArgs(tenant, target)
	args["title"], args["seq"], args["readAt"] = title.Title, title.FromSeq, title.ReadAtRevision
	return g.withChatLock(ctx, tenant, target, func(batch *pgx.Batch) { batch.Queue(sql, args) })
}

// withChatLock takes a chat's lock and then runs the queued statements, in one
// round trip. They run even if the chat is missing, so each must name the target itself.
func (g *Gateway) withChatLock(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, queue func(*pgx.Batch)) error {
	var found bool
	batch := g.db.Batch(string(tenant))
	batch.Queue(`SELECT FROM chat c WHERE `+chatsql.TargetSQL+` FOR NO KEY UPDATE`, chatsql.TargetArgs(tenant, target)).Query(postgres.Optional(&found))
	queue(&batch.Batch)
	if err := batch.Send(ctx); err != nil || found {
		return err
	}
	return domain.ErrChatNotFound
}

// ListScopes implements domain.IChatGateway.
func (g *Gateway) ListScopes(ctx context.Context, tenant access.Tenant, query domain.ScopeQuery) ([]domain.Scope, error) {
	args := pgx.NamedArgs{"tenant": tenant, "agent": query.AgentID, "user": query.UserID, "limit": query.Limit}
	where := chatsql.OwnerConditions(access.Filter{AgentID: query.AgentID, UserID: query.UserID})
	if query.After != nil {
		where.AddIf(true, "(agent_id, user_id) > (@afterAgent, @afterUser)")
		args["afterAgent"], args["afterUser"] = query.After.AgentID, query.After.UserID
	}
	sql := `
		SELECT agent_id, user_id, sum(chats)::bigint, sum(messages)::bigint
		FROM data_scope
		WHERE tenant = @tenant` + where.And() + `
		GROUP BY agent_id, user_id
		ORDER BY agent_id, user_id
		LIMIT @limit`
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowToStructByPos[domain.Scope], sql, args)
}

// Gateway implements the gateways of chats, messages, logs and forgetting.
type Gateway struct {
	db         *postgres.DB
	partitions *chatsql.Partitions
	groups     *appendGroups
}

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB, partitions *chatsql.Partitions) *Gateway {
	return &Gateway{db: db, partitions: partitions, groups: &appendGroups{db: db, queues: map[access.Tenant]*appendQueue{}}}
}
