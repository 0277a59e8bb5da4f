package chatsql

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// SelectChatSQL reads what ToChat maps. Conditions on c follow it.
const SelectChatSQL = `
	SELECT c.id, c.agent_id, c.user_id, c.external_id, c.title, c.metadata, c.memory, c.message_count,
	       c.created_at, c.updated_at, c.archived_at, c.title_seq, c.last_seq, c.cleared_seq, c.revision, c.reset_revision,
	       turn.started_at, turn.turn_id, c.deleted_by_user,
	       coalesce(c.head_seq, c.last_seq), c.head_behind, c.branched, c.window_after_seq, c.window_moved_seq, c.moved_by_user,
	       c.pins, c.shared, ` + roleSQL + `,
	       coalesce((SELECT 'chat-' || source_chat_id FROM handoff_note WHERE tenant = @tenant AND chat_id = c.id), '')
	FROM chat c
	LEFT JOIN LATERAL (
		SELECT started_at, external_id AS turn_id FROM chat_lease
		WHERE tenant = @tenant AND chat_id = c.id AND purpose = 'turn' AND expires_at > now()
		LIMIT 1
	) turn ON true
	WHERE c.tenant = @tenant`

// ToChat maps a row of SelectChatSQL.
func ToChat(row pgx.CollectableRow) (domain.Chat, error) {
	var (
		c                     domain.Chat
		id                    [16]byte
		archivedAt, turnStart pgtype.Timestamptz
		turnID                pgtype.Text
	)
	err := row.Scan(&id, &c.AgentID, &c.UserID, &c.ExternalID, &c.Title, (*[]byte)(&c.Metadata), &c.Memory, &c.MessageCount,
		&c.CreatedAt, &c.UpdatedAt, &archivedAt, &c.TitleSeq, &c.LastSeq, &c.ClearedSeq, &c.Revision, &c.ResetRevision, &turnStart, &turnID,
		&c.DeletedByUser, &c.HeadSeq, &c.HeadBehind, &c.Branched, &c.WindowAfterSeq, &c.WindowMovedSeq, &c.MovedByUser,
		&c.Pins, &c.Shared, &c.Role, &c.SourceChatID)
	c.ID = PublicID(ChatEntity, id)
	c.CreatedAt, c.UpdatedAt, c.ArchivedAt = c.CreatedAt.UTC(), c.UpdatedAt.UTC(), archivedAt.Time.UTC()
	if turnStart.Valid {
		c.ActiveTurn = &domain.ActiveTurn{StartedAt: turnStart.Time.UTC(), ExternalID: turnID.String}
	}
	return c, err
}

// MessageColumns are what ToMessage maps.
const MessageColumns = `
	chat_id, id, seq, role, kind, status, name, text, external_id, memory, trace_id,
	reply_to_seq, covers_seq, created_at, metadata, extras, parent_seq, off_branch, parts`

// extras is the column of that name.
type extras struct {
	ToolRefs    []domain.ToolRef    `json:"toolRefs,omitempty"`
	Attachments []domain.Attachment `json:"attachments,omitempty"`
	Model       string              `json:"model,omitempty"`
	Provider    string              `json:"provider,omitempty"`
	Usage       *domain.Usage       `json:"usage,omitempty"`
	Budget      *domain.Budget      `json:"budget,omitempty"`
	Recalled    []domain.Recalled   `json:"recalled,omitempty"`
	AuthorID    string              `json:"authorId,omitempty"`
	Mentions    []string            `json:"mentions,omitempty"`

	domain.History
}

// parts is the column of that name.
type parts struct {
	Parts    []msgformat.Part    `json:"parts,omitempty"`
	Original *msgformat.Original `json:"original,omitempty"`
}

// ToMessage maps a row of MessageColumns.
func ToMessage(row pgx.CollectableRow) (domain.Message, error) {
	var (
		m               domain.Message
		chatID, id      [16]byte
		memory          bool
		replyTo, covers pgtype.Int8
		encoded, body   []byte
	)
	err := row.Scan(&chatID, &id, &m.Seq, (*string)(&m.Role), (*string)(&m.Kind), (*string)(&m.Status), &m.Name, &m.Content.Text,
		&m.ExternalID, &memory, &m.TraceID, &replyTo, &covers, &m.CreatedAt, (*[]byte)(&m.Metadata), &encoded,
		&m.ParentSeq, &m.OffBranch, &body)
	if err != nil {
		return domain.Message{}, err
	}
	m.ChatID, m.ID = PublicID(ChatEntity, chatID), PublicID(MessageEntity, id)
	m.NoMemory, m.ReplyToSeq, m.CoversSeq, m.CreatedAt = !memory, replyTo.Int64, covers.Int64, m.CreatedAt.UTC()
	if body != nil {
		var stored parts
		if err := json.Unmarshal(body, &stored); err != nil {
			return domain.Message{}, fmt.Errorf("parts of %s: %w", m.ID, err)
		}
		m.Content.Parts, m.Content.Original = stored.Parts, stored.Original
	}
	if encoded == nil {
		return m, nil
	}
	var more extras
	if err := json.Unmarshal(encoded, &more); err != nil {
		return domain.Message{}, fmt.Errorf("extras of %s: %w", m.ID, err)
	}
	m.Content.ToolRefs, m.Content.Attachments = more.ToolRefs, more.Attachments
	m.Model, m.Provider, m.Usage, m.Budget = more.Model, more.Provider, more.Usage, more.Budget
	m.AuthorID, m.Mentions, m.History, m.Recalled = more.AuthorID, more.Mentions, more.History, more.Recalled
	return m, nil
}

// Nullable makes the zero time NULL.
func Nullable(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }

// encodeColumn returns nil for an empty value. Escaping HTML can make one six times as long.
func encodeColumn[T extras | parts](more T, escapeHTML bool) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(escapeHTML)
	// Raw JSON in it has been checked, and the rest always encodes.
	_ = encoder.Encode(more)
	if encoded := bytes.TrimSpace(out.Bytes()); string(encoded) != "{}" {
		return encoded
	}
	return nil
}
