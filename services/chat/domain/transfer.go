package domain

import (
	"context"
	"encoding/json"
	"io"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

// ExportQuery selects what to export.
type ExportQuery struct {
	Filter access.Filter
	// ExternalIDs, if set, selects only the chats that have one of them, and no facts, files or documents.
	ExternalIDs []string
	// Restricted leaves out the chats that their user has deleted. The service sets it.
	Restricted bool
}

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
	ImportRecord(ctx context.Context, caller access.Caller, record json.RawMessage) (WriteOutcome, error)
}

// DocumentRecords is the same for the document slice.
type DocumentRecords interface{ FactRecords }

// IFileRecords is what exports and imports need of the file slice.
type IFileRecords interface {
	Export(ctx context.Context, caller access.Caller, filter access.Filter, emit func(file.File, io.Reader) error) error
	// Import reports whether the file is new. It fails with file.ErrNotFound for one that was deleted here.
	Import(ctx context.Context, caller access.Caller, record file.File, content io.Reader) (bool, error)
}

// RecordAgent is the type of an [AgentRecord].
const RecordAgent = "agent"

// AgentRecord is an agent's record in a file.
type AgentRecord struct {
	Type string `json:"type"`
	agent.Agent
}

// IAgentGateway is what hand-offs, exports and imports need of the agent slice.
type IAgentGateway interface {
	// List returns the records after an id. If only is set, it names the one agent to list.
	List(ctx context.Context, caller access.Caller, only, after string, limit int) (agent.Page, error)
	Import(ctx context.Context, caller access.Caller, record agent.Agent) (agent.Import, error)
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

// Count counts one record.
func (t *Tally) Count(outcome WriteOutcome) {
	switch outcome {
	case Stored:
		t.Stored++
	case Repeated:
		t.Existing++
	case Deleted:
		t.Deleted++
	case Conflicting:
		t.Conflicting++
	}
}

// Add adds another tally to this one.
func (t *Tally) Add(other Tally) {
	t.Stored += other.Stored
	t.Existing += other.Existing
	t.Deleted += other.Deleted
	t.Conflicting += other.Conflicting
}

// ImportReport says what became of a file's records.
type ImportReport struct {
	Agents    Tally
	Chats     Tally
	Messages  Tally
	Facts     Tally
	Files     Tally
	Documents Tally
	// Unknown counts the records of a type that this release does not know.
	Unknown int64
}

// ExportedChat is a chat, with what an export needs beside its messages.
type ExportedChat struct {
	Chat         Chat
	Handoff      *HandoffSource
	OriginHash   []byte
	Participants []Participant
	// Imported is true if some of its messages were first stored elsewhere.
	Imported bool
	// Deleted is in the order of seqs.
	Deleted []DeletedRecord
}

// ImportedChat is a chat's record and some of the entries that follow it in a file.
type ImportedChat struct {
	Record  ChatRecord
	Entries []ImportedEntry
	// Continued is true if an earlier batch has counted this record.
	Continued bool
	// Tree is shared by the batches of one record. The gateway keeps it up to date.
	Tree *ImportedTree
}

// ImportedTree is where the messages that follow a chat's record in a file have gone so far.
type ImportedTree struct {
	// Nodes maps a seq in the file to the message here that a child of it follows, and Last does so for the latest record.
	Nodes map[int64]int64
	Last  int64
	// Branched is true once a message has named its parent, and Added once one has been stored.
	Branched, Added bool
}

// ImportedEntry is a message as its file numbers it, or what remains of a deleted one.
type ImportedEntry struct {
	// Message has its id and seq from the file, if that gives them.
	Message Message
	Deleted bool
	// Reference is true if it only names a message that the chat has.
	Reference bool
	// Place is what a parentSeq calls it: its seq in the file, or else its position in its chat. Line is for errors.
	Place int64
	Line  int
	// ExternalHash is set only if Deleted.
	ExternalHash []byte
	OriginHash   []byte
}

// ITransferGateway reads and writes chats in bulk.
type ITransferGateway interface {
	// ExportChats returns the next chats in the order of their ids.
	ExportChats(ctx context.Context, tenant access.Tenant, query ExportQuery, afterID string, limit int) ([]ExportedChat, error)
	// JoinedChats returns, in the same order, the next of other people's chats that the query's user is in or has written in.
	JoinedChats(ctx context.Context, tenant access.Tenant, query ExportQuery, afterID string, limit int) ([]Chat, error)
	// Origins returns, by seq, the origins of those among a chat's messages that were first stored elsewhere.
	Origins(ctx context.Context, tenant access.Tenant, chatID string, seqs []int64) (map[int64][]byte, error)
	// Import stores what is new among valid records, all or none. A message keeps
	// its seq unless the chat is past it. What was deleted here is not stored again.
	Import(ctx context.Context, tenant access.Tenant, chats []ImportedChat) (ImportReport, error)
}
