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
	const changesSQL = `
		(SELECT 'message-' || message_id, seq, revision, 'deleted', interval '0' FROM deleted_message
		 WHERE tenant = $4 AND chat_id = $1 AND revision > $2 ORDER BY revision LIMIT $3)
		UNION ALL
		(SELECT 'message-' || message_id, seq, revision, op, clock_timestamp() - changed_at FROM message_change
		 WHERE tenant = $4 AND chat_id = $1 AND revision > $2 ORDER BY revision LIMIT $3)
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
			if query.ChangeLimit > 0 {
				batch.Queue(changesSQL, chatsql.Key(chatsql.ChatEntity, query.Target.ChatID), query.ChangedAfter, query.ChangeLimit, tenant).
					Query(postgres.Into(&log.Changes, pgx.RowToStructByPos[domain.MessageChange]))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	var shown [][]domain.Message
	for i, found := range chats {
		if len(found) == 0 {
			logs[i] = domain.Log{}
			continue
		}
		logs[i].Found, logs[i].Chat = true, found[0]
		for j, selection := range queries[i].Selections {
			if !selection.Recallable {
				shown = append(shown, logs[i].Selected[j])
			}
		}
	}
	return logs, g.addSiblings(ctx, tenant, shown...)
}

// Headings implements domain.IChatGateway.
func (g *Gateway) Headings(ctx context.Context, tenant access.Tenant, query domain.HeadingQuery) (headings []domain.Heading, err error) {
	const (
		// A title that quotes a message which has left the branch, or memory, is no more to be recalled than the message.
		byIDSQL = `
			SELECT 'chat-' || id, agent_id, user_id, CASE WHEN title_seq > 0 AND EXISTS (
				SELECT FROM message_change
				WHERE tenant = @tenant AND chat_id = chat.id AND seq = title_seq AND seq > 0 AND op IN ('left', 'excluded', 'forgotten') OFFSET 0
			) THEN '' ELSE title END, NULL::json
			FROM chat WHERE tenant = @tenant AND id = ANY (@ids)`
		// A shared chat is as much its participants' as its user's.
		reachedSQL = ` AND @agent::text IN ('', agent_id) AND (@user::text IN ('', user_id) OR id IN (` + chatsql.SharedChatsSQL + `))`
		// jsonb refuses some JSON, such as a number beyond its range, so the caller must judge those chats.
		byMetadataSQL = `
			SELECT 'chat-' || id, agent_id, user_id, '', metadata
			FROM chat
			WHERE tenant = @tenant AND metadata IS NOT NULL
			  AND CASE WHEN pg_input_is_valid(metadata::text, 'jsonb') THEN metadata::jsonb @> ANY (@objects::text[]::jsonb[]) ELSE true END`
	)
	ids := make([][16]byte, len(query.ChatIDs))
	for i, id := range query.ChatIDs {
		ids[i] = chatsql.Key(chatsql.ChatEntity, id)
	}
	sql := byIDSQL + reachedSQL
	if len(ids) == 0 {
		sql = byMetadataSQL + chatsql.OwnerConditions(query.Owner).And() + ` UNION ALL ` +
			byMetadataSQL + ` AND id = ANY (ARRAY(` + chatsql.SharedChatsSQL + `)) AND user_id || '' <> @user AND @agent::text IN ('', agent_id)`
	}
	args := pgx.NamedArgs{"tenant": tenant, "ids": ids, "agent": query.Owner.AgentID, "user": query.Owner.UserID, "objects": query.Containing}
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(sql, args).Query(postgres.Into(&headings, func(row pgx.CollectableRow) (h domain.Heading, err error) {
		err = row.Scan(&h.ID, &h.AgentID, &h.UserID, &h.Title, (*[]byte)(&h.Metadata))
		return h, err
	}))
	err = batch.Send(ctx)
	return headings, err
}

// selectLocked answers a selection inside a transaction, without SiblingSeqs.
func selectLocked(ctx context.Context, log *chatsql.LockedLog, selection domain.Selection) ([]domain.Message, error) {
	sql, args := selectionSQL(log.Tenant, log.Chat.ID, selection)
	rows, _ := log.Tx.Query(ctx, sql, args)
	return pgx.CollectRows(rows, chatsql.ToMessage)
}

// ofChatSQL follows the start of an SQL expression about chat @chat, and ends it.
const ofChatSQL = ` FROM chat WHERE tenant = @tenant AND id = @chat)`

// viewConditions bounds a selection to the current branch and the window, as far as it asks for that.
func viewConditions(s domain.Selection) chatsql.Conditions {
	var where chatsql.Conditions
	if s.Instructions {
		where.AddIf(true, `(NOT off_branch AND seq > (SELECT window_after_seq`+ofChatSQL+` OR (SELECT moved_by_user`+ofChatSQL+`)`)
		return where
	}
	where.AddIf(s.Window, `seq > (SELECT window_after_seq`+ofChatSQL)
	where.AddIf(!s.AllBranches, `NOT off_branch`)
	// Only notes come after the head, so a page need not pass all the newer branches.
	where.AddIf(!s.AllBranches && !s.Ascending && slices.Contains(s.Kinds, domain.KindMessage) && s.BeforeSeq == 0, `
		seq <= (SELECT CASE WHEN head_behind THEN greatest(head_seq, (
			SELECT seq FROM message WHERE `+chatsql.InLogSQL+` AND kind <> 'message' AND NOT off_branch ORDER BY seq DESC LIMIT 1
		)) ELSE last_seq END`+ofChatSQL)
	return where
}

// startColumns reads the start of a text, and no parts.
var startColumns = strings.NewReplacer(" text,", " left(text, @firstChars),", " parts", " NULL::text").Replace(chatsql.MessageColumns)

// selectionSQL is domain.Selection as a query that reads one index of one partition.
func selectionSQL(tenant access.Tenant, chatID string, s domain.Selection) (string, pgx.NamedArgs) {
	args := pgx.NamedArgs{
		"chat": chatsql.Key(chatsql.ChatEntity, chatID), "after": max(s.AfterSeq, s.ReplyToSeq), "before": s.BeforeSeq, "kinds": s.Kinds,
		"id": chatsql.Key(chatsql.MessageEntity, s.MessageID), "externalHash": chatsql.Hash(s.ExternalID), "replyTo": s.ReplyToSeq,
		"tenant": tenant, "role": s.Role, "limit": s.Limit, "maxBytes": s.MaxBytes, "firstChars": s.FirstChars, "seqs": s.Seqs,
	}
	if s.BeforeSeq == 0 {
		args["before"] = int64(math.MaxInt64)
	}

	where := viewConditions(s)
	where.AddIf(len(s.Seqs) > 0, `seq = ANY (@seqs)`)
	where.AddIf(len(s.Kinds) > 0, `kind = ANY (@kinds)`)
	where.AddIf(len(s.Kinds) > 0 && !slices.Contains(s.Kinds, domain.KindMessage), `kind <> 'message'`)
	where.AddIf(s.Role != "", `role = @role`)
	where.AddIf(s.Role == domain.RoleSystem && slices.Equal(s.Kinds, []domain.Kind{domain.KindMessage}), `role = 'system' AND kind = 'message'`)
	where.AddIf(s.MessageID != "", `seq = (`+chatsql.SeqOfMessageSQL+`)`)
	where.AddIf(s.ExternalID != "", `seq = (SELECT seq FROM message_key WHERE tenant = @tenant AND chat_id = @chat AND external_hash = @externalHash)`)
	where.AddIf(s.ReplyToSeq != 0, `reply_to_seq = @replyTo`)
	where.AddIf(s.Restricted, `kind <> 'summary' AND NOT `+operatorsSQL)
	where.AddIf(s.Recallable, `
		seq > (SELECT CASE WHEN memory THEN cleared_seq ELSE last_seq END FROM chat WHERE tenant = @tenant AND id = @chat)`)
	where.AddIf(s.Recallable && !s.Events, `is_indexed(kind, role, memory, off_branch)`)
	where.AddIf(s.Recallable && s.Events, `(is_indexed(kind, role, memory, off_branch) OR is_indexed_event(kind, memory, off_branch))`)
	order := ` ORDER BY seq DESC`
	if s.Ascending {
		order = ` ORDER BY seq`
	}
	rows := `
		FROM message
		WHERE ` + chatsql.InLogSQL + `
		  AND seq > @after AND seq < @before` + where.And() + order + `
		LIMIT @limit`
	columns, size := chatsql.MessageColumns, `octet_length(text) + coalesce(octet_length(parts), 0)`
	if s.FirstChars > 0 {
		columns, size = startColumns, `octet_length(left(text, @firstChars))`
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
