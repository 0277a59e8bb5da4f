// Package search answers searches from the index, checks them against the chat store so that nothing
// deleted is returned, and reports how complete the index is.
package search

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/indexstate"
	"github.com/threadkeep/threadkeep/services/memory/outdated"
)

// A search that waits asks the chat store at growing intervals between these.
const (
	firstWaitPoll = 2 * time.Millisecond
	lastWaitPoll  = 200 * time.Millisecond
)

// storeTimeout turns a store that hangs into a 503. It is far above what the largest scope takes.
const storeTimeout = 30 * time.Second

// Service answers searches from the index, and checks them against the chat store.
type Service struct {
	index     domain.IIndexReader
	cache     *indexstate.GenerationCache
	feed      domain.IFeedProgress
	chats     domain.IChatStore
	facts     domain.IFactReader
	entities  domain.IEntityReader
	documents domain.IDocumentReader
	meter     domain.IMeter
	log       *slog.Logger

	lastDegraded atomic.Pointer[degradedSearch]
}

// NewService returns a Service.
func NewService(
	index domain.IIndexReader, cache *indexstate.GenerationCache, feed domain.IFeedProgress, chats domain.IChatStore,
	facts domain.IFactReader, entities domain.IEntityReader, documents domain.IDocumentReader, meter domain.IMeter, log *slog.Logger,
) *Service {
	return &Service{index: index, cache: cache, feed: feed, chats: chats, facts: facts, entities: entities, documents: documents, meter: meter, log: log}
}

// Find returns the messages and facts that best match a query. It fails
// without the chat store, since only that knows what has just been deleted.
func (s *Service) Find(ctx context.Context, caller access.Caller, in domain.SearchInput) (domain.SearchResult, error) {
	started := time.Now()
	owners, err := in.Owners(caller)
	conditions, filterErr := domain.ParseTagConditions(in.Metadata)
	if err = cmp.Or(err, in.Validate(), filterErr); err != nil {
		return domain.SearchResult{}, err
	}
	query := domain.Query{
		Text: scrub.Credentials(in.Query), Limit: in.Offset + cmp.Or(in.Limit, domain.DefaultLimit), MinRelevance: in.MinRelevance,
		Now: in.Now, Filter: in.Filter, Tags: domain.TagFilter{Conditions: conditions}, Disable: in.Disable,
	}
	if query.Now.IsZero() {
		query.Now = started.UTC()
	}
	waitUntil := started
	if in.Wait != nil {
		waitUntil = started.Add(*in.Wait)
	}
	ctx, cancel := context.WithDeadline(ctx, waitUntil.Add(storeTimeout))
	defer cancel()

	result, err := s.search(ctx, owners, query, waitUntil, in.Wait != nil)
	if replaced(err) {
		if _, err = s.cache.Refresh(ctx); err == nil {
			result, err = s.search(ctx, owners, query, waitUntil, in.Wait != nil)
		}
	}
	if err != nil {
		return domain.SearchResult{}, unavailable(err)
	}
	if result.Hits, err = s.withPassages(ctx, caller, result.Hits[min(in.Offset, len(result.Hits)):]); err != nil {
		return domain.SearchResult{}, err
	}
	if in.Context > 0 {
		result.Degraded = append(result.Degraded, s.AttachContext(ctx, owners, result.Hits, in.Context)...)
	}
	s.meter.Searched(time.Since(started), result.Degraded)
	return result, nil
}

