package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// A Bank says who shares a fact.
type Bank string

// The banks.
const (
	// BankOwn, the default, is for this agent and this user.
	BankOwn Bank = "own"
	// BankAgent is for this agent with all its users.
	BankAgent Bank = "agent"
	// BankUser is for this user with every agent.
	BankUser Bank = "user"
	// BankTenant is for everyone in the tenant.
	BankTenant Bank = "tenant"
)

// A FactKind says what sort of thing is remembered.
type FactKind string

// The kinds of fact.
const (
	KindFact       FactKind = "fact"
	KindPreference FactKind = "preference"
	KindDirective  FactKind = "directive"
	KindDecision   FactKind = "decision"
)

// A FactStatus is a fact's place in its life. Only active facts are recalled.
type FactStatus string

// The statuses of a fact.
const (
	FactCandidate  FactStatus = "candidate"
	FactActive     FactStatus = "active"
	FactSuperseded FactStatus = "superseded"
	FactRejected   FactStatus = "rejected"
	// FactAnyStatus makes a [FactQuery] list the whole history.
	FactAnyStatus FactStatus = "all"
)

// An Origin says how a fact arrived.
type Origin string

// The origins.
const (
	OriginAPI       Origin = "api"
	OriginAgent     Origin = "agent"
	OriginExtracted Origin = "extracted"
	OriginImport    Origin = "import"
)

// A Fact is a durable statement.
type Fact struct {
	ID           string          `json:"id"`
	Bank         Bank            `json:"bank"`
	AgentID      string          `json:"agentId,omitempty"`
	UserID       string          `json:"userId,omitempty"`
	Kind         FactKind        `json:"kind"`
	Key          string          `json:"key,omitempty"`
	Text         string          `json:"text"`
	Importance   float64         `json:"importance"`
	Pinned       bool            `json:"pinned"`
	Status       FactStatus      `json:"status"`
	Origin       Origin          `json:"origin"`
	Sources      []Source        `json:"sources"`
	Entities     []string        `json:"entities,omitempty"`
	Relations    []Relation      `json:"relations,omitempty"`
	Details      json.RawMessage `json:"details,omitempty"`
	SupersededBy string          `json:"supersededBy,omitempty"`
	CreatedAt    time.Time       `json:"createdAt"`
	// SetBy is "operator", "model", or "user" for an untrusted key and a model that acted for one.
	SetBy string `json:"setBy"`
	// Suspended is set while the fact rests only on chats whose memory is off. It is not recalled then.
	Suspended bool `json:"suspended,omitempty"`
	// Redacted is set if a credential in the fact was replaced with [REDACTED].
	Redacted bool `json:"redacted,omitempty"`
}

// A Source is a message that a fact rests on. A fact goes when all its sources are deleted.
type Source struct {
	ChatID    string `json:"chatId"`
	MessageID string `json:"messageId"`
}

// NewFact describes a fact to remember.
type NewFact struct {
	Text    string   `json:"text"`
	Bank    Bank     `json:"bank,omitempty"`
	AgentID string   `json:"agentId,omitempty"`
	UserID  string   `json:"userId,omitempty"`
	Kind    FactKind `json:"kind,omitempty"`
	// Key makes this fact supersede the bank's earlier one with the same key.
	Key string `json:"key,omitempty"`
	// Importance is from 0 to 1, and 0.75 if nil.
	Importance *float64 `json:"importance,omitempty"`
	// Pinned puts the fact in every prompt. The successor of a pinned fact is pinned anyway.
	Pinned    bool            `json:"pinned,omitempty"`
	Sources   []Source        `json:"sources,omitempty"`
	Entities  []string        `json:"entities,omitempty"`
	Relations []Relation      `json:"relations,omitempty"`
	Details   json.RawMessage `json:"details,omitempty"`
	CreatedAt time.Time       `json:"createdAt,omitzero"`
	// Supersedes is the id of a fact in the same bank that this one replaces, whatever their keys.
	Supersedes string `json:"supersedes,omitempty"`
}

