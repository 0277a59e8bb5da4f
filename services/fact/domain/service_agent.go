package domain

import (
	"context"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// This file and forget.go are all that a model can do to facts. It writes only in the own
// bank, so one user cannot plant a fact for others.

// Retain stores a fact that an agent chose to remember. The text of an active fact returns
// that one unchanged: the agent may just be repeating what it recalled.
func (s *Service) Retain(ctx context.Context, caller access.Caller, in RetainInput) (WriteResult, error) {
	place, err := writablePlace(caller, BankOwn, in.Owner.AgentID, in.Owner.UserID)
	if err != nil {
		return WriteResult{}, err
	}
	fact, err := s.prepare(ctx, caller, in.Draft, place, OriginAgent)
	if err != nil {
		return WriteResult{}, err
	}
	return s.write(ctx, caller, BankQuery{Owner: place, Facts: []Fact{fact}, Loosely: true}, func(ledger *LockedBank) (*Fact, bool, error) {
		repeated := ledger.find(func(known *Fact) bool {
			// A key or a kind that the known fact lacks is news.
			return known.Status == Active && !known.Suspended && (fact.Key == "" || fact.Key == known.Key) &&
				(in.Kind == "" || in.Kind == known.Kind) && gist.Same(known.Text, fact.Text)
		})
		if repeated != nil {
			return repeated, true, nil
		}
		return ledger.add(fact, Active), false, nil
	})
}

// ExtractedThrough returns the last seq of a chat that extraction has read.
func (s *Service) ExtractedThrough(ctx context.Context, caller access.Caller, in chat.ChatRef) (int64, error) {
	if _, err := s.chats.GetChat(ctx, caller, in); err != nil {
		return 0, err
	}
	return s.facts.ExtractedThrough(ctx, caller.Tenant, in.ChatID)
}

// KnownFacts returns the active facts that extraction should see, the most related first.
func (s *Service) KnownFacts(ctx context.Context, caller access.Caller, in KnownFactsQuery) ([]Fact, error) {
	briefing, err := s.BlockFacts(ctx, caller, BlockQuery{Owner: in.Owner, FactIDs: in.FactIDs})
	if err != nil {
		return nil, err
	}
	recent, err := s.List(ctx, caller, Query{Bank: BankOwn, AgentID: in.Owner.AgentID, UserID: in.Owner.UserID, Limit: in.Recent})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(briefing.Found, func(a, b Fact) int { return slices.Index(in.FactIDs, a.ID) - slices.Index(in.FactIDs, b.ID) })
	var related []Fact
	for _, fact := range slices.Concat(briefing.Found, recent.Facts, briefing.Pinned) {
		if !fact.Suspended && !slices.ContainsFunc(related, func(seen Fact) bool { return seen.ID == fact.ID }) {
			related = append(related, fact)
		}
	}
	return related, nil
}

// StoreExtracted stores what extraction found, and answers each proposal in order. The same lesson again changes nothing.
func (s *Service) StoreExtracted(ctx context.Context, caller access.Caller, in ExtractedFacts) ([]ProposalResult, error) {
	source, err := s.chats.GetChat(ctx, caller, chat.ChatRef{ChatID: in.ChatID})
	if err != nil {
		return nil, err
	}
	untrusted, err := s.facts.Untrusted(ctx, caller.Tenant, source.UserID)
	if err != nil {
		return nil, err
	}
	speaker := access.Caller{Tenant: caller.Tenant, UserID: source.UserID, Trusted: !untrusted}
	probe := BankQuery{Owner: BankOwner(source.Owner()), Loosely: true}
	outcomes := make([]ProposalResult, len(in.Proposals))
	var places []int
	for i, proposal := range in.Proposals {
		fact, err := proposal.toFact(probe.Owner, OriginExtracted)
		if err != nil {
			outcomes[i] = Invalid
			continue
		}
		fact.Replaces, fact.SetBy = proposal.Replaces, authorOf(speaker, OriginExtracted)
		probe.Facts, places = append(probe.Facts, fact), append(places, i)
	}
	if len(probe.Facts) > 0 {
		err = s.revise(ctx, speaker, probe, func(ledger *LockedBank) error {
			earlier := slices.Clone(ledger.Facts)
			for i, fact := range probe.Facts {
				outcomes[places[i]] = ledger.learn(fact, earlier, in.Review)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return outcomes, s.facts.MarkExtracted(ctx, caller.Tenant, in.ChatID, in.ThroughSeq)
}

// learn decides on one extracted fact. earlier holds the facts that were there before its lesson.
func (l *LockedBank) learn(fact Fact, earlier []*Fact, review bool) ProposalResult {
	if fact.Sources = slices.DeleteFunc(slices.Clone(fact.Sources), l.unusable); len(fact.Sources) == 0 {
		return Unsourced
	}
	if replaced := l.byID(fact.Replaces); replaced == nil {
		fact.Replaces = ""
	} else if replaced.Key != "" {
		// The key keeps one history together, whatever the model called the subject this time.
		fact.Key = replaced.Key
	}
	if known := l.repeated(&fact, review); known != nil {
		l.corroborate(known, fact)
		return Repeated
	}
	wording := fact.Wording()
	if slices.Contains(l.DismissedWordings, wording) || fact.restsOn(l.DismissedSources...) ||
		l.find(func(known *Fact) bool { return known.Status == Rejected && known.Wording() == wording }) != nil {
		return Dismissed
	}
	// The agent may have retained this from the same message, in words of its own.
	if slices.ContainsFunc(earlier, func(known *Fact) bool {
		return known.restsOn(fact.Sources...) &&
			(known.sharesKey(&fact) && !l.saidAt(&fact).After(l.saidAt(known)) || strings.HasPrefix(gist.Wording(known.Text)+" ", gist.Wording(fact.Text)+" "))
	}) {
		return Repeated
	}

	// What was superseded once belongs to that history, with or without a key.
	if past := l.find(func(known *Fact) bool { return known.Status == Superseded && known.Wording() == wording }); past != nil && fact.Replaces == "" {
		fact.Replaces = past.ID
		if l.current(past.ID) == nil && l.saidAt(&fact).Before(past.lastChange()) {
			l.add(fact, Superseded).SupersededBy = past.SupersededBy
			return Stored
		}
	}
	switch newer := l.newerRival(&fact); {
	case newer != nil:
		l.add(fact, Superseded).SupersededBy = newer.ID
	case review || !l.pinFits(fact) || fact.SetBy == ByUser && l.opposesOperator(&fact):
		l.add(fact, Candidate)
	default:
		l.add(fact, Active)
	}
	return Stored
}

// repeated returns the fact that already says what an extracted one does, or nil. The same text is
// still news if it makes another fact untrue.
func (l *LockedBank) repeated(fact *Fact, review bool) *Fact {
	return l.find(func(known *Fact) bool {
		if !gist.Same(known.Text, fact.Text) {
			return false
		}
		others := slices.DeleteFunc(l.rivals(fact), func(rival *Fact) bool { return rival == known })
		return known.Status == Active && len(others) == 0 || known.Status == Candidate && (review || len(others) > 0)
	})
}
