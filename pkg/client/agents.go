package client

import (
	"context"
	"iter"
	"strings"
	"time"
)

// An AgentDefinition is how an agent is set up. A zero field leaves the choice to the server's settings.
type AgentDefinition struct {
	Name            string   `json:"name,omitempty"`
	System          string   `json:"system,omitempty"`
	Model           string   `json:"model,omitempty"`
	Temperature     *float64 `json:"temperature,omitempty"`
	MaxOutputTokens int      `json:"maxOutputTokens,omitempty"`
	MCPServers      []string `json:"mcpServers,omitempty"`
	HandoffTo       string   `json:"handoffTo,omitempty"`
	// Tools names the brain tools and MCP tools that it may use. Nil means all, and empty means none.
	Tools []string `json:"tools,omitzero"`
	// ToolRouting is "auto", "always" or "never".
	ToolRouting string `json:"toolRouting,omitempty"`
	// KeepToolParts stores the arguments and results of the server's tools in a reply's parts.
	KeepToolParts      bool        `json:"keepToolParts,omitempty"`
	Memory             AgentMemory `json:"memory,omitzero"`
	DailyTokensPerUser int64       `json:"dailyTokensPerUser,omitempty"`
}

// An AgentMemory is how an agent recalls and learns.
type AgentMemory struct {
	Tokens       *int     `json:"tokens,omitempty"`
	MinRelevance *float64 `json:"minRelevance,omitempty"`
	// Extraction is "auto", "review" or "off", and ExtractFrom is "all" or "turns".
	Extraction  string `json:"extraction,omitempty"`
	ExtractFrom string `json:"extractFrom,omitempty"`
	// Model and Instructions are for extraction, summaries and reflection.
	Model        string `json:"model,omitempty"`
	Instructions string `json:"instructions,omitempty"`
}

// An Agent is an agent's record.
type Agent struct {
	ID string `json:"id"`
	AgentDefinition
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// An AgentQuery pages the list of agents.
type AgentQuery struct {
	Limit  int
	Cursor string
}

// PutAgent creates or replaces an agent's record.
func (c *Client) PutAgent(ctx context.Context, id string, definition AgentDefinition) (Agent, error) {
	return call[Agent](ctx, c, put("/v1/agents/{}", definition, id))
}

// GetAgent returns an agent's record.
func (c *Client) GetAgent(ctx context.Context, id string) (Agent, error) {
	return call[Agent](ctx, c, get("/v1/agents/{}", nil, id))
}

// DeleteAgent removes an agent's record. Its chats, facts and usage stay.
func (c *Client) DeleteAgent(ctx context.Context, id string) error {
	return c.exec(ctx, remove("/v1/agents/{}", id))
}

// ListAgents returns one page of the agents that have a record, by id.
func (c *Client) ListAgents(ctx context.Context, q AgentQuery) (Page[Agent], error) {
	return call[Page[Agent]](ctx, c, get("/v1/agents", query{"limit": number(q.Limit), "cursor": q.Cursor}))
}

// Agents yields the agents that have a record, by id.
func (c *Client) Agents(ctx context.Context, q AgentQuery) iter.Seq2[Agent, error] {
	return paginate(q.Cursor, func(cursor string) (Page[Agent], error) {
		q.Cursor = cursor
		return c.ListAgents(ctx, q)
	})
}

// A UsageQuery selects usage, and says how to sum it up.
type UsageQuery struct {
	AgentID string
	UserID  string
	// From and To are the first and the last day in UTC, as YYYY-MM-DD.
	From, To string
	// GroupBy holds any of "day", "agent", "user" and "model".
	GroupBy []string
	Limit   int
	Cursor  string
}

// A UsageTotal is what one group has used. It has the fields that were grouped by.
type UsageTotal struct {
	Day     string `json:"day,omitempty"`
	AgentID string `json:"agentId,omitempty"`
	UserID  string `json:"userId,omitempty"`
	Model   string `json:"model,omitempty"`
	Turns   int64  `json:"turns"`
	// InputTokens includes the two cache counts.
	InputTokens      int64 `json:"inputTokens"`
	OutputTokens     int64 `json:"outputTokens"`
	CacheReadTokens  int64 `json:"cacheReadTokens"`
	CacheWriteTokens int64 `json:"cacheWriteTokens"`
}

// Usage yields the turns and tokens of each group, background jobs included.
func (c *Client) Usage(ctx context.Context, q UsageQuery) iter.Seq2[UsageTotal, error] {
	return paginate(q.Cursor, func(cursor string) (Page[UsageTotal], error) {
		return call[Page[UsageTotal]](ctx, c, get("/v1/usage", query{
			"agentId": q.AgentID, "userId": q.UserID, "from": q.From, "to": q.To,
			"groupBy": strings.Join(q.GroupBy, ","), "limit": number(q.Limit), "cursor": cursor,
		}))
	})
}
