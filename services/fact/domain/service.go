package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// Service keeps facts. None of its work needs a language model.
type Service struct {
	facts   IFactGateway
	chats   IChatReader
	signals chat.ISignalGateway
}

// NewService returns a Service.
func NewService(facts IFactGateway, chats IChatReader, signals chat.ISignalGateway) *Service {
	return &Service{facts: facts, chats: chats, signals: signals}
}

// Create stores a fact in place of the one with its key. For an exact repeat
// of an active fact it returns that one, with the new sources and the pin added.
func (s *Service) Create(ctx context.Context, caller access.Caller, in NewFact) (WriteResult, error) {
	place, err := writablePlace(caller, in.Bank, in.AgentID, in.UserID)
	if err != nil {
		return WriteResult{}, err
	}
	fact, err := s.prepare(ctx, caller, in.Draft, place, OriginAPI)
	if err != nil {
		return WriteResult{}, err
	}
	fact.Pinned, fact.Replaces = in.Pinned, in.Supersedes

	return s.write(ctx, caller, BankQuery{Owner: place, Facts: []Fact{fact}}, func(ledger *LockedBank) (*Fact, bool, error) {
		replaced := ledger.byID(in.Supersedes)
		if in.Supersedes != "" && replaced == nil {
			return nil, false, apperr.Field("supersedes", "must be the id of a fact in the same bank")
		}
		twin, current := ledger.twin(&fact), ledger.current(in.Supersedes)
		if current != nil && current != replaced && current != twin {
			return nil, false, ErrSuperseded.Saying("That fact was superseded already. Supersede %s, which is current.", current.ID)
		}
		if twin == nil {
			if ledger.newerRival(&fact) != nil {
				// Whatever its date, the caller says now that this is true.
				fact.RestatedAt = ledger.Now
			}
			return ledger.add(fact, Active), false, nil
		}
		ledger.corroborate(twin, fact)
		if fact.Pinned && !twin.Pinned {
			ledger.edit(twin, func() { twin.Pinned = true })
		}
		if fact.SetBy == ByOperator && twin.SetBy != ByOperator {
			ledger.edit(twin, func() { twin.SetBy = ByOperator })
		}
		if current != nil && current != twin {
			ledger.supersede(current, twin, ledger.Now)
		}
		return twin, true, nil
	})
}

// prepare checks a draft, and looks its sources up.
func (s *Service) prepare(ctx context.Context, caller access.Caller, draft Draft, place BankOwner, origin Origin) (Fact, error) {
	fact, err := draft.toFact(place, origin)
	if err != nil {
		return Fact{}, err
	}
	fact.Sources, fact.SetBy = nil, authorOf(caller, origin)
	for i, source := range draft.Sources {
		source.Seq, err = s.seqOf(ctx, caller, source, origin)
		if errors.Is(err, chat.ErrChatNotFound) || errors.Is(err, chat.ErrMessageNotFound) {
			err = apperr.Field(fmt.Sprintf("sources[%d]", i), "must be an existing message that memory may hold")
		}
		if err != nil {
			return Fact{}, err
		}
		fact.Sources = distinct(append(fact.Sources, source))
	}
	return fact, nil
}

func (s *Service) seqOf(ctx context.Context, caller access.Caller, source SourceMessage, origin Origin) (int64, error) {
	message, err := s.chats.GetMessage(ctx, caller, chat.MessageRef{ChatID: source.ChatID, MessageID: source.MessageID})
	// A turn has checked its own message, which memory_forget may have taken out of memory since: "Forget Alder, it is Birch now".
	if err == nil && message.NoMemory && origin != OriginAgent {
		err = chat.ErrMessageNotFound
	}
	return message.Seq, err
}

// write stores the one fact of a probe, as decide sees fit, on condition that its sources are still usable.
func (s *Service) write(ctx context.Context, caller access.Caller, probe BankQuery, decide func(*LockedBank) (fact *Fact, repeated bool, err error)) (WriteResult, error) {
	var written WriteResult
	err := s.revise(ctx, caller, probe, func(ledger *LockedBank) error {
		if i := slices.IndexFunc(probe.Facts[0].Sources, ledger.unusable); i >= 0 {
			return apperr.Field(fmt.Sprintf("sources[%d]", i), "must not be deleted, cleared, or in a chat whose memory is off")
		}
		fact, repeated, err := decide(ledger)
		if err != nil {
			return err
		}
		written = WriteResult{Fact: *fact, Repeated: repeated}
		return nil
	})
	return written, err
}

