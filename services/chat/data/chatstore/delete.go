package chatstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// DeleteMessage implements domain.IMessageGateway.
func (g *Gateway) DeleteMessage(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, messageID string) error {
	return g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		log, err := chatsql.LockLog(ctx, tx, tenant, target)
		if err != nil {
			return err
		}
		found, err := selectLocked(ctx, log, domain.Selection{MessageID: messageID, AllBranches: true, Restricted: target.Restricted, Limit: 1, FirstChars: 1})
		switch {
		case err != nil:
			return err
		case len(found) == 0 || messageID == "":
			return domain.ErrMessageNotFound
		case log.Chat.Permit(domain.Manage) != nil && !target.MayChange(log.Chat, found[0].Draft):
			return domain.ErrNotAuthor
		case target.Restricted && found[0].Kind == domain.KindHandoff:
			return access.ErrForbidden.Saying("This key may not delete a hand-off note. Delete the message that it quotes, or the chat.")
		}
		return log.Delete(ctx, found[0].Seq)
	})
}

// DeleteChat implements domain.IChatGateway.
func (g *Gateway) DeleteChat(ctx context.Context, tenant access.Tenant, target domain.ChatTarget) error {
	const rememberSQL = `
		INSERT INTO deleted_chat (tenant, user_hash, agent_hash, external_hash)
		SELECT $4, $1, $2, known_as
		FROM unnest($3::bytea || ARRAY(SELECT origin_hash FROM chat_origin WHERE tenant = $4 AND chat_id = $5)) AS known_as
		WHERE known_as IS NOT NULL
		ON CONFLICT DO NOTHING`
	return g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		chat, err := chatsql.LockChat(ctx, tx, tenant, target)
		if err != nil {
			return err
		}
		id := chatsql.Key(chatsql.ChatEntity, chat.ID)
		if err := chatsql.DeleteNotes(ctx, tx, tenant, `source_chat_id = @chat`, chatsql.ChatArgs(tenant, id)); err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(rememberSQL, chatsql.Hash(chat.UserID), chatsql.Hash(chat.AgentID), chatsql.Hash(chat.ExternalID), tenant, id)
		switch keep, err := keepsOperatorsEntries(ctx, tx, tenant, target, chat); {
		case err != nil:
			return err
		case keep:
			batch.Queue(deleteForUserSQL, chatsql.ChatArgs(tenant, id))
		default:
			batch.Queue(chatsql.DiscardChatsSQL(`ARRAY[@chat::uuid]`), chatsql.ChatArgs(tenant, id))
			chatsql.QueueDeleteLog(&batch, tenant, id, chatsql.AgentHash(chat.AgentID))
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// keepsOperatorsEntries reports whether a chat holds entries that the target's caller may not delete.
func keepsOperatorsEntries(ctx context.Context, tx pgx.Tx, tenant access.Tenant, target domain.ChatTarget, chat domain.Chat) (keep bool, err error) {
	switch {
	case !target.Restricted:
	case chat.Archived():
		err = domain.ArchivedError{ChatID: chat.ID}
	default:
		err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM message WHERE `+chatsql.InLogSQL+` AND `+operatorsSQL+`)`, chatsql.TargetArgs(tenant, target)).Scan(&keep)
	}
	return keep, err
}

// deleteForUserSQL deletes all of the locked chat @chat but the operator's entries. To other stores the chat is gone.
const deleteForUserSQL = `
	WITH target AS (
		SELECT agent_id, user_id, revision FROM chat WHERE tenant = @tenant AND id = @chat
	), gone AS (
		DELETE FROM message WHERE ` + chatsql.InLogSQL + ` AND NOT ` + operatorsSQL + ` RETURNING id, seq, external_id
	), straightened AS (
		UPDATE message SET parent_seq = NULL, off_branch = false
		WHERE ` + chatsql.InLogSQL + ` AND ` + operatorsSQL + ` AND (parent_seq IS NOT NULL OR off_branch)
	), ` + chatsql.BurySQL + `, unlinked AS (
		DELETE FROM handoff_note WHERE tenant = @tenant AND chat_id = @chat
	), unshared AS (
		DELETE FROM participant WHERE tenant = @tenant AND chat_id = @chat
	), unmentioned AS (
		DELETE FROM mention WHERE tenant = @tenant AND chat_id = @chat
	), unpaused AS (
		DELETE FROM paused_turn WHERE tenant = @tenant AND chat_id = @chat
	), unfound AS (
		DELETE FROM chat_ending WHERE tenant = @tenant AND chat_id = @chat
	), cancelled AS (
		UPDATE chat_lease SET cancelled = true WHERE tenant = @tenant AND chat_id = @chat
	), announced AS (
		INSERT INTO removal (tenant, kind, agent_id, user_id, chat_id) SELECT @tenant, 'chat', agent_id, user_id, @chat FROM target
	)
	UPDATE chat SET
		deleted_by_user = true, memory = false, title = '', title_seq = 0, external_id = '', external_hash = NULL,
		head_seq = NULL, head_behind = false, branched = false, shared = false,
		message_count   = message_count - (SELECT count(*) FROM gone),
		revision        = revision + (SELECT count(*) FROM gone) + 1,
		reset_revision  = revision + (SELECT count(*) FROM gone) + 1
	WHERE tenant = @tenant AND id = @chat`
