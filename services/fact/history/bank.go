// Package history changes a bank of facts so that its history stays consistent: a key has one active
// fact, a new fact supersedes those that it conflicts with, and their active periods never overlap.
package history

import (
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/gist"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// Bank is a locked bank, with the operations that keep its history consistent.
type Bank struct{ *domain.LockedBank }

// Duplicate returns the active fact that this one repeats exactly, or nil.
func (b Bank) Duplicate(fact *domain.Fact) *domain.Fact {
	return b.Find(func(known *domain.Fact) bool {
		return known.Status == domain.Active && !known.Suspended && known.SameAs(fact)
	})
}

// Current returns the active fact in which the history of the one with this id ends, or nil.
func (b Bank) Current(id string) *domain.Fact {
	fact := b.ByID(id)
	// An imported history may run in a circle.
	for range b.Facts {
		if fact == nil || fact.Status == domain.Active {
			return fact
		}
		fact = b.ByID(fact.SupersededBy)
	}
	return nil
}

// Conflicts returns the active facts that this one supersedes on becoming active.
func (b Bank) Conflicts(fact *domain.Fact) (conflicts []*domain.Fact) {
	replaced, successor := b.Current(fact.Replaces), b.Current(fact.SupersededBy)
	for _, known := range b.Facts {
		if known != fact && known.Status == domain.Active && (known.SharesKey(fact) || known == replaced || known == successor || known.SameAs(fact)) {
			conflicts = append(conflicts, known)
		}
	}
	return conflicts
}

// OpposesOperator reports whether the fact would supersede a protected one.
func (b Bank) OpposesOperator(fact *domain.Fact) bool {
	return slices.ContainsFunc(b.Conflicts(fact), (*domain.Fact).Protected)
}

// Add stores a new fact under a status, and returns the bank's copy.
func (b Bank) Add(fact domain.Fact, status domain.Status) *domain.Fact {
	if fact.Identity == (domain.Digest{}) {
		fact.Identity = fact.IdentityAt(b.DateOf(fact))
	}
	fact.CreatedAt, fact.Status = b.DateOf(fact), status
	added := b.Put(fact)
	if status == domain.Active {
		b.Activate(added, added.CreatedAt)
	}
	return added
}

// DateOf returns a fact's date, or now if it has none yet.
func (b Bank) DateOf(fact domain.Fact) time.Time {
	if fact.CreatedAt.IsZero() {
		return b.Now
	}
	return fact.CreatedAt
}

// Activate makes a fact active from a moment on, in place of its conflicts. A
// moment that lies in the future, or would overlap its key's history, becomes now.
func (b Bank) Activate(fact *domain.Fact, from time.Time) {
	conflicts := b.Conflicts(fact)
	var settled time.Time
	for _, known := range b.Facts {
		if known == fact || known.SharesKey(fact) || slices.Contains(conflicts, known) {
			settled = domain.Later(settled, known.LastChange())
		}
	}
	if from.Before(settled) || from.After(b.Now) {
		from = domain.Later(b.Now, settled)
	}
	for _, conflict := range conflicts {
		b.Supersede(conflict, fact, from)
	}
	b.Edit(fact, func() {
		fact.Status, fact.SupersededBy = domain.Active, ""
		fact.Periods = append(fact.Periods, domain.Period{From: from})
	})
}

// Supersede retires a fact in favour of another, which takes over its pin. A decision that is
// closed or only gets new details also takes over its sources.
func (b Bank) Supersede(old, successor *domain.Fact, at time.Time) {
	b.Retire(old, domain.Superseded, at)
	old.SupersededBy = successor.ID
	b.Edit(successor, func() {
		successor.Pinned = successor.Pinned || old.Pinned
		if old.Kind == domain.KindDecision && successor.Kind == domain.KindDecision &&
			(old.Standing() && !successor.Standing() || gist.Same(old.Text, successor.Text)) && !old.Suspended {
			successor.Sources = union(old.Sources, successor.Sources, domain.MaxSources)
		}
	})
}

// Retire gives a fact any status but active.
func (b Bank) Retire(fact *domain.Fact, status domain.Status, at time.Time) {
	b.Edit(fact, func() {
		if fact.Status == domain.Active {
			fact.Periods[len(fact.Periods)-1].Until = domain.Later(at, fact.LastChange())
		}
		fact.Status, fact.SupersededBy = status, ""
	})
}

// RecordRepeat records that a known fact was said again. One that stands by itself gets no
// sources, or deleting them would delete it.
func (b Bank) RecordRepeat(known *domain.Fact, repeat domain.Fact) {
	if known.Protected() && repeat.SetBy == domain.ByUser {
		return
	}
	if all := union(known.Sources, repeat.Sources, domain.MaxSources); len(known.Sources) > 0 && len(all) > len(known.Sources) {
		b.Edit(known, func() { known.Sources = all })
	}
	b.AddNames(known, repeat.Statement)
	if said := b.SaidAt(&repeat); said.After(known.SaidAt()) {
		b.Edit(known, func() { known.RestatedAt = said })
	}
}

// AddNames gives a known fact the entities and relations that a repeat of it brings.
func (b Bank) AddNames(known *domain.Fact, repeat domain.Statement) {
	entities, relations := union(known.Entities, repeat.Entities, domain.MaxEntities), union(known.Relations, repeat.Relations, domain.MaxRelations)
	if len(entities) > len(known.Entities) || len(relations) > len(known.Relations) {
		b.Edit(known, func() { known.Entities, known.Relations = entities, relations })
	}
}

func union[T comparable](first, second []T, limit int) []T {
	all := domain.Distinct(slices.Concat(first, second))
	return all[:min(len(all), limit)]
}

// SaidAt is [Fact.SaidAt] for a fact that may have no date yet.
func (b Bank) SaidAt(fact *domain.Fact) time.Time {
	if fact.CreatedAt.IsZero() || fact.SaidAt().After(b.Now) {
		return b.Now
	}
	return fact.SaidAt()
}

// Unusable reports whether nothing may be learned from a message any more.
func (b Bank) Unusable(source domain.SourceMessage) bool {
	return slices.Contains(b.DeletedSources, source) || slices.Contains(b.ClosedSources, source)
}

// PinFits reports whether the bank keeps to its limit if the fact becomes active.
func (b Bank) PinFits(fact domain.Fact) bool {
	fact.Status = domain.Active
	total := b.PinnedChars
	for _, conflict := range b.Conflicts(&fact) {
		total, fact.Pinned = total-conflict.PinnedChars(), fact.Pinned || conflict.Pinned
	}
	return total+fact.PinnedChars() <= max(domain.MaxPinnedChars, b.PinnedChars)
}

// NewerConflict returns an active fact that was stated after this one, which must therefore not supersede it.
func (b Bank) NewerConflict(fact *domain.Fact) *domain.Fact {
	for _, conflict := range b.Conflicts(fact) {
		if b.SaidAt(conflict).After(b.SaidAt(fact)) {
			return conflict
		}
	}
	return nil
}
