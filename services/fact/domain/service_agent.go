package domain

import (
	"context"
	"errors"
	"slices"

	"github.com/threadkeep/threadkeep/pkg/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// This file is all that a model can do to facts. It writes only in the own
// bank, so one user cannot plant a fact for others.

// Retain stores a fact that an agent chose to remember. A rewording of an
// active fact returns that one unchanged: the agent may just be repeating what it recalled.
func (s *Service) Retain(ctx context.Context, caller access.Caller, in Retention) (Written, error) {
	place, err := writablePlace(caller, BankOwn, in.Owner.AgentID, in.Owner.UserID)
	if err != nil {
		return Written{}, err
	}
	fact, err := s.prepare(ctx, caller, in.Draft, place, OriginAgent)
	if err != nil {
		return Written{}, err
	}
	meaning := fact.Gist()
	return s.write(ctx, caller.Tenant, Probe{Place: place, Facts: []Fact{fact}, Loosely: true}, func(ledger *Ledger) (*Fact, bool, error) {
		reworded := ledger.find(func(known *Fact) bool {
			// A key or a kind that the known fact lacks is news.
			return known.Status == Active && (fact.Key == "" || fact.Key == known.Key) &&
				(in.Kind == "" || in.Kind == known.Kind) && known.Gist() == meaning
		})
		if reworded != nil {
			return reworded, true, nil
		}
		ledger.inheritPin(&fact)
		return ledger.add(fact, Active), false, nil
	})
}

// Forget deletes a fact of the own bank.
func (s *Service) Forget(ctx context.Context, caller access.Caller, in Forgetting) (struct{}, error) {
	owner, err := caller.Owner(in.Owner.AgentID, in.Owner.UserID)
	if err != nil {
		return struct{}{}, err
	}
	fact, err := s.getWritable(ctx, access.Caller{Tenant: caller.Tenant, AgentID: owner.AgentID, UserID: owner.UserID}, in.ID)
	if errors.Is(err, ErrSharedBank) {
		return struct{}{}, ErrSharedBank.Saying("This fact is shared with other users or agents, so a tool cannot forget it.")
	} else if err != nil {
		return struct{}{}, err
	}
	return struct{}{}, s.discard(ctx, caller.Tenant, fact.ID, in.AskedIn)
}

// ExtractedThrough returns the last seq of a chat that extraction has read.
func (s *Service) ExtractedThrough(ctx context.Context, caller access.Caller, in chat.ChatRef) (int64, error) {
	if _, err := s.chats.GetChat(ctx, caller, in); err != nil {
		return 0, err
	}
	return s.facts.ExtractedThrough(ctx, caller.Tenant, in.ChatID)
}

// Related returns the active facts that extraction should see, the most related first.
func (s *Service) Related(ctx context.Context, caller access.Caller, in Acquaintance) ([]Fact, error) {
	briefing, err := s.Brief(ctx, caller, BriefingQuery{Owner: in.Owner, FactIDs: in.FactIDs})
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
		if !slices.ContainsFunc(related, func(seen Fact) bool { return seen.ID == fact.ID }) {
			related = append(related, fact)
		}
	}
	return related, nil
}

// Learn stores what extraction found, and answers each proposal in order. The same lesson again changes nothing.
func (s *Service) Learn(ctx context.Context, caller access.Caller, in Lesson) ([]Outcome, error) {
	source, err := s.chats.GetChat(ctx, caller, chat.ChatRef{ChatID: in.ChatID})
	if err != nil {
		return nil, err
	}
	probe := Probe{Place: Place(source.Owner()), Loosely: true}
	outcomes := make([]Outcome, len(in.Proposals))
	var places []int
	for i, proposal := range in.Proposals {
		fact, err := proposal.toFact(probe.Place, OriginExtracted)
		if err != nil {
			outcomes[i] = Invalid
			continue
		}
		fact.Replaces = proposal.Replaces
		probe.Facts, places = append(probe.Facts, fact), append(places, i)
	}
	if len(probe.Facts) > 0 {
		err = s.revise(ctx, caller.Tenant, probe, func(ledger *Ledger) error {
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
func (l *Ledger) learn(fact Fact, earlier []*Fact, review bool) Outcome {
	if fact.Sources = slices.DeleteFunc(slices.Clone(fact.Sources), l.unusable); len(fact.Sources) == 0 {
		return Unsourced
	}
	meaning := fact.Gist()
	rewords := func(known *Fact, statuses ...Status) bool {
		return slices.Contains(statuses, known.Status) && known.Gist() == meaning
	}
	if known := l.find(func(known *Fact) bool { return rewords(known, Active, Candidate) }); known != nil {
		l.corroborate(known, fact.Sources)
		return Repeated
	}
	if slices.Contains(l.DismissedGists, meaning) || fact.restsOn(l.DismissedSources...) ||
		l.find(func(known *Fact) bool { return rewords(known, Rejected) }) != nil {
		return Dismissed
	}
	// The agent may have retained this from the same message, in words of its own.
	if slices.ContainsFunc(earlier, func(known *Fact) bool {
		return known.restsOn(fact.Sources...) && (known.sharesKey(&fact) || gist.Within(known.Text, fact.Text))
	}) {
		return Repeated
	}

	if replaced := l.byID(fact.Replaces); replaced == nil {
		fact.Replaces = ""
	} else if replaced.Key != "" {
		// The key keeps one history together, whatever the model called the subject this time.
		fact.Key = replaced.Key
	}
	l.inheritPin(&fact)
	switch newer := l.newerRival(&fact); {
	case newer != nil:
		l.add(fact, Superseded).SupersededBy = newer.ID
	case review || !l.pinFits(fact):
		l.add(fact, Candidate)
	default:
		l.add(fact, Active)
	}
	return Stored
}
