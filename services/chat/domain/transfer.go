package domain

import (
	"context"
	"encoding/json"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// FactRecords is the part of an export that the fact slice writes and reads.
// A record is one JSON object on one line, with a "type" of its own.
type FactRecords interface {
	// RecordTypes lists the types that ImportRecords takes.
	RecordTypes() []string
	// ExportRecords emits what the filter selects, in an order in which it can
	// be imported. The filter is already within the caller's binding.
	ExportRecords(ctx context.Context, caller access.Caller, filter access.Filter, emit func(json.RawMessage) error) error
	// ImportRecord stores a record, and says whether it was Stored, Repeated or
	// Deleted earlier. All that came before it in the file has been stored.
	ImportRecord(ctx context.Context, caller access.Caller, record json.RawMessage) (Outcome, error)
}

// Tally counts the records of one type in an import, by what became of them.
type Tally struct {
	Stored int64
	// Existing were there already.
	Existing int64
	// Deleted were deleted here earlier, and stay so.
	Deleted int64
	// Conflicting name a stored message with another role or content, which was kept.
	Conflicting int64
}

func (t *Tally) add(other Tally) {
	t.Stored += other.Stored
	t.Existing += other.Existing
	t.Deleted += other.Deleted
	t.Conflicting += other.Conflicting
}

// ImportReport says what became of a file's records.
type ImportReport struct {
	Chats    Tally
	Messages Tally
	Facts    Tally
	// Unknown counts the records of a type that this release does not know.
	Unknown int64
}

// ResolveImported maps messages from their ids in an export to their ids here,
// in order. One that was not imported, or has been deleted, maps to the zero value.
func (s *Service) ResolveImported(ctx context.Context, caller access.Caller, refs []MessageRef) ([]MessageRef, error) {
	return s.chats.ResolveImported(ctx, caller.Tenant, refs)
}
