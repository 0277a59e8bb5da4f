// Package domain holds the types, errors and gateway interfaces of agents:
// their records, the tokens that they spend, and their paused turns.
package domain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// The errors of this slice.
var (
	ErrAgentNotFound = apperr.New(apperr.NotFound, "AGENT_NOT_FOUND", "This agent has no record.")
	ErrQuotaExceeded = apperr.New(apperr.Overloaded, "QUOTA_EXCEEDED", "This user has used up today's tokens for this agent.")
)

const (
	maxSystemChars       = 200_000
	maxInstructionsChars = 4000
	maxServers           = 32
	maxTools             = 1000
	maxOutputTokens      = 1_000_000
	maxMemoryTokens      = 100_000
	maxTemperature       = 2
)

// ToolRouting says when a model must pick groups of tools before it gets their schemas.
type ToolRouting string

// The choices of routing. An empty one means RoutingAuto.
const (
	RoutingAuto   ToolRouting = "auto"
	RoutingAlways ToolRouting = "always"
	RoutingNever  ToolRouting = "never"
)

// ExtractFromTurns keeps extraction to the messages that turns stored.
const ExtractFromTurns = "turns"

// Definition is how an agent is set up. A zero field leaves the choice to the
// server's settings. The JSON names are stored in the database and in exports.
type Definition struct {
	Name            string   `json:"name,omitempty"`
	System          string   `json:"system,omitempty"`
	Model           string   `json:"model,omitempty"`
	Temperature     *float64 `json:"temperature,omitempty"`
	MaxOutputTokens int      `json:"maxOutputTokens,omitempty"`
	MCPServers      []string `json:"mcpServers,omitempty"`
	HandoffTo       string   `json:"handoffTo,omitempty"`
	// Tools names the server's tools that it may use. Nil means all, and empty means none.
	Tools              []string    `json:"tools,omitzero"`
	ToolRouting        ToolRouting `json:"toolRouting,omitempty"`
	KeepToolParts      bool        `json:"keepToolParts,omitempty"`
	Memory             Memory      `json:"memory,omitzero"`
	DailyTokensPerUser int64       `json:"dailyTokensPerUser,omitempty"`
}

// Memory is how an agent recalls and learns.
type Memory struct {
	Tokens       *int     `json:"tokens,omitempty"`
	MinRelevance *float64 `json:"minRelevance,omitempty"`
	Extraction   string   `json:"extraction,omitempty"`
	ExtractFrom  string   `json:"extractFrom,omitempty"`
	// Model and Instructions are for extraction, summaries and reflection.
	Model        string `json:"model,omitempty"`
	Instructions string `json:"instructions,omitempty"`
}

// Agent is an agent's record. An agent works without one.
type Agent struct {
	ID string `json:"id"`
	Definition
	CreatedAt time.Time `json:"createdAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
}

// Validate refuses a record that may not be stored, naming the field at fault.
func (a Agent) Validate() error {
	if a.ID == "" {
		return apperr.Field("agentId", "is required")
	}
	return cmp.Or(
		checkLength("agentId", a.ID, access.MaxIDLength),
		checkLength("name", a.Name, access.MaxIDLength),
		checkLength("system", a.System, maxSystemChars),
		checkLength("model", a.Model, access.MaxIDLength),
		checkLength("handoffTo", a.HandoffTo, access.MaxIDLength),
		checkRange("temperature", a.Temperature, maxTemperature),
		checkRange("maxOutputTokens", &a.MaxOutputTokens, maxOutputTokens),
		checkRange("dailyTokensPerUser", &a.DailyTokensPerUser, 1<<50),
		checkNames("mcpServers", a.MCPServers, maxServers),
		checkNames("tools", a.Tools, maxTools),
		checkChoice("toolRouting", a.ToolRouting, RoutingAuto, RoutingAlways, RoutingNever),
		checkRange("memory.tokens", a.Memory.Tokens, maxMemoryTokens),
		checkRange("memory.minRelevance", a.Memory.MinRelevance, 1),
		checkChoice("memory.extraction", a.Memory.Extraction, "auto", "review", "off"),
		checkChoice("memory.extractFrom", a.Memory.ExtractFrom, "all", ExtractFromTurns),
		checkLength("memory.model", a.Memory.Model, access.MaxIDLength),
		checkLength("memory.instructions", a.Memory.Instructions, maxInstructionsChars),
	)
}

func checkLength(field, text string, limit int) error {
	if utf8.RuneCountInString(text) > limit {
		return apperr.Field(field, "must be at most %d characters long", limit)
	}
	return nil
}

func checkRange[N int | int64 | float64](field string, value *N, limit N) error {
	if value != nil && (*value < 0 || *value > limit) {
		return apperr.Field(field, "must be from 0 to %v", limit)
	}
	return nil
}

func checkChoice[S ~string](field string, value S, choices ...S) error {
	if value != "" && !slices.Contains(choices, value) {
		return apperr.Field(field, "must be one of %q", choices)
	}
	return nil
}

func checkNames(field string, names []string, limit int) error {
	const maxNameBytes = 64
	if len(names) > limit {
		return apperr.Field(field, "must hold at most %d names", limit)
	}
	for i, name := range names {
		if name == "" || len(name) > maxNameBytes {
			return apperr.Field(fmt.Sprintf("%s[%d]", field, i), "must be 1 to %d characters long", maxNameBytes)
		}
	}
	return nil
}

// Page is a page of agents in the order of their ids. Next is nil at the end.
type Page struct {
	Agents []Agent
	Next   *string
}

// Import says what became of an imported record.
type Import struct {
	// Stored is false if the agent had a record, which is kept. Same says whether the two agree.
	Stored, Same bool
}

// SetupQuery names an agent and a user: those of the chat, if ChatID is set.
type SetupQuery struct {
	Owner  access.Owner
	ChatID string
}

// Setup is what a turn or a job needs to know of its agent. It is zero if the agent has no record.
type Setup struct {
	Definition Definition
	// TokensToday is the user's count. It is read only if the agent has a quota.
	TokensToday int64
}

// CheckQuota refuses a user who has reached the agent's daily quota.
func (s Setup) CheckQuota(now time.Time) error {
	if quota := s.Definition.DailyTokensPerUser; quota == 0 || s.TokensToday < quota {
		return nil
	}
	const day = 24 * time.Hour
	refusal := *ErrQuotaExceeded
	refusal.RetryAfter = now.Truncate(day).Add(day).Sub(now)
	return &refusal
}

// IAgentGateway stores agents' records.
type IAgentGateway interface {
	// Put replaces the agent's definition.
	Put(ctx context.Context, tenant access.Tenant, agent Agent) (Agent, error)
	// Import stores a record with its times, unless the agent has one.
	Import(ctx context.Context, tenant access.Tenant, agent Agent) (Import, error)
	// List returns the agents after an id: all of them, or only the one that is named.
	List(ctx context.Context, tenant access.Tenant, only, after string, limit int) ([]Agent, error)
	// Delete reports whether there was a record.
	Delete(ctx context.Context, tenant access.Tenant, id string) (bool, error)
	Setup(ctx context.Context, tenant access.Tenant, query SetupQuery) (Setup, error)
}
