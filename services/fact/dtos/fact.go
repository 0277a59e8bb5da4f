// Package dtos holds the wire shapes of the fact routes.
package dtos

import (
	"encoding/json"
	"time"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	chatdtos "github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// Fact is a durable statement, scrubbed of credentials.
type Fact struct {
	ID           string          `json:"id"`
	Bank         domain.Bank     `json:"bank" enum:"own,agent,user,tenant"`
	AgentID      string          `json:"agentId,omitempty" doc:"Absent in a bank that all agents share."`
	UserID       string          `json:"userId,omitempty" doc:"Absent in a bank that all users share."`
	Kind         domain.Kind     `json:"kind" enum:"fact,preference,directive,decision"`
	Key          string          `json:"key,omitempty"`
	Text         string          `json:"text"`
	Importance   float64         `json:"importance"`
	Pinned       bool            `json:"pinned"`
	Status       domain.Status   `json:"status" enum:"candidate,active,superseded,rejected" doc:"Only active facts are recalled."`
	Origin       domain.Origin   `json:"origin" enum:"api,agent,extracted,import"`
	SetBy        domain.Author   `json:"setBy" enum:"operator,model,user" doc:"user stands for an untrusted key, and for a model that acted for one."`
	Suspended    bool            `json:"suspended,omitempty" doc:"It rests only on chats whose memory is off, and is not recalled meanwhile."`
	Redacted     bool            `json:"redacted,omitempty" doc:"A credential in its text, entities or details was replaced with [REDACTED]."`
	Sources      []FactSource    `json:"sources" nullable:"false" doc:"Empty for a bound key if the bank is shared beyond its binding."`
	Entities     []string        `json:"entities,omitempty"`
	Relations    []Relation      `json:"relations,omitempty"`
	Details      chatdtos.Object `json:"details,omitempty"`
	SupersededBy string          `json:"supersededBy,omitempty" doc:"That fact may since have been deleted."`
	CreatedAt    time.Time       `json:"createdAt"`
}

// FactSource is a message that a fact rests on.
type FactSource struct {
	ChatID    string `json:"chatId" minLength:"1" maxLength:"256"`
	MessageID string `json:"messageId" minLength:"1" maxLength:"256"`
}

// FromFact maps a fact to the wire.
func FromFact(f domain.Fact) Fact {
	sources := make([]FactSource, len(f.Sources))
	for i, source := range f.Sources {
		sources[i] = FactSource{ChatID: source.ChatID, MessageID: source.MessageID}
	}
	return Fact{
		ID: f.ID, Bank: f.Owner.Bank(), AgentID: f.Owner.AgentID, UserID: f.Owner.UserID, Kind: f.Kind, Key: f.Key, Text: f.Text,
		Importance: f.Importance, Pinned: f.Pinned, Status: f.Status, Origin: f.Origin, Sources: sources,
		SetBy: f.SetBy, Suspended: f.Suspended, Redacted: f.Redacted(),
		Entities: f.Entities, Relations: fromRelations(f.Relations), Details: chatdtos.Object(f.Details), SupersededBy: f.SupersededBy, CreatedAt: f.CreatedAt,
	}
}

// CreateFact asks to remember something.
type CreateFact struct {
	Text       string          `json:"text" minLength:"1" maxLength:"4000"`
	Bank       domain.Bank     `json:"bank,omitempty" enum:"own,agent,user,tenant" default:"own" doc:"This agent and user, this agent with all its users, this user with every agent, or everyone."`
	AgentID    string          `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"Required for the banks own and agent, unless the key is bound to an agent."`
	UserID     string          `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"The key's user, or else default."`
	Kind       domain.Kind     `json:"kind,omitempty" enum:"fact,preference,directive,decision" default:"fact"`
	Key        string          `json:"key,omitempty" minLength:"1" maxLength:"256" doc:"Supersedes the bank's active fact with this key."`
	Supersedes string          `json:"supersedes,omitempty" minLength:"1" maxLength:"256" doc:"Supersedes the fact with this id in the same bank, whatever its key. 409 if that one has a successor."`
	Importance *float64        `json:"importance,omitempty" minimum:"0" maximum:"1" doc:"0.75 if omitted."`
	Pinned     bool            `json:"pinned,omitempty" doc:"Puts the fact in every prompt. A bank holds 4,000 pinned characters. The successor of a pinned fact is pinned anyway."`
	Sources    []FactSource    `json:"sources,omitempty" maxItems:"100" doc:"The fact goes when all of these are deleted."`
	Entities   []string        `json:"entities,omitempty" maxItems:"50" doc:"Names by which search should also find the fact."`
	Relations  []Relation      `json:"relations,omitempty" maxItems:"50" doc:"They hold while the fact is active."`
	Details    chatdtos.Object `json:"details,omitempty" doc:"For a decision: state, openQuestions and files. It is open unless state is closed."`
	CreatedAt  time.Time       `json:"createdAt,omitzero"`
}

// ToDomain maps the request to the domain.
func (c CreateFact) ToDomain() domain.NewFact {
	draft := domain.Draft{
		Statement:  domain.Statement{Kind: c.Kind, Key: c.Key, Text: c.Text, Entities: c.Entities, Details: json.RawMessage(c.Details)},
		Importance: c.Importance, CreatedAt: c.CreatedAt,
	}
	for _, relation := range c.Relations {
		draft.Relations = append(draft.Relations, domain.Relation(relation))
	}
	for _, source := range c.Sources {
		draft.Sources = append(draft.Sources, domain.SourceMessage{ChatID: source.ChatID, MessageID: source.MessageID})
	}
	return domain.NewFact{Draft: draft, Bank: c.Bank, AgentID: c.AgentID, UserID: c.UserID, Pinned: c.Pinned, Supersedes: c.Supersedes}
}

// WrittenFact answers CreateFact, with the status 201 or 200.
type WrittenFact struct {
	Status int
	Body   Fact
}

// ListFacts asks for a page of facts.
type ListFacts struct {
	chatdtos.OwnerFilter
	httpapi.PageQuery

	Bank         domain.Bank   `query:"bank" enum:"own,agent,user,tenant" doc:"An id that this sort of bank does not have is ignored."`
	Kind         domain.Kind   `query:"kind" enum:"fact,preference,directive,decision"`
	Key          string        `query:"key" minLength:"1" maxLength:"256"`
	Status       domain.Status `query:"status" enum:"candidate,active,superseded,rejected,all" doc:"Active, unless asOf or supersededBy is given."`
	SupersededBy string        `query:"supersededBy" minLength:"1" maxLength:"256" doc:"The predecessors of the fact with this id."`
	AsOf         time.Time     `query:"asOf" doc:"The facts that were active at this time."`
}

// ToDomain maps the request to the domain.
func (l ListFacts) ToDomain() (domain.Query, error) {
	after, err := httpapi.Position[domain.Position](l.PageQuery)
	query := domain.Query{
		Bank: l.Bank, AgentID: l.AgentID, UserID: l.UserID, Kind: l.Kind, Key: l.Key, Status: l.Status,
		SupersededBy: l.SupersededBy, After: after, Limit: l.Limit,
	}
	if !l.AsOf.IsZero() {
		query.AsOf = &l.AsOf
	}
	return query, err
}

// FactPath names one fact.
type FactPath struct {
	ID string `path:"id"`
}

// FactPatch changes a fact. As in a chat's patch, null beside another field changes nothing. New text is a new fact.
type FactPatch struct {
	Status     domain.Status             `json:"status,omitempty" enum:"candidate,active,superseded,rejected" doc:"A fact that becomes active supersedes the one that holds its key. A candidate that was said before that one becomes superseded instead."`
	Pinned     chatdtos.Patched[bool]    `json:"pinned,omitzero" doc:"Null leaves it as it is."`
	Importance chatdtos.Patched[float64] `json:"importance,omitzero" doc:"From 0 to 1; null restores 0.75, if the patch has no other field."`
	Details    chatdtos.Object           `json:"details,omitempty" doc:"A JSON Merge Patch. A state of closed closes a decision."`
}

// UpdateFact asks to patch a fact.
type UpdateFact struct {
	FactPath

	Body FactPatch
}

// ToDomain maps the request to the domain.
func (u UpdateFact) ToDomain() domain.Patch {
	patch := domain.Patch{ID: u.ID, Status: u.Body.Status, Pinned: u.Body.Pinned.Value, Importance: u.Body.Importance.Value}
	if details := json.RawMessage(u.Body.Details); len(details) > 0 && string(details) != "null" {
		patch.Details = details
	}
	if u.Body.Status == "" && !u.Body.Pinned.Present && patch.Details == nil {
		patch.Importance = u.Body.Importance.Or(domain.DefaultImportance)
	}
	return patch
}
