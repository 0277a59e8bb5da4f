package search

import (
	"context"
	"maps"
	"slices"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
)

const (
	// degradedWindow is how long status reports that a search was degraded.
	degradedWindow = 30 * time.Second
)

// degradedSearch is the latest search of this replica that a backend answered in part.
type degradedSearch struct {
	parts []domain.Degradation
	at    time.Time
}

// Status reports on the index. It fails rather than guess at what is pending.
func (s *Service) Status(ctx context.Context, caller access.Caller, in domain.StatusInput) (domain.Status, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return domain.Status{}, err
	}
	owners := domain.OwnerFilter{Tenant: caller.Tenant, AgentID: filter.AgentID, UserID: filter.UserID}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	generations, err := s.cache.Refresh(ctx)
	if err != nil {
		return domain.Status{}, err
	}
	serving, ok := generations.Serving()
	if !ok {
		return domain.Status{}, domain.ErrNoGeneration
	}

	var status domain.Status
	if status.Serving, err = s.progress(ctx, owners, serving); err != nil {
		return domain.Status{}, err
	}
	if filling, ok := generations.In(domain.Filling); ok && filling.ID != serving.ID {
		rebuild, err := s.progress(ctx, owners, filling)
		if err != nil {
			return domain.Status{}, err
		}
		status.Rebuild = &rebuild
	}
	if status.Banks, err = s.facts.Stats(ctx, caller, filter); err != nil {
		return domain.Status{}, err
	}
	if status.Entities, err = s.entities.CountEntities(ctx, caller, filter); err != nil {
		return domain.Status{}, err
	}
	if status.Documents, err = s.documents.Count(ctx, caller, filter); err != nil {
		return domain.Status{}, err
	}
	if err := s.addOutstanding(ctx, owners, &status); err != nil {
		return domain.Status{}, err
	}
	if last := s.lastDegraded.Load(); last != nil && time.Since(last.at) < degradedWindow {
		status.Degraded = slices.Clone(last.parts)
	}
	if serving.State == domain.Filling && status.Serving.Backlog.Pending > 0 {
		status.Degraded = append(status.Degraded, domain.DegradedIndex)
	}
	return status, nil
}

func (s *Service) addOutstanding(ctx context.Context, owners domain.OwnerFilter, status *domain.Status) error {
	serving := status.Serving
	left, err := s.feed.Outstanding(ctx, owners.Feed(serving.Generation))
	if status.FailedExtraction = left.FailedExtraction; err != nil || serving.Backlog.Pending == 0 {
		return err
	}
	cursors, err := s.index.Cursors(ctx, owners.Tenant, serving.Generation, slices.Collect(maps.Keys(left.LastSeqs)))
	status.PendingMessages = left.Beyond + serving.Counts.Unembedded
	for id, last := range left.LastSeqs {
		status.PendingMessages += max(last-cursors[id].Seq, 0)
	}
	return err
}

func (s *Service) progress(ctx context.Context, owners domain.OwnerFilter, generation domain.Generation) (domain.Progress, error) {
	if generation.Mark == 0 {
		return domain.Progress{Generation: generation, Backlog: indexstate.ToBacklog(chat.Backlog{})}, nil
	}
	if owners.UserID != "" {
		unindexed, err := s.feed.Unindexed(ctx, owners.Feed(generation))
		if err != nil {
			return domain.Progress{}, unavailable(err)
		}
		owners.SharedChats = unindexed.SharedChats
	}
	// The backlog is read first, so that the counts hold all that it no longer does.
	backlog, err := indexstate.ReadBacklog(ctx, s.feed, s.index, owners, generation)
	if err != nil {
		return domain.Progress{}, unavailable(err)
	}
	counts, err := s.index.Count(ctx, owners, generation)
	return domain.Progress{Generation: generation, Counts: counts, Backlog: indexstate.ToBacklog(backlog)}, err
}

// Backlogs returns the backlog over all tenants of each generation that is in use. It leaves Counts zero.
func (s *Service) Backlogs(ctx context.Context) ([]domain.Progress, error) {
	generations, err := s.cache.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	var all []domain.Progress
	for _, generation := range generations {
		if generation.State == domain.Retired || generation.Mark == 0 {
			continue
		}
		backlog, err := indexstate.ReadBacklog(ctx, s.feed, s.index, domain.OwnerFilter{}, generation)
		if err != nil {
			return nil, unavailable(err)
		}
		all = append(all, domain.Progress{Generation: generation, Backlog: indexstate.ToBacklog(backlog)})
	}
	if len(all) == 0 {
		return nil, domain.ErrNoGeneration
	}
	return all, nil
}
