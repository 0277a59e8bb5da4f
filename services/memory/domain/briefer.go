package domain

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/shorten"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

const (
	// tokensPerHit sizes the search. It is half of what a line costs, so that facts below the cut are seen too.
	tokensPerHit = 20
	// blockSearchTimeout keeps a stalled index from holding up the pinned facts.
	blockSearchTimeout = 5 * time.Second
)

// IFactBriefing reads the facts of a memory block from their store.
type IFactBriefing interface {
	BlockFacts(ctx context.Context, caller access.Caller, in fact.BlockQuery) (fact.BlockFacts, error)
}

// Briefer writes the memory block of a prompt.
type Briefer struct {
	memory *Service
	facts  IFactBriefing
	log    *slog.Logger
}

// NewBriefer returns a Briefer.
func NewBriefer(memory *Service, facts IFactBriefing, log *slog.Logger) *Briefer {
	return &Briefer{memory: memory, facts: facts, log: log}
}

// Context returns the pinned facts, then directives and open decisions, then
// what a search finds. It costs, as a rule, one search and one read of the chat database,
// and only the last part depends on the index.
func (b *Briefer) Context(ctx context.Context, caller access.Caller, in ContextInput) (ContextResult, error) {
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err = cmp.Or(err, in.validate()); err != nil {
		return ContextResult{}, err
	}
	found := b.search(ctx, caller, in)
	query := fact.BlockQuery{Owner: owner}
	if in.MaxTokens > 0 {
		// One more than can fit, so that leaving any out shows.
		query.Standing = in.MaxTokens/minLineTokens + 1
	}
	for _, hit := range found.Hits {
		if hit.Kind == KindFact {
			query.FactIDs = append(query.FactIDs, hit.ID)
		}
	}
	briefing, err := b.facts.BlockFacts(ctx, caller, withMessages(query, found.Hits))
	if err != nil {
		return ContextResult{}, err
	}
	result := compose(briefing, found.Hits, in)
	result.Degraded, result.Fresh = slices.Concat(found.Degraded, result.Degraded), found.Fresh
	return result, nil
}

func (in ContextInput) validate() error {
	if in.MaxTokens < 0 || in.MaxTokens > MaxContextTokens {
		return apperr.Field("maxTokens", "must be from 0 to %d", MaxContextTokens)
	}
	return Filter{Exclude: in.Exclude}.validate()
}

// search reports a failure as a degraded result.
func (b *Briefer) search(ctx context.Context, caller access.Caller, in ContextInput) SearchResult {
	query := shorten.Start(strings.TrimSpace(in.Query), MaxQueryLength)
	if query == "" || in.MaxTokens == 0 {
		return SearchResult{}
	}
	timeout := blockSearchTimeout
	if in.Wait != nil {
		timeout += *in.Wait
	}
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)*3/4)
	}
	started := time.Now()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	wanted := SearchInput{
		AgentID: in.AgentID, UserID: in.UserID, Query: query, Limit: min(max(in.MaxTokens/tokensPerHit, DefaultLimit), MaxLimit),
		Filter: Filter{Exclude: in.Exclude}, Now: in.Now, Wait: in.Wait,
	}
	found, err := b.memory.find(limited, caller, wanted)
	if err == nil && len(found.Hits) == wanted.Limit && repetitive(found.Hits) {
		var facts SearchResult
		wanted.Filter.Kinds, wanted.Limit, wanted.Wait = []Kind{KindFact}, DefaultLimit, nil
		facts, err = b.memory.find(limited, caller, wanted)
		found.Hits = append(found.Hits, facts.Hits...)
	}
	if err != nil {
		b.log.WarnContext(ctx, "writing a memory block without a search", "error", err)
		found = SearchResult{Degraded: []Degradation{DegradedSearch}}
		b.memory.meter.Searched(time.Since(started), found.Degraded)
	}
	return found
}

// repetitive reports whether most hits are copies of others, as when a user has often asked the same. Those crowd the facts out.
func repetitive(hits []Hit) bool {
	texts := map[string]bool{}
	for _, hit := range hits {
		texts[hit.Text] = true
	}
	return len(texts)*2 < len(hits)
}
