package domain

import (
	"context"
	"iter"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Block is a part of an archive object that can be read alone. Its JSON names are stored.
type Block struct {
	Offset   int64  `json:"offset"`
	Length   int64  `json:"length"`
	SHA256   []byte `json:"sha256"`
	Messages int    `json:"messages"`
	FirstSeq int64  `json:"firstSeq"`
	LastSeq  int64  `json:"lastSeq"`
	// LeastID and GreatestID bound the ids of its messages.
	LeastID    string `json:"leastId"`
	GreatestID string `json:"greatestId"`
}

// Object is a chat's messages in the bucket.
type Object struct {
	Key    string
	Blocks []Block
}

// TenantRef names a chat, an object or an erasure, in work that spans tenants.
type TenantRef struct {
	Tenant access.Tenant
	ID     string
}

// IdleQuery selects chats to archive, in a fixed order.
type IdleQuery struct {
	IdleSince time.Time
	// StoredBefore is no bound if zero.
	StoredBefore time.Time
	After        TenantRef
	Limit        int
}

// Pages yields messages in the order of their seqs, some at a time, and stops at the first error.
type Pages = iter.Seq2[[]Message, error]

// IBucketGateway is object storage. It fails with ErrArchiveUnavailable if that
// is down or stalls, and with ErrArchiveDamaged if an object is missing or altered.
type IBucketGateway interface {
	// Put writes an object with one block for each page, and returns only after reading it all back.
	Put(ctx context.Context, key string, chat ChatRecord, pages Pages) (Object, error)
	// ReadBlock returns a block's messages, if it is exactly as it was written.
	ReadBlock(ctx context.Context, key string, block Block) ([]Message, error)
	// Delete removes an object, or what an unfinished Put left of it. It is idempotent.
	// Its error holds an ObjectError if the bucket gave a reason.
	Delete(ctx context.Context, key string) error
}

// IArchiveGateway keeps track of which chats are in which objects.
type IArchiveGateway interface {
	// IdleChats returns chats that have messages in the database.
	IdleChats(ctx context.Context, query IdleQuery) ([]TenantRef, error)
	// Reserve records and returns a key that is never used again. Unless it is
	// committed while the chat's archive lease lasts, its object is discarded.
	Reserve(ctx context.Context, tenant access.Tenant, chat Chat) (string, error)
	// Commit replaces a chat's rows with the object. It reports false and
	// discards the object if the chat is no longer as it was read, or is in a turn.
	Commit(ctx context.Context, tenant access.Tenant, chat Chat, object Object) (bool, error)
	// Object returns a chat's object, and false if the chat is not archived.
	Object(ctx context.Context, tenant access.Tenant, chatID string) (Object, bool, error)
	// Restore stores the messages as rows again and discards the object, all or
	// nothing. It does nothing if the chat is no longer in that object.
	Restore(ctx context.Context, tenant access.Tenant, chatID, key string, pages Pages) error

	// Discarded returns the keys of objects to delete.
	Discarded(ctx context.Context, limit int) ([]TenantRef, error)
	// Swept forgets a discarded object, or notes the failure to delete it.
	Swept(ctx context.Context, tenant access.Tenant, key, failure string) error
	// Compact gives back the space of deleted rows, and returns how many bytes that was.
	Compact(ctx context.Context) (int64, error)
}
