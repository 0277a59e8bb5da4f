// Package indexer is the worker's job: it moves changes from the chat store through the queue into the
// index, and then gives the new text its vectors.
package indexer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
)

const (
	pageItems = 32
	pageBytes = 12 << 10
	// The page doubles after a round this quick, so that a long source takes few queries.
	quickRound = 250 * time.Millisecond
	maxGrowth  = 8
	// taskSlice is how long a task goes on reading pages before it lets other work have a turn.
	taskSlice = time.Second
	// failurePause keeps an outage from spinning through the whole backlog.
	failurePause = 250 * time.Millisecond
)

// Indexer brings the index up to date with the chat store. It reads what changed
// since the index's own cursor, so a repeated or late task is harmless.
type Indexer struct {
	feed        domain.IFeedWork
	index       domain.IIndexWriter
	generations domain.IGenerationStore
	cache       *indexstate.GenerationCache
	embedding   *EmbeddingWorker
	meter       domain.IMeter

	// running holds a runningKey for each source that a task of this process is on.
	running sync.Map
}

type runningKey struct {
	tenant                 access.Tenant
	generationID, sourceID string
}

// New returns a Indexer.
func New(feed domain.IFeedWork, index domain.IIndexWriter, generations domain.IGenerationStore, cache *indexstate.GenerationCache, embedding *EmbeddingWorker, meter domain.IMeter) *Indexer {
	return &Indexer{feed: feed, index: index, generations: generations, cache: cache, embedding: embedding, meter: meter}
}

// Index indexes a task's sources for a while, and tells the feed how far it
// got. The feed offers again whatever is left or has failed.
func (x *Indexer) Index(ctx context.Context, task domain.Task) error {
	// A source whose claim ran out during a long message comes again while it is still running.
	task.SourceIDs = slices.DeleteFunc(slices.Clone(task.SourceIDs), func(id string) bool {
		_, running := x.running.LoadOrStore(runningKey{task.Tenant, task.GenerationID, id}, true)
		return running
	})
	if len(task.SourceIDs) == 0 {
		return nil
	}
	run := &taskRun{Indexer: x, task: task, locked: task.SourceIDs}
	// Even a panic, which the queue survives, must not leave a source running for ever.
	defer func() { run.unlock(run.locked) }()
	err := run.indexSources(ctx)
	if err == nil {
		return nil
	}
	blameless := errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, domain.ErrNoGeneration)
	if !blameless {
		x.meter.IndexFailed()
	}
	_ = wait.For(ctx, failurePause)
	return errors.Join(err, release(ctx, task, x.feed, run.unlock(run.locked), blameless))
}

// taskRun is one run of a task.
type taskRun struct {
	*Indexer
	task       domain.Task
	generation domain.Generation
	cursors    map[string]domain.Cursor
	// locked lists the sources that are neither confirmed nor released yet.
	locked []string
}

func (r *taskRun) indexSources(ctx context.Context) (err error) {
	if r.generation, err = r.cache.Live(ctx, r.task.GenerationID); err != nil {
		return err
	}
	if r.cursors, err = r.index.Cursors(ctx, r.task.Tenant, r.generation, r.locked); err != nil {
		return err
	}
	yieldAt := time.Now().Add(taskSlice)
	for growth := 1; len(r.locked) > 0; {
		started := time.Now()
		pages, err := r.read(ctx, growth)
		if err != nil {
			return err
		}
		stale, err := r.store(ctx, pages)
		if err != nil {
			return err
		}
		if err := r.confirm(ctx, pages, stale, time.Now().After(yieldAt)); err != nil {
			return err
		}
		if time.Since(started) < quickRound {
			growth = min(2*growth, maxGrowth)
		}
	}
	return nil
}

