package pgvector

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// Prepare records the generation. Its dimension is learned from the first vector.
func (g *Gateway) Prepare(ctx context.Context, generation domain.Generation) error {
	const sql = `INSERT INTO generation (id) VALUES ($1) ON CONFLICT DO NOTHING`
	if _, err := g.db.Exec(ctx, sql, generation.ID); err != nil {
		return fmt.Errorf("prepare generation: %w", err)
	}
	return nil
}

// Drop closes the generation to writers, and then deletes it a part at a time.
func (g *Gateway) Drop(ctx context.Context, generation domain.Generation) error {
	const sql = `
		INSERT INTO generation (id, dropped) VALUES ($1, true)
		ON CONFLICT (id) DO UPDATE SET dropped = true`
	if _, err := g.db.Exec(ctx, sql, generation.ID); err != nil {
		return fmt.Errorf("drop generation: %w", err)
	}
	if _, err := g.db.Exec(ctx, `SELECT purge_embedding_backlog($1)`, generation.ID); err != nil {
		return fmt.Errorf("purge generation: %w", err)
	}
	for more := true; more; {
		if err := g.db.QueryRow(ctx, `SELECT purge_generation($1)`, generation.ID).Scan(&more); err != nil {
			return fmt.Errorf("purge generation: %w", err)
		}
	}
	return nil
}

// liveGenerationSQL returns the generation's dimension, or 0 while it has no vector.
const liveGenerationSQL = `SELECT coalesce(dimensions, 0) FROM generation WHERE id = $1 AND NOT dropped`

func scanDimensions(dimensions *int) func(pgx.Row) error {
	return func(row pgx.Row) error {
		err := row.Scan(dimensions)
		if errors.Is(err, pgx.ErrNoRows) {
			return domain.ErrNoGeneration
		}
		return err
	}
}

// fixDimensions makes the first dimension seen the generation's own, and refuses any other.
func (g *Gateway) fixDimensions(ctx context.Context, generation domain.Generation, dimensions int) error {
	var fixed int
	batch := g.db.Batch(postgres.NoTenant)
	batch.Queue(`UPDATE generation SET dimensions = $2 WHERE id = $1 AND dimensions IS NULL`, generation.ID, dimensions)
	batch.Queue(liveGenerationSQL, generation.ID).QueryRow(scanDimensions(&fixed))
	if err := batch.Send(ctx); err != nil {
		return err
	}
	return checkDimensions(dimensions, fixed)
}

func checkDimensions(got, want int) error {
	if got != want {
		return fmt.Errorf("the model now gives vectors of %d dimensions, and the index holds %d; run `threadkeep reindex`", got, want)
	}
	return nil
}
