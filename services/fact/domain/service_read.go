package domain

import (
	"cmp"
	"context"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// List returns a page of facts, newest first.
func (s *Service) List(ctx context.Context, caller access.Caller, in Query) (Page, error) {
	if err := in.normalize(caller); err != nil {
		return Page{}, err
	}
	limit := cmp.Or(max(in.Limit, 0), chat.DefaultPageSize)
	in.Limit = limit + 1
	facts, err := s.facts.List(ctx, caller.Tenant, in)
	if err != nil {
		return Page{}, err
	}
	var page Page
	for _, fact := range facts[:min(limit, len(facts))] {
		page.Facts = append(page.Facts, present(caller, fact))
	}
	if len(facts) > limit {
		page.Next = &Position{CreatedAt: facts[limit-1].CreatedAt, ID: facts[limit-1].ID}
	}
	return page, nil
}

func (q *Query) normalize(caller access.Caller) error {
	named, err := caller.Filter(q.AgentID, q.UserID)
	if err != nil {
		return err
	}
	q.AgentID, q.UserID, q.Key = named.AgentID, named.UserID, storedText(q.Key)
	if q.Status == "" && q.AsOf == nil && q.SupersededBy == "" {
		q.Status = Active
	}
	if q.Status == AnyStatus {
		q.Status = ""
	}
	if q.Bank == "" {
		return nil
	}
	place := q.Bank.narrow(named)
	q.AgentID, q.UserID = place.AgentID, place.UserID
	// A bound key reads a shared bank that it names, as its searches do, but cannot list who else has one.
	switch {
	case q.Bank == BankAgent && caller.Bound() && q.AgentID == "":
		return apperr.Field("agentId", "is required with bank agent and a bound key")
	case q.Bank == BankUser && caller.Bound() && q.UserID == "":
		return apperr.Field("userId", "is required with bank user and a bound key")
	}
	return checkOneOf("bank", q.Bank, Banks()...)
}

// Stats returns a row for each sort of bank, over the banks that a search of that scope sees. An empty id means any.
func (s *Service) Stats(ctx context.Context, caller access.Caller, in access.Filter) ([]BankStats, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return nil, err
	}
	counted, err := s.facts.Stats(ctx, caller.Tenant, filter)
	if err != nil {
		return nil, err
	}
	var stats []BankStats
	for _, bank := range Banks() {
		row := BankStats{Bank: bank}
		if i := slices.IndexFunc(counted, func(row BankStats) bool { return row.Bank == bank }); i >= 0 {
			row.Facts, row.LatestAt = counted[i].Facts, counted[i].LatestAt.UTC()
		}
		stats = append(stats, row)
	}
	return stats, nil
}

// BlockFacts returns the facts for a memory block. It reads the store, not the index, so it is never behind.
func (s *Service) BlockFacts(ctx context.Context, caller access.Caller, in BlockQuery) (briefing BlockFacts, err error) {
	if in.Owner, err = caller.Owner(in.Owner.AgentID, in.Owner.UserID); err != nil {
		return BlockFacts{}, err
	}
	return s.facts.BlockFacts(ctx, caller.Tenant, in)
}
