package domain

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/threadkeep/threadkeep/pkg/scrub"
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

// Search returns the messages and facts that best match a query. It fails
// without the chat store, since only that knows what has just been deleted.
func (s *Service) Search(ctx context.Context, caller access.Caller, in SearchInput) (SearchResult, error) {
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

	result, err := s.search(ctx, scope, query, waitUntil)
	if replaced(err) {
		if _, err = s.directory.Refresh(ctx); err == nil {
			result, err = s.search(ctx, scope, query, waitUntil)
		}
	}
	if err != nil {
		return SearchResult{}, unavailable(err)
	}
	if in.Wait == nil {
		result.Fresh = nil
	}
	if in.Context > 0 {
		s.attachContext(ctx, scope, &result, in.Context)
	}
	s.meter.Searched(time.Since(started), result.Degraded)
	return result, nil
}

func (s *Service) search(ctx context.Context, scope Scope, query Query, waitUntil time.Time) (SearchResult, error) {
	generation, err := s.directory.Serving(ctx)
	if err != nil {
		return SearchResult{}, err
	}
	// Asked before the index is read: a deletion is then either listed here or applied there.
	unindexed, fresh, err := s.await(ctx, scope.in(generation), waitUntil)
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

	result := SearchResult{Hits: matches.Hits, Degraded: matches.Degraded, Fresh: &fresh}
	if generation.State == Filling && unindexed.Pending {
		result.Degraded = append(result.Degraded, DegradedIndex)
	}
	return result, nil
}

// await waits, until the deadline at most, for the changes that are pending
// now. It returns what is unindexed afterwards, and whether those arrived.
func (s *Service) await(ctx context.Context, scope chat.FeedScope, deadline time.Time) (chat.Unindexed, bool, error) {
	unindexed, err := s.feed.Unindexed(ctx, scope)
	if err != nil || !unindexed.Pending || !time.Now().Before(deadline) {
		return unindexed, !unindexed.Pending, err
	}
	caughtUp := false
	for pause := firstWaitPoll; !caughtUp && time.Now().Before(deadline); pause = min(pause*5/4, lastWaitPoll) {
		if err := sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return chat.Unindexed{}, false, err
		}
		if caughtUp, err = s.feed.CaughtUp(ctx, chat.CatchUp{Scope: scope, AsOf: unindexed.AsOf}); err != nil {
			return chat.Unindexed{}, false, err
		}
	}
	// More may have been deleted during the wait.
	unindexed, err = s.feed.Unindexed(ctx, scope)
	return unindexed, caughtUp, err
}

// Clear forgets one user's messages so far, and their own facts. The chat store
// records it, so it holds at once and survives a rebuild.
func (s *Service) Clear(ctx context.Context, caller access.Caller, in ClearInput) error {
	_, err := s.chats.Clear(ctx, caller, chat.Clearing(in))
	return err
}

// in is the scope as the change feed knows it.
func (s Scope) in(generation Generation) chat.FeedScope {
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

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