// Get returns a fact of any status.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string) (Fact, error) {
	fact, err := s.facts.Get(ctx, caller.Tenant, id)
	if err != nil {
		return Fact{}, err
	}
	if !fact.Owner.seenBy(caller) {
		return Fact{}, ErrFactNotFound
	}
	return present(caller, fact), nil
}

// present hides the sources of a shared fact, which may be other users' chats, from a bound key.
func present(caller access.Caller, fact Fact) Fact {
	if !fact.Owner.inside(caller) {
		fact.Sources = nil
	}
	return fact
}

func (s *Service) getWritable(ctx context.Context, caller access.Caller, id string) (Fact, error) {
	fact, err := s.Get(ctx, caller, id)
	if err == nil && !fact.Owner.inside(caller) {
		return Fact{}, ErrSharedBank
	}
	return fact, err
}

// Update changes a fact's status, pin or importance. A fact that becomes active supersedes the holder
// of its key, but a candidate that was said before that one goes into the history instead.
func (s *Service) Update(ctx context.Context, caller access.Caller, in Patch) (Fact, error) {
	if err := in.validate(); err != nil {
		return Fact{}, err
	}
	updated, err := s.getWritable(ctx, caller, in.ID)
	if err != nil {
		return Fact{}, err
	}
	updated.Sources = nil // They need no checking, and so their chats no lock.
	probe := BankQuery{Owner: updated.Owner, IDs: []string{in.ID}, Facts: []Fact{updated}}
	err = s.revise(ctx, caller, probe, func(ledger *LockedBank) error {
		fact := ledger.byID(in.ID)
		if fact == nil {
			return ErrFactNotFound
		}
		in.apply(ledger, fact)
		updated = *fact
		return nil
	})
	return updated, err
}

func (p Patch) validate() error {
	if p.Importance != nil {
		if err := checkImportance(*p.Importance); err != nil {
			return err
		}
	}
	return checkStatus(cmp.Or(p.Status, Active))
}

func (p Patch) apply(ledger *LockedBank, fact *Fact) {
	switch newer := ledger.newerRival(fact); {
	case p.Status == "", p.Status == fact.Status:
	case p.Status != Active:
		ledger.retire(fact, p.Status, ledger.Now)
	case fact.Status != Candidate:
		// Restoring a fact says it anew.
		ledger.activate(fact, ledger.Now)
		fact.RestatedAt = ledger.Now
	case newer != nil:
		ledger.retire(fact, Superseded, ledger.Now)
		fact.SupersededBy = newer.ID
	default:
		ledger.activate(fact, ledger.Now)
	}
	if p.Pinned != nil && *p.Pinned != fact.Pinned {
		ledger.edit(fact, func() { fact.Pinned = *p.Pinned })
	}
	if p.Importance != nil && *p.Importance != fact.Importance {
		ledger.edit(fact, func() { fact.Importance = *p.Importance })
	}
}

// Delete removes a fact for good. Its predecessor stays superseded.
func (s *Service) Delete(ctx context.Context, caller access.Caller, id string) error {
	fact, err := s.getWritable(ctx, caller, id)
	if err != nil {
		return err
	}
	return s.discard(ctx, caller, fact, nil)
}

// revise and discard are the two ways to change a bank. Each checks the caller's rights, and wakes the worker.
func (s *Service) revise(ctx context.Context, caller access.Caller, probe BankQuery, revise func(*LockedBank) error) error {
	defer s.signals.Signal()
	return s.facts.Revise(ctx, caller.Tenant, probe, func(ledger *LockedBank) error {
		pinned := ledger.PinnedChars
		if err := revise(ledger); err != nil {
			return err
		}
		return ledger.check(caller, pinned)
	})
}

func (s *Service) discard(ctx context.Context, caller access.Caller, fact Fact, askedIn []SourceMessage) error {
	if fact.protected() && caller.Restricted() {
		return ErrProtected
	}
	defer s.signals.Signal()
	return s.facts.Delete(ctx, caller.Tenant, fact, askedIn)
}
