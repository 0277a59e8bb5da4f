package domain

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/gist"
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

// Valid reports whether an export could have written the record.
func (r TombstoneRecord) Valid() bool {
	const maxTerm = 1 << 20
	return len(r.Identity) == sha256.Size && cmp.Or(len(r.Gist), sha256.Size) == sha256.Size && cmp.Or(len(r.Wording), sha256.Size) == sha256.Size &&
		len(r.Terms) <= 2*MaxTextChars && !slices.ContainsFunc(r.Terms, func(term int32) bool { return term < -maxTerm || term > maxTerm }) &&
		len(r.Sources) <= 2*MaxSources && checkTime("deletedAt", r.DeletedAt) == nil
}
