package client

import (
	"context"
	"iter"
	"time"
)

// A Key describes an API key. With an AgentID or a UserID it is a bound key,
// fixed to them; with neither it reaches its whole tenant.
type Key struct {
	ID string `json:"id"`
	// Secret is the key itself. Only CreateKey returns it.
	Secret string `json:"key,omitempty"`
	// Hint is enough of the key to recognise it by.
	Hint      string    `json:"hint"`
	Tenant    string    `json:"tenant,omitempty"`
	Name      string    `json:"name,omitempty"`
	AgentID   string    `json:"agentId,omitempty"`
	UserID    string    `json:"userId,omitempty"`
	Trusted   bool      `json:"trusted"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	CreatedAt time.Time `json:"createdAt"`
}

// NewKey describes a key to mint.
type NewKey struct {
	Name    string `json:"name,omitempty"`
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
	// Trusted lifts the limits that make a user's key safe in a browser.
	Trusted   bool      `json:"trusted,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// Tenant is for the admin key, which creates the tenant if it is new.
	Tenant string `json:"tenant,omitempty"`
}

// KeyQuery selects keys.
type KeyQuery struct {
	// Tenant is for the admin key.
	Tenant string
	Limit  int
	Cursor string
}

// CreateKey mints a key. A tenant key mints bound keys, and the admin key any.
func (c *Client) CreateKey(ctx context.Context, key NewKey) (Key, error) {
	return call[Key](ctx, c, post("/v1/keys", key))
}

// ListKeys returns one page of the tenant's keys.
func (c *Client) ListKeys(ctx context.Context, q KeyQuery) (Page[Key], error) {
	return call[Page[Key]](ctx, c, get("/v1/keys", query{"tenant": q.Tenant, "limit": number(q.Limit), "cursor": q.Cursor}))
}

// Keys iterates over the tenant's keys.
func (c *Client) Keys(ctx context.Context, q KeyQuery) iter.Seq2[Key, error] {
	return paginate(q.Cursor, func(cursor string) (Page[Key], error) {
		q.Cursor = cursor
		return c.ListKeys(ctx, q)
	})
}

// RevokeKey stops a key from working, within five seconds.
func (c *Client) RevokeKey(ctx context.Context, id string) error {
	return c.exec(ctx, remove("/v1/keys/{}", id))
}

// An Identity is what a key stands for.
type Identity struct {
	KeyID   string `json:"keyId"`
	Tenant  string `json:"tenant"`
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
	Trusted bool   `json:"trusted"`
}

// Bound reports whether the key is fixed to an agent, a user or both.
func (i Identity) Bound() bool { return i.AgentID != "" || i.UserID != "" }

// Identity returns the tenant and the binding of the client's key.
func (c *Client) Identity(ctx context.Context) (Identity, error) {
	return call[Identity](ctx, c, get("/v1/identity", nil))
}

// An Owner is an agent and a user. Where it selects data to count, export or
// erase, an empty field means any. Elsewhere an empty UserID is the user "default".
type Owner struct {
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
}

func (o Owner) query() query { return query{"agentId": o.AgentID, "userId": o.UserID} }

// A Scope is an agent and a user that have data. One that has only shared facts lacks an id.
type Scope struct {
	AgentID  string `json:"agentId,omitempty"`
	UserID   string `json:"userId,omitempty"`
	Chats    int64  `json:"chats"`
	Messages int64  `json:"messages"`
}

// ScopeQuery selects scopes.
type ScopeQuery struct {
	AgentID string
	UserID  string
	Limit   int
	Cursor  string
}

// ListScopes returns one page of the agents and users that have data.
func (c *Client) ListScopes(ctx context.Context, q ScopeQuery) (Page[Scope], error) {
	return call[Page[Scope]](ctx, c, get("/v1/scopes", query{
		"agentId": q.AgentID, "userId": q.UserID, "limit": number(q.Limit), "cursor": q.Cursor,
	}))
}

// Scopes iterates over the agents and users that have data.
func (c *Client) Scopes(ctx context.Context, q ScopeQuery) iter.Seq2[Scope, error] {
	return paginate(q.Cursor, func(cursor string) (Page[Scope], error) {
		q.Cursor = cursor
		return c.ListScopes(ctx, q)
	})
}
