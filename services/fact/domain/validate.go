package domain

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	"github.com/threadkeep/threadkeep/internal/scrub"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// The limits of a fact, and the default of its importance.
const (
	MaxTextChars = 4000
	// MaxNameChars bounds a key and each entity.
	MaxNameChars = 256
	MaxEntities  = 50
	MaxSources   = 100
	// MaxPinnedChars bounds what a bank's active, pinned facts put in a prompt: texts, keys and the details of decisions.
	MaxPinnedChars = 4000

	DefaultImportance = 0.75
)

// ToFact checks and scrubs a draft. The result has no status yet, and no date unless the draft has one.
func (d Draft) ToFact(owner BankOwner, origin Origin) (Fact, error) {
	fact := Fact{
		Statement: d.Statement, ID: Entity.New(), Owner: owner, Origin: origin,
		Importance: DefaultImportance, Sources: Distinct(d.Sources), CreatedAt: storedTime(d.CreatedAt),
	}
	if d.Importance != nil {
		fact.Importance = *d.Importance
	}
	if len(d.Sources) > MaxSources {
		return Fact{}, apperr.Field("sources", "must hold at most %d messages", MaxSources)
	}
	err := cmp.Or(fact.normalize(), checkImportance(fact.Importance), checkTime("createdAt", fact.CreatedAt))
	return fact, err
}

func (s *Statement) normalize() error {
	s.Kind = cmp.Or(s.Kind, KindFact)
	if strings.TrimSpace(s.Text) == "" {
		return apperr.Field("text", "must not be blank")
	}
	if len(s.Entities) > MaxEntities {
		return apperr.Field("entities", "must hold at most %d names", MaxEntities)
	}
	s.Entities = slices.Clone(s.Entities)
	for i := range s.Entities {
		if err := normalizeText(fmt.Sprintf("entities[%d]", i), &s.Entities[i], MaxNameChars); err != nil {
			return err
		}
	}
	s.Entities = Distinct(s.Entities)
	return cmp.Or(
		checkOneOf("kind", s.Kind, Kinds()...),
		normalizeText("text", &s.Text, MaxTextChars),
		s.normalizeKey(),
		s.normalizeRelations(),
		s.normalizeDetails(),
	)
}

func (s *Statement) normalizeRelations() error {
	if len(s.Relations) > MaxRelations {
		return apperr.Field("relations", "must hold at most %d relations", MaxRelations)
	}
	s.Relations = slices.Clone(s.Relations)
	for i := range s.Relations {
		normalize := func(name string, text *string) error {
			field := fmt.Sprintf("relations[%d].%s", i, name)
			if *text = strings.TrimSpace(*text); *text == "" {
				return apperr.Field(field, "must not be blank")
			}
			return normalizeText(field, text, MaxNameChars)
		}
		r := &s.Relations[i]
		if err := cmp.Or(normalize("subject", &r.Subject), normalize("predicate", &r.Predicate), normalize("object", &r.Object)); err != nil {
			return err
		}
	}
	s.Relations = Distinct(s.Relations)
	return nil
}

// PatchedDetails returns the statement's details after a JSON Merge Patch.
func (s Statement) PatchedDetails(patch json.RawMessage) (details json.RawMessage, err error) {
	if s.Details, err = jsonobject.Patch("details", s.Details, patch); err == nil {
		err = s.normalizeDetails()
	}
	return s.Details, err
}

// normalizeKey refuses what it would have to scrub: two keys could become one, and supersede each other.
func (s *Statement) normalizeKey() error {
	given := cleantext.String(s.Key)
	if err := normalizeText("key", &s.Key, MaxNameChars); err != nil || s.Key == given {
		return err
	}
	return apperr.Field("key", "must not hold what looks like a credential: write stripe_api_key, not api_key:stripe")
}

func (s *Statement) normalizeDetails() (err error) {
	if err := jsonobject.Normalize("details", &s.Details); err != nil || s.Details == nil {
		return err
	}
	if s.Details, err = scrub.JSON(s.Details); err != nil {
		return fmt.Errorf("scrub details: %w", err)
	}
	// What is stored must keep to the limits too, or its export could not be imported.
	return jsonobject.Normalize("details", &s.Details)
}

func normalizeText(field string, text *string, limit int) error {
	if utf8.RuneCountInString(*text) > limit {
		return apperr.Field(field, "must be at most %d characters", limit)
	}
	if *text = StoredText(*text); utf8.RuneCountInString(*text) > limit {
		return apperr.Field(field, "must be at most %d characters once its credentials are replaced by %s", limit, scrub.Redacted)
	}
	return nil
}

// StoredText returns a text as it is stored: valid, and without credentials.
func StoredText(text string) string { return scrub.Credentials(cleantext.String(text)) }

func storedTime(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

// checkTime refuses what RFC 3339 cannot write, which a zone offset can make of a valid input.
func checkTime(field string, t time.Time) error {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return apperr.Field(field, "must be in the years 1 to 9999")
	}
	return nil
}

func checkImportance(importance float64) error {
	if importance >= 0 && importance <= 1 {
		return nil
	}
	return apperr.Field("importance", "must be from 0 to 1")
}

func checkStatus(status Status) error {
	return checkOneOf("status", status, Candidate, Active, Superseded, Rejected)
}

func checkOneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return apperr.Field(field, "must be one of %q", allowed)
}

// Distinct returns the values in order, without repeats and zero values.
func Distinct[T comparable](values []T) (kept []T) {
	var zero T
	for _, value := range values {
		if value != zero && !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}

// Validate checks the fields that are set.
func (p Patch) Validate() error {
	if p.Importance != nil {
		if err := checkImportance(*p.Importance); err != nil {
			return err
		}
	}
	return checkStatus(cmp.Or(p.Status, Active))
}

// Normalize applies the caller's binding and the default status, and checks the bank.
func (q *Query) Normalize(caller access.Caller) error {
	named, err := caller.Filter(q.AgentID, q.UserID)
	if err != nil {
		return err
	}
	q.AgentID, q.UserID, q.Key = named.AgentID, named.UserID, StoredText(q.Key)
	if q.Status == "" && q.AsOf == nil && q.SupersededBy == "" {
		q.Status = Active
	}
	if q.Status == AnyStatus {
		q.Status = ""
	}
	if q.Bank == "" {
		return nil
	}
	owner := q.Bank.narrow(named)
	q.AgentID, q.UserID = owner.AgentID, owner.UserID
	// A bound key reads a shared bank that it names, as its searches do, but cannot list who else has one.
	switch {
	case q.Bank == BankAgent && caller.Bound() && q.AgentID == "":
		return apperr.Field("agentId", "is required with bank agent and a bound key")
	case q.Bank == BankUser && caller.Bound() && q.UserID == "":
		return apperr.Field("userId", "is required with bank user and a bound key")
	}
	return checkOneOf("bank", q.Bank, Banks()...)
}
