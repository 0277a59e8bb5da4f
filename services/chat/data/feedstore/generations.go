package feedstore

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// queueBatch is how many sources one transaction makes pending for a new generation.
	queueBatch = 2000
	// lockPause lets the appends through that queued behind an attempt to lock the feed.
	lockPause = 250 * time.Millisecond
)

// OpenGeneration implements domain.IFeedGateway.
func (g *Gateway) OpenGeneration(ctx context.Context, generationID string) error {
	if err := g.execWhenUnlocked(ctx, `SELECT open_generation($1)`, generationID); err != nil {
		return err
	}
	var queued bool
	err := g.db.QueryRow(ctx, `SELECT queued FROM index_generation WHERE id = $1`, generationID).Scan(&queued)
	if err != nil || queued {
		return postgres.OrMissing(err, domain.ErrGenerationNotOpen)
	}
	for err == nil {
		// The place reached is stored, so that an opening too long for one call gets done in several.
		err = g.db.QueryRow(ctx, `SELECT queue_sources($1, $2)`, generationID, queueBatch).Scan(&queued)
		if queued {
			break
		}
	}
	return err
}

// RetireGeneration implements domain.IFeedGateway.
func (g *Gateway) RetireGeneration(ctx context.Context, generationID string) error {
	if err := g.execWhenUnlocked(ctx, `SELECT retire_generation($1)`, generationID); err != nil {
		return err
	}
	_, err := g.db.Exec(ctx, `SELECT drop_retired_changes()`)
	return err
}

// execWhenUnlocked repeats a statement for as long as it gives up on a lock.
func (g *Gateway) execWhenUnlocked(ctx context.Context, sql string, args ...any) error {
	for {
		_, err := g.db.Exec(ctx, sql, args...)
		if !postgres.HasState(err, postgres.LockTimeout) {
			return err
		}
		if wait.For(ctx, lockPause) != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

// MarkGeneration implements domain.IFeedGateway.
func (g *Gateway) MarkGeneration(ctx context.Context, generationID string, mark int64) (int64, error) {
	const sql = `
		UPDATE index_generation g SET mark = greatest(g.mark, $2)
		FROM (SELECT mark FROM index_generation WHERE id = $1 FOR UPDATE) previous
		WHERE g.id = $1
		RETURNING previous.mark`
	var previous int64
	err := g.db.QueryRow(ctx, sql, generationID, mark).Scan(&previous)
	return previous, postgres.OrMissing(err, domain.ErrGenerationNotOpen)
}

// Generations implements domain.IFeedGateway.
func (g *Gateway) Generations(ctx context.Context) ([]domain.TrackedGeneration, error) {
	return postgres.Collect(ctx, g.db, postgres.NoTenant, pgx.RowToStructByPos[domain.TrackedGeneration],
		`SELECT id, opened_at, queued FROM index_generation ORDER BY opened_at, id`)
}
