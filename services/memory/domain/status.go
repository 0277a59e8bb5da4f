package domain

import (
	"context"
	"slices"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

const (
	// HeartbeatInterval is how often a worker says that it is alive.
	HeartbeatInterval = 2 * time.Second
	// workerTimeout is the silence after which no worker counts as running.
	workerTimeout = 5 * HeartbeatInterval
	// outageMemory is how long status reports that a search was degraded.
	outageMemory = 30 * time.Second
)

// outage is the latest search of this replica that a backend answered in part.
type outage struct {
	parts []Degradation
	at    time.Time
}

// StatusInput narrows a status. An empty id means any.
type StatusInput struct {
	AgentID string `json:"agentId"`
	UserID  string `json:"userId"`
}

// Progress is how far one generation has got with a scope.
type Progress struct {
	Generation Generation
	Counts     Counts
	Backlog    Backlog
}

// Backlog counts the chats and banks that have changes which a generation lacks.
type Backlog struct {
	Pending int64
	// Failed is the part of Pending that has failed several times in a row.
	Failed int64
	Oldest time.Duration
	// WorkerRunning is true if any worker has been heard from lately.
	WorkerRunning bool
}

// Status is the state of a scope's memory.
type Status struct {
	// Serving is the generation that answers searches.
	Serving Progress
	// Rebuild is the generation that is filling beside it, if there is one.
	Rebuild *Progress
	// Degraded lists what searches have lately gone without.
	Degraded []Degradation
	// Banks counts the active facts in the chat store, indexed or not.
	Banks []fact.BankStats
}

// Status reports on the index. It fails rather than guess at what is pending.
func (s *Service) Status(ctx context.Context, caller access.Caller, in StatusInput) (Status, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return Status{}, err
	}
	scope := OwnerFilter{Tenant: caller.Tenant, AgentID: filter.AgentID, UserID: filter.UserID}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	generations, err := s.directory.Refresh(ctx)
	if err != nil {
		return Status{}, err
	}
	serving, ok := generations.Serving()
	if !ok {
		return Status{}, ErrNoGeneration
	}

	var status Status
	if status.Serving, err = s.progress(ctx, scope, serving); err != nil {
		return Status{}, err
	}
	if filling, ok := generations.In(Filling); ok && filling.ID != serving.ID {
		rebuild, err := s.progress(ctx, scope, filling)
		if err != nil {
			return Status{}, err
		}
		status.Rebuild = &rebuild
	}
	if status.Banks, err = s.facts.Stats(ctx, caller, filter); err != nil {
		return Status{}, err
	}
	if last := s.lastOutage.Load(); last != nil && time.Since(last.at) < outageMemory {
		status.Degraded = slices.Clone(last.parts)
	}
	if serving.State == Filling && status.Serving.Backlog.Pending > 0 {
		status.Degraded = append(status.Degraded, DegradedIndex)
	}
	return status, nil
}

func (s *Service) progress(ctx context.Context, scope OwnerFilter, generation Generation) (Progress, error) {
	if generation.Mark == 0 {
		return Progress{Generation: generation, Backlog: toBacklog(chat.Backlog{})}, nil
	}
	// The backlog is read first, so that the counts hold all that it no longer does.
	backlog, err := readBacklog(ctx, s.feed, s.index, scope, generation)
	if err != nil {
		return Progress{}, unavailable(err)
	}
	counts, err := s.index.Count(ctx, scope, generation)
	return Progress{Generation: generation, Counts: counts, Backlog: toBacklog(backlog)}, err
}

// Backlogs returns the backlog over all tenants of each generation that is in use. It leaves Counts zero.
func (s *Service) Backlogs(ctx context.Context) ([]Progress, error) {
	generations, err := s.directory.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	var all []Progress
	for _, generation := range generations {
		if generation.State == Retired || generation.Mark == 0 {
			continue
		}
		backlog, err := readBacklog(ctx, s.feed, s.index, OwnerFilter{}, generation)
		if err != nil {
			return nil, unavailable(err)
		}
		all = append(all, Progress{Generation: generation, Backlog: toBacklog(backlog)})
	}
	if len(all) == 0 {
		return nil, ErrNoGeneration
	}
	return all, nil
}

func toBacklog(from chat.Backlog) Backlog {
	backlog := Backlog{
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
