package dtos

import (
	"time"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// CreateErasure names whose data to erase. One of the two is required.
type CreateErasure struct {
	UserID  string `json:"userId,omitempty" minLength:"1" maxLength:"256"`
	AgentID string `json:"agentId,omitempty" minLength:"1" maxLength:"256" doc:"With userId, only what the two have in common."`
}

// ErasurePath names one erasure.
type ErasurePath struct {
	ID string `path:"id"`
}

// Erasure reports how far an erasure has come.
type Erasure struct {
	ID        string         `json:"id"`
	Status    string         `json:"status" enum:"pending,failed,done" doc:"A failed erasure is tried again until it is done."`
	Stores    []ErasureStore `json:"stores"`
	CreatedAt time.Time      `json:"createdAt"`
	DoneAt    time.Time      `json:"doneAt,omitzero"`
}

// ErasureStore is one store's part in an erasure.
type ErasureStore struct {
	Name   string `json:"name"`
	Status string `json:"status" enum:"pending,failed,done"`
	Note   string `json:"note,omitempty"`
}

// FromErasure maps an erasure to the wire.
func FromErasure(e domain.Erasure) Erasure {
	return Erasure{
		ID: e.ID, Status: string(e.Status()), CreatedAt: e.AcceptedAt, DoneAt: e.DoneAt,
		Stores: mapAll(e.Stores, func(store domain.StoreReport) ErasureStore {
			return ErasureStore{Name: store.Name, Status: string(store.Status), Note: store.Note}
		}),
	}
}

// Export selects what to export.
type Export struct {
	OwnerFilter

	ExternalIDs []string `query:"externalId,explode" maxItems:"200" doc:"Only the chats that have one of these, and no facts, files or documents."`
}

// ImportReport says what became of a file's records.
type ImportReport struct {
	Agents    ImportTally `json:"agents"`
	Chats     ImportTally `json:"chats"`
	Messages  ImportTally `json:"messages"`
	Facts     ImportTally `json:"facts"`
	Files     ImportTally `json:"files"`
	Documents ImportTally `json:"documents"`
	Unknown   int64       `json:"unknown" doc:"Records of a type that this release does not know."`
}

// ImportTally counts the records of one type.
type ImportTally struct {
	Stored      int64 `json:"stored"`
	Existing    int64 `json:"existing" doc:"Already there."`
	Deleted     int64 `json:"deleted" doc:"Deleted earlier, here or before the export, and not stored again."`
	Conflicting int64 `json:"conflicting" doc:"Already there with another role or content, which was kept."`
}

// FromImportReport maps a report to the wire.
func FromImportReport(r domain.ImportReport) ImportReport {
	return ImportReport{
		Agents: ImportTally(r.Agents), Chats: ImportTally(r.Chats), Messages: ImportTally(r.Messages), Facts: ImportTally(r.Facts),
		Files: ImportTally(r.Files), Documents: ImportTally(r.Documents), Unknown: r.Unknown,
	}
}
