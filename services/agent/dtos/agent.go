// Package dtos holds the wire shapes of agents and usage.
package dtos

import (
	"time"

	"github.com/threadkeep/threadkeep/services/agent/domain"
)

// AgentDefinition is how an agent is set up.
type AgentDefinition struct {
	Name               string      `json:"name,omitempty" maxLength:"256"`
	System             string      `json:"system,omitempty" maxLength:"200000" doc:"The system prompt of its turns. An untrusted key of a user never sees it."`
	Model              string      `json:"model,omitempty" maxLength:"256" doc:"A model of the default provider, or provider/model."`
	Temperature        *float64    `json:"temperature,omitempty" minimum:"0" maximum:"2" nullable:"false"`
	MaxOutputTokens    int         `json:"maxOutputTokens,omitempty" minimum:"1" maximum:"1000000"`
	MCPServers         []string    `json:"mcpServers,omitempty" maxItems:"32" doc:"Names of configured MCP servers."`
	HandoffTo          string      `json:"handoffTo,omitempty" maxLength:"256" doc:"The agent that its chats are handed to by default."`
	Tools              []string    `json:"tools,omitzero" required:"false" maxItems:"1000" doc:"The brain tools and MCP tools that it may use. Without it, all of them."`
	ToolRouting        string      `json:"toolRouting,omitempty" enum:"auto,always,never" doc:"When the model picks groups of MCP tools before it gets their schemas."`
	KeepToolParts      bool        `json:"keepToolParts,omitempty" doc:"Store the arguments and results of the server's tools in a reply's parts."`
	Memory             AgentMemory `json:"memory,omitzero" required:"false"`
	DailyTokensPerUser int64       `json:"dailyTokensPerUser,omitempty" minimum:"1" doc:"Past it, a user's turns get 429 QUOTA_EXCEEDED until midnight UTC."`
}

// AgentMemory is how an agent recalls and learns.
type AgentMemory struct {
	Tokens       *int     `json:"tokens,omitempty" minimum:"0" maximum:"100000" nullable:"false" doc:"The budget of a turn's memory block."`
	MinRelevance *float64 `json:"minRelevance,omitempty" minimum:"0" maximum:"1" nullable:"false"`
	Extraction   string   `json:"extraction,omitempty" enum:"auto,review,off"`
	ExtractFrom  string   `json:"extractFrom,omitempty" enum:"all,turns" doc:"With turns, appended messages are not read for facts."`
	Model        string   `json:"model,omitempty" maxLength:"256" doc:"The model for extraction, summaries and reflection."`
	Instructions string   `json:"instructions,omitempty" maxLength:"4000" doc:"Added to the prompts of extraction, summaries and reflection."`
}

// Agent is an agent's record.
type Agent struct {
	ID string `json:"id"`
	AgentDefinition
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// AgentPath names an agent.
type AgentPath struct {
	AgentID string `path:"agentId" doc:"At most 256 characters, percent-encoded."`
}

// PutAgent creates or replaces an agent's record.
type PutAgent struct {
	AgentPath

	Body AgentDefinition
}

// ToDomain maps the request to the domain.
func (p PutAgent) ToDomain() domain.Agent {
	d := p.Body
	return domain.Agent{ID: p.AgentID, Definition: domain.Definition{
		Name: d.Name, System: d.System, Model: d.Model, Temperature: d.Temperature, MaxOutputTokens: d.MaxOutputTokens,
		MCPServers: d.MCPServers, HandoffTo: d.HandoffTo, Tools: d.Tools, ToolRouting: domain.ToolRouting(d.ToolRouting),
		KeepToolParts: d.KeepToolParts, Memory: domain.Memory(d.Memory), DailyTokensPerUser: d.DailyTokensPerUser,
	}}
}

// FromAgent maps a record to the wire.
func FromAgent(a domain.Agent) Agent {
	return Agent{ID: a.ID, CreatedAt: a.CreatedAt, UpdatedAt: a.UpdatedAt, AgentDefinition: AgentDefinition{
		Name: a.Name, System: a.System, Model: a.Model, Temperature: a.Temperature, MaxOutputTokens: a.MaxOutputTokens,
		MCPServers: a.MCPServers, HandoffTo: a.HandoffTo, Tools: a.Tools, ToolRouting: string(a.ToolRouting),
		KeepToolParts: a.KeepToolParts, Memory: AgentMemory(a.Memory), DailyTokensPerUser: a.DailyTokensPerUser,
	}}
}
