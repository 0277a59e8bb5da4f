package postgres

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// selectChatSQL reads what toChat maps. Conditions on c follow it.
const selectChatSQL = `
	SELECT c.id, c.agent_id, c.user_id, c.external_id, c.title, c.metadata, c.memory, c.message_count,
	       c.created_at, c.updated_at, c.archived_at, c.title_seq, c.last_seq, c.cleared_seq, c.revision, c.reset_revision,
	       turn.started_at, turn.turn_id, c.deleted_by_user,
	       coalesce((SELECT 'chat-' || source_chat_id FROM handoff_note WHERE tenant = @tenant AND chat_id = c.id), '')
	FROM chat c
	LEFT JOIN LATERAL (
		SELECT started_at, external_id AS turn_id FROM chat_lease
		WHERE tenant = @tenant AND chat_id = c.id AND purpose = 'turn' AND expires_at > now()
		LIMIT 1
	) turn ON true
	WHERE c.tenant = @tenant`

func toChat(row pgx.CollectableRow) (domain.Chat, error) {
	var (
		c                     domain.Chat
		id                    [16]byte
		archivedAt, turnStart pgtype.Timestamptz
		turnID                pgtype.Text
	)
	err := row.Scan(&id, &c.AgentID, &c.UserID, &c.ExternalID, &c.Title, (*[]byte)(&c.Metadata), &c.Memory, &c.MessageCount,
		&c.CreatedAt, &c.UpdatedAt, &archivedAt, &c.TitleSeq, &c.LastSeq, &c.ClearedSeq, &c.Revision, &c.ResetRevision, &turnStart, &turnID,
		&c.DeletedByUser, &c.SourceChatID)
	c.ID = publicID(chatEntity, id)
	c.CreatedAt, c.UpdatedAt, c.ArchivedAt = c.CreatedAt.UTC(), c.UpdatedAt.UTC(), archivedAt.Time.UTC()
	if turnStart.Valid {
		c.ActiveTurn = &domain.ActiveTurn{StartedAt: turnStart.Time.UTC(), ExternalID: turnID.String}
	}
	return c, err
}

// messageColumns are what toMessage maps.
const messageColumns = `
	chat_id, id, seq, role, kind, status, name, text, external_id, memory, trace_id,
	reply_to_seq, covers_seq, created_at, metadata, extras`

// extras is the column of that name.
type extras struct {
	ToolRefs    []domain.ToolRef    `json:"toolRefs,omitempty"`
	Attachments []domain.Attachment `json:"attachments,omitempty"`
	Model       string              `json:"model,omitempty"`
	Provider    string              `json:"provider,omitempty"`
	Usage       *domain.Usage       `json:"usage,omitempty"`
	Budget      *domain.Budget      `json:"budget,omitempty"`
}

func toMessage(row pgx.CollectableRow) (domain.Message, error) {
	var (
		m               domain.Message
		chatID, id      [16]byte
		memory          bool
		replyTo, covers pgtype.Int8
		encoded         []byte
	)
	err := row.Scan(&chatID, &id, &m.Seq, (*string)(&m.Role), (*string)(&m.Kind), (*string)(&m.Status), &m.Name, &m.Content.Text,
		&m.ExternalID, &memory, &m.TraceID, &replyTo, &covers, &m.CreatedAt, (*[]byte)(&m.Metadata), &encoded)
	if err != nil {
		return domain.Message{}, err
	}
	m.ChatID, m.ID = publicID(chatEntity, chatID), publicID(messageEntity, id)
	m.NoMemory, m.ReplyToSeq, m.CoversSeq, m.CreatedAt = !memory, replyTo.Int64, covers.Int64, m.CreatedAt.UTC()
	if encoded == nil {
		return m, nil
	}
	var more extras
	if err := json.Unmarshal(encoded, &more); err != nil {
		return domain.Message{}, fmt.Errorf("extras of %s: %w", m.ID, err)
	}
	m.Content.ToolRefs, m.Content.Attachments = more.ToolRefs, more.Attachments
	m.Model, m.Provider, m.Usage, m.Budget = more.Model, more.Provider, more.Usage, more.Budget
	return m, nil
}

