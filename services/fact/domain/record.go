package domain

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// RecordFact is the type of a fact's record in an export.
const RecordFact = "fact"

// Record is a fact in a file. Only Type, Text and the ids that the bank needs
// are required. Files are kept for years, so a field may be added but never renamed.
type Record struct {
	Type         string          `json:"type"`
	ID           string          `json:"id,omitempty"`
	Bank         Bank            `json:"bank,omitempty"`
	AgentID      string          `json:"agentId,omitempty"`
	UserID       string          `json:"userId,omitempty"`
	Kind         Kind            `json:"kind,omitempty"`
	Key          string          `json:"key,omitempty"`
	Text         string          `json:"text"`
	Importance   *float64        `json:"importance,omitempty"`
	Pinned       bool            `json:"pinned"`
	Status       Status          `json:"status,omitempty"`
	Origin       Origin          `json:"origin,omitempty"`
	SetBy        Author          `json:"setBy,omitempty"`
	Sources      []RecordSource  `json:"sources"`
	Entities     []string        `json:"entities,omitempty"`
	Relations    []Relation      `json:"relations,omitempty"`
	Details      json.RawMessage `json:"details,omitempty"`
	Supersedes   string          `json:"supersedes,omitempty"`
	SupersededBy string          `json:"supersededBy,omitempty"`
	CreatedAt    time.Time       `json:"createdAt,omitzero"`
	RestatedAt   time.Time       `json:"restatedAt,omitzero"`
	ActiveDuring []RecordPeriod  `json:"activeDuring,omitempty"`
}

// RecordSource names a message by its ids in the file.
type RecordSource struct {
	ChatID    string `json:"chatId"`
	MessageID string `json:"messageId"`
}

// RecordPeriod is a [Period] in a file.
type RecordPeriod struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until,omitzero"`
}

// Record returns the fact as an export holds it.
func (f Fact) Record() Record {
	record := Record{
		Type: RecordFact, ID: f.ID, Bank: f.Owner.Bank(), AgentID: f.Owner.AgentID, UserID: f.Owner.UserID,
		Kind: f.Kind, Key: f.Key, Text: f.Text, Importance: &f.Importance, Pinned: f.Pinned, Status: f.Status, Origin: f.Origin,
		SetBy: f.SetBy, Sources: RecordSources(f.Sources), Entities: f.Entities, Relations: f.Relations, Details: f.Details,
		Supersedes: f.Replaces, SupersededBy: f.SupersededBy, CreatedAt: f.CreatedAt, RestatedAt: f.RestatedAt,
	}
	for _, period := range f.Periods {
		record.ActiveDuring = append(record.ActiveDuring, RecordPeriod(period))
	}
	return record
}

// RecordSources returns sources as an export names them.
func RecordSources(sources []SourceMessage) []RecordSource {
	named := make([]RecordSource, len(sources))
	for i, source := range sources {
		named[i] = RecordSource{ChatID: source.ChatID, MessageID: source.MessageID}
	}
	return named
}

// ToFact checks a record, and leaves its sources to the caller.
func (r Record) ToFact(caller access.Caller) (Fact, error) {
	owner, err := WritableBank(caller, r.Bank, r.AgentID, r.UserID)
	if err != nil {
		return Fact{}, err
	}
	draft := Draft{
		Statement:  Statement{Kind: r.Kind, Key: r.Key, Text: r.Text, Entities: r.Entities, Relations: r.Relations, Details: r.Details},
		Importance: r.Importance, Sources: make([]SourceMessage, len(r.Sources)), CreatedAt: r.CreatedAt,
	}
	fact, err := draft.ToFact(owner, cmp.Or(r.Origin, OriginImport))
	if err != nil {
		return Fact{}, err
	}
	fact.ID = cmp.Or(LocalID(caller.Tenant, owner, r.ID), fact.ID)
	fact.Replaces, fact.SupersededBy = LocalID(caller.Tenant, owner, r.Supersedes), LocalID(caller.Tenant, owner, r.SupersededBy)
	fact.Pinned, fact.Status, fact.Identity = r.Pinned, cmp.Or(r.Status, Active), fact.IdentityAt(fact.CreatedAt)
	fact.SetBy, fact.RestatedAt = cmp.Or(r.SetBy, AuthorOf(caller, fact.Origin)), storedTime(r.RestatedAt)
	for _, period := range r.ActiveDuring {
		fact.Periods = append(fact.Periods, Period{From: storedTime(period.From), Until: storedTime(period.Until)})
	}
	return fact, cmp.Or(
		checkStatus(fact.Status),
		checkOneOf("origin", fact.Origin, OriginAPI, OriginAgent, OriginExtracted, OriginImport),
		checkOneOf("setBy", fact.SetBy, ByOperator, ByModel, ByUser),
		checkTime("restatedAt", fact.RestatedAt),
		fact.checkPeriods(),
	)
}

func (f Fact) checkPeriods() error {
	var last time.Time
	for i, period := range f.Periods {
		lasts := f.Status == Active && i == len(f.Periods)-1
		if period.From.Before(last) || lasts != period.Until.IsZero() || !lasts && period.Until.Before(period.From) {
			return apperr.Field("activeDuring", "must be periods in order, each with an until but for an active fact's last")
		}
		if err := checkTime("activeDuring", Later(period.From, period.Until)); err != nil {
			return err
		}
		last = period.Until
	}
	return nil
}

// LocalID maps an id in a file to its id in a bank here, so that records can
// refer to each other in any order. It keeps the time in a UUID, and so the facts' order.
func LocalID(tenant access.Tenant, owner BankOwner, fileID string) string {
	if fileID == "" {
		return ""
	}
	salt := digestOf(string(tenant), owner.AgentID, owner.UserID)
	local := uuid.NewHash(sha256.New(), uuid.UUID(salt[:16]), []byte(fileID), 8)
	if original, ok := Entity.Parse(fileID); ok {
		copy(local[:8], original[:8])
	}
	return Entity.Format(local)
}
