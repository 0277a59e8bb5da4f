package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

// Charge implements domain.IUsageGateway.
func (g *Gateway) Charge(ctx context.Context, tenant access.Tenant, charge domain.Charge) error {
	const sql = `
		INSERT INTO token_usage AS u (
			tenant, agent_id, user_id, day, model_hash, model, charges,
			turns, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)
		SELECT @tenant, @agent, @user, current_date, sha256(convert_to(@model, 'UTF8')), @model, ARRAY[@id::text],
		       @turns, @input, @output, @cacheRead, @cacheWrite
		WHERE NOT EXISTS (
			SELECT FROM erasure
			WHERE tenant = @tenant AND accepted_at > now() - @age::interval
			  AND (agent_hash IS NULL OR agent_hash = sha256(convert_to(@agent, 'UTF8')))
			  AND (user_hash IS NULL OR user_hash = sha256(convert_to(@user, 'UTF8'))))
		ON CONFLICT (tenant, agent_id, user_id, day, model_hash) DO UPDATE SET
			turns              = u.turns + excluded.turns,
			input_tokens       = u.input_tokens + excluded.input_tokens,
			output_tokens      = u.output_tokens + excluded.output_tokens,
			cache_read_tokens  = u.cache_read_tokens + excluded.cache_read_tokens,
			cache_write_tokens = u.cache_write_tokens + excluded.cache_write_tokens,
			charges            = (excluded.charges || u.charges)[:8]
		WHERE NOT u.charges @> excluded.charges`
	counts := charge.Counts
	batch := g.db.Batch(string(tenant))
	// An erasure that is being accepted has locked the chat. Waiting for it lets the next statement see it.
	batch.Queue(`SELECT FROM chat WHERE tenant = $1 AND id = $2 FOR KEY SHARE`, tenant, chatKey(charge.ChatID))
	batch.Queue(sql, pgx.NamedArgs{
		"tenant": tenant, "agent": charge.Owner.AgentID, "user": charge.Owner.UserID, "model": charge.Model, "id": charge.ID, "age": charge.Age,
		"turns": counts.Turns, "input": counts.InputTokens, "output": counts.OutputTokens,
		"cacheRead": counts.CacheReadTokens, "cacheWrite": counts.CacheWriteTokens,
	})
	return batch.Send(ctx)
}

// Report implements domain.IUsageGateway.
func (g *Gateway) Report(ctx context.Context, tenant access.Tenant, query domain.UsageQuery) ([]domain.Usage, error) {
	owners := ""
	if query.Filter.AgentID != "" {
		owners += ` AND agent_id = @agent`
	}
	if query.Filter.UserID != "" {
		owners += ` AND user_id = @user`
	}
	sql := `
		WITH selected AS (
			SELECT CASE WHEN @byDay THEN to_char(day, 'YYYY-MM-DD') ELSE '' END COLLATE "C" AS day,
			       CASE WHEN @byAgent THEN agent_id ELSE '' END AS agent_id,
			       CASE WHEN @byUser THEN user_id ELSE '' END AS user_id,
			       CASE WHEN @byModel THEN model ELSE '' END AS model,
			       turns, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens
			FROM token_usage
			WHERE tenant = @tenant AND day BETWEEN coalesce(@from::date, '-infinity') AND coalesce(@to::date, 'infinity')` + owners + `
		)
		SELECT day, agent_id, user_id, model, sum(turns)::bigint, sum(input_tokens)::bigint, sum(output_tokens)::bigint,
		       sum(cache_read_tokens)::bigint, sum(cache_write_tokens)::bigint
		FROM selected
		WHERE @firstPage OR (day, agent_id, user_id, model) > (@afterDay, @afterAgent, @afterUser, @afterModel)
		GROUP BY day, agent_id, user_id, model
		ORDER BY day, agent_id, user_id, model
		LIMIT @limit`
	after := cmp.Or(query.After, &domain.Group{})
	return postgres.Collect(ctx, g.db, string(tenant), pgx.RowToStructByPos[domain.Usage], sql, pgx.NamedArgs{
		"tenant": tenant, "agent": query.Filter.AgentID, "user": query.Filter.UserID, "from": orNull(query.From), "to": orNull(query.To),
		"byDay": query.ByDay, "byAgent": query.ByAgent, "byUser": query.ByUser, "byModel": query.ByModel, "limit": query.Limit,
		"firstPage": query.After == nil, "afterDay": after.Day, "afterAgent": after.AgentID, "afterUser": after.UserID, "afterModel": after.Model,
	})
}
