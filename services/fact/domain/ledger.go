package domain

import (
	"slices"
	"time"
)

// Ledger is the part of a bank that a [Probe] concerns, while the bank is locked.
type Ledger struct {
	Now   time.Time
	Facts []*Fact
	// PinnedChars counts the text of all the bank's active, pinned facts.
	PinnedChars int

	// Deleted holds the identities of deleted facts, and DismissedGists the gists of those deleted on purpose.
	Deleted        []Digest
	DismissedGists []Digest
	// Aliased holds the identities that are aliases of facts that still exist. Those of deleted facts are in Deleted.
	Aliased []Digest
	// NewAliases are to be stored, even if no fact has changed.
	NewAliases []Alias
	// DismissedSources are messages that a rejected or deleted fact rested on.
	DismissedSources []Source
	// DeletedSources no longer exist. ClosedSources do, but were cleared or had their chat's memory turned off.
	DeletedSources []Source
	ClosedSources  []Source

	changed []*Fact
}

// Alias is a further identity of a fact: that of an imported record with another date, or none.
type Alias struct {
	Identity Digest
	FactID   string
}

// Changed returns the facts to store. Those that are active come last, so
// that storing them in order never gives one key two active facts.
func (l *Ledger) Changed() []Fact {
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
func (l *Ledger) Put(fact Fact) *Fact {
	l.Facts, l.changed = append(l.Facts, &fact), append(l.changed, &fact)
	l.PinnedChars += fact.pinnedChars()
	return &fact
}

// edit changes a fact, and keeps the count of pinned characters.
func (l *Ledger) edit(fact *Fact, change func()) {
	l.PinnedChars -= fact.pinnedChars()
	change()
	l.PinnedChars += fact.pinnedChars()
	if !slices.Contains(l.changed, fact) {
		l.changed = append(l.changed, fact)
	}
}

func (l *Ledger) find(matches func(*Fact) bool) *Fact {
	if i := slices.IndexFunc(l.Facts, matches); i >= 0 {
		return l.Facts[i]
	}
	return nil
}

func (l *Ledger) byID(id string) *Fact {
	return l.find(func(known *Fact) bool { return known.ID == id })
}

// twin returns the active fact that this one repeats exactly, or nil.
func (l *Ledger) twin(fact *Fact) *Fact {
	return l.find(func(known *Fact) bool { return known.Status == Active && known.sameAs(fact) })
}

func (f Fact) sameAs(other *Fact) bool {
	return f.Key == other.Key && f.Text == other.Text && f.Fingerprint() == other.Fingerprint()
}

// rivals returns the active facts that this one supersedes on becoming active.
func (l *Ledger) rivals(fact *Fact) (rivals []*Fact) {
	for _, known := range l.Facts {
		if known != fact && known.Status == Active && (known.sharesKey(fact) || known.ID == fact.Replaces || known.sameAs(fact)) {
			rivals = append(rivals, known)
		}
	}
	return rivals
}

func (f Fact) sharesKey(other *Fact) bool { return f.Key != "" && f.Key == other.Key }

// add stores a new fact under a status, and returns the ledger's copy.
func (l *Ledger) add(fact Fact, status Status) *Fact {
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

func (l *Ledger) dateOf(fact Fact) time.Time {
	if fact.CreatedAt.IsZero() {
		return l.Now
	}
	return fact.CreatedAt
}

// activate makes a fact active from a moment on, in place of its rivals. A
// moment that lies in the future, or would overlap its key's history, becomes now.
func (l *Ledger) activate(fact *Fact, from time.Time) {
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
		l.retire(rival, Superseded, from)
		rival.SupersededBy = fact.ID
	}
	l.edit(fact, func() {
		fact.Status, fact.SupersededBy = Active, ""
		fact.Periods = append(fact.Periods, Period{From: from})
	})
}

// retire gives a fact any status but active.
func (l *Ledger) retire(fact *Fact, status Status, at time.Time) {
	l.edit(fact, func() {
		if fact.Status == Active {
			fact.Periods[len(fact.Periods)-1].Until = later(at, fact.lastChange())
		}
		fact.Status, fact.SupersededBy = status, ""
	})
}

// corroborate adds sources to a fact. One that stands by itself gets none, or deleting them would delete it.
func (l *Ledger) corroborate(fact *Fact, sources []Source) {
	all := distinct(slices.Concat(fact.Sources, sources))
	if all = all[:min(len(all), MaxSources)]; len(fact.Sources) > 0 && len(all) > len(fact.Sources) {
		l.edit(fact, func() { fact.Sources = all })
	}
}

// unusable reports whether nothing may be learned from a message any more.
func (l *Ledger) unusable(source Source) bool {
	return slices.Contains(l.DeletedSources, source) || slices.Contains(l.ClosedSources, source)
}

// inheritPin pins a fact that a model wrote in place of a pinned one, so that no model can unpin anything.
func (l *Ledger) inheritPin(fact *Fact) {
	fact.Pinned = slices.ContainsFunc(l.rivals(fact), func(rival *Fact) bool { return rival.Pinned })
}

// pinFits reports whether the bank keeps to its limit if the fact becomes active.
func (l *Ledger) pinFits(fact Fact) bool {
	fact.Status = Active
	total := l.PinnedChars + fact.pinnedChars()
	for _, rival := range l.rivals(&fact) {
		total -= rival.pinnedChars()
	}
	return total <= MaxPinnedChars
}

// newerRival returns an active fact that was stated after this one, which must therefore not supersede it.
func (l *Ledger) newerRival(fact *Fact) *Fact {
	for _, rival := range l.rivals(fact) {
		if rival.CreatedAt.After(l.dateOf(*fact)) {
			return rival
		}
	}
	return nil
}

func (l *Ledger) checkPins() error {
	if l.PinnedChars <= MaxPinnedChars {
		return nil
	}
	return ErrPinLimit.Saying("A bank holds %d pinned characters, and this would make %d. Unpin or shorten a fact.", MaxPinnedChars, l.PinnedChars)
}
