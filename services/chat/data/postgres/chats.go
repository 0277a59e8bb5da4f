package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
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
func (g *ChatGateway) toCreate(ctx context.Context, tenant access.Tenant, chat domain.NewChat) ([16]byte, pgx.NamedArgs, error) {
	id := newKey()
	return id, pgx.NamedArgs{
		"tenant": tenant, "chat": id, "agent": chat.AgentID, "user": chat.UserID, "agentHash": agentHash(chat.AgentID),
		"externalID": chat.ExternalID, "externalHash": hash(chat.ExternalID),
		"title": chat.Title, "metadata": []byte(chat.Metadata), "memory": !chat.NoMemory,
		"createdAt": nullable(chat.CreatedAt),
	}, g.partitions.ensureFor(ctx, id)
}

// CreateChat implements domain.IChatGateway.
func (g *ChatGateway) CreateChat(ctx context.Context, tenant access.Tenant, chat domain.NewChat) (domain.OpenedChat, error) {
	id, args, err := g.toCreate(ctx, tenant, chat)
	if err != nil {
		return domain.OpenedChat{}, err
	}
	find := selectChatSQL + ` AND c.id = @chat`
	if chat.ExternalID != "" {
		find = selectChatSQL + ` AND external_hash = @externalHash AND agent_id = @agent AND user_id = @user`
	}
	// The chat that was in the way may be deleted between the two statements.
	for {
		var found []domain.Chat
		batch := g.db.Batch(string(tenant))
		batch.Queue(insertChatSQL, args)
		batch.Queue(find, args).Query(into(&found, toChat))
		if err := batch.Send(ctx); err != nil {
			return domain.OpenedChat{}, err
		}
		if len(found) > 0 {
			return domain.OpenedChat{Chat: found[0], Created: found[0].ID == publicID(chatEntity, id)}, nil
		}
	}
}

// ListChats implements domain.IChatGateway.
func (g *ChatGateway) ListChats(ctx context.Context, tenant access.Tenant, query domain.ChatQuery) ([]domain.Chat, error) {
	args := pgx.NamedArgs{"tenant": tenant, "agent": query.AgentID, "user": query.UserID, "externalHash": hash(query.ExternalID), "limit": query.Limit}
	where := ownerConditions(access.Filter{AgentID: query.AgentID, UserID: query.UserID})
	where.addIf(query.ExternalID != "", "external_hash = @externalHash")
	where.addIf(query.Restricted, "NOT deleted_by_user")
	if query.After != nil {
		where.addIf(true, "(updated_at, id) < (@afterTime, @afterID)")
		args["afterTime"], args["afterID"] = query.After.UpdatedAt, key(chatEntity, query.After.ID)
	}
	sql := selectChatSQL + where.and() + ` ORDER BY updated_at DESC, id DESC LIMIT @limit`
	return postgres.Collect(ctx, g.db, string(tenant), toChat, sql, args)
}

// lockChat reads a chat and holds its lock, which every change of the chat or its log takes first.
func lockChat(ctx context.Context, tx pgx.Tx, tenant access.Tenant, target domain.Target) (domain.Chat, error) {
	if target.Restricted {
		if _, err := tx.Exec(ctx, restrictedSQL); err != nil {
			return domain.Chat{}, err
		}
	}
	rows, _ := tx.Query(ctx, selectChatSQL+` AND `+targetSQL+` FOR NO KEY UPDATE OF c`, targetArgs(tenant, target))
	chat, err := pgx.CollectOneRow(rows, toChat)
	return chat, orMissing(err, domain.ErrChatNotFound)
}

// UpdateChat implements domain.IChatGateway.
func (g *ChatGateway) UpdateChat(ctx context.Context, tenant access.Tenant, target domain.Target, change func(*domain.Chat) error) (domain.Chat, error) {
	const sql = `
		UPDATE chat SET
			title          = @title,
			title_seq      = CASE WHEN title = @title THEN title_seq ELSE 0 END,
			metadata       = @metadata,
			memory         = @memory,
			revision       = CASE WHEN memory = @memory THEN revision ELSE revision + 1 END,
			reset_revision = CASE WHEN memory = @memory THEN reset_revision ELSE revision + 1 END
		WHERE tenant = @tenant AND id = @chat
		RETURNING title_seq, revision, reset_revision`
	var chat domain.Chat
	err := g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) (err error) {
		if chat, err = lockChat(ctx, tx, tenant, target); err != nil {
			return err
		}
		if err := change(&chat); err != nil {
			return err
		}
		args := pgx.NamedArgs{"tenant": tenant, "chat": key(chatEntity, chat.ID), "title": chat.Title, "metadata": []byte(chat.Metadata), "memory": chat.Memory}
		if err := tx.QueryRow(ctx, sql, args).Scan(&chat.TitleSeq, &chat.Revision, &chat.ResetRevision); err != nil || chat.Memory {
			return err
		}
		_, err = tx.Exec(ctx, forgetNotesSQL(`source_chat_id = @chat`), args)
		return err
	})
	return chat, err
}

// NameChat implements domain.IChatGateway.
func (g *ChatGateway) NameChat(ctx context.Context, tenant access.Tenant, target domain.Target, title domain.DerivedTitle) error {
	const sql = `
		UPDATE chat c SET title = @title, title_seq = @seq
		WHERE ` + targetSQL + ` AND title = ''
		  AND NOT EXISTS (SELECT FROM deleted_message WHERE tenant = @tenant AND chat_id = @chat AND seq = @seq)`
	args := targetArgs(tenant, target)
	args["title"], args["seq"] = title.Title, title.FromSeq
	return g.withChatLock(ctx, tenant, target, func(batch *pgx.Batch) { batch.Queue(sql, args) })
}

// withChatLock takes a chat's lock and then runs the queued statements, in one
// round trip. They run even if the chat is missing, so each must name the target itself.
func (g *ChatGateway) withChatLock(ctx context.Context, tenant access.Tenant, target domain.Target, queue func(*pgx.Batch)) error {
	var found bool
	batch := g.db.Batch(string(tenant))
	batch.Queue(`SELECT FROM chat c WHERE `+targetSQL+` FOR NO KEY UPDATE`, targetArgs(tenant, target)).Query(optional(&found))
	queue(&batch.Batch)
	if err := batch.Send(ctx); err != nil || found {
		return err
	}
	return domain.ErrChatNotFound
}

// ListScopes implements domain.IChatGateway.
func (g *ChatGateway) ListScopes(ctx context.Context, tenant access.Tenant, query domain.ScopeQuery) ([]domain.Scope, error) {
	args := pgx.NamedArgs{"tenant": tenant, "agent": query.AgentID, "user": query.UserID, "limit": query.Limit}
	where := ownerConditions(access.Filter{AgentID: query.AgentID, UserID: query.UserID})
	if query.After != nil {
		where.addIf(true, "(agent_id, user_id) > (@afterAgent, @afterUser)")
		args["afterAgent"], args["afterUser"] = query.After.AgentID, query.After.UserID
	}
	sql := `
		SELECT agent_id, user_id, sum(chats)::bigint, sum(messages)::bigint
		FROM data_scope
		WHERE tenant = @tenant` + where.and() + `
		GROUP BY agent_id, user_id
		ORDER BY agent_id, user_id
		LIMIT @limit`
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowToStructByPos[domain.Scope], sql, args)
}
