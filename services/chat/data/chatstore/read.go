package chatstore

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Read implements domain.ILogGateway.
func (g *Gateway) Read(ctx context.Context, tenant access.Tenant, queries []domain.LogQuery) ([]domain.Log, error) {
	const deletedSQL = `
		SELECT 'message-' || message_id, seq, revision FROM deleted_message
		WHERE tenant = $4 AND chat_id = $1 AND revision > $2
		UNION ALL
		SELECT 'message-' || message_id, seq, revision FROM forgotten_message
		WHERE tenant = $4 AND chat_id = $1 AND revision > $2
		ORDER BY revision
		LIMIT $3`
	logs := make([]domain.Log, len(queries))
	chats := make([][]domain.Chat, len(queries))
	err := chatsql.Snapshot(ctx, g.db, tenant, func(batch *pgx.Batch) {
		for i, query := range queries {
			log := &logs[i]
			batch.Queue(chatsql.SelectChatSQL+` AND `+chatsql.TargetSQL, chatsql.TargetArgs(tenant, query.Target)).Query(postgres.Into(&chats[i], chatsql.ToChat))
			log.Selected = make([][]domain.Message, len(query.Selections))
			for j, selection := range query.Selections {
				if selection.Limit > 0 {
					sql, args := selectionSQL(tenant, query.Target.ChatID, selection)
					batch.Queue(sql, args).Query(postgres.Into(&log.Selected[j], chatsql.ToMessage))
				}
			}
			if query.DeletedLimit > 0 {
				batch.Queue(deletedSQL, chatsql.Key(chatsql.ChatEntity, query.Target.ChatID), query.DeletedAfter, query.DeletedLimit, tenant).
					Query(postgres.Into(&log.Deleted, pgx.RowToStructByPos[domain.Tombstone]))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for i, found := range chats {
		if len(found) == 0 {
			logs[i] = domain.Log{}
			continue
		}
		logs[i].Found, logs[i].Chat = true, found[0]
	}
	return logs, nil
}

// selectionSQL is domain.Selection as a query that reads one index of one partition.
func selectionSQL(tenant access.Tenant, chatID string, s domain.Selection) (string, pgx.NamedArgs) {
	args := pgx.NamedArgs{
		"chat": chatsql.Key(chatsql.ChatEntity, chatID), "after": max(s.AfterSeq, s.ReplyToSeq), "before": s.BeforeSeq, "kinds": s.Kinds,
		"id": chatsql.Key(chatsql.MessageEntity, s.MessageID), "externalHash": chatsql.Hash(s.ExternalID), "replyTo": s.ReplyToSeq,
		"tenant": tenant, "role": s.Role, "limit": s.Limit, "maxBytes": s.MaxBytes, "firstChars": s.FirstChars,
	}
	if s.BeforeSeq == 0 {
		args["before"] = int64(math.MaxInt64)
	}

	var where chatsql.Conditions
	where.AddIf(len(s.Kinds) > 0, `kind = ANY (@kinds)`)
	where.AddIf(len(s.Kinds) > 0 && !slices.Contains(s.Kinds, domain.KindMessage), `kind <> 'message'`)
	where.AddIf(s.Role != "", `role = @role`)
	where.AddIf(s.Role == domain.RoleSystem && slices.Equal(s.Kinds, []domain.Kind{domain.KindMessage}), `role = 'system' AND kind = 'message'`)
	where.AddIf(s.MessageID != "", `seq = (`+chatsql.SeqOfMessageSQL+`)`)
	where.AddIf(s.ExternalID != "", `seq = (SELECT seq FROM message_key WHERE tenant = @tenant AND chat_id = @chat AND external_hash = @externalHash)`)
	where.AddIf(s.ReplyToSeq != 0, `reply_to_seq = @replyTo`)
	where.AddIf(s.Restricted, `kind <> 'summary' AND NOT `+operatorsSQL)
	where.AddIf(s.Recallable, `
		seq > (SELECT CASE WHEN memory THEN cleared_seq ELSE last_seq END FROM chat WHERE tenant = @tenant AND id = @chat)
		AND memory AND (kind = 'handoff_context' OR kind = 'message' AND role <> 'system')`)
	order := ` ORDER BY seq DESC`
	if s.Ascending {
		order = ` ORDER BY seq`
	}
	rows := `
		FROM message
		WHERE ` + chatsql.InLogSQL + `
		  AND seq > @after AND seq < @before` + where.And() + order + `
		LIMIT @limit`
	columns, size := chatsql.MessageColumns, `octet_length(text)`
	if s.FirstChars > 0 {
		columns, size = strings.Replace(columns, " text,", " left(text, @firstChars),", 1), `octet_length(left(text, @firstChars))`
	}
	if s.MaxBytes == 0 {
		return `SELECT ` + columns + rows, args
	}
	// octet_length reads a long text's header only.
	size = `(` + size + ` + coalesce(octet_length(metadata::text), 0) + coalesce(octet_length(extras::text), 0))`
	return `
		SELECT ` + columns + ` FROM (
			SELECT *, sum` + size + ` OVER (` + order + `) - ` + size + ` AS bytes_before` + rows + `
		) page
		WHERE bytes_before < @maxBytes` + order, args
}

// operatorsSQL is the condition on message for what only the operator writes and reads: system messages and events.
const operatorsSQL = `(kind = 'event' OR kind = 'message' AND role = 'system')`
