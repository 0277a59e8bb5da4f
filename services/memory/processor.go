package memory

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexer"
)

// processor hands tasks to the indexer.
type processor struct {
	indexer *indexer.Indexer
	log     *slog.Logger
	timeout time.Duration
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
	p.process(ctx, task)
	return nil
}

func (p processor) process(ctx context.Context, task domain.Task) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	var err error
	defer func() {
		if err != nil && p.life.Err() == nil {
			p.log.WarnContext(ctx, "indexing failed and will be tried again", "tenant", task.Tenant, "sources", task.SourceIDs, "error", err)
		}
	}()
	defer apperr.Recover(&err)
	err = p.indexer.Index(ctx, task)
}
