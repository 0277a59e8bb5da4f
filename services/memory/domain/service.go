package domain

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// A search that waits asks the chat store at growing intervals between these.
const (
	firstWaitPoll = 10 * time.Millisecond
	lastWaitPoll  = 200 * time.Millisecond
)

// storeTimeout turns a store that hangs into a 503. It is far above what the largest scope takes.
const storeTimeout = 30 * time.Second

// Service answers searches from the index, and checks them against the chat store.
type Service struct {
	index     IMemoryGateway
	directory *Directory
	feed      IFeedState
	chats     IChatStore
	facts     IFactStats
	meter     IMeter
	log       *slog.Logger

	lastOutage atomic.Pointer[outage]
}

// NewService returns a Service.
func NewService(
	index IMemoryGateway, directory *Directory, feed IFeedState, chats IChatStore, facts IFactStats, meter IMeter, log *slog.Logger,
) *Service {
	return &Service{index: index, directory: directory, feed: feed, chats: chats, facts: facts, meter: meter, log: log}
}

// find returns the messages and facts that best match a query. It fails
// without the chat store, since only that knows what has just been deleted.
func (s *Service) find(ctx context.Context, caller access.Caller, in SearchInput) (SearchResult, error) {
	started := time.Now()
	scope, err := in.scope(caller)
	if err = cmp.Or(err, in.validate()); err != nil {
		return SearchResult{}, err
	}
	query := Query{Text: scrub.Credentials(in.Query), Limit: cmp.Or(in.Limit, DefaultLimit), Now: in.Now, Filter: in.Filter, Disable: in.Disable}
	if query.Now.IsZero() {
		query.Now = started.UTC()
	}
	waitUntil := started
	if in.Wait != nil {
		waitUntil = started.Add(*in.Wait)
	}
	ctx, cancel := context.WithDeadline(ctx, waitUntil.Add(storeTimeout))
	defer cancel()

	result, err := s.search(ctx, scope, query, waitUntil, in.Wait != nil)
	if replaced(err) {
		if _, err = s.directory.Refresh(ctx); err == nil {
			result, err = s.search(ctx, scope, query, waitUntil, in.Wait != nil)
		}
	}
	if err != nil {
		return SearchResult{}, unavailable(err)
	}
	if in.Context > 0 {
		s.attachContext(ctx, scope, &result, in.Context)
	}
	s.meter.Searched(time.Since(started), result.Degraded)
	return result, nil
}

func (s *Service) search(ctx context.Context, scope OwnerFilter, query Query, waitUntil time.Time, waits bool) (SearchResult, error) {
	generation, err := s.directory.Serving(ctx)
	if err != nil {
		return SearchResult{}, err
	}
	var fresh *bool
	if waits {
		caughtUp, err := s.await(ctx, scope, generation, waitUntil)
		if err != nil {
			return SearchResult{}, err
		}
		fresh = &caughtUp
	}
	// Asked before the index is read: a deletion is then either listed here or applied there.
	unindexed, err := s.feed.Unindexed(ctx, scope.in(generation))
	if err != nil {
		return SearchResult{}, err
	}
	if err := s.directory.Verify(ctx, generation, unindexed.Mark); err != nil {
		return SearchResult{}, err
	}
	query.Hidden = Hidden{Sources: unindexed.HiddenSources, Items: unindexed.HiddenItems}
	matches, err := s.index.Search(ctx, scope, generation, query)
	if err != nil {
		return SearchResult{}, err
	}
	if len(matches.Degraded) > 0 {
		s.lastOutage.Store(&outage{parts: slices.Clone(matches.Degraded), at: time.Now()})
	}

	result := SearchResult{Hits: matches.Hits, Degraded: matches.Degraded, Fresh: fresh}
	if generation.State == Filling {
		vectors, err := s.index.EmbeddingBacklog(ctx, scope, generation)
		if err != nil || unindexed.Pending || vectors.Pending > 0 {
			result.Degraded = append(result.Degraded, DegradedIndex)
		}
	}
	return result, nil
}

// await waits, until the deadline at most, for the words and then the vectors of the changes that
// are pending now. It reports whether they arrived.
func (s *Service) await(ctx context.Context, scope OwnerFilter, generation Generation, deadline time.Time) (bool, error) {
	unindexed, err := s.feed.Unindexed(ctx, scope.in(generation))
	if err != nil {
		return false, err
	}
	if unindexed.Pending {
		caughtUp, err := poll(ctx, deadline, func() (bool, error) {
			return s.feed.CaughtUp(ctx, chat.CatchUp{Scope: scope.in(generation), AsOf: unindexed.AsOf})
		})
		if !caughtUp {
			return false, err
		}
	}
	stored := time.Now()
	return poll(ctx, deadline, func() (bool, error) {
		waited := time.Since(stored)
		vectors, err := s.index.EmbeddingBacklog(ctx, scope, generation)
		return err == nil && (vectors.Pending == 0 || vectors.Oldest < waited), err
	})
}

// poll asks at least once, and then until the answer is yes or the deadline has passed.
func poll(ctx context.Context, deadline time.Time, ask func() (bool, error)) (bool, error) {
	for pause := firstWaitPoll; ; pause = min(pause*5/4, lastWaitPoll) {
		if yes, err := ask(); yes || err != nil || !time.Now().Before(deadline) {
			return yes, err
		}
		if err := wait.For(ctx, min(pause, time.Until(deadline))); err != nil {
			return false, err
		}
	}
}

// Clear forgets one user's messages so far, and their own facts. The chat store
// records it, so it holds at once and survives a rebuild.
func (s *Service) Clear(ctx context.Context, caller access.Caller, in ClearInput) error {
	_, err := s.chats.Clear(ctx, caller, chat.Clearing(in))
	return err
}

// in is the scope as the change feed knows it.
func (s OwnerFilter) in(generation Generation) chat.FeedScope {
	return chat.FeedScope{Tenant: s.Tenant, GenerationID: generation.ID, AgentID: s.AgentID, UserID: s.UserID}
}

// replaced reports whether an error says that a generation is no longer in use.
func replaced(err error) bool {
	return errors.Is(err, ErrNoGeneration) || errors.Is(err, chat.ErrGenerationNotOpen)
}

// unavailable turns the feed's refusal of a generation into a 503, since a retry gets past it.
func unavailable(err error) error {
	if errors.Is(err, chat.ErrGenerationNotOpen) {
		return ErrNoGeneration.Wrap(err)
	}
	return err
}
