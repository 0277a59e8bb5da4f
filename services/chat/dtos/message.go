package dtos

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// previewChars is the length of a text in the compact view.
const previewChars = 200

// Message is an entry in a chat's log.
type Message struct {
	ID          string     `json:"id"`
	ChatID      string     `json:"chatId"`
	Seq         int64      `json:"seq" doc:"Orders the log. It starts at 1 and is never used twice."`
	Role        string     `json:"role" enum:"user,assistant,system,tool"`
	Kind        string     `json:"kind" enum:"message,handoff_context,summary,failure,event"`
	Status      string     `json:"status" enum:"complete,interrupted,streaming,awaiting_tools"`
	Name        string     `json:"name,omitempty" doc:"The speaker."`
	Content     Content    `json:"content"`
	Truncated   bool       `json:"truncated,omitempty" doc:"True if the compact view has shortened the text."`
	ExternalID  string     `json:"externalId,omitempty"`
	Metadata    Object     `json:"metadata,omitempty"`
	Memory      bool       `json:"memory" doc:"False if the message is never indexed. The chat has a flag of its own."`
	Model       string     `json:"model,omitempty"`
	Provider    string     `json:"provider,omitempty"`
	Usage       *Usage     `json:"usage,omitempty"`
	Budget      *Budget    `json:"budget,omitempty"`
	Recalled    []Recalled `json:"recalled,omitempty" doc:"The memories that a turn's model was given. They may have been deleted since."`
	ReplyToSeq  int64      `json:"replyToSeq,omitempty" doc:"The message that a turn's reply or failure notice answers."`
	CoversSeq   int64      `json:"coversSeq,omitempty" doc:"The last message that a summary covers."`
	TraceID     string     `json:"traceId,omitempty" doc:"Never shown to a bound key."`
	TraceURL    string     `json:"traceUrl,omitempty" doc:"Never shown to a bound key."`
	CreatedAt   time.Time  `json:"createdAt"`
	AuthorID    string     `json:"authorId,omitempty"`
	Mentions    []string   `json:"mentions,omitempty"`
	Revision    int64      `json:"revision" doc:"Counts its edits."`
	EditedAt    time.Time  `json:"editedAt,omitzero"`
	Feedback    *Feedback  `json:"feedback,omitempty"`
	ParentSeq   *int64     `json:"parentSeq,omitempty" nullable:"false" doc:"The message that it follows, or 0 for none. If absent, that is the last one before it of the kind message."`
	SiblingSeqs []int64    `json:"siblingSeqs,omitempty" doc:"Its alternatives, itself included, if it has any."`
	OffBranch   bool       `json:"offBranch,omitempty" doc:"True if it is not on the current branch."`
}

// Usage counts the tokens that a reply cost.
type Usage struct {
	InputTokens  int `json:"inputTokens" minimum:"0"`
	OutputTokens int `json:"outputTokens" minimum:"0"`
}

// Budget gives the tokens of a reply's prompt by part.
type Budget struct {
	Window  int `json:"window"`
	System  int `json:"system"`
	Pinned  int `json:"pinned"`
	Memory  int `json:"memory"`
	Summary int `json:"summary"`
	History int `json:"history"`
	Tools   int `json:"tools"`
	Dropped int `json:"dropped,omitempty" doc:"Messages that fitted neither the prompt nor a summary."`
}

// Recalled names a memory that a reply's model was given.
type Recalled struct {
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	ChatID string `json:"chatId,omitempty"`
	Seq    int64  `json:"seq,omitempty"`
	Via    string `json:"via" enum:"block,tool,pin"`
	// These place a document's passage.
	FromLine int `json:"fromLine,omitempty"`
	ToLine   int `json:"toLine,omitempty"`
	Page     int `json:"page,omitempty"`
}

// FromMessage maps a message to the wire.
func FromMessage(m domain.Message) Message {
	return Message{
		ID: m.ID, ChatID: m.ChatID, Seq: m.Seq, Role: string(m.Role), Kind: string(m.Kind), Status: string(m.Status),
		Name: m.Name, Content: fromContent(m.Content), ExternalID: m.ExternalID, Metadata: Object(m.Metadata), Memory: !m.NoMemory,
		Model: m.Model, Provider: m.Provider, Usage: (*Usage)(m.Usage), Budget: (*Budget)(m.Budget),
		ReplyToSeq: m.ReplyToSeq, CoversSeq: m.CoversSeq, TraceID: m.TraceID, TraceURL: m.TraceURL, CreatedAt: m.CreatedAt,
		AuthorID: m.AuthorID, Mentions: m.Mentions, Revision: m.Revision, EditedAt: m.EditedAt, Feedback: fromFeedback(m.Feedback),
		ParentSeq: m.ParentSeq, SiblingSeqs: m.SiblingSeqs, OffBranch: m.OffBranch,
		Recalled: mapAll(m.Recalled, func(item domain.Recalled) Recalled { return Recalled(item) }),
	}
}

