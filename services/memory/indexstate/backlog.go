package indexstate

import (
	"context"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// workerTimeout is the silence after which no worker counts as running.
const workerTimeout = 5 * domain.HeartbeatInterval

// ReadBacklog counts the sources that a generation is behind on, in words or in vectors. A filter
// without a tenant covers all.
func ReadBacklog(ctx context.Context, feed domain.IFeedProgress, index domain.IIndexReader, owners domain.OwnerFilter, generation domain.Generation) (chat.Backlog, error) {
	// Work passes from the feed to the index, so in this order none is missed.
	backlog, err := feed.Backlog(ctx, owners.Feed(generation))
	if err != nil {
		return backlog, err
	}
	vectors, err := index.EmbeddingBacklog(ctx, owners, generation)
	// A source may be in both, so a sum would count it twice.
	backlog.Pending, backlog.Failed = max(backlog.Pending, vectors.Pending), max(backlog.Failed, vectors.Failed)
	backlog.Oldest = max(backlog.Oldest, vectors.Oldest)
	return backlog, err
}

// ToBacklog returns a backlog of the feed as an operator sees it.
func ToBacklog(from chat.Backlog) domain.Backlog {
	backlog := domain.Backlog{
		Pending:       from.Pending,
		Failed:        from.Failed,
		Oldest:        from.Oldest,
		WorkerRunning: from.WorkerSilence != nil && *from.WorkerSilence < workerTimeout,
	}
	if !from.Queued {
		// Zero would promise that everything is indexed.
		backlog.Pending = max(backlog.Pending, 1)
	}
	return backlog
}
