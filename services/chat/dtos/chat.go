package dtos

import (
	"encoding/json"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Chat is one conversation between an agent and a user.
type Chat struct {
	ID             string      `json:"id"`
	AgentID        string      `json:"agentId"`
	UserID         string      `json:"userId"`
	ExternalID     string      `json:"externalId,omitempty"`
	Title          string      `json:"title,omitempty"`
	Metadata       Object      `json:"metadata,omitempty"`
	Memory         bool        `json:"memory" doc:"False if the chat is never indexed, and no facts come from it."`
	MessageCount   int64       `json:"messageCount" doc:"Messages of every kind, less the deleted ones."`
	CreatedAt      time.Time   `json:"createdAt"`
	UpdatedAt      time.Time   `json:"updatedAt" doc:"When the last message was appended."`
	ArchivedAt     time.Time   `json:"archivedAt,omitzero" doc:"Set while the messages are in object storage."`
	ActiveTurn     *ActiveTurn `json:"activeTurn,omitempty"`
	SourceChatID   string      `json:"sourceChatId,omitempty" doc:"The chat that this one was handed off from, for as long as it has its note."`
	DeletedByUser  bool        `json:"deletedByUser,omitempty" doc:"An untrusted key of its user has deleted it. Only system messages and events are left."`
	Shared         bool        `json:"shared,omitempty" doc:"True while it has participants."`
	Role           string      `json:"role,omitempty" enum:"owner,member,viewer" doc:"In a shared chat, the role of the user whom the key or the request names."`
	Pins           []string    `json:"pins,omitempty" doc:"The ids of the messages, facts and documents that are in each prompt."`
	HeadSeq        int64       `json:"headSeq" doc:"The message that ends the current branch, or 0 for none."`
	WindowAfterSeq int64       `json:"windowAfterSeq,omitempty" doc:"Prompts start after this message."`
}

// ActiveTurn is the turn that a chat is busy with.
type ActiveTurn struct {
	ExternalID string    `json:"externalId,omitempty"`
	StartedAt  time.Time `json:"startedAt"`
}

// FromChat maps a chat to the wire.
func FromChat(c domain.Chat) Chat {
	return Chat{
		ID: c.ID, AgentID: c.AgentID, UserID: c.UserID, ExternalID: c.ExternalID, Title: c.Title, Metadata: Object(c.Metadata), Pins: c.Pins,
		Memory: c.Memory, MessageCount: c.MessageCount, CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt, ArchivedAt: c.ArchivedAt,
		ActiveTurn: (*ActiveTurn)(c.ActiveTurn), SourceChatID: c.SourceChatID, DeletedByUser: c.DeletedByUser,
		Shared: c.Shared, Role: string(c.Role), HeadSeq: c.HeadSeq, WindowAfterSeq: c.WindowAfterSeq,
	}
}

// CreateChat asks for a chat.
type CreateChat struct {
	AgentID    string    `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Required unless the key is bound to an agent."`
	UserID     string    `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"The key's user, or else default."`
	ExternalID string    `json:"externalId,omitempty" minLength:"1" maxLength:"256" doc:"Makes the request safe to repeat."`
	Title      string    `json:"title,omitempty" maxLength:"1000"`
	Metadata   Object    `json:"metadata,omitempty"`
	Memory     *bool     `json:"memory,omitempty" doc:"False keeps the chat out of memory."`
	CreatedAt  time.Time `json:"createdAt,omitzero"`
}

// ToDomain maps the request to the domain.
func (c CreateChat) ToDomain() domain.NewChat {
	return domain.NewChat{
		AgentID: c.AgentID, UserID: c.UserID, ExternalID: c.ExternalID, Title: c.Title,
		Metadata: json.RawMessage(c.Metadata), NoMemory: isFalse(c.Memory), CreatedAt: c.CreatedAt,
	}
}

// OpenedChat answers CreateChat, with the status 201 or 200.
type OpenedChat struct {
	Status int
	Body   Chat
}

// ChatPath names one chat.
type ChatPath struct {
	ID string `path:"id"`
}

// OwnerFilter narrows a list or an export. An omitted id means any.
type OwnerFilter struct {
	AgentID string `query:"agentId" minLength:"1" maxLength:"256"`
	UserID  string `query:"userId" minLength:"1" maxLength:"256"`
}

// ListChats asks for a page of chats.
type ListChats struct {
	OwnerFilter
	httpapi.PageQuery

	ExternalID string `query:"externalId" minLength:"1" maxLength:"256"`
}

// ChatPatch changes a chat. Generated clients send null for each field that they leave unset,
// so null removes a field only in a patch that has no other.
type ChatPatch struct {
	Title          Patched[string] `json:"title,omitzero" maxLength:"1000" doc:"An empty title removes it. So does null, if the patch has no other field."`
	Metadata       Object          `json:"metadata,omitempty" nullable:"true" doc:"Merged into the chat's metadata, where null removes a key. Null for the whole removes it, if the patch has no other field."`
	Memory         Patched[bool]   `json:"memory,omitzero" doc:"False takes the chat out of memory, and true puts it back. Null leaves it as it is."`
	HeadSeq        Patched[int64]  `json:"headSeq,omitzero" minimum:"0" doc:"Switches to the newest leaf under this message."`
	WindowAfterSeq Patched[int64]  `json:"windowAfterSeq,omitzero" minimum:"0" doc:"Prompts, and lists with window=true, start after this message. Memory keeps all of the chat."`
	Pins           []string        `json:"pins,omitempty" maxItems:"50" doc:"Replaces the pins: ids of this chat's messages, and of facts and documents. Together they may have 32,000 characters."`
}

// UpdateChat asks to patch a chat.
type UpdateChat struct {
	ChatPath

	Body ChatPatch
}

// ToDomain maps the request to the domain.
func (u UpdateChat) ToDomain() domain.ChatPatch {
	body := u.Body
	patch := domain.ChatPatch{ChatID: u.ID, Title: body.Title.Value, Metadata: json.RawMessage(body.Metadata), Memory: body.Memory.Value}
	patch.HeadSeq, patch.WindowAfterSeq, patch.Pins = body.HeadSeq.Value, body.WindowAfterSeq.Value, body.Pins
	others := body.Memory.Present || body.HeadSeq.Present || body.WindowAfterSeq.Present || body.Pins != nil
	if body.Metadata == nil && !others {
		patch.Title = body.Title.Or("")
	}
	if string(body.Metadata) == "null" && (body.Title.Present || others) {
		patch.Metadata = nil
	}
	return patch
}

// Patched is a field of a patch, in which null differs from absent.
type Patched[T any] struct {
	Present bool
	// Value is nil if the field is absent or null.
	Value *T
}

// Or returns nil if the field was absent, and the default if it was null.
func (p Patched[T]) Or(byDefault T) *T {
	if p.Present && p.Value == nil {
		return &byDefault
	}
	return p.Value
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Patched[T]) UnmarshalJSON(data []byte) error {
	p.Present = true
	return json.Unmarshal(data, &p.Value)
}

// Schema implements huma.SchemaProvider.
func (Patched[T]) Schema(registry huma.Registry) *huma.Schema {
	schema := schemaOf[T](registry)
	schema.Nullable = true
	return schema
}

// ListScopes asks for a page of scopes.
type ListScopes struct {
	OwnerFilter
	httpapi.PageQuery
}

// Scope is an agent and a user that have data.
type Scope struct {
	AgentID  string `json:"agentId,omitempty" doc:"Absent for facts that all agents share."`
	UserID   string `json:"userId,omitempty" doc:"Absent for facts that all users share."`
	Chats    int64  `json:"chats"`
	Messages int64  `json:"messages"`
}

// FromScope maps a scope to the wire.
func FromScope(s domain.Scope) Scope { return Scope(s) }

// HandoffTarget is the body of a hand-off.
type HandoffTarget struct {
	TargetAgentID string `json:"targetAgentId" minLength:"1" maxLength:"256"`
}

// HandOff asks to continue a chat with another agent.
type HandOff struct {
	ChatPath

	Body HandoffTarget
}

// Handoff answers HandOff.
type Handoff struct {
	TargetChatID string `json:"targetChatId"`
}
