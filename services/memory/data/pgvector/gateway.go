// Package pgvector is the memory backend on Postgres with pgvector.
//
// Items are numbered within their scope: one agent and one user. A search reads
// a packed summary of every item in its scopes and the postings of its terms,
// scores them in process, and loads only the items that may be hits.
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
	// maxSurveyed bounds the items in the scopes of all running searches, and so
	// their memory. A search of more than that runs alone.
	maxSurveyed = 2 << 20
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
	surveyed     *semaphore.Weighted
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
		cache: newPageCache(cacheSize), surveyed: semaphore.NewWeighted(maxSurveyed),
	}
	for _, option := range options {
		option(g)
	}
	return g
}

// pinPlansSQL holds until the end of the transaction. Every statement here is
// written for one index, whatever the size of the scope. Left alone, Postgres
// plans each call anew, or keeps a sequential scan chosen when a table was empty.
const pinPlansSQL = `
	SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
	       set_config('enable_seqscan', 'off', true),
	       set_config('enable_bitmapscan', 'off', true)`

func (g *Gateway) batch(tenant access.Tenant) *postgres.Batch {
	batch := g.db.Batch(string(tenant))
	batch.Queue(pinPlansSQL)
	return batch
}

// forEach returns a batch callback that scans each row into targets and then calls visit.
func forEach(targets []any, visit func()) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, func() error {
			visit()
			return nil
		})
		return err
	}
}

// CheckExtension fails unless the database has pgvector 0.8.1 or later.
func (g *Gateway) CheckExtension(ctx context.Context) error {
	const sql = `
		SELECT extversion, string_to_array(extversion, '.')::integer[] >= '{0,8,1}'
		FROM pg_extension
		WHERE extname = 'vector'`
	var (
		version string
		recent  bool
	)
	switch err := g.db.QueryRow(ctx, sql).Scan(&version, &recent); {
	case errors.Is(err, pgx.ErrNoRows):
		return errors.New("the vector extension is not installed")
	case err != nil:
		return err
	case !recent:
		return fmt.Errorf("pgvector is at version %s, and 0.8.1 or later is needed", version)
	}
	return nil
}
