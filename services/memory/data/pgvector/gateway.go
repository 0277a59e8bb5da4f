// Package pgvector is the memory backend on Postgres with pgvector.
//
// Items are numbered within their scope: one agent and one user. A search reads
// a packed summary of every item in its scopes and the postings of its terms,
// scores them in process, and loads only the items that may be hits.
//
// The tables may be spread over a Citus cluster by tenant, so a statement says tenant = $n for each
// table that it reads. Rows are added with VALUES ($1, unnest($2)): Citus turns INSERT ... SELECT into
// COPY, which row-level security refuses.
package pgvector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/threadkeep/threadkeep/internal/postgres"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	defaultQueryTimeout = 2 * time.Second
	// maxScanned bounds the items in the scopes of all running searches, and so
	// their memory. A search of more than that runs alone.
	maxScanned = 2 << 20
)

// Embedders gives each generation the model that it was built with.
type Embedders interface {
	For(ctx context.Context, model domain.Model) (embedding.Embedder, error)
}

// Gateway implements [domain.IMemoryGateway].
type Gateway struct {
	db           *postgres.DB
	embedders    Embedders
	log          *slog.Logger
	queryTimeout time.Duration
	cache        *pageCache
	scanned      *semaphore.Weighted
}

var _ domain.IMemoryGateway = (*Gateway)(nil)

// Option changes a default of [New].
type Option func(*Gateway)

// WithLogger sets where the cause of a degraded search is logged.
func WithLogger(log *slog.Logger) Option {
	return func(g *Gateway) { g.log = log }
}

// WithQueryTimeout sets how long a search waits for its query's vector before
// it answers from keywords alone.
func WithQueryTimeout(timeout time.Duration) Option {
	return func(g *Gateway) { g.queryTimeout = timeout }
}

// New returns a gateway on the memory database.
func New(db *postgres.DB, embedders Embedders, options ...Option) *Gateway {
	g := &Gateway{
		db: db, embedders: embedders, log: slog.Default(), queryTimeout: defaultQueryTimeout,
		cache: newPageCache(cacheSize), scanned: semaphore.NewWeighted(maxScanned),
	}
	for _, option := range options {
		option(g)
	}
	return g
}

// beginSQL pins the plans until the end of the transaction, and names its tenant to Citus's workers.
const beginSQL = `SELECT begin_index_work()`

func (g *Gateway) batch(tenant access.Tenant) *postgres.Batch {
	batch := g.db.Block(string(tenant))
	batch.Queue(beginSQL)
	return batch
}

// CheckExtension fails unless the database has pgvector 0.8.1 or later, in a schema that we may use.
func (g *Gateway) CheckExtension(ctx context.Context) error {
	const sql = `
		SELECT extversion, string_to_array(extversion, '.')::integer[] >= '{0,8,1}',
		       extnamespace::regnamespace::text, to_regtype('halfvec') IS NOT NULL
		FROM pg_extension
		WHERE extname = 'vector'`
	var (
		version, schema string
		recent, usable  bool
	)
	switch err := g.db.QueryRow(ctx, sql).Scan(&version, &recent, &schema, &usable); {
	case errors.Is(err, pgx.ErrNoRows):
		return errors.New("the vector extension is not installed")
	case err != nil:
		return err
	case !recent:
		return fmt.Errorf("pgvector is at version %s, and 0.8.1 or later is needed", version)
	case !usable:
		return fmt.Errorf("the runtime role may not use the schema %s, which holds pgvector: run `threadkeep migrate`", schema)
	}
	return nil
}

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
