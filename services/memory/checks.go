package memory

import (
	"context"
	"errors"
	"fmt"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/services/memory/data/citus"
	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/data/honcho"
	"github.com/threadkeep/threadkeep/services/memory/data/pgvector"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
	"github.com/threadkeep/threadkeep/services/memory/rebuild"
	"github.com/threadkeep/threadkeep/services/memory/search"
)

func storeChecks(settings StoreSettings, db *postgres.DB, vectors *pgvector.Gateway, server *honcho.Gateway) []health.Check {
	checks := append(db.Checks("memory"), health.Check{
		Name:   "pgvector",
		Remedy: "Install pgvector 0.8.1 or later on the memory database's server, and run ALTER EXTENSION vector UPDATE.",
		Run:    vectors.CheckExtension,
	}, health.Check{
		Name:   "index servers",
		Remedy: "Start any Citus worker that is down, and run `threadkeep distribute` again.",
		Run:    func(ctx context.Context) error { return citus.Check(ctx, db) },
	})
	if settings.HonchoURL != "" {
		checks = append(checks, health.Check{
			Name:   "honcho",
			Remedy: "Check that Honcho is up at HONCHO_BASE_URL, and that HONCHO_TOKEN is an admin token if it asks for one.",
			Run:    server.Check,
		})
	}
	return checks
}

func searchChecks(settings Settings, memory *search.Service, auditor *rebuild.Auditor, cache *indexstate.GenerationCache, pool *embedders.Pool) []health.Check {
	return []health.Check{
		{
			Name:   "index",
			Remedy: "Start the chat and memory roles. They set the index up by themselves.",
			Ready:  true,
			Run: func(ctx context.Context) error {
				_, err := cache.Serving(ctx)
				return err
			},
		},
		{
			Name: "embedding model",
			Remedy: "For a local model check ONNXRUNTIME_LIBRARY, MODEL_DIR and EMBEDDING_MODEL. " +
				"For a server check EMBEDDING_BASE_URL, EMBEDDING_API_KEY and EMBEDDING_MODEL.",
			Run: func(ctx context.Context) error { return checkModel(ctx, pool, settings.spec().Model) },
		},
		{
			Name:   "worker",
			Remedy: "Start `threadkeep serve worker`. Nothing is lost: it catches up from the chat store.",
			Run: backlogCheck(memory, func(backlog domain.Backlog) error {
				if !backlog.WorkerRunning {
					return errors.New("no worker is running")
				}
				return nil
			}),
		},
		{
			Name:   "indexing",
			Remedy: "The worker's log names each failing chat and the cause. Mend that or delete the chat; retries go on by themselves.",
			Run: backlogCheck(memory, func(backlog domain.Backlog) error {
				if backlog.Failed > 0 {
					return fmt.Errorf("chats or banks that keep failing to index: %d", backlog.Failed)
				}
				return nil
			}),
		},
		{
			Name:   "index matches the chat store",
			Remedy: "Run `threadkeep doctor --repair` to queue what is missing, or `threadkeep reindex` to rebuild it all.",
			Run:    auditor.Check,
			Repair: auditor.Repair,
		},
	}
}

func checkModel(ctx context.Context, pool *embedders.Pool, model domain.Model) error {
	if model == (domain.Model{}) {
		return nil // The backend embeds by itself.
	}
	embedder, err := pool.For(ctx, model)
	if err == nil {
		_, err = embedder.EmbedQuery(ctx, "health check")
	}
	return err
}

func backlogCheck(memory *search.Service, check func(domain.Backlog) error) func(context.Context) error {
	return func(ctx context.Context) error {
		all, err := memory.Backlogs(ctx)
		for _, one := range all {
			if err := check(one.Backlog); err != nil {
				return err
			}
		}
		return err
	}
}

// queueChecks decides readiness only for a worker on its own. A process that
// also serves the API must stay in rotation, since appends need no Redis.
func queueChecks(ready bool) func(domain.IQueueGateway) []health.Check {
	return func(queue domain.IQueueGateway) []health.Check {
		return []health.Check{{
			Name:   "redis",
			Remedy: "Check that Valkey or Redis is up at REDIS_URL. An empty one will do.",
			Ready:  ready,
			Run: func(ctx context.Context) error {
				_, err := queue.Waiting(ctx)
				return err
			},
		}}
	}
}
