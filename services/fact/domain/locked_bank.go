package domain

import (
	"slices"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// LockedBank holds the facts that a [BankQuery] selected, while their bank is locked against other
// writers. It records the changes that are made through it, and the gateway then stores those.
type LockedBank struct {
	Now   time.Time
	Facts []*Fact
	// PinnedChars is how much of its room for pins the bank uses.
	PinnedChars int

	// Deleted holds the identities of deleted facts.
	Deleted []Digest
	// DismissedWordings holds those of the queried facts that reword one that was deleted on purpose.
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
	// changedProtected is set once a fact has changed that is protected, or was.
	changedProtected bool
}

// Alias is a further identity of a fact: that of an imported record with another date, or none.
type Alias struct {
	Identity Digest
	FactID   string
}

// Changed returns the facts to store. Those that are active come last, so
// that storing them in order never gives one key two active facts.
func (b *LockedBank) Changed() []Fact {
	var retired, active []Fact
	for _, fact := range b.changed {
		if fact.Status == Active {
			active = append(active, *fact)
		} else {
			retired = append(retired, *fact)
		}
	}
	return append(retired, active...)
}

// Put stores a new fact as it is, and returns the bank's copy.
func (b *LockedBank) Put(fact Fact) *Fact {
	b.Facts, b.changed = append(b.Facts, &fact), append(b.changed, &fact)
	b.PinnedChars += fact.PinnedChars()
	b.changedProtected = b.changedProtected || fact.Protected()
	return &fact
}

// Edit changes a fact, and keeps the count of pinned characters.
func (b *LockedBank) Edit(fact *Fact, change func()) {
	b.PinnedChars -= fact.PinnedChars()
	wasProtected := fact.Protected()
	change()
	b.changedProtected = b.changedProtected || wasProtected || fact.Protected()
	b.PinnedChars += fact.PinnedChars()
	if !slices.Contains(b.changed, fact) {
		b.changed = append(b.changed, fact)
	}
}

// Find returns the first loaded fact that matches, or nil.
func (b *LockedBank) Find(matches func(*Fact) bool) *Fact {
	if i := slices.IndexFunc(b.Facts, matches); i >= 0 {
		return b.Facts[i]
	}
	return nil
}

// ByID returns a loaded fact, or nil.
func (b *LockedBank) ByID(id string) *Fact {
	return b.Find(func(known *Fact) bool { return known.ID == id })
}

// Check refuses a change that the caller may not make, or that takes the bank further past its room for pins.
func (b *LockedBank) Check(caller access.Caller, pinnedBefore int) error {
	switch {
	case b.changedProtected && caller.Restricted():
		return ErrProtected
	case b.PinnedChars > max(MaxPinnedChars, pinnedBefore):
		return ErrPinLimit.Saying("A bank holds %d pinned characters, keys and details included, and this would make %d. Unpin or shorten a fact.",
			MaxPinnedChars, b.PinnedChars)
	}
	return nil
}

// BankQuery says which part of a bank a change concerns.
type BankQuery struct {
	Owner BankOwner
	// IDs are facts to load, whatever their status.
	IDs []string
	// Facts are about to be stored. For each, the bank gets the facts that it
	// replaces or has the identity of, the last holders of its key, and those
	// that it repeats, unless they are superseded. Each comes with its successors.
	Facts []Fact
	// Similar adds the facts of any status that they may reword, or share a source with.
	Similar bool
	// Bulk lets the index take its time.
	Bulk bool
	// ReadAtRevision, if set, is the revision of the sources' chat when they were read. One that has lost text since counts as deleted.
	ReadAtRevision int64
}
