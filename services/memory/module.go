// Package memory is the slice for long-term memory: search, and the worker that
// keeps the index up to date.
package memory

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/background"
	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/memory/block"
	"github.com/threadkeep/threadkeep/services/memory/data/backends"
	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/data/generations"
	"github.com/threadkeep/threadkeep/services/memory/data/honcho"
	"github.com/threadkeep/threadkeep/services/memory/data/pgvector"
	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexer"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
	"github.com/threadkeep/threadkeep/services/memory/rebuild"
	"github.com/threadkeep/threadkeep/services/memory/search"
)

const (
	reconcilePause = time.Second
	// reconcileTimeout leaves time to queue, or to drop, a very large generation.
	reconcileTimeout = 10 * time.Minute
	relayRetry       = 500 * time.Millisecond
	// warmUpTimeout is how long a start waits for the index and its model. After
	// that the role starts without them, and reports what is missing.
	warmUpTimeout = 8 * time.Second
)

// Module is the memory role. It needs the domain's IFeedState, IChatStore, IFactReader and IEntityReader.
var Module = fx.Module("memory", store, serving)

// WorkerModule is the worker role. It needs a domain.IFeedWork, and an
// embedders.IHost for models that need a key.
var WorkerModule = fx.Module("worker", store, work,
	settings.Provide[LocalModelSettings](),
	fx.Provide(fx.Private, func(local LocalModelSettings, host embedders.IHost) embedders.Opener {
		return embedders.Keyless(local.embedding(), host)
	}),
	health.Provide(queueChecks(true)),
)

// AllModule is both roles in one process, where they share a pool and a model.
// It needs the neighbours of both, and offers a *rebuild.Reindexer.
var AllModule = fx.Module("memory", store, serving, work, health.Provide(queueChecks(false)), fx.Provide(rebuild.NewReindexer))

// store is the index, which both roles use.
var store = fx.Options(
	settings.Provide[StoreSettings](),
	fx.Provide(fx.Private,
		openDatabase, openPool, newMeter, indexstate.NewGenerationCache,
		fx.Annotate(generations.New, fx.As(new(domain.IGenerationStore))),
		newPgvector, newHoncho,
		func(vectors *pgvector.Gateway, server *honcho.Gateway) domain.IMemoryGateway {
			return backends.Gateway{domain.BackendPgvector: vectors, domain.BackendHoncho: server}
		},
		func(index domain.IMemoryGateway) (domain.IIndexReader, domain.IIndexWriter) { return index, index },
	),
	health.Provide(storeChecks),
	fx.Invoke(keepModels),
)

var serving = fx.Options(
	reranking,
	settings.Provide[Settings](),
	fx.Provide(fx.Private, Settings.spec, rebuild.NewGenerationReconciler, rebuild.NewAuditor,
		func(feed domain.IFeedState) domain.IFeedProgress { return feed },
		func(s Settings) embedders.Opener { return embedders.Direct(s.Embedding, s.PreviousKey) },
	),
	settings.Provide[ContextSettings](),
	fx.Provide(search.NewService, block.NewBuilder),
	httpapi.Provide(NewController),
	health.Provide(searchChecks),
	fx.Invoke(serveInternal, runReconciler, func(registry prometheus.Registerer, memory *search.Service) error {
		return registry.Register(backlogCollector{memory})
	}),
)

var work = fx.Options(
	settings.Provide[WorkerSettings](),
	fx.Provide(fx.Private,
		openRedis, newShortcut, indexer.New, indexer.NewEmbeddingWorker,
		fx.Annotate(queue.New, fx.As(new(domain.IQueueGateway))),
	),
	fx.Invoke(runProcessor, runRelay, runEmbedding, func(registry prometheus.Registerer, tasks domain.IQueueGateway) error {
		return registry.Register(queueCollector{tasks})
	}),
)

func openDatabase(lifecycle fx.Lifecycle, settings StoreSettings, registry prometheus.Registerer) (*postgres.DB, error) {
	db, err := postgres.Open(settings.DatabaseURL, migrations.Memory)
	if err != nil {
		return nil, err
	}
	lifecycle.Append(fx.StopHook(db.Close))
	return db, db.RegisterMetrics(registry, "memory")
}

func openPool(lifecycle fx.Lifecycle, open embedders.Opener) *embedders.Pool {
	pool := embedders.NewPool(open)
	lifecycle.Append(fx.StopHook(pool.Close))
	return pool
}

func openRedis(lifecycle fx.Lifecycle, settings WorkerSettings) (redis.UniversalClient, error) {
	client, err := queue.Dial(settings.RedisURL)
	if err != nil {
		return nil, err
	}
	lifecycle.Append(fx.StopHook(client.Close))
	return client, nil
}

// keepModels loads a generation's model before its first use, and frees it after its last.
func keepModels(lifecycle fx.Lifecycle, log *slog.Logger, cache *indexstate.GenerationCache, pool *embedders.Pool) {
	background.Loop(lifecycle, log, "load models", reconcilePause, func(ctx context.Context) error {
		all, err := cache.Refresh(ctx)
		if err != nil {
			return err
		}
		return pool.Keep(all)
	})
}

func runReconciler(lifecycle fx.Lifecycle, log *slog.Logger, reconciler *rebuild.GenerationReconciler, spec domain.IndexSpec, pool *embedders.Pool) {
	// Without this, the first searches after a start would be refused or degraded.
	lifecycle.Append(fx.StartHook(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, warmUpTimeout)
		defer cancel()
		// The loop below reports a failure that lasts.
		_ = reconciler.Step(ctx)
		if spec.Model == (domain.Model{}) {
			return
		}
		if _, err := pool.For(ctx, spec.Model); err != nil {
			log.WarnContext(ctx, "starting without the embedding model", "model", spec.Model.String(), "error", err)
		}
	}))
	background.Loop(lifecycle, log, "keep the index's generations", reconcilePause, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
		defer cancel()
		return reconciler.Step(ctx)
	})
}

func runRelay(lifecycle fx.Lifecycle, log *slog.Logger, settings WorkerSettings, feed domain.IFeedWork, tasks shortcut) {
	background.Loop(lifecycle, log, "relay", relayRetry, indexer.NewRelay(feed, tasks, settings.Concurrency).Run)
	background.Loop(lifecycle, log, "heartbeat", domain.HeartbeatInterval, func(ctx context.Context) error {
		// A worker that cannot reach its queue indexes nothing, and must not look alive.
		if _, err := tasks.Waiting(ctx); err != nil {
			return err
		}
		err := feed.Heartbeat(ctx)
		return err
	})
}

func runEmbedding(lifecycle fx.Lifecycle, worker *indexer.EmbeddingWorker) {
	background.Go(lifecycle, worker.Run)
}

func newPgvector(db *postgres.DB, pool *embedders.Pool, log *slog.Logger) *pgvector.Gateway {
	return pgvector.New(db, pool, pgvector.WithLogger(log))
}

func newHoncho(db *postgres.DB, settings StoreSettings, log *slog.Logger) *honcho.Gateway {
	return honcho.New(db, honcho.Config{BaseURL: settings.HonchoURL, Token: settings.HonchoToken, EmbedWait: settings.HonchoEmbedWait}, log)
}