// Preview maps a message to the compact view: the start of its text, and no metadata, attachments or parts.
func Preview(m domain.Message) Message {
	preview := FromMessage(m)
	preview.Metadata, preview.Content.Attachments, preview.Content.Parts, preview.Recalled = nil, nil, nil, nil
	preview.Content.Text = shorten.Start(m.Content.Text, previewChars)
	preview.Truncated = len(preview.Content.Text) < len(m.Content.Text)
	return preview
}

// NewMessage is a message to append.
type NewMessage struct {
	Role       string       `json:"role" enum:"user,assistant,system,tool"`
	Content    ContentInput `json:"content"`
	Name       string       `json:"name,omitempty" maxLength:"256" doc:"The speaker."`
	Kind       string       `json:"kind,omitempty" enum:"message,handoff_context,summary,failure,event" doc:"message by default. A summary covers all before it."`
	ExternalID string       `json:"externalId,omitempty" minLength:"1" maxLength:"256" doc:"Makes the append safe to repeat."`
	Metadata   Object       `json:"metadata,omitempty"`
	Memory     *bool        `json:"memory,omitempty" doc:"False keeps the message out of memory. A tool's message is left out unless this is true."`
	TraceID    string       `json:"traceId,omitempty" maxLength:"256"`
	CreatedAt  time.Time    `json:"createdAt,omitzero" doc:"Now by default. It does not affect the order."`
	Status     string       `json:"status,omitempty" enum:"complete,interrupted,streaming,awaiting_tools" doc:"complete by default."`
	Model      string       `json:"model,omitempty" maxLength:"256"`
	Provider   string       `json:"provider,omitempty" maxLength:"256"`
	Usage      *Usage       `json:"usage,omitempty"`
	AuthorID   string       `json:"authorId,omitempty" maxLength:"256"`
	Mentions   []string     `json:"mentions,omitempty" maxItems:"101" doc:"Ids of the chat's user and participants. In a shared chat, those that follow an @ in the text are added."`
	ParentSeq  *int64       `json:"parentSeq,omitempty" minimum:"0" doc:"The message that it follows, or 0 to start the chat anew. The head by default."`
	IfRevision *int64       `json:"ifRevision,omitempty" minimum:"0" doc:"With onConflict replace: the revision that the stored message must have."`
}

func (m NewMessage) toDraft() domain.Draft {
	return domain.Draft{
		Role: domain.Role(m.Role), Kind: domain.Kind(m.Kind), Name: m.Name, Content: m.Content.ToDomain(), ExternalID: m.ExternalID,
		Metadata: json.RawMessage(m.Metadata), NoMemory: isFalse(m.Memory), TraceID: m.TraceID, CreatedAt: m.CreatedAt,
		Status: domain.Status(m.Status), Model: m.Model, Provider: m.Provider, Usage: (*domain.Usage)(m.Usage), AuthorID: m.AuthorID, Mentions: m.Mentions,
		ParentSeq: m.ParentSeq, IfRevision: m.IfRevision, MemoryAsked: m.Memory != nil && *m.Memory,
	}
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

// NewMessages is the body of an append.
type NewMessages struct {
	Messages   []NewMessage `json:"messages" minItems:"1" maxItems:"500"`
	OnConflict string       `json:"onConflict,omitempty" enum:"error,replace" doc:"What to do if an externalId names a message that differs: 409, by default, or edit it to match."`
}

// AppendMessages asks to append messages to a chat.
type AppendMessages struct {
	ChatPath

	Body NewMessages
}

// ToDomain maps the request to the domain.
func (a AppendMessages) ToDomain() domain.Append {
	return domain.Append{ChatID: a.ID, Drafts: mapAll(a.Body.Messages, NewMessage.toDraft), Replace: a.Body.OnConflict == "replace"}
}

// AppendedMessages answers an append, message by message.
type AppendedMessages struct {
	Items []AppendedMessage `json:"items"`
}

// AppendedMessage is a Message, or only the id and seq of one that was deleted.
type AppendedMessage struct {
	ID      string `json:"id"`
	Seq     int64  `json:"seq"`
	Deleted bool   `json:"deleted,omitempty" doc:"True if this repeats a message that was deleted. It then has only id and seq."`

	*Message
}

// TransformSchema implements huma.SchemaTransformer.
func (AppendedMessage) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	schema.Required = []string{"id", "seq"}
	return schema
}

