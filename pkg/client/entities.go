package client

import (
	"context"
	"time"
)

// A Relation links two entities while its fact is active.
type Relation struct {
	Subject   string `json:"subject"`
	Predicate string `json:"predicate"`
	Object    string `json:"object"`
}

// An EntitySummary is a name, with the counts of its active facts and its relations.
type EntitySummary struct {
	Name      string `json:"name"`
	Facts     int64  `json:"facts"`
	Relations int64  `json:"relations"`
}

// EntityQuery selects entities in the banks that an agent and a user see.
type EntityQuery struct {
	AgentID string
	UserID  string
	// Query is part of a name.
	Query  string
	Limit  int
	Cursor string
}

// ListEntities returns one page of entities, those with the most facts first.
func (c *Client) ListEntities(ctx context.Context, q EntityQuery) (Page[EntitySummary], error) {
	return call[Page[EntitySummary]](ctx, c, get("/v1/entities", query{
		"agentId": q.AgentID, "userId": q.UserID, "query": q.Query, "limit": number(q.Limit), "cursor": q.Cursor,
	}))
}

// A Walk says whose facts to read around an entity, and how far.
type Walk struct {
	AgentID string
	UserID  string
	// Depth is up to 3. At 1, the default, the facts are those that name the entity.
	Depth int
	// AsOf walks the facts that were active then.
	AsOf time.Time
}

// An Entity is a name with the facts around it, nearest first, and their relations.
type Entity struct {
	Name      string         `json:"name"`
	Aliases   []string       `json:"aliases"`
	Facts     []Fact         `json:"facts"`
	Relations []FactRelation `json:"relations"`
	Truncated bool           `json:"truncated,omitempty"`
}

// A FactRelation is a relation with the fact that states it.
type FactRelation struct {
	Relation

	FactID string `json:"factId"`
}

// GetEntity walks the relations around a name, whatever its case and accents.
func (c *Client) GetEntity(ctx context.Context, name string, w Walk) (Entity, error) {
	return call[Entity](ctx, c, get("/v1/entities/{}", query{"agentId": w.AgentID, "userId": w.UserID, "depth": number(w.Depth), "asOf": instant(w.AsOf)}, name))
}
