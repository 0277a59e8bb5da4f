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
	Revise(ctx context.Context, tenant access.Tenant, probe BankQuery, revise func(*LockedBank) error) error

	// Delete removes a fact and dismisses it, along with its sources and the
	// extra ones. It fails with ErrFactNotFound.
	Delete(ctx context.Context, tenant access.Tenant, fact Fact, extra []SourceMessage) error

	// Tombstones returns up to limit of those in the banks that have the filter's ids, in the order of their ids.
	Tombstones(ctx context.Context, tenant access.Tenant, filter access.Filter, afterID string, limit int) ([]Tombstone, error)

	// RestingOn returns the ids of the facts, in any bank, whose only source is the message.
	RestingOn(ctx context.Context, tenant access.Tenant, message MessageAt) ([]string, error)

	// Untrusted reports whether a user has ever held an untrusted key.
	Untrusted(ctx context.Context, tenant access.Tenant, userID string) (bool, error)

	// Get fails with ErrFactNotFound.
	Get(ctx context.Context, tenant access.Tenant, id string) (Fact, error)

	// List returns up to query.Limit facts, newest first. It applies no
	// defaults, and matches AgentID and UserID exactly.
	List(ctx context.Context, tenant access.Tenant, query Query) ([]Fact, error)

	// BlockFacts answers a query whose owner is complete.
	BlockFacts(ctx context.Context, tenant access.Tenant, query BlockQuery) (BlockFacts, error)

	// Stats covers the banks that a search of the filter's scope sees. A sort of bank without active facts is absent.
	Stats(ctx context.Context, tenant access.Tenant, filter access.Filter) ([]BankStats, error)

	// ExtractedThrough returns the last seq of a chat that extraction has read, or zero.
	ExtractedThrough(ctx context.Context, tenant access.Tenant, chatID string) (int64, error)

	// MarkExtracted raises that seq. It does nothing for a chat that is gone.
	MarkExtracted(ctx context.Context, tenant access.Tenant, chatID string, throughSeq int64) error
}

// BankQuery says which part of a bank a change concerns.
type BankQuery struct {
	Owner BankOwner
	// IDs are facts to load, whatever their status.
	IDs []string
	// Facts are about to be stored. For each, the ledger gets the facts that it
	// replaces or has the identity of, the last holders of its key, and those
	// that it repeats, unless they are superseded. Each comes with its successors.
	Facts []Fact
	// Loosely adds the facts of any status that they may reword, or share a source with.
	Loosely bool
	// Bulk lets the index take its time.
	Bulk bool
}

// IChatReader reads the messages that facts rest on.
type IChatReader interface {
	GetChat(ctx context.Context, caller access.Caller, in chat.ChatRef) (chat.Chat, error)
	GetMessage(ctx context.Context, caller access.Caller, in chat.MessageRef) (chat.Message, error)
	FindMessage(ctx context.Context, caller access.Caller, messageID string) (chat.Message, error)
	Forget(ctx context.Context, caller access.Caller, chatID string, seq int64) ([]string, error)
	ResolveImported(ctx context.Context, caller access.Caller, refs []chat.MessageRef) ([]chat.MessageRef, error)
}