func (r *taskRun) read(ctx context.Context, growth int) ([]chat.Changes, error) {
	query := chat.ChangesQuery{Tenant: r.task.Tenant, MaxItems: growth * pageItems, MaxBytes: growth * pageBytes}
	for _, id := range r.locked {
		query.Sources = append(query.Sources, chat.SourceCursor{SourceID: id, Cursor: chat.Cursor(r.cursors[id])})
	}
	pages, err := r.feed.Changes(ctx, query)
	if err == nil && slices.ContainsFunc(pages, func(page chat.Changes) bool { return page.Ahead }) {
		// The index holds text that the chat store could never tell it to delete.
		err = errors.Join(domain.ErrRestored, r.generations.Retire(ctx, r.generation.ID))
	}
	return pages, err
}

// store applies the pages, and returns the sources that another worker moved meanwhile.
func (r *taskRun) store(ctx context.Context, pages []chat.Changes) (stale []string, err error) {
	var changes []domain.Change
	for _, page := range pages {
		if from := r.cursors[page.Source.ID]; from != domain.Cursor(page.Next) {
			changes = append(changes, toChange(from, page))
		}
	}
	if len(changes) == 0 {
		return nil, nil
	}
	if stale, err = r.index.Apply(ctx, r.task.Tenant, r.generation, changes); err != nil {
		return nil, err
	}
	r.embedding.Wake()
	if r.cursors == nil {
		r.cursors = map[string]domain.Cursor{}
	}
	for _, change := range changes {
		if !slices.Contains(stale, change.Source.ID) {
			r.cursors[change.Source.ID] = change.To
			r.meter.Indexed(len(change.Added))
		}
	}
	return stale, nil
}

// confirm confirms the sources that are finished, or all of them if the task yields.
func (r *taskRun) confirm(ctx context.Context, pages []chat.Changes, stale []string, yield bool) error {
	confirmation := chat.Confirmation{Tenant: r.task.Tenant, GenerationID: r.task.GenerationID}
	var confirmed []string
	for _, page := range pages {
		if slices.Contains(stale, page.Source.ID) || page.More && !yield {
			continue
		}
		confirmation.Receipts = append(confirmation.Receipts, page.Receipt())
		confirmed = append(confirmed, page.Source.ID)
		if !page.More && r.generation.State == domain.Active {
			r.meter.CaughtUp(time.Since(r.task.Since))
		}
	}
	if err := release(ctx, r.task, r.feed, r.unlock(stale), true); err != nil || len(confirmed) == 0 {
		return err
	}
	r.unlock(confirmed)
	err := r.feed.Confirm(ctx, confirmation)
	if err != nil {
		err = errors.Join(err, release(ctx, r.task, r.feed, confirmed, true))
	}
	return err
}

// unlock ends this run's lock on some sources, and returns them. It must come
// before the feed hears of it, or the source's next task would be turned away.
func (r *taskRun) unlock(sourceIDs []string) []string {
	for _, id := range sourceIDs {
		r.running.Delete(runningKey{r.task.Tenant, r.task.GenerationID, id})
	}
	r.locked = slices.DeleteFunc(slices.Clone(r.locked), func(id string) bool { return slices.Contains(sourceIDs, id) })
	return sourceIDs
}

func toChange(from domain.Cursor, page chat.Changes) domain.Change {
	source := domain.Source{ID: page.Source.ID, Kind: domain.KindOf(page.Source.ID), AgentID: page.Source.AgentID, UserID: page.Source.UserID}
	var chatID string
	if source.Kind == domain.KindMessage {
		chatID = source.ID
	}
	change := domain.Change{Source: source, From: from, To: domain.Cursor(page.Next), Gone: page.Gone, Reset: page.Reset, Removed: page.Removed}
	for _, added := range page.Added {
		kind := source.Kind
		if added.Event {
			kind = domain.KindEvent
		}
		change.Added = append(change.Added, domain.Item{
			Kind: kind, ID: added.ID, Text: added.Text, CreatedAt: added.CreatedAt,
			ChatID: chatID, Seq: added.Seq, ExternalID: added.ExternalID, Role: string(added.Role), Name: added.Name,
			Importance: added.Importance, Entities: added.Entities, Metadata: added.Metadata, Tags: domain.TagsOf(added.Metadata),
		}.Scrubbed())
	}
	return change
}
