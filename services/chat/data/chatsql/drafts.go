package chatsql

import (
	"crypto/sha256"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/threadkeep/threadkeep/internal/jsonobject"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// AsStored fills in a message as appendSQL does.
func AsStored(m domain.Message, draft domain.Draft, createdAt time.Time) domain.Message {
	m.Draft = draft
	m.MemoryAsked, m.IfRevision = false, nil
	m.CreatedAt = createdAt.UTC()
	if m.Kind == domain.KindSummary && (m.CoversSeq == 0 || m.CoversSeq >= m.Seq) {
		m.CoversSeq = m.Seq - 1
	}
	return m
}

// MessageRows holds messages whose seqs are settled, for InsertMessagesSQL.
type MessageRows struct {
	drafts      DraftColumns
	chatIDs     [][16]byte
	agentHashes []int32
	seqs        []int64
	parents     []*int64
	offBranch   []bool
}

// InsertMessagesSQL takes the place of COPY, which row-level security rules out.
const InsertMessagesSQL = `
	INSERT INTO message (tenant, chat_id, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id,
	                     metadata, extras, memory, reply_to_seq, covers_seq, created_at, parts, parent_seq, off_branch)
	SELECT $23, chat_id, agent_hash, seq, id, role, kind, status, name, text, external_id, trace_id,
	       NULLIF(metadata, '')::json, NULLIF(extras, '')::json, memory, NULLIF(reply_to_seq, 0),
	       CASE WHEN kind = 'summary' THEN covers_seq END, created_at, NULLIF(parts, ''), parent_seq, off_branch
	FROM unnest(` + DraftArraysSQL + `, $18::uuid[], $19::integer[], $20::bigint[], $21::bigint[], $22::boolean[])
	    AS d (` + DraftNamesSQL + `, chat_id, agent_hash, seq, parent_seq, off_branch)`

func (r *MessageRows) Add(chatID [16]byte, agentHash int32, id [16]byte, m domain.Message) {
	r.drafts.Add(id, m.Draft)
	r.parents, r.offBranch = append(r.parents, m.ParentSeq), append(r.offBranch, m.OffBranch)
	r.chatIDs, r.agentHashes, r.seqs = append(r.chatIDs, chatID), append(r.agentHashes, agentHash), append(r.seqs, m.Seq)
}

func (r *MessageRows) Args(tenant access.Tenant) []any {
	return r.drafts.Args(r.chatIDs, r.agentHashes, r.seqs, r.parents, r.offBranch, tenant)
}

// DraftColumns holds drafts column by column, so that one statement can unnest any number of them.
type DraftColumns struct {
	IDs                                               [][16]byte
	roles, kinds, statuses, names, texts, externalIDs []string
	traceIDs, metadata, extras, parts                 []string
	memory                                            []bool
	replyToSeqs, coversSeqs                           []int64
	createdAts                                        []pgtype.Timestamptz
	externalHashes, ContentHashes                     [][]byte
}

// DraftArraysSQL lists the parameters that DraftColumns.Args fills, and DraftNamesSQL their columns.
const (
	DraftArraysSQL = `
		$1::uuid[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
		$10::text[], $11::boolean[], $12::bigint[], $13::bigint[], $14::timestamptz[], $15::bytea[], $16::bytea[], $17::text[]`
	DraftNamesSQL = `
		id, role, kind, status, name, text, external_id, trace_id, metadata,
		extras, memory, reply_to_seq, covers_seq, created_at, external_hash, content_hash, parts`
)

// Args returns the seventeen arrays, followed by more.
func (c *DraftColumns) Args(more ...any) []any {
	return append([]any{
		c.IDs, c.roles, c.kinds, c.statuses, c.names, c.texts, c.externalIDs, c.traceIDs, c.metadata,
		c.extras, c.memory, c.replyToSeqs, c.coversSeqs, c.createdAts, c.externalHashes, c.ContentHashes, c.parts,
	}, more...)
}

func (c *DraftColumns) Add(id [16]byte, d domain.Draft) {
	c.IDs = append(c.IDs, id)
	c.roles = append(c.roles, string(d.Role))
	c.kinds = append(c.kinds, string(d.Kind))
	c.statuses = append(c.statuses, string(d.Status))
	c.names = append(c.names, d.Name)
	c.texts = append(c.texts, d.Content.Text)
	c.externalIDs = append(c.externalIDs, d.ExternalID)
	c.traceIDs = append(c.traceIDs, d.TraceID)
	c.metadata = append(c.metadata, string(d.Metadata))
	c.extras = append(c.extras, string(encodeColumn(extras{
		ToolRefs: d.Content.ToolRefs, Attachments: d.Content.Attachments, Model: d.Model, Provider: d.Provider, Usage: d.Usage, Budget: d.Budget,
		AuthorID: d.AuthorID, Mentions: d.Mentions, History: d.History, Recalled: d.Recalled,
	}, false)))
	c.parts = append(c.parts, string(encodeColumn(parts{d.Content.Parts, d.Content.Original}, false)))
	c.memory = append(c.memory, !d.NoMemory)
	c.replyToSeqs = append(c.replyToSeqs, d.ReplyToSeq)
	c.coversSeqs = append(c.coversSeqs, d.CoversSeq)
	c.createdAts = append(c.createdAts, Nullable(d.CreatedAt))
	c.externalHashes = append(c.externalHashes, Hash(d.ExternalID))
	c.ContentHashes = append(c.ContentHashes, ContentHash(d))
}

// ContentHash stands for what a repeat of the draft must match, or is nil if it
// has no external id. It is stored, so what goes into it cannot change.
func ContentHash(d domain.Draft) []byte {
	if d.ExternalID == "" {
		return nil
	}
	sum := sha256.New()
	// No part holds a NUL, so no two drafts give the same bytes.
	sum.Write([]byte(string(d.Role) + "\x00" + d.Content.Text + "\x00"))
	sum.Write(encodeColumn(extras{ToolRefs: d.Content.ToolRefs, Attachments: d.Content.Attachments}, true))
	if d.Content.Parts != nil || d.Content.Original != nil {
		sum.Write(jsonobject.Canonical(parts{d.Content.Parts, d.Content.Original}))
	}
	return sum.Sum(nil)
}
