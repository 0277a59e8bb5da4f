// Package postgres stores agents, their usage and their paused turns in the chat database.
package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

// Gateway implements domain.IAgentGateway, domain.IUsageGateway and domain.IPausedTurnGateway.
type Gateway struct{ db *postgres.DB }

// NewGateway returns a Gateway.
func NewGateway(db *postgres.DB) *Gateway { return &Gateway{db: db} }

// chatKey returns the nil UUID, which no chat has, for anything but a chat's id.
func chatKey(id string) [16]byte {
	key, _ := entityid.Entity("chat").Parse(id)
	return key
}

func scanAgent(row pgx.CollectableRow) (agent domain.Agent, err error) {
	err = row.Scan(&agent.ID, &agent.Definition, &agent.CreatedAt, &agent.UpdatedAt)
	agent.CreatedAt, agent.UpdatedAt = agent.CreatedAt.UTC(), agent.UpdatedAt.UTC()
	return agent, err
}

// first returns the first row, or the zero value.
func first[T any](rows []T, err error) (row T, _ error) {
	if len(rows) > 0 {
		row = rows[0]
	}
	return row, err
}

// orNull makes the zero time NULL.
func orNull(at time.Time) *time.Time {
	if at.IsZero() {
		return nil
	}
	return &at
}

// Put implements domain.IAgentGateway.
func (g *Gateway) Put(ctx context.Context, tenant access.Tenant, agent domain.Agent) (domain.Agent, error) {
	const sql = `
		INSERT INTO agent (tenant, agent_id, definition) VALUES ($1, $2, $3)
		ON CONFLICT (tenant, agent_id) DO UPDATE SET definition = excluded.definition, updated_at = excluded.updated_at
		RETURNING agent_id, definition, created_at, updated_at`
	return first(postgres.Collect(ctx, g.db, string(tenant), scanAgent, sql, tenant, agent.ID, agent.Definition))
}

// Import implements domain.IAgentGateway.
func (g *Gateway) Import(ctx context.Context, tenant access.Tenant, agent domain.Agent) (domain.Import, error) {
	const sql = `
		WITH stored AS (
			INSERT INTO agent (tenant, agent_id, definition, created_at, updated_at)
			VALUES ($1, $2, $3, coalesce($4, now()), coalesce($5, now()))
			ON CONFLICT DO NOTHING
			RETURNING 1
		)
		SELECT EXISTS (SELECT FROM stored), EXISTS (SELECT FROM agent WHERE tenant = $1 AND agent_id = $2 AND definition = $3)`
	return first(postgres.Collect(ctx, g.db, string(tenant), pgx.RowToStructByPos[domain.Import], sql,
		tenant, agent.ID, agent.Definition, orNull(agent.CreatedAt), orNull(agent.UpdatedAt)))
}

// List implements domain.IAgentGateway.
func (g *Gateway) List(ctx context.Context, tenant access.Tenant, only, after string, limit int) ([]domain.Agent, error) {
	const selectSQL = `SELECT agent_id, definition, created_at, updated_at FROM agent WHERE tenant = $1 AND agent_id > $2`
	if only != "" {
		return postgres.Collect(ctx, g.db, string(tenant), scanAgent, selectSQL+` AND agent_id = $3`, tenant, after, only)
	}
	return postgres.Collect(ctx, g.db, string(tenant), scanAgent, selectSQL+` ORDER BY agent_id LIMIT $3`, tenant, after, limit)
}

// Delete implements domain.IAgentGateway.
func (g *Gateway) Delete(ctx context.Context, tenant access.Tenant, id string) (bool, error) {
	return first(postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[bool], `DELETE FROM agent WHERE tenant = $1 AND agent_id = $2 RETURNING true`, tenant, id))
}

// Setup implements domain.IAgentGateway. It finds a chat's owner itself, so that a turn can ask while it is still reading the chat.
func (g *Gateway) Setup(ctx context.Context, tenant access.Tenant, query domain.SetupQuery) (domain.Setup, error) {
	const sql = `
		WITH owner AS (
			SELECT agent_id, coalesce(NULLIF($4, ''), user_id) AS user_id FROM chat WHERE tenant = $1 AND id = $2
			UNION ALL
			SELECT $3, $4 WHERE $5
		)
		SELECT a.definition, CASE WHEN a.definition ? 'dailyTokensPerUser' THEN (
			SELECT coalesce(sum(input_tokens + output_tokens), 0)::bigint FROM token_usage u
			WHERE u.tenant = $1 AND u.agent_id = o.agent_id AND u.user_id = o.user_id AND u.day = current_date
		) ELSE 0 END
		FROM owner o JOIN agent a ON a.tenant = $1 AND a.agent_id = o.agent_id`
	return first(postgres.Collect(ctx, g.db, string(tenant), pgx.RowToStructByPos[domain.Setup], sql,
		tenant, chatKey(query.ChatID), query.Owner.AgentID, query.Owner.UserID, query.ChatID == ""))
}
