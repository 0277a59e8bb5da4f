package memory

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/hibiken/asynq"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexer"
)

// processor hands asynq's tasks to the indexer.
type processor struct {
	indexer *indexer.Indexer
	log     *slog.Logger
	// life ends at shutdown. asynq would let running tasks go on, and cancelling
	// them instead hands their work to another replica at once.
	life context.Context
}

// ProcessTask never reports a failure to asynq, which would only archive the
// task. The indexer has told the chat store, which offers the work again.
func (p processor) ProcessTask(ctx context.Context, queued *asynq.Task) error {
	var task domain.Task
	if err := json.Unmarshal(queued.Payload(), &task); err != nil {
		p.log.ErrorContext(ctx, "dropped an unreadable task", "type", queued.Type(), "error", err)
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	if err := p.indexer.Index(ctx, task); err != nil && p.life.Err() == nil {
		p.log.WarnContext(ctx, "indexing failed and will be tried again", "tenant", task.Tenant, "sources", task.SourceIDs, "error", err)
	}
	return nil
}

func runProcessor(lifecycle fx.Lifecycle, server *asynq.Server, worker *indexer.Indexer, log *slog.Logger) {
	life, end := context.WithCancel(context.Background())
	lifecycle.Append(fx.StartStopHook(
		func() error { return server.Start(processor{indexer: worker, log: log, life: life}) },
		func() {
			server.Stop()
			end()
			server.Shutdown()
		},
	))
}
