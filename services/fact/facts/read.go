package facts

import (
	"cmp"
	"context"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// List returns a page of facts, newest first.
func (s *Service) List(ctx context.Context, caller access.Caller, in domain.Query) (domain.Page, error) {
	if err := in.Normalize(caller); err != nil {
		return domain.Page{}, err
	}
	limit := cmp.Or(max(in.Limit, 0), chat.DefaultPageSize)
	in.Limit = limit + 1
	facts, err := s.store.List(ctx, caller.Tenant, in)
	if err != nil {
		return domain.Page{}, err
	}
	var page domain.Page
	for _, fact := range facts[:min(limit, len(facts))] {
		page.Facts = append(page.Facts, fact.ShownTo(caller))
	}
	if len(facts) > limit {
		page.Next = &domain.Position{CreatedAt: facts[limit-1].CreatedAt, ID: facts[limit-1].ID}
	}
	return page, nil
}

// Stats returns a row for each sort of bank, over the banks that a search of that scope sees. An empty id means any.
func (s *Service) Stats(ctx context.Context, caller access.Caller, in access.Filter) ([]domain.BankStats, error) {
	filter, err := caller.Filter(in.AgentID, in.UserID)
	if err != nil {
		return nil, err
	}
	counted, err := s.store.Stats(ctx, caller.Tenant, filter)
	if err != nil {
		return nil, err
	}
	var stats []domain.BankStats
	for _, bank := range domain.Banks() {
		row := domain.BankStats{Bank: bank}
		if i := slices.IndexFunc(counted, func(row domain.BankStats) bool { return row.Bank == bank }); i >= 0 {
			row.Facts, row.LatestAt = counted[i].Facts, counted[i].LatestAt.UTC()
		}
		stats = append(stats, row)
	}
	return stats, nil
}

// BlockFacts returns the facts for a memory block. It reads the store, not the index, so it is never behind.
func (s *Service) BlockFacts(ctx context.Context, caller access.Caller, in domain.BlockQuery) (block domain.BlockFacts, err error) {
	if in.Owner, err = caller.Owner(in.Owner.AgentID, in.Owner.UserID); err != nil {
		return domain.BlockFacts{}, err
	}
	return s.store.BlockFacts(ctx, caller.Tenant, in)
}

// Active returns those of the facts that may be recalled and that the caller sees, in no order.
func (s *Service) Active(ctx context.Context, caller access.Caller, ids []string) ([]domain.Fact, error) {
	facts, err := s.store.Active(ctx, caller.Tenant, ids)
	return slices.DeleteFunc(facts, func(fact domain.Fact) bool { return !fact.Owner.SeenBy(caller) }), err
}

// Get returns a fact of any status.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string) (domain.Fact, error) {
	fact, err := s.store.Get(ctx, caller.Tenant, id)
	if err != nil {
		return domain.Fact{}, err
	}
	if !fact.Owner.SeenBy(caller) {
		return domain.Fact{}, domain.ErrFactNotFound
	}
	return fact.ShownTo(caller), nil
}

// GetWritable is Get for a change. It refuses a fact of a bank that reaches beyond the caller's binding.
func (s *Service) GetWritable(ctx context.Context, caller access.Caller, id string) (domain.Fact, error) {
	fact, err := s.Get(ctx, caller, id)
	if err == nil && !fact.Owner.Inside(caller) {
		return domain.Fact{}, domain.ErrSharedBank
	}
	return fact, err
}
