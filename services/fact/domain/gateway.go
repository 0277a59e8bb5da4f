package domain

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// IFactWriter changes facts. Every change is recorded in the change feed, in its own commit.
// Deletes, clears and erasures in the chat store reach the facts without passing through here.
type IFactWriter interface {
	// Revise loads the part of a bank that the query concerns, and stores the
	// facts and aliases that revise changed in the bank: all of them, or none if it fails.
	// Meanwhile the bank does not change and no queried source is deleted.
	// revise may be called again with a fresh bank.
	Revise(ctx context.Context, tenant access.Tenant, query BankQuery, revise func(*LockedBank) error) error

	// Delete removes a fact and dismisses it, along with its sources and the
	// extra ones. It fails with ErrFactNotFound.
	Delete(ctx context.Context, tenant access.Tenant, fact Fact, extra []SourceMessage) error
}

// IFactReader reads facts.
type IFactReader interface {
	// Get fails with ErrFactNotFound.
	Get(ctx context.Context, tenant access.Tenant, id string) (Fact, error)

	// List returns up to query.Limit facts, newest first. It applies no
	// defaults, and matches AgentID and UserID exactly.
	List(ctx context.Context, tenant access.Tenant, query Query) ([]Fact, error)

	// BlockFacts answers a query whose owner is complete.
	BlockFacts(ctx context.Context, tenant access.Tenant, query BlockQuery) (BlockFacts, error)

	// Active returns those of the facts that may be recalled, without their sources and in no order.
	Active(ctx context.Context, tenant access.Tenant, ids []string) ([]Fact, error)

	// Stats covers the banks that a search of the filter's scope sees. A sort of bank without active facts is absent.
	Stats(ctx context.Context, tenant access.Tenant, filter access.Filter) ([]BankStats, error)
}

// IEntityReader reads the entities and relations of facts. Its queries have their owners filled in.
type IEntityReader interface {
	// Entities returns up to query.Limit of them.
	Entities(ctx context.Context, tenant access.Tenant, query EntityQuery) ([]EntitySummary, error)
	// Walk returns up to one more than MaxWalkFacts facts.
	Walk(ctx context.Context, tenant access.Tenant, walk Walk) (Neighbourhood, error)
	// Near returns active facts, without their sources, that are one relation away from any of the names and have none of them.
	Near(ctx context.Context, tenant access.Tenant, filter access.Filter, names []string) ([]Fact, error)
	CountEntities(ctx context.Context, tenant access.Tenant, filter access.Filter) (EntityCounts, error)
}

// ILearningStore holds what a model's changes to facts depend on.
type ILearningStore interface {
	// RestingOn returns the ids of the facts, in any bank, whose only source is the message.
	RestingOn(ctx context.Context, tenant access.Tenant, message MessageAt) ([]string, error)

	// Untrusted reports whether a user has ever held an untrusted key.
	Untrusted(ctx context.Context, tenant access.Tenant, userID string) (bool, error)

	// ExtractedThrough returns the last seq of a chat that extraction has read, or zero.
	ExtractedThrough(ctx context.Context, tenant access.Tenant, chatID string) (int64, error)

	// MarkExtracted raises that seq. It does nothing for a chat that is gone.
	MarkExtracted(ctx context.Context, tenant access.Tenant, chatID string, throughSeq int64) error
}

// ITombstoneReader reads what deleted facts have left.
type ITombstoneReader interface {
	// Tombstones returns up to limit of those in the banks that have the filter's ids, in the order of their ids.
	Tombstones(ctx context.Context, tenant access.Tenant, filter access.Filter, afterID string, limit int) ([]Tombstone, error)
}

// IChatReader reads the messages that facts rest on.
type IChatReader interface {
	GetChat(ctx context.Context, caller access.Caller, in chat.ChatRef) (chat.Chat, error)
	GetMessage(ctx context.Context, caller access.Caller, in chat.MessageRef) (chat.Message, error)
	FindMessage(ctx context.Context, caller access.Caller, messageID string) (chat.Message, error)
	Forget(ctx context.Context, caller access.Caller, chatID string, seq int64) ([]string, error)
	ResolveImported(ctx context.Context, caller access.Caller, refs []chat.MessageRef) ([]chat.MessageRef, error)
}