func (s *Service) search(ctx context.Context, owners domain.OwnerFilter, query domain.Query, waitUntil time.Time, waits bool) (domain.SearchResult, error) {
	generation, err := s.cache.Serving(ctx)
	if err != nil {
		return domain.SearchResult{}, err
	}
	var fresh *bool
	if waits {
		caughtUp, err := s.await(ctx, owners, generation, waitUntil)
		if err != nil {
			return domain.SearchResult{}, err
		}
		fresh = &caughtUp
	}
	// Asked before the index is read: a deletion is then either listed here or applied there.
	unindexed, err := s.feed.Unindexed(ctx, owners.Feed(generation))
	if err != nil {
		return domain.SearchResult{}, err
	}
	if err := s.cache.Verify(ctx, generation, unindexed.Mark); err != nil {
		return domain.SearchResult{}, err
	}
	owners.SharedChats = unindexed.SharedChats
	query.Hidden = domain.Hidden{Sources: unindexed.HiddenSources, Items: unindexed.HiddenItems}
	matches, err := s.searchByMetadata(ctx, owners, generation, query, unindexed.Retagged)
	if err != nil {
		return domain.SearchResult{}, err
	}
	if !matches.NoFacts {
		if matches.Hits, err = s.withRelated(ctx, owners, query, matches.Hits); err != nil {
			return domain.SearchResult{}, err
		}
	}
	if len(matches.Degraded) > 0 {
		s.lastDegraded.Store(&degradedSearch{parts: slices.Clone(matches.Degraded), at: time.Now()})
	}

	result := domain.SearchResult{Hits: matches.Hits, Degraded: matches.Degraded, Fresh: fresh}
	if generation.Format < domain.IndexFormat && (len(query.Tags.Conditions) > 0 || query.Filter.AdmitsKind(domain.KindEvent)) {
		result.Degraded = append(result.Degraded, domain.DegradedIndex)
	} else if generation.State == domain.Filling {
		vectors, err := s.index.EmbeddingBacklog(ctx, owners, generation)
		if err != nil || unindexed.Pending || vectors.Pending > 0 {
			result.Degraded = append(result.Degraded, domain.DegradedIndex)
		}
	}
	return result, nil
}

// await waits, until the deadline at most, for the words and then the vectors of the changes that
// are pending now. It reports whether they arrived.
func (s *Service) await(ctx context.Context, owners domain.OwnerFilter, generation domain.Generation, deadline time.Time) (bool, error) {
	unindexed, err := s.feed.Unindexed(ctx, owners.Feed(generation))
	if err != nil {
		return false, err
	}
	owners.SharedChats = unindexed.SharedChats
	if unindexed.Pending {
		caughtUp, err := poll(ctx, deadline, func() (bool, error) {
			return s.feed.CaughtUp(ctx, chat.CatchUp{Scope: owners.Feed(generation), AsOf: unindexed.AsOf})
		})
		if !caughtUp {
			return false, err
		}
	}
	stored := time.Now()
	return poll(ctx, deadline, func() (bool, error) {
		waited := time.Since(stored)
		vectors, err := s.index.EmbeddingBacklog(ctx, owners, generation)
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
func (s *Service) Clear(ctx context.Context, caller access.Caller, in domain.ClearInput) error {
	err := s.chats.Clear(ctx, caller, chat.Clearing(in))
	return err
}

// replaced reports whether an error says that a generation is no longer in use.
func replaced(err error) bool {
	return errors.Is(err, domain.ErrNoGeneration) || errors.Is(err, chat.ErrGenerationNotOpen)
}

// unavailable turns the feed's refusal of a generation into a 503, since a retry gets past it.
func unavailable(err error) error {
	if errors.Is(err, chat.ErrGenerationNotOpen) {
		return domain.ErrNoGeneration.Wrap(err)
	}
	return err
}

// Search is Find with all that a caller is told of each hit, but for the replies that say
// nothing except what a retired fact did.
func (s *Service) Search(ctx context.Context, caller access.Caller, in domain.SearchInput) (domain.SearchResult, error) {
	result, err := s.Find(ctx, caller, in)
	if err != nil {
		return domain.SearchResult{}, err
	}
	var retired []fact.Retired
	group, ctx := errgroup.WithContext(ctx)
	replies := slices.DeleteFunc(slices.Clone(result.Hits), func(hit domain.Hit) bool { return !hit.IsReply() })
	if owners, _ := in.Owners(caller); len(replies) > 0 && owners.AgentID != "" && owners.UserID != "" {
		group.Go(func() error {
			query := fact.BlockQuery{Owner: access.Owner{AgentID: owners.AgentID, UserID: owners.UserID}, NoPinned: true}
			facts, err := s.facts.BlockFacts(ctx, caller, outdated.WithMessages(query, replies))
			retired = facts.Retired
			return err
		})
	}
	group.Go(func() error {
		_, err := s.Describe(ctx, caller, result.Hits)
		return err
	})
	if err := group.Wait(); err != nil {
		return domain.SearchResult{}, err
	}
	result.Hits = slices.DeleteFunc(result.Hits, func(hit domain.Hit) bool {
		return hit.IsReply() && hit.Text != "" && outdated.Trim(hit, retired) == ""
	})
	return result, nil
}