// FromAppended maps an append's answers to the wire.
func FromAppended(appended []domain.Appended) AppendedMessages {
	return AppendedMessages{Items: mapAll(appended, func(one domain.Appended) AppendedMessage {
		item := AppendedMessage{ID: one.Message.ID, Seq: one.Message.Seq, Deleted: one.Outcome == domain.Deleted}
		if !item.Deleted {
			item.Message = new(FromMessage(one.Message))
		}
		return item
	})}
}

// MessagePath names one message.
type MessagePath struct {
	ChatPath

	MessageID string `path:"messageId"`
}

// ToDomain maps the request to the domain.
func (p MessagePath) ToDomain() domain.MessageRef {
	return domain.MessageRef{ChatID: p.ID, MessageID: p.MessageID}
}

// ListMessages asks for a page of a chat's log.
type ListMessages struct {
	ChatPath
	httpapi.PageQuery

	Order      string   `query:"order" enum:"desc,asc" default:"desc"`
	AfterSeq   int64    `query:"afterSeq" minimum:"0" doc:"Only messages after this one."`
	BeforeSeq  int64    `query:"beforeSeq" minimum:"1" doc:"Only messages before this one."`
	Kind       []string `query:"kind,explode" doc:"Kinds, repeated or separated by commas, or all. By default, message and handoff_context."`
	ExternalID string   `query:"externalId" minLength:"1" maxLength:"256"`
	View       string   `query:"view" enum:"full,compact" default:"full" doc:"compact gives the first 200 characters of each text."`
	Branch     string   `query:"branch" enum:"current,all" default:"current"`
	Window     bool     `query:"window" doc:"Only messages after the chat's windowAfterSeq."`
}

// messagePosition is where a page ended, and which way it was going.
type messagePosition struct {
	Seq       int64 `json:"s"`
	Ascending bool  `json:"a,omitempty"`
}

// ToDomain maps the request to the domain.
func (l ListMessages) ToDomain() (domain.MessageQuery, error) {
	query := domain.MessageQuery{
		ChatID: l.ID, Ascending: l.Order == "asc", AfterSeq: l.AfterSeq, BeforeSeq: l.BeforeSeq, ExternalID: l.ExternalID, Limit: l.Limit,
		MaxBytes: domain.MaxPageBytes, AllBranches: l.Branch == "all", Window: l.Window,
	}
	if l.View == "compact" {
		// One more shows whether the preview is cut.
		query.FirstChars = previewChars + 1
	}
	for name := range strings.FieldsFuncSeq(strings.Join(l.Kind, ","), func(r rune) bool { return r == ',' }) {
		switch kind := domain.Kind(name); {
		case name == "all":
			query.Kinds = append(query.Kinds, domain.AllKinds()...)
		case slices.Contains(domain.AllKinds(), kind):
			query.Kinds = append(query.Kinds, kind)
		default:
			return query, apperr.Field("kind", "must be all, or some of %q", domain.AllKinds())
		}
	}

	position, err := httpapi.Position[messagePosition](l.PageQuery)
	switch {
	case position == nil:
	case position.Seq < 1:
		err = apperr.ErrBadCursor
	case position.Ascending:
		query.Ascending, query.AfterSeq = true, max(query.AfterSeq, position.Seq)
	case query.BeforeSeq == 0 || position.Seq < query.BeforeSeq:
		query.Ascending, query.BeforeSeq = false, position.Seq
	}
	return query, err
}

// Page maps the answer to the request's query to the wire.
func (l ListMessages) Page(query domain.MessageQuery, page domain.MessagePage) httpapi.Page[Message] {
	next := positionAfter(query, page)
	if l.View == "compact" {
		return httpapi.NewPage(page.Messages, next, Preview)
	}
	return httpapi.NewPage(page.Messages, next, FromMessage)
}

// positionAfter is nil for the last page.
func positionAfter(query domain.MessageQuery, page domain.MessagePage) *messagePosition {
	if !page.More {
		return nil
	}
	return &messagePosition{Seq: page.Messages[len(page.Messages)-1].Seq, Ascending: query.Ascending}
}
