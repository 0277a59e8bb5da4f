// Package domain holds the types, limits, errors and gateway interfaces of durable facts.
package domain

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/entityid"
	"github.com/threadkeep/threadkeep/internal/scrub"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Entity is the prefix of a fact's id.
const Entity entityid.Entity = "fact"

// Kind says what sort of thing is remembered.
type Kind string

// The kinds of fact.
const (
	KindFact       Kind = "fact"
	KindPreference Kind = "preference"
	KindDirective  Kind = "directive"
	KindDecision   Kind = "decision"
)

// Kinds returns every kind of fact.
func Kinds() []Kind { return []Kind{KindFact, KindPreference, KindDirective, KindDecision} }

// Status is a fact's place in its life. Only an active fact is recalled.
type Status string

// The statuses of a fact.
const (
	Candidate  Status = "candidate"
	Active     Status = "active"
	Superseded Status = "superseded"
	Rejected   Status = "rejected"
)

// Origin says how a fact arrived.
type Origin string

// The origins of a fact.
const (
	OriginAPI       Origin = "api"
	OriginAgent     Origin = "agent"
	OriginExtracted Origin = "extracted"
	OriginImport    Origin = "import"
)

// Author says on whose word a fact stands.
type Author string

// The authors of a fact.
const (
	// ByOperator is any key that is trusted, or is not bound to a user.
	ByOperator Author = "operator"
	// ByModel is a tool or extraction that acts for such a key.
	ByModel Author = "model"
	// ByUser is an untrusted key, and a model that acts for one.
	ByUser Author = "user"
)

// AuthorOf says on whose word a fact stands that the caller stores in that way.
func AuthorOf(caller access.Caller, origin Origin) Author {
	switch {
	case caller.Restricted():
		return ByUser
	case origin == OriginAgent, origin == OriginExtracted:
		return ByModel
	}
	return ByOperator
}

// SourceMessage is a message that a fact rests on. The service looks Seq up.
type SourceMessage struct {
	ChatID    string
	MessageID string
	Seq       int64
}

// Period is a time during which a fact was active. Until is exclusive, and zero while it lasts.
type Period struct {
	From  time.Time
	Until time.Time
}

// Statement is what a fact says. Its kind, key and text never change: new text is a new fact.
type Statement struct {
	Kind Kind
	// Key names the subject. A bank has one active fact for each key.
	Key       string
	Text      string
	Entities  []string
	Relations []Relation      `json:",omitempty"`
	Details   json.RawMessage `json:",omitempty"`
}

// Fact is a durable statement.
type Fact struct {
	Statement

	ID         string
	Owner      BankOwner
	Importance float64
	Pinned     bool
	Status     Status
	Origin     Origin
	SetBy      Author
	// Suspended is set while every source is in a chat whose memory is off. The fact is not recalled then.
	Suspended bool
	// Sources is empty for a fact that stands by itself.
	Sources []SourceMessage
	// Replaces is the fact that this one supersedes on becoming active, whatever their keys.
	Replaces     string
	SupersededBy string
	CreatedAt    time.Time
	// RestatedAt is when it was last said again, or zero.
	RestatedAt time.Time
	// Periods is when the fact was active, oldest first.
	Periods []Period
	// Identity is how an import recognises the fact, even after it was deleted.
	Identity Digest `json:"-"`
}

// Standing reports whether the statement belongs in every memory block: it is a directive or an open decision.
func (s Statement) Standing() bool {
	if s.Kind != KindDecision {
		return s.Kind == KindDirective
	}
	var details map[string]json.RawMessage
	// Details that are absent have no state, which leaves the decision open.
	_ = json.Unmarshal(s.Details, &details)
	return string(details["state"]) != `"closed"`
}

// PinnedChars is how much of its bank's room for pins the fact takes.
func (f Fact) PinnedChars() int {
	if !f.Pinned || f.Status != Active {
		return 0
	}
	chars := utf8.RuneCountInString(f.Text + f.Key)
	if f.Kind == KindDecision {
		// Only a decision's details go into a prompt.
		chars += utf8.RuneCount(f.Details)
	}
	return chars
}

// Redacted reports whether scrubbing took a credential out of the statement.
func (s Statement) Redacted() bool {
	return strings.Contains(s.Text+string(s.Details)+strings.Join(s.Names(), " "), scrub.Redacted)
}

// Protected reports whether an untrusted key must leave the fact alone. The SQL function is_spared agrees.
func (f Fact) Protected() bool { return f.Pinned || f.Kind == KindDirective && f.SetBy == ByOperator }

// SaidAt is when the fact was last stated. One that is dated in the future was stated when it was stored.
func (f Fact) SaidAt() time.Time {
	if len(f.Periods) > 0 && f.Periods[0].From.Before(f.CreatedAt) {
		return Later(f.Periods[0].From, f.RestatedAt)
	}
	return Later(f.CreatedAt, f.RestatedAt)
}

// ShownTo hides the sources of a shared fact, which may be other users' chats, from a bound key.
func (f Fact) ShownTo(caller access.Caller) Fact {
	if !f.Owner.Inside(caller) {
		f.Sources = nil
	}
	return f
}

// RestsOn reports whether any of the messages is among the fact's sources.
func (f Fact) RestsOn(sources ...SourceMessage) bool {
	return slices.ContainsFunc(sources, func(source SourceMessage) bool { return slices.Contains(f.Sources, source) })
}

// LastChange is when the fact last became, or ceased to be, active. It is zero if it never was.
func (f Fact) LastChange() time.Time {
	if len(f.Periods) == 0 {
		return time.Time{}
	}
	last := f.Periods[len(f.Periods)-1]
	return Later(last.From, last.Until)
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// SameAs reports whether one fact is an exact repeat of the other.
func (f Fact) SameAs(other *Fact) bool {
	return f.Key == other.Key && f.Text == other.Text && f.Fingerprint() == other.Fingerprint()
}

// SharesKey reports whether both facts have a key, and the same one.
func (f Fact) SharesKey(other *Fact) bool { return f.Key != "" && f.Key == other.Key }
