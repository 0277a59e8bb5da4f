// Package feed tells the index which chats and banks have changed, and what changed in them.
package feed

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// claimPoll finds the work that no signal announces: expired claims, ended delays, lost signals.
	claimPoll = 500 * time.Millisecond

	defaultPageItems = 64
	defaultPageBytes = 1 << 20
)

// Feed tells the index what it lacks. A change stays pending, in the commit
// that made it, until the index confirms it.
type Feed struct {
	store   domain.IFeedGateway
	signals domain.ISignalGateway
	readers []domain.SourceReader
}

// NewFeed returns a Feed over the sources that the readers know.
func NewFeed(store domain.IFeedGateway, signals domain.ISignalGateway, readers []domain.SourceReader) *Feed {
	return &Feed{store: store, signals: signals, readers: readers}
}

// OpenGeneration makes everything pending for a generation that the store has
// not seen. Call it again if it fails; for an open generation it does nothing.
func (f *Feed) OpenGeneration(ctx context.Context, in domain.GenerationRef) error {
	defer f.signals.Signal()
	return f.store.OpenGeneration(ctx, in.GenerationID)
}

// RetireGeneration stops tracking a generation. Drop its index first: an
// erasure takes a generation without pending work to be clean.
func (f *Feed) RetireGeneration(ctx context.Context, in domain.GenerationRef) error {
	return f.store.RetireGeneration(ctx, in.GenerationID)
}

// MarkGeneration raises a generation's mark, and returns the previous one.
func (f *Feed) MarkGeneration(ctx context.Context, in domain.GenerationMark) (int64, error) {
	return f.store.MarkGeneration(ctx, in.GenerationID, in.Mark)
}

// Generations lists the open generations, oldest first.
func (f *Feed) Generations(ctx context.Context) ([]domain.TrackedGeneration, error) {
	return f.store.Generations(ctx)
}

// Claim returns work as soon as any is due, or none after in.Wait.
func (f *Feed) Claim(ctx context.Context, in domain.WorkClaim) ([]domain.Work, error) {
	if in.PerTenant <= 0 {
		in.PerTenant = in.Limit
	}
	deadline := time.Now().Add(in.Wait)
	for {
		// Taken first, so that a change made during the claim is not slept through.
		signalled := f.signals.Signalled()
		work, err := f.store.Claim(ctx, in)
		left := time.Until(deadline)
		if err != nil || len(work) > 0 || left <= 0 {
			return work, err
		}
		if wait.ForSignal(ctx, signalled, min(left, claimPoll)) != nil {
			return nil, ctx.Err()
		}
	}
}

// Changes returns the next page of each source, in order.
func (f *Feed) Changes(ctx context.Context, in domain.ChangesQuery) ([]domain.Changes, error) {
	if in.MaxItems <= 0 {
		in.MaxItems = defaultPageItems
	}
	if in.MaxBytes <= 0 {
		in.MaxBytes = defaultPageBytes
	}
	readAt, err := f.store.Now(ctx)
	if err != nil {
		return nil, err
	}
	pages := make([]domain.Changes, len(in.Sources))
	for _, reader := range f.readers {
		query, places := only(in, reader.Kind())
		if len(places) == 0 {
			continue
		}
		read, err := reader.Changes(ctx, query)
		if err != nil {
			return nil, err
		}
		for i, page := range read {
			page.ReadAt = readAt
			pages[places[i]] = page
		}
	}
	for i, page := range pages {
		if page.Source.ID == "" {
			return nil, fmt.Errorf("no reader for source %q", in.Sources[i].SourceID)
		}
	}
	return pages, nil
}

// only narrows a query to one kind of source, and returns where those stood in it.
func only(q domain.ChangesQuery, kind domain.SourceKind) (narrowed domain.ChangesQuery, places []int) {
	narrowed = q
	narrowed.Sources = nil
	for i, source := range q.Sources {
		if strings.HasPrefix(source.SourceID, string(kind)+"-") {
			narrowed.Sources = append(narrowed.Sources, source)
			places = append(places, i)
		}
	}
	return narrowed, places
}

// Confirm records what the index has stored.
func (f *Feed) Confirm(ctx context.Context, in domain.Confirmation) error {
	// Ending claims makes room for the tenant's other work.
	defer f.signals.Signal()
	return f.store.Confirm(ctx, in.Tenant, in.GenerationID, in.Receipts)
}

// Fail records that the index could not store some sources' changes.
func (f *Feed) Fail(ctx context.Context, in domain.WorkFailure) error {
	return f.store.Fail(ctx, in.Tenant, in)
}

// Heartbeat records that a worker is alive.
func (f *Feed) Heartbeat(ctx context.Context) error {
	return f.store.Heartbeat(ctx)
}

// Unindexed returns what a search must hide. Ask before reading the index:
// then a deletion is either listed here or already applied there.
func (f *Feed) Unindexed(ctx context.Context, in domain.FeedScope) (domain.Unindexed, error) {
	return f.store.Unindexed(ctx, in.Tenant, in)
}

// Outstanding returns what a status shows beside the backlog.
func (f *Feed) Outstanding(ctx context.Context, in domain.FeedScope) (domain.Outstanding, error) {
	return f.store.Outstanding(ctx, in.Tenant, in)
}

// CaughtUp reports whether the changes that an earlier Unindexed saw are in
// the index. Later changes do not hold it back.
func (f *Feed) CaughtUp(ctx context.Context, in domain.CatchUp) (bool, error) {
	return f.store.CaughtUp(ctx, in.Scope.Tenant, in.Scope, in.AsOf)
}

// Backlog counts pending work.
func (f *Feed) Backlog(ctx context.Context, in domain.FeedScope) (domain.Backlog, error) {
	return f.store.Backlog(ctx, in.Tenant, in)
}

// CountSources returns a page of sources.
func (f *Feed) CountSources(ctx context.Context, in domain.SourceCountQuery) (domain.SourceCounts, error) {
	in.Limit = domain.PageSize(in.Limit)
	return f.store.CountSources(ctx, in)
}

// Requeue has the index look at sources again.
func (f *Feed) Requeue(ctx context.Context, in domain.Requeue) error {
	defer f.signals.Signal()
	return f.store.Requeue(ctx, in.Tenant, in.GenerationID, in.SourceIDs)
}