// A FactPatch changes the fields that are set. New text is a new fact.
type FactPatch struct {
	Status     FactStatus `json:"status,omitempty"`
	Pinned     *bool      `json:"pinned,omitempty"`
	Importance *float64   `json:"importance,omitempty"`
	// Details is a JSON Merge Patch.
	Details json.RawMessage `json:"details,omitempty"`
}

// FactQuery selects facts. An empty field matches any, except that Status defaults to active.
type FactQuery struct {
	Bank    Bank
	AgentID string
	UserID  string
	Kind    FactKind
	Key     string
	Status  FactStatus
	// SupersededBy selects the predecessors of the fact with this id.
	SupersededBy string
	// AsOf selects the facts that were active then.
	AsOf   time.Time
	Limit  int
	Cursor string
}

// CreateFact remembers a fact, or returns the active one that it repeats.
func (c *Client) CreateFact(ctx context.Context, fact NewFact) (Fact, error) {
	return call[Fact](ctx, c, post("/v1/facts", fact))
}

// GetFact returns a fact.
func (c *Client) GetFact(ctx context.Context, id string) (Fact, error) {
	return call[Fact](ctx, c, get("/v1/facts/{}", nil, id))
}

// ListFacts returns one page of facts.
func (c *Client) ListFacts(ctx context.Context, q FactQuery) (Page[Fact], error) {
	return call[Page[Fact]](ctx, c, get("/v1/facts", query{
		"bank": string(q.Bank), "agentId": q.AgentID, "userId": q.UserID, "kind": string(q.Kind), "key": q.Key,
		"status": string(q.Status), "supersededBy": q.SupersededBy, "asOf": instant(q.AsOf), "limit": number(q.Limit), "cursor": q.Cursor,
	}))
}

// Facts iterates over facts.
func (c *Client) Facts(ctx context.Context, q FactQuery) iter.Seq2[Fact, error] {
	return paginate(q.Cursor, func(cursor string) (Page[Fact], error) {
		q.Cursor = cursor
		return c.ListFacts(ctx, q)
	})
}

// UpdateFact changes a fact and returns it.
func (c *Client) UpdateFact(ctx context.Context, id string, change FactPatch) (Fact, error) {
	return call[Fact](ctx, c, patch("/v1/facts/{}", change, id))
}

// DeleteFact deletes a fact. The one that it superseded does not come back.
func (c *Client) DeleteFact(ctx context.Context, id string) error {
	return c.exec(ctx, remove("/v1/facts/{}", id))
}

// A NewConsolidation names one chat to read and summarise, or else an agent, and
// perhaps a user, from whose chats all unread messages are to be read for facts.
type NewConsolidation struct {
	ChatID  string `json:"chatId,omitempty"`
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
}

// A Consolidation is background work on chats, and how far it has come.
type Consolidation struct {
	ID     string `json:"id"`
	ChatID string `json:"chatId,omitempty"`
	// Status is "pending", and then "done" or "failed".
	Status string `json:"status"`
	// Chats includes PendingChats and FailedChats.
	Chats        int `json:"chats"`
	PendingChats int `json:"pendingChats"`
	FailedChats  int `json:"failedChats"`
	Facts        int `json:"facts"`
	Summaries    int `json:"summaries"`
	// Failure says why the last failed chat failed.
	Failure   string    `json:"failure,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
}

// Consolidate starts summarising a chat and extracting its facts, and returns without waiting.
func (c *Client) Consolidate(ctx context.Context, chatID string) error {
	_, err := c.StartConsolidation(ctx, NewConsolidation{ChatID: chatID})
	return err
}

// StartConsolidation queues a consolidation, and returns without waiting.
func (c *Client) StartConsolidation(ctx context.Context, of NewConsolidation) (Consolidation, error) {
	return call[Consolidation](ctx, c, post("/v1/consolidations", of))
}

// Consolidation returns a consolidation's progress.
func (c *Client) Consolidation(ctx context.Context, id string) (Consolidation, error) {
	return call[Consolidation](ctx, c, get("/v1/consolidations/{}", nil, id))
}
