package learning

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/history"
)

// ExtractedThrough returns the last seq of a chat that extraction has read.
func (s *Service) ExtractedThrough(ctx context.Context, caller access.Caller, in chat.ChatRef) (int64, error) {
	if _, err := s.chats.GetChat(ctx, caller, in); err != nil {
		return 0, err
	}
	return s.store.ExtractedThrough(ctx, caller.Tenant, in.ChatID)
}

// KnownFacts returns the active facts that extraction should see, the most related first.
func (s *Service) KnownFacts(ctx context.Context, caller access.Caller, in domain.KnownFactsQuery) ([]domain.Fact, error) {
	block, err := s.facts.BlockFacts(ctx, caller, domain.BlockQuery{Owner: in.Owner, FactIDs: in.FactIDs})
	if err != nil {
		return nil, err
	}
	recent, err := s.facts.List(ctx, caller, domain.Query{Bank: domain.BankOwn, AgentID: in.Owner.AgentID, UserID: in.Owner.UserID, Limit: in.Recent})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(block.Found, func(a, b domain.Fact) int { return slices.Index(in.FactIDs, a.ID) - slices.Index(in.FactIDs, b.ID) })
	var related []domain.Fact
	for _, fact := range slices.Concat(block.Found, recent.Facts, block.Pinned) {
		if !fact.Suspended && !slices.ContainsFunc(related, func(seen domain.Fact) bool { return seen.ID == fact.ID }) {
			related = append(related, fact)
		}
	}
	return related, nil
}

// StoreExtracted stores what extraction found, and answers each proposal in order. The same request again changes nothing.
func (s *Service) StoreExtracted(ctx context.Context, caller access.Caller, in domain.ExtractedFacts) ([]domain.ProposalResult, error) {
	source, err := s.chats.GetChat(ctx, caller, chat.ChatRef{ChatID: in.ChatID})
	if err != nil {
		return nil, err
	}
	source.UserID = cmp.Or(in.UserID, source.UserID)
	untrusted, err := s.store.Untrusted(ctx, caller.Tenant, source.UserID)
	if err != nil {
		return nil, err
	}
	speaker := access.Caller{Tenant: caller.Tenant, UserID: source.UserID, Trusted: !untrusted}
	query := domain.BankQuery{Owner: domain.BankOwner(source.Owner()), Similar: true, ReadAtRevision: in.ReadAtRevision}
	outcomes := make([]domain.ProposalResult, len(in.Proposals))
	var positions []int
	for i, proposal := range in.Proposals {
		fact, err := proposal.ToFact(query.Owner, domain.OriginExtracted)
		if err != nil {
			outcomes[i] = domain.Invalid
			continue
		}
		fact.Replaces, fact.SetBy = proposal.Replaces, domain.AuthorOf(speaker, domain.OriginExtracted)
		query.Facts, positions = append(query.Facts, fact), append(positions, i)
	}
	if len(query.Facts) > 0 {
		err = s.writer.Revise(ctx, speaker, query, func(bank history.Bank) error {
			earlier := slices.Clone(bank.Facts)
			for i, fact := range query.Facts {
				outcomes[positions[i]] = storeProposal(bank, fact, earlier, in.Review)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return outcomes, s.store.MarkExtracted(ctx, caller.Tenant, in.ChatID, in.ThroughSeq)
}

// storeProposal decides on one extracted fact. earlier holds the facts that were there before this extraction.
func storeProposal(bank history.Bank, fact domain.Fact, earlier []*domain.Fact, review bool) domain.ProposalResult {
	if fact.Sources = slices.DeleteFunc(slices.Clone(fact.Sources), bank.Unusable); len(fact.Sources) == 0 {
		return domain.Unsourced
	}
	if replaced := bank.ByID(fact.Replaces); replaced == nil {
		fact.Replaces = ""
	} else if replaced.Key != "" {
		// The key keeps one history together, whatever the model called the subject this time.
		fact.Key = replaced.Key
	}
	if known := findRepeat(bank, &fact, review); known != nil {
		bank.RecordRepeat(known, fact)
		return domain.Repeated
	}
	wording := fact.Wording()
	if slices.Contains(bank.DismissedWordings, wording) || fact.RestsOn(bank.DismissedSources...) ||
		bank.Find(func(known *domain.Fact) bool { return known.Status == domain.Rejected && known.Wording() == wording }) != nil {
		return domain.Dismissed
	}
	// The agent may have retained this from the same message, in words of its own.
	if slices.ContainsFunc(earlier, func(known *domain.Fact) bool {
		return known.RestsOn(fact.Sources...) &&
			(known.SharesKey(&fact) && !bank.SaidAt(&fact).After(bank.SaidAt(known)) || strings.HasPrefix(gist.Wording(known.Text)+" ", gist.Wording(fact.Text)+" "))
	}) {
		return domain.Repeated
	}

	// What was superseded once belongs to that history, with or without a key.
	if past := bank.Find(func(known *domain.Fact) bool { return known.Status == domain.Superseded && known.Wording() == wording }); past != nil && fact.Replaces == "" {
		fact.Replaces = past.ID
		if bank.Current(past.ID) == nil && bank.SaidAt(&fact).Before(past.LastChange()) {
			bank.Add(fact, domain.Superseded).SupersededBy = past.SupersededBy
			return domain.Stored
		}
	}
	switch newer := bank.NewerConflict(&fact); {
	case newer != nil:
		bank.Add(fact, domain.Superseded).SupersededBy = newer.ID
	case review || !bank.PinFits(fact) || fact.SetBy == domain.ByUser && bank.OpposesOperator(&fact):
		bank.Add(fact, domain.Candidate)
	default:
		bank.Add(fact, domain.Active)
	}
	return domain.Stored
}

// findRepeat returns the fact that already says what an extracted one does, or nil. The same text is
// still news if it makes another fact untrue.
func findRepeat(bank history.Bank, fact *domain.Fact, review bool) *domain.Fact {
	return bank.Find(func(known *domain.Fact) bool {
		if !gist.Same(known.Text, fact.Text) {
			return false
		}
		others := slices.DeleteFunc(bank.Conflicts(fact), func(conflict *domain.Fact) bool { return conflict == known })
		return known.Status == domain.Active && len(others) == 0 || known.Status == domain.Candidate && (review || len(others) > 0)
	})
}
