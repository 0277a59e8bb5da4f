package domain

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Endings are short digests of a chat's last messages, by which a completion that names no chat finds it.
// They are only hints: two chats may share one, and a chat may have gone on since.
type Endings struct {
	ChatID  string
	Digests []int32
}

// EndingQuery asks for an owner's chats that have any of some digests.
type EndingQuery struct {
	Owner   access.Owner
	Digests []int32
	Limit   int
}

// IEndingGateway stores chats' endings. They go with their chat.
type IEndingGateway interface {
	// SetEndings replaces those of a chat.
	SetEndings(ctx context.Context, tenant access.Tenant, endings Endings) error
	// ChatsByEnding returns ids in the order of the query's digests, and for each digest the newest first.
	ChatsByEnding(ctx context.Context, tenant access.Tenant, query EndingQuery) ([]string, error)
}
