package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/agent/domain"
)

// SetPaused implements domain.IPausedTurnGateway.
func (g *Gateway) SetPaused(ctx context.Context, tenant access.Tenant, paused domain.PausedTurn) error {
	chat := chatKey(paused.ChatID)
	batch := g.db.Batch(string(tenant))
	if len(paused.State) == 0 {
		batch.Queue(`DELETE FROM paused_turn WHERE tenant = $1 AND chat_id = $2`, tenant, chat)
	} else {
		batch.Queue(`
			INSERT INTO paused_turn (tenant, chat_id, state)
			SELECT tenant, id, $3 FROM chat WHERE tenant = $1 AND id = $2 FOR KEY SHARE
			ON CONFLICT (tenant, chat_id) DO UPDATE SET state = excluded.state, paused_at = excluded.paused_at`, tenant, chat, paused.State)
	}
	return batch.Send(ctx)
}

// Paused implements domain.IPausedTurnGateway.
func (g *Gateway) Paused(ctx context.Context, tenant access.Tenant, chatID string) (domain.PausedTurn, error) {
	state, err := first(postgres.Collect(ctx, g.db, string(tenant), pgx.RowTo[[]byte],
		`SELECT state FROM paused_turn WHERE tenant = $1 AND chat_id = $2`, tenant, chatKey(chatID)))
	return domain.PausedTurn{ChatID: chatID, State: state}, err
}

// DropOldPaused implements domain.IPausedTurnGateway.
func (g *Gateway) DropOldPaused(ctx context.Context) error {
	_, err := g.db.Exec(ctx, `SELECT drop_old_paused_turns('1 day')`)
	return err
}