// draftColumns holds drafts column by column, so that one statement can unnest any number of them.
type draftColumns struct {
	ids                                               [][16]byte
	roles, kinds, statuses, names, texts, externalIDs []string
	traceIDs, metadata, extras                        []string
	memory                                            []bool
	replyToSeqs, coversSeqs                           []int64
	createdAts                                        []pgtype.Timestamptz
	externalHashes, contentHashes                     [][]byte
}

// draftArraysSQL lists the parameters that draftColumns.args fills, and draftNamesSQL their columns.
const (
	draftArraysSQL = `
		$1::uuid[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
		$10::text[], $11::boolean[], $12::bigint[], $13::bigint[], $14::timestamptz[], $15::bytea[], $16::bytea[]`
	draftNamesSQL = `
		id, role, kind, status, name, text, external_id, trace_id, metadata,
		extras, memory, reply_to_seq, covers_seq, created_at, external_hash, content_hash`
)

// args returns the sixteen arrays, followed by more.
func (c *draftColumns) args(more ...any) []any {
	return append([]any{
		c.ids, c.roles, c.kinds, c.statuses, c.names, c.texts, c.externalIDs, c.traceIDs, c.metadata,
		c.extras, c.memory, c.replyToSeqs, c.coversSeqs, c.createdAts, c.externalHashes, c.contentHashes,
	}, more...)
}

func (c *draftColumns) add(id [16]byte, d domain.Draft) {
	c.ids = append(c.ids, id)
	c.roles = append(c.roles, string(d.Role))
	c.kinds = append(c.kinds, string(d.Kind))
	c.statuses = append(c.statuses, string(d.Status))
	c.names = append(c.names, d.Name)
	c.texts = append(c.texts, d.Content.Text)
	c.externalIDs = append(c.externalIDs, d.ExternalID)
	c.traceIDs = append(c.traceIDs, d.TraceID)
	c.metadata = append(c.metadata, string(d.Metadata))
	c.extras = append(c.extras, string(encodeExtras(extras{d.Content.ToolRefs, d.Content.Attachments, d.Model, d.Provider, d.Usage, d.Budget}, false)))
	c.memory = append(c.memory, !d.NoMemory)
	c.replyToSeqs = append(c.replyToSeqs, d.ReplyToSeq)
	c.coversSeqs = append(c.coversSeqs, d.CoversSeq)
	c.createdAts = append(c.createdAts, nullable(d.CreatedAt))
	c.externalHashes = append(c.externalHashes, hash(d.ExternalID))
	c.contentHashes = append(c.contentHashes, contentHash(d))
}

// nullable makes the zero time NULL.
func nullable(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }

// encodeExtras returns nil if there are none. Escaping HTML can make them six times as long.
func encodeExtras(more extras, escapeHTML bool) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(escapeHTML)
	// Strings and numbers always encode.
	_ = encoder.Encode(more)
	if encoded := bytes.TrimSpace(out.Bytes()); string(encoded) != "{}" {
		return encoded
	}
	return nil
}

// contentHash stands for what a repeat of the draft must match, or is nil if it
// has no external id. It is stored, so what goes into it cannot change.
func contentHash(d domain.Draft) []byte {
	if d.ExternalID == "" {
		return nil
	}
	sum := sha256.New()
	// No part holds a NUL, so no two drafts give the same bytes.
	sum.Write([]byte(string(d.Role) + "\x00" + d.Content.Text + "\x00"))
	sum.Write(encodeExtras(extras{ToolRefs: d.Content.ToolRefs, Attachments: d.Content.Attachments}, true))
	return sum.Sum(nil)
}
