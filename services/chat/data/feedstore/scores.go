package feedstore

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// ClaimScores implements domain.IScoreGateway.
func (g *Gateway) ClaimScores(ctx context.Context, claim domain.ScoreClaim) ([]domain.ScoreTask, error) {
	return postgres.Collect(ctx, g.db, postgres.NoTenant, pgx.RowToStructByPos[domain.ScoreTask],
		`SELECT tenant, 'chat-' || chat_id, seq, revision, removals > 0 FROM claim_scores($1, $2)`, claim.Limit, claim.Lease)
}

// SettleScore implements domain.IScoreGateway. A task that has become a removal since its claim stays.
func (g *Gateway) SettleScore(ctx context.Context, task domain.ScoreTask) error {
	const thisTaskSQL = ` WHERE tenant = $1 AND chat_id = $2 AND revision = $3 AND (removals > 0) = $4`
	chat := chatsql.Key(chatsql.ChatEntity, task.ChatID)
	batch := g.db.Batch(string(task.Tenant))
	batch.Queue(`DELETE FROM score_task`+thisTaskSQL+` AND removals <= 1`, task.Tenant, chat, task.Revision, task.Remove)
	batch.Queue(`UPDATE score_task SET removals = removals - 1, due_at = now() + interval '2 minutes'`+thisTaskSQL, task.Tenant, chat, task.Revision, task.Remove)
	return batch.Send(ctx)
}
