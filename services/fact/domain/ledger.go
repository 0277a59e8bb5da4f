package domain

import (
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// LockedBank is the part of a bank that a [BankQuery] concerns, while the bank is locked.
type LockedBank struct {
	Now   time.Time
	Facts []*Fact
	// PinnedChars is how much of its room for pins the bank uses.
	PinnedChars int

	// Deleted holds the identities of deleted facts.
	Deleted []Digest
	// DismissedWordings holds those of the probed facts that reword one that was deleted on purpose.
	DismissedWordings []Digest
	// NewTombstones are to be stored, even if no fact has changed.
	NewTombstones []Tombstone
	// Aliased holds the identities that are aliases of facts that still exist. Those of deleted facts are in Deleted.
	Aliased []Digest
	// NewAliases are to be stored, even if no fact has changed.
	NewAliases []Alias
	// DismissedSources are messages that a rejected or deleted fact rested on, or that were forgotten.
	DismissedSources []SourceMessage
	// DeletedSources no longer exist. ClosedSources do, but were cleared or had their chat's memory turned off.
	DeletedSources []SourceMessage
	ClosedSources  []SourceMessage

	changed []*Fact
	// overruled is set once a fact has changed that is protected, or was.
	overruled bool
}

// Alias is a further identity of a fact: that of an imported record with another date, or none.
type Alias struct {
	Identity Digest
	FactID   string
}

// Changed returns the facts to store. Those that are active come last, so
// that storing them in order never gives one key two active facts.
func (l *LockedBank) Changed() []Fact {
	var retired, active []Fact
	for _, fact := range l.changed {
		if fact.Status == Active {
			active = append(active, *fact)
		} else {
			retired = append(retired, *fact)
		}
	}
	return append(retired, active...)
}

// Put stores a new fact as it is, and returns the ledger's copy.
func (l *LockedBank) Put(fact Fact) *Fact {
	l.Facts, l.changed = append(l.Facts, &fact), append(l.changed, &fact)
	l.PinnedChars += fact.pinnedChars()
	l.overruled = l.overruled || fact.protected()
	return &fact
}

// edit changes a fact, and keeps the count of pinned characters.
func (l *LockedBank) edit(fact *Fact, change func()) {
	l.PinnedChars -= fact.pinnedChars()
	wasProtected := fact.protected()
	change()
	l.overruled = l.overruled || wasProtected || fact.protected()
	l.PinnedChars += fact.pinnedChars()
	if !slices.Contains(l.changed, fact) {
		l.changed = append(l.changed, fact)
	}
}

func (l *LockedBank) find(matches func(*Fact) bool) *Fact {
	if i := slices.IndexFunc(l.Facts, matches); i >= 0 {
		return l.Facts[i]
	}
	return nil
}

func (l *LockedBank) byID(id string) *Fact {
	return l.find(func(known *Fact) bool { return known.ID == id })
}

// twin returns the active fact that this one repeats exactly, or nil.
func (l *LockedBank) twin(fact *Fact) *Fact {
	return l.find(func(known *Fact) bool { return known.Status == Active && !known.Suspended && known.sameAs(fact) })
}

func (f Fact) sameAs(other *Fact) bool {
	return f.Key == other.Key && f.Text == other.Text && f.Fingerprint() == other.Fingerprint()
}

// current returns the active fact in which the history of the one with this id ends, or nil.
func (l *LockedBank) current(id string) *Fact {
	fact := l.byID(id)
	// An imported history may run in a circle.
	for range l.Facts {
		if fact == nil || fact.Status == Active {
			return fact
		}
		fact = l.byID(fact.SupersededBy)
	}
	return nil
}

// rivals returns the active facts that this one supersedes on becoming active.
func (l *LockedBank) rivals(fact *Fact) (rivals []*Fact) {
	replaced, successor := l.current(fact.Replaces), l.current(fact.SupersededBy)
	for _, known := range l.Facts {
		if known != fact && known.Status == Active && (known.sharesKey(fact) || known == replaced || known == successor || known.sameAs(fact)) {
			rivals = append(rivals, known)
		}
	}
	return rivals
}

// opposesOperator reports whether the fact would supersede a protected one.
func (l *LockedBank) opposesOperator(fact *Fact) bool {
	return slices.ContainsFunc(l.rivals(fact), (*Fact).protected)
}

func (f Fact) sharesKey(other *Fact) bool { return f.Key != "" && f.Key == other.Key }

// add stores a new fact under a status, and returns the ledger's copy.
func (l *LockedBank) add(fact Fact, status Status) *Fact {
	if fact.Identity == (Digest{}) {
		fact.Identity = fact.identity(l.dateOf(fact))
	}
	fact.CreatedAt, fact.Status = l.dateOf(fact), status
	added := l.Put(fact)
	if status == Active {
		l.activate(added, added.CreatedAt)
	}
	return added
}

func (l *LockedBank) dateOf(fact Fact) time.Time {
	if fact.CreatedAt.IsZero() {
		return l.Now
	}
	return fact.CreatedAt
}

// activate makes a fact active from a moment on, in place of its rivals. A
// moment that lies in the future, or would overlap its key's history, becomes now.
func (l *LockedBank) activate(fact *Fact, from time.Time) {
	rivals := l.rivals(fact)
	var settled time.Time
	for _, known := range l.Facts {
		if known == fact || known.sharesKey(fact) || slices.Contains(rivals, known) {
			settled = later(settled, known.lastChange())
		}
	}
	if from.Before(settled) || from.After(l.Now) {
		from = later(l.Now, settled)
	}
	for _, rival := range rivals {
		l.supersede(rival, fact, from)
	}
	l.edit(fact, func() {
		fact.Status, fact.SupersededBy = Active, ""
		fact.Periods = append(fact.Periods, Period{From: from})
	})
}

// supersede retires a fact in favour of another, which takes over its pin. A decision that is
// closed or only gets new details also takes over its sources.
func (l *LockedBank) supersede(old, successor *Fact, at time.Time) {
	l.retire(old, Superseded, at)
	old.SupersededBy = successor.ID
	l.edit(successor, func() {
		successor.Pinned = successor.Pinned || old.Pinned
		if old.Kind == KindDecision && successor.Kind == KindDecision &&
			(old.Standing() && !successor.Standing() || gist.Same(old.Text, successor.Text)) && !old.Suspended {
			successor.Sources = joined(old.Sources, successor.Sources)
		}
	})
}

// retire gives a fact any status but active.
func (l *LockedBank) retire(fact *Fact, status Status, at time.Time) {
	l.edit(fact, func() {
		if fact.Status == Active {
			fact.Periods[len(fact.Periods)-1].Until = later(at, fact.lastChange())
		}
		fact.Status, fact.SupersededBy = status, ""
	})
}

// corroborate records that a known fact was said again. One that stands by itself gets no
// sources, or deleting them would delete it.
func (l *LockedBank) corroborate(known *Fact, repeat Fact) {
	if known.protected() && repeat.SetBy == ByUser {
		return
	}
	if all := joined(known.Sources, repeat.Sources); len(known.Sources) > 0 && len(all) > len(known.Sources) {
		l.edit(known, func() { known.Sources = all })
	}
	if said := l.saidAt(&repeat); said.After(known.saidAt()) {
		l.edit(known, func() { known.RestatedAt = said })
	}
}

func joined(first, second []SourceMessage) []SourceMessage {
	all := distinct(slices.Concat(first, second))
	return all[:min(len(all), MaxSources)]
}

// saidAt is [Fact.saidAt] for a fact that may have no date yet.
func (l *LockedBank) saidAt(fact *Fact) time.Time {
	if fact.CreatedAt.IsZero() || fact.saidAt().After(l.Now) {
		return l.Now
	}
	return fact.saidAt()
}

// unusable reports whether nothing may be learned from a message any more.
func (l *LockedBank) unusable(source SourceMessage) bool {
	return slices.Contains(l.DeletedSources, source) || slices.Contains(l.ClosedSources, source)
}

// pinFits reports whether the bank keeps to its limit if the fact becomes active.
func (l *LockedBank) pinFits(fact Fact) bool {
	fact.Status = Active
	total := l.PinnedChars
	for _, rival := range l.rivals(&fact) {
		total, fact.Pinned = total-rival.pinnedChars(), fact.Pinned || rival.Pinned
	}
	return total+fact.pinnedChars() <= max(MaxPinnedChars, l.PinnedChars)
}

// newerRival returns an active fact that was stated after this one, which must therefore not supersede it.
func (l *LockedBank) newerRival(fact *Fact) *Fact {
	for _, rival := range l.rivals(fact) {
		if l.saidAt(rival).After(l.saidAt(fact)) {
			return rival
		}
	}
	return nil
}

// check refuses a change that the caller may not make, or that takes the bank further past its room for pins.
func (l *LockedBank) check(caller access.Caller, pinnedBefore int) error {
	switch {
	case l.overruled && caller.Restricted():
		return ErrProtected
	case l.PinnedChars > max(MaxPinnedChars, pinnedBefore):
		return ErrPinLimit.Saying("A bank holds %d pinned characters, keys and details included, and this would make %d. Unpin or shorten a fact.",
			MaxPinnedChars, l.PinnedChars)
	}
	return nil
}
