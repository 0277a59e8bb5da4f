package rebuild

import (
	"context"
	"errors"
	"fmt"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
)

const censusPage = 500

// Auditor compares the serving index with the chat store, source by source. It
// leaves out pending sources, so it can run beside live traffic.
type Auditor struct {
	index       domain.IMemoryGateway
	generations domain.IGenerationStore
	cache       *indexstate.GenerationCache
	feed        domain.IFeedState
}

// NewAuditor returns an Auditor.
func NewAuditor(index domain.IMemoryGateway, generations domain.IGenerationStore, cache *indexstate.GenerationCache, feed domain.IFeedState) *Auditor {
	return &Auditor{index: index, generations: generations, cache: cache, feed: feed}
}

// mismatch is a source that the index holds wrongly, though nothing is pending for it.
type mismatch struct {
	source chat.CountedSource
	cursor domain.Cursor
}

// Check fails if the index differs from the chat store.
func (a *Auditor) Check(ctx context.Context) error {
	generation, err := a.cache.Serving(ctx)
	if err != nil {
		return err
	}
	var count int
	var first chat.CountedSource
	err = a.audit(ctx, generation, func(m mismatch) error {
		if count++; count == 1 {
			first = m.source
		}
		return nil
	})
	if err == nil && count > 0 {
		err = fmt.Errorf("chats or banks that the index holds wrongly: %d, the first being %s of tenant %s", count, first.SourceID, first.Tenant)
	}
	return err
}

// Repair has each source that differs indexed afresh. After a restore that is
// not enough, so it retires the index, and the memory role builds another.
func (a *Auditor) Repair(ctx context.Context) error {
	generation, err := a.cache.Serving(ctx)
	if err != nil {
		return err
	}
	err = a.audit(ctx, generation, func(m mismatch) error {
		tenant, id := m.source.Tenant, m.source.SourceID
		if m.cursor != (domain.Cursor{}) {
			rewind := domain.Change{Source: domain.Source{ID: id, Kind: domain.KindOf(id)}, From: m.cursor, Reset: true}
			if _, err := a.index.Apply(ctx, tenant, generation, []domain.Change{rewind}); err != nil {
				return err
			}
		}
		err := a.feed.Requeue(ctx, chat.Requeue{Tenant: tenant, GenerationID: generation.ID, SourceIDs: []string{id}})
		return err
	})
	if errors.Is(err, domain.ErrRestored) {
		return a.generations.Retire(ctx, generation.ID)
	}
	return err
}

func (a *Auditor) audit(ctx context.Context, generation domain.Generation, found func(mismatch) error) error {
	// A mark of zero only reads.
	chatMark, err := a.feed.MarkGeneration(ctx, chat.GenerationMark{GenerationID: generation.ID})
	if errors.Is(err, chat.ErrGenerationNotOpen) {
		return domain.ErrRestored
	}
	if err == nil {
		err = a.cache.Verify(ctx, generation, chatMark)
	}
	if err != nil {
		return err
	}
	// Until everything is queued, a source can be both missing and not pending.
	if backlog, err := a.feed.Backlog(ctx, domain.OwnerFilter{}.Feed(generation)); err != nil || !backlog.Queued {
		return err
	}

	for query := (chat.SourceCountQuery{GenerationID: generation.ID, Limit: censusPage}); ; {
		mismatches, next, err := a.auditPage(ctx, generation, query)
		if err != nil {
			return err
		}
		for _, m := range mismatches {
			if m.cursor.Revision > m.source.Revision {
				return domain.ErrRestored
			}
			if err := found(m); err != nil {
				return err
			}
		}
		if query.After = next; next == nil {
			return nil
		}
	}
}

func (a *Auditor) auditPage(ctx context.Context, generation domain.Generation, query chat.SourceCountQuery) ([]mismatch, *chat.SourcePosition, error) {
	census, err := a.feed.CountSources(ctx, query)
	if err != nil {
		return nil, nil, err
	}
	settled := map[access.Tenant][]chat.CountedSource{}
	for _, source := range census.Sources {
		if !source.Pending {
			settled[source.Tenant] = append(settled[source.Tenant], source)
		}
	}
	var suspects []mismatch
	for tenant, sources := range settled {
		differing, err := a.compare(ctx, tenant, generation, sources)
		if err != nil {
			return nil, nil, err
		}
		suspects = append(suspects, differing...)
	}
	if len(suspects) == 0 {
		return nil, census.Next, nil
	}
	// A source that changed while the index was being read differs for good reason.
	again, err := a.feed.CountSources(ctx, query)
	return slices.DeleteFunc(suspects, func(m mismatch) bool { return !slices.Contains(again.Sources, m.source) }), census.Next, err
}

func (a *Auditor) compare(ctx context.Context, tenant access.Tenant, generation domain.Generation, sources []chat.CountedSource) ([]mismatch, error) {
	ids := make([]string, len(sources))
	for i, source := range sources {
		ids[i] = source.SourceID
	}
	cursors, err := a.index.Cursors(ctx, tenant, generation, ids)
	if err != nil {
		return nil, err
	}
	tally, err := a.index.Tally(ctx, tenant, generation, ids)
	if err != nil {
		return nil, err
	}
	var differing []mismatch
	for _, source := range sources {
		cursor := cursors[source.SourceID]
		if cursor.Revision != source.Revision || source.Items >= 0 && tally[source.SourceID] != source.Items {
			differing = append(differing, mismatch{source: source, cursor: cursor})
		}
	}
	return differing, nil
}
