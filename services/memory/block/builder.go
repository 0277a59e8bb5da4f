// Package block builds the memory block of a prompt: pinned facts, directives and what a search finds,
// within a budget of tokens.
package block

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/shorten"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/outdated"
	"github.com/threadkeep/threadkeep/services/memory/search"
)

const (
	// tokensPerHit sizes the search. It is half of what a line costs, so that facts below the cut are seen too.
	tokensPerHit = 20
	// relevanceFloor is the least relevance of what a block recalls, unless the caller names another.
	relevanceFloor = 0.35
	// factShare of the floor is enough for a fact. Facts are few and short, and often bear on a request that shares no word with them.
	factShare = 0.4
	// searchTimeout keeps a stalled index from holding up the pinned facts.
	searchTimeout = 5 * time.Second
)

// Builder writes the memory block of a prompt.
type Builder struct {
	memory *search.Service
	meter  domain.IMeter
	facts  domain.IFactReader
	log    *slog.Logger
}

// NewBuilder returns a Builder.
func NewBuilder(memory *search.Service, meter domain.IMeter, facts domain.IFactReader, log *slog.Logger) *Builder {
	return &Builder{memory: memory, meter: meter, facts: facts, log: log}
}

// Context returns the pinned facts, then directives and open decisions, then
// what a search finds. It costs, as a rule, one search and one read of the chat database,
// and only the last part depends on the index.
func (b *Builder) Context(ctx context.Context, caller access.Caller, in domain.ContextInput) (domain.ContextResult, error) {
	owner, err := caller.Owner(in.AgentID, in.UserID)
	owners, scopeErr := domain.SearchInput{AgentID: in.AgentID, UserID: in.UserID, Scope: in.Scope}.Owners(caller)
	if err = cmp.Or(err, scopeErr, in.Validate()); err != nil {
		return domain.ContextResult{}, err
	}
	found := b.search(ctx, caller, in)
	found.Degraded = append(found.Degraded, b.attachCompanions(ctx, owners, found.Hits, in)...)
	query := fact.BlockQuery{Owner: owner}
	if in.MaxTokens > 0 {
		// One more than can fit, so that leaving any out shows.
		query.Standing = in.MaxTokens/minLineTokens + 1
	}
	for _, hit := range found.Hits {
		if hit.Kind == domain.KindFact {
			query.FactIDs = append(query.FactIDs, hit.ID)
		}
	}
	facts, err := b.facts.BlockFacts(ctx, caller, outdated.WithMessages(query, withCompanions(found.Hits)))
	if err != nil {
		return domain.ContextResult{}, err
	}
	if in.Scope == domain.ScopeAgent || in.Scope == domain.ScopePeer {
		// These hits have other owners, whose facts lie outside the four banks.
		if facts.Found, err = b.memory.Describe(ctx, caller, found.Hits); err != nil {
			return domain.ContextResult{}, err
		}
	}
	result := compose(facts, found.Hits, in)
	result.Degraded, result.Fresh = slices.Concat(found.Degraded, result.Degraded), found.Fresh
	return result, nil
}

// search reports a failure as a degraded result.
func (b *Builder) search(ctx context.Context, caller access.Caller, in domain.ContextInput) domain.SearchResult {
	query := shorten.Start(strings.TrimSpace(in.Query), domain.MaxQueryLength)
	if query == "" || in.MaxTokens == 0 {
		return domain.SearchResult{}
	}
	timeout := searchTimeout
	if in.Wait != nil {
		timeout += *in.Wait
	}
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)*3/4)
	}
	started := time.Now()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	floor := *cmp.Or(in.MinRelevance, new(relevanceFloor))
	wanted := domain.SearchInput{
		AgentID: in.AgentID, UserID: in.UserID, Query: query, Limit: min(max(in.MaxTokens/tokensPerHit, domain.DefaultLimit), domain.MaxLimit),
		Filter: domain.Filter{Exclude: in.Exclude}, Now: in.Now, Wait: in.Wait,
		Scope: in.Scope, MinRelevance: factShare * floor,
	}
	found, err := b.memory.Find(limited, caller, wanted)
	if err == nil && len(found.Hits) == wanted.Limit && repetitive(found.Hits) {
		var facts domain.SearchResult
		wanted.Filter.Kinds, wanted.Limit, wanted.Wait = []domain.Kind{domain.KindFact}, domain.DefaultLimit, nil
		facts, err = b.memory.Find(limited, caller, wanted)
		found.Hits = append(found.Hits, facts.Hits...)
	}
	if err != nil {
		b.log.WarnContext(ctx, "writing a memory block without a search", "error", err)
		found = domain.SearchResult{Degraded: []domain.Degradation{domain.DegradedSearch}}
		b.meter.Searched(time.Since(started), found.Degraded)
	}
	found.Hits = slices.DeleteFunc(found.Hits, func(hit domain.Hit) bool {
		shown := slices.ContainsFunc(in.Shown, func(id string) bool { return id == hit.ID || id == hit.DocumentID || id == hit.FileID })
		return shown || hit.Kind != domain.KindFact && hit.Relevance < floor
	})
	return found
}

// repetitive reports whether most hits are copies of others, as when a user has often asked the same. Those crowd the facts out.
func repetitive(hits []domain.Hit) bool {
	texts := map[string]bool{}
	for _, hit := range hits {
		texts[hit.Text] = true
	}
	return len(texts)*2 < len(hits)
}
