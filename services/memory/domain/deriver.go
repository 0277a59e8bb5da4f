package domain

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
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

// Deriver brings the index up to date with the chat store. It reads what changed
// since the index's own cursor, so a repeated or late task is harmless.
type Deriver struct {
	feed      IFeedWork
	index     IMemoryGateway
	catalog   ICatalogGateway
	directory *Directory
	embedding *EmbeddingWorker
	meter     IMeter

	// running holds a runningKey for each source that a task of this process is on.
	running sync.Map
}

type runningKey struct {
	tenant                 access.Tenant
	generationID, sourceID string
}

// NewDeriver returns a Deriver.
func NewDeriver(feed IFeedWork, index IMemoryGateway, catalog ICatalogGateway, directory *Directory, embedding *EmbeddingWorker, meter IMeter) *Deriver {
	return &Deriver{feed: feed, index: index, catalog: catalog, directory: directory, embedding: embedding, meter: meter}
}

// Derive indexes a task's sources for a while, and tells the feed how far it
// got. The feed offers again whatever is left or has failed.
func (d *Deriver) Derive(ctx context.Context, task Task) error {
	// A source whose claim ran out during a long message comes again while it is still running.
	task.SourceIDs = slices.DeleteFunc(slices.Clone(task.SourceIDs), func(id string) bool {
		_, running := d.running.LoadOrStore(runningKey{task.Tenant, task.GenerationID, id}, true)
		return running
	})
	if len(task.SourceIDs) == 0 {
		return nil
	}
	run := &derivation{Deriver: d, task: task, held: task.SourceIDs}
	// Even a panic, which the queue survives, must not leave a source running for ever.
	defer func() { run.letGo(run.held) }()
	err := run.derive(ctx)
	if err == nil {
		return nil
	}
	blameless := errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, ErrNoGeneration)
	if !blameless {
		d.meter.IndexFailed()
	}
	_ = wait.For(ctx, failurePause)
	return errors.Join(err, task.release(ctx, d.feed, run.letGo(run.held), blameless))
}

// derivation is one run of a task.
type derivation struct {
	*Deriver
	task       Task
	generation Generation
	cursors    map[string]Cursor
	// held lists the sources that are neither confirmed nor released yet.
	held []string
}

func (r *derivation) derive(ctx context.Context) (err error) {
	if r.generation, err = r.directory.Live(ctx, r.task.GenerationID); err != nil {
		return err
	}
	if r.cursors, err = r.index.Cursors(ctx, r.task.Tenant, r.generation, r.held); err != nil {
		return err
	}
	yieldAt := time.Now().Add(taskSlice)
	for growth := 1; len(r.held) > 0; {
		started := time.Now()
		pages, err := r.read(ctx, growth)
		if err != nil {
			return err
		}
		stale, err := r.store(ctx, pages)
		if err != nil {
			return err
		}
		if err := r.settle(ctx, pages, stale, time.Now().After(yieldAt)); err != nil {
			return err
		}
		if time.Since(started) < quickRound {
			growth = min(2*growth, maxGrowth)
		}
	}
	return nil
}

func (r *derivation) read(ctx context.Context, growth int) ([]chat.Changes, error) {
	query := chat.ChangesQuery{Tenant: r.task.Tenant, MaxItems: growth * pageItems, MaxBytes: growth * pageBytes}
	for _, id := range r.held {
		query.Sources = append(query.Sources, chat.SourceCursor{SourceID: id, Cursor: chat.Cursor(r.cursors[id])})
	}
	pages, err := r.feed.Changes(ctx, query)
	if err == nil && slices.ContainsFunc(pages, func(page chat.Changes) bool { return page.Ahead }) {
		// The index holds text that the chat store could never tell it to delete.
		err = errors.Join(errRestored, r.catalog.Retire(ctx, r.generation.ID))
	}
	return pages, err
}

// store applies the pages, and returns the sources that another worker moved meanwhile.
func (r *derivation) store(ctx context.Context, pages []chat.Changes) (stale []string, err error) {
	var changes []Change
	for _, page := range pages {
		if from := r.cursors[page.Source.ID]; from != Cursor(page.Next) {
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
		r.cursors = map[string]Cursor{}
	}
	for _, change := range changes {
		if !slices.Contains(stale, change.Source.ID) {
			r.cursors[change.Source.ID] = change.To
			r.meter.Indexed(len(change.Added))
		}
	}
	return stale, nil
}

// settle confirms the sources that are finished, or all of them if the task yields.
func (r *derivation) settle(ctx context.Context, pages []chat.Changes, stale []string, yield bool) error {
	confirmation := chat.Confirmation{Tenant: r.task.Tenant, GenerationID: r.task.GenerationID}
	var confirmed []string
	for _, page := range pages {
		if slices.Contains(stale, page.Source.ID) || page.More && !yield {
			continue
		}
		confirmation.Receipts = append(confirmation.Receipts, page.Receipt())
		confirmed = append(confirmed, page.Source.ID)
		if !page.More && r.generation.State == Active {
			r.meter.CaughtUp(time.Since(r.task.Since))
		}
	}
	if err := r.task.release(ctx, r.feed, r.letGo(stale), true); err != nil || len(confirmed) == 0 {
		return err
	}
	r.letGo(confirmed)
	_, err := r.feed.Confirm(ctx, confirmation)
	if err != nil {
		err = errors.Join(err, r.task.release(ctx, r.feed, confirmed, true))
	}
	return err
}

// letGo ends this run's hold on some sources, and returns them. It must come
// before the feed hears of it, or the source's next task would be turned away.
func (r *derivation) letGo(sourceIDs []string) []string {
	for _, id := range sourceIDs {
		r.running.Delete(runningKey{r.task.Tenant, r.task.GenerationID, id})
	}
	r.held = slices.DeleteFunc(slices.Clone(r.held), func(id string) bool { return slices.Contains(sourceIDs, id) })
	return sourceIDs
}

// kindOf returns the kind of the items in a source.
func kindOf(sourceID string) Kind {
	if strings.HasPrefix(sourceID, string(chat.SourceChat)+"-") {
		return KindMessage
	}
	return KindFact
}

func toChange(from Cursor, page chat.Changes) Change {
	source := Source{ID: page.Source.ID, Kind: kindOf(page.Source.ID), AgentID: page.Source.AgentID, UserID: page.Source.UserID}
	var chatID string
	if source.Kind == KindMessage {
		chatID = source.ID
	}
	change := Change{Source: source, From: from, To: Cursor(page.Next), Gone: page.Gone, Reset: page.Reset, Removed: page.Removed}
	for _, added := range page.Added {
		change.Added = append(change.Added, Item{
			Kind: source.Kind, ID: added.ID, Text: added.Text, CreatedAt: added.CreatedAt,
			ChatID: chatID, Seq: added.Seq, ExternalID: added.ExternalID, Role: string(added.Role), Name: added.Name,
			Importance: added.Importance, Entities: added.Entities,
		}.scrubbed())
	}
	return change
}
