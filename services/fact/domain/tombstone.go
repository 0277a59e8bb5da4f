package domain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/gist"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// RecordDeletedFact is the type of a tombstone's record in an export.
const RecordDeletedFact = "deletedFact"

// Tombstone is what a deleted fact leaves, which keeps imports and extraction from bringing it back.
type Tombstone struct {
	TombstoneData

	Owner   BankOwner
	Sources []SourceMessage
}

// TombstoneData is the part of a tombstone that a file holds as it is. It has none of the fact's text.
type TombstoneData struct {
	ID       string `json:"id"`
	Identity []byte `json:"identity"`
	// Gist and Wording are absent if the fact only went with its sources or in a clear.
	Gist      []byte     `json:"gist,omitempty"`
	Wording   []byte     `json:"wording,omitempty"`
	Terms     gist.Terms `json:"terms,omitempty"`
	DeletedAt time.Time  `json:"deletedAt"`
}

// TombstoneRecord is a deleted fact in an export.
type TombstoneRecord struct {
	Type string `json:"type"`
	TombstoneData
	Bank    Bank           `json:"bank"`
	AgentID string         `json:"agentId,omitempty"`
	UserID  string         `json:"userId,omitempty"`
	Sources []RecordSource `json:"sources"`
}

func (t *Transfer) exportTombstones(ctx context.Context, caller access.Caller, emit func(json.RawMessage) error) error {
	for after := ""; ; {
		page, err := t.service.facts.Tombstones(ctx, caller.Tenant, caller.Binding(), after, exportPageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, dead := range page {
			after, dead.DeletedAt = dead.ID, dead.DeletedAt.UTC()
			outside, err := t.chatsOutside(ctx, caller, []Fact{{Sources: dead.Sources}})
			if err != nil {
				return err
			}
			line, err := json.Marshal(TombstoneRecord{
				Type: RecordDeletedFact, TombstoneData: dead.TombstoneData, Bank: dead.Owner.Bank(), AgentID: dead.Owner.AgentID, UserID: dead.Owner.UserID,
				Sources: recordSources(slices.DeleteFunc(dead.Sources, func(source SourceMessage) bool { return outside[source.ChatID] })),
			})
			if err != nil {
				return err
			}
			if err := emit(line); err != nil {
				return err
			}
		}
	}
}

// importTombstone stores a tombstone, unless the bank has it or has the fact: an import deletes nothing.
func (t *Transfer) importTombstone(ctx context.Context, caller access.Caller, line json.RawMessage) (chat.Outcome, error) {
	var record TombstoneRecord
	if err := json.Unmarshal(line, &record); err != nil || !record.valid() {
		return "", apperr.Field(RecordDeletedFact, "must be as an export wrote it")
	}
	place, err := writablePlace(caller, record.Bank, record.AgentID, record.UserID)
	if err != nil {
		return "", err
	}
	dead := Tombstone{TombstoneData: record.TombstoneData, Owner: place}
	dead.ID = Entity.New()
	if dead.Sources, err = t.resolve(ctx, caller, record.Sources); err != nil {
		return "", err
	}
	identity := Digest(dead.Identity)
	probe := BankQuery{Owner: place, Facts: []Fact{{Identity: identity, Sources: dead.Sources}}, Bulk: true}
	return chat.Deleted, t.service.revise(ctx, caller, probe, func(ledger *LockedBank) error {
		known := ledger.find(func(known *Fact) bool { return known.Identity == identity })
		if known == nil && !slices.Contains(slices.Concat(ledger.Deleted, ledger.Aliased), identity) {
			ledger.NewTombstones = append(ledger.NewTombstones, dead)
		}
		return nil
	})
}

func (r TombstoneRecord) valid() bool {
	const maxTerm = 1 << 20
	return len(r.Identity) == sha256.Size && cmp.Or(len(r.Gist), sha256.Size) == sha256.Size && cmp.Or(len(r.Wording), sha256.Size) == sha256.Size &&
		len(r.Terms) <= 2*MaxTextChars && !slices.ContainsFunc(r.Terms, func(term int32) bool { return term < -maxTerm || term > maxTerm }) &&
		len(r.Sources) <= 2*MaxSources && checkTime("deletedAt", r.DeletedAt) == nil
}
