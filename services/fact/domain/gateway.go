package domain

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// IFactGateway stores facts. Every change is recorded in the change feed, in
// its own commit. Deletes, clears and erasures in the chat store reach the
// facts without passing through here.
type IFactGateway interface {
	// Revise loads the part of a bank that the probe concerns, and stores the
	// facts and aliases that revise changed in the ledger: all of them, or none if it fails.
	// Meanwhile the bank does not change and no probed source is deleted.
	// revise may be called again with a fresh ledger.
	Revise(ctx context.Context, tenant access.Tenant, probe Probe, revise func(*Ledger) error) error

	// Delete removes a fact and dismisses it, along with its sources and the
	// extra ones. It fails with ErrFactNotFound.
	Delete(ctx context.Context, tenant access.Tenant, id string, extra []Source) error

	// Get fails with ErrFactNotFound.
	Get(ctx context.Context, tenant access.Tenant, id string) (Fact, error)

	// List returns up to query.Limit facts, newest first. It applies no
	// defaults, and matches AgentID and UserID exactly.
	List(ctx context.Context, tenant access.Tenant, query Query) ([]Fact, error)

	// Brief answers a query whose owner is complete.
	Brief(ctx context.Context, tenant access.Tenant, query BriefingQuery) (Briefing, error)

	// Stats covers the banks that a search of the filter's scope sees. A sort of bank without active facts is absent.
	Stats(ctx context.Context, tenant access.Tenant, filter access.Filter) ([]BankStats, error)

	// ExtractedThrough returns the last seq of a chat that extraction has read, or zero.
	ExtractedThrough(ctx context.Context, tenant access.Tenant, chatID string) (int64, error)

	// MarkExtracted raises that seq. It does nothing for a chat that is gone.
	MarkExtracted(ctx context.Context, tenant access.Tenant, chatID string, throughSeq int64) error
}

// Probe says which part of a bank a change concerns.
type Probe struct {
	Place Place
	// IDs are facts to load, whatever their status.
	IDs []string
	// Facts are about to be stored. For each, the ledger gets the facts that it
	// replaces or has the identity of, the last holders of its key, and those
	// that it repeats, unless they are superseded.
	Facts []Fact
	// Loosely adds the facts that they reword, or share a source with.
	Loosely bool
	// Bulk lets the index take its time.
	Bulk bool
}

// IChatReader reads the messages that facts rest on.
type IChatReader interface {
	GetChat(ctx context.Context, caller access.Caller, in chat.ChatRef) (chat.Chat, error)
	GetMessage(ctx context.Context, caller access.Caller, in chat.MessageRef) (chat.Message, error)
	ResolveImported(ctx context.Context, caller access.Caller, refs []chat.MessageRef) ([]chat.MessageRef, error)
}
