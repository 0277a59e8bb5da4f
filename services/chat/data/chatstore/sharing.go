package chatstore

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// SetParticipant implements domain.ISharingGateway.
func (g *Gateway) SetParticipant(ctx context.Context, tenant access.Tenant, target domain.ChatTarget, p domain.Participant) (domain.Participant, error) {
	const (
		setSQL = `
			INSERT INTO participant AS p (tenant, chat_id, user_id, role) VALUES (@tenant, @chat, @user, @role)
			ON CONFLICT (tenant, chat_id, user_id) DO UPDATE SET role = @role, added_at = CASE WHEN p.role = 'none' THEN now() ELSE p.added_at END
			RETURNING added_at`
		removeSQL = `UPDATE participant SET role = 'none' WHERE tenant = @tenant AND chat_id = @chat AND user_id = @user AND role IN ('member', 'viewer')`
		countSQL  = `SELECT (SELECT count(*) FROM (` + chatsql.ParticipantsSQL + `) p), (SELECT count(*) FROM (` + chatsql.SharedChatsSQL + `) c)`
		// A turn that paused in the private chat has kept private memory for its prompt.
		unpauseSQL = `DELETE FROM paused_turn WHERE tenant = @tenant AND chat_id = @chat`
	)
	err := g.db.InTx(ctx, string(tenant), func(tx pgx.Tx) error {
		chat, err := chatsql.LockChat(ctx, tx, tenant, target)
		if err != nil {
			return err
		}
		var (
			batch               pgx.Batch
			participants, chats int
			id                  = chatsql.Key(chatsql.ChatEntity, chat.ID)
		)
		if p.Role != "" {
			if err := cmp.Or(p.Normalize("", chat.UserID), checkShareable(chat)); err != nil {
				return err
			}
		}
		args := pgx.NamedArgs{"tenant": tenant, "chat": id, "chats": [][16]byte{id}, "user": p.UserID, "role": p.Role}
		if p.Role == "" {
			batch.Queue(removeSQL, args)
		} else {
			batch.Queue(setSQL, args).Query(postgres.ForEach(func() { p.AddedAt = p.AddedAt.UTC() }, &p.AddedAt))
			batch.Queue(countSQL, args).Query(postgres.ForEach(func() {}, &participants, &chats))
		}
		if p.Role != "" && !chat.Shared {
			batch.Queue(unpauseSQL, args)
		}
		batch.Queue(chatsql.SettleSharingSQL, args)
		switch err := tx.SendBatch(ctx, &batch).Close(); {
		case err != nil:
			return err
		case participants > domain.MaxParticipants:
			return apperr.Field("userId", "would be participant number %d, and a chat may have %d", participants, domain.MaxParticipants)
		case chats > domain.MaxSharedChats:
			return apperr.Field("userId", "is in %d shared chats already, which is the limit", domain.MaxSharedChats)
		}
		return nil
	})
	return p, err
}

func checkShareable(chat domain.Chat) error {
	switch {
	case chat.DeletedByUser:
		return domain.ErrChatNotFound
	case chat.ActiveTurn != nil && !chat.Shared:
		// That turn's prompt holds its user's private memory.
		return domain.ErrChatBusy
	}
	return nil
}

// Participants implements domain.ISharingGateway.
func (g *Gateway) Participants(ctx context.Context, tenant access.Tenant, chatID string) ([]domain.Participant, error) {
	return postgres.Collect(ctx, g.db, string(tenant), chatsql.ToParticipant, chatsql.ParticipantsSQL, chatsql.ChatArgs(tenant, chatsql.Key(chatsql.ChatEntity, chatID)))
}

// Mentions implements domain.ISharingGateway.
func (g *Gateway) Mentions(ctx context.Context, tenant access.Tenant, query domain.MentionQuery) (mentions []domain.Mention, err error) {
	args := pgx.NamedArgs{"tenant": tenant, "agent": query.AgentID, "user": query.UserID, "since": query.Since, "limit": query.Limit}
	var where chatsql.Conditions
	if last := query.After; last != nil {
		where.AddIf(true, `(created_at, chat_id, seq) < (@afterTime, @afterChat, @afterSeq)`)
		args["afterTime"], args["afterChat"], args["afterSeq"] = last.CreatedAt, chatsql.Key(chatsql.ChatEntity, last.ChatID), last.Seq
	}
	sql := `
		SELECT created_at, 'chat-' || chat_id, seq FROM mention m
		WHERE tenant = @tenant AND user_id = @user AND user_id <> '' AND created_at > @since` + where.And() + `
		  AND (SELECT @agent::text IN ('', c.agent_id) AND (c.user_id = @user OR c.id IN (` + chatsql.SharedChatsSQL + `))
		       FROM chat c WHERE c.tenant = @tenant AND c.id = m.chat_id)
		  AND NOT EXISTS (SELECT FROM message_change WHERE tenant = @tenant AND chat_id = m.chat_id AND seq = m.seq AND seq > 0 AND op = 'left' OFFSET 0)
		ORDER BY created_at DESC, chat_id DESC, seq DESC
		LIMIT @limit`
	batch := chatsql.Indexed(g.db, tenant)
	batch.Queue(sql, args).Query(postgres.Into(&mentions, pgx.RowToStructByPos[domain.Mention]))
	err = batch.Send(ctx)
	return mentions, err
}

// peopleOf returns the ids of a chat's user and participants.
func peopleOf(ctx context.Context, log *chatsql.LockedLog) ([]string, error) {
	people := []string{log.Chat.UserID}
	if !log.Chat.Shared {
		return people, nil
	}
	rows, _ := log.Tx.Query(ctx, chatsql.ParticipantsSQL, log.Args(nil))
	participants, err := pgx.CollectRows(rows, chatsql.ToParticipant)
	for _, p := range participants {
		people = append(people, p.UserID)
	}
	return people, err
}

// withMentioned adds to some mentions the people whom a message's text names, unless only the operator may read it.
func withMentioned(mentions []string, d domain.Draft, people []string) []string {
	if d.HiddenFromUser() {
		return mentions
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(mentions, domain.Mentioned(d.Content.Text, people)))))
}

// mentionAnew brings an edited message's mentions into line with its text. Those that were given beside the text stay.
func mentionAnew(ctx context.Context, log *chatsql.LockedLog, before domain.Draft, m *domain.Message) error {
	if !log.Chat.Shared || before.Content.Text == m.Content.Text {
		return nil
	}
	people, err := peopleOf(ctx, log)
	if err != nil {
		return err
	}
	inText := domain.Mentioned(before.Content.Text, before.Mentions)
	m.Mentions = withMentioned(slices.DeleteFunc(slices.Clone(before.Mentions), func(id string) bool { return slices.Contains(inText, id) }), m.Draft, people)
	var batch pgx.Batch
	batch.Queue(`DELETE FROM mention WHERE tenant = @tenant AND chat_id = @chat AND seq = @seq`, log.Args(pgx.NamedArgs{"seq": m.Seq}))
	chatsql.QueuePeople(&batch, log.Tenant, chatsql.Key(chatsql.ChatEntity, m.ChatID), log.Chat.UserID, *m)
	return log.Tx.SendBatch(ctx, &batch).Close()
}
