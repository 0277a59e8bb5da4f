// Package chatlog makes a chat's log one thing, whether it is in the database or in the archive.
package chatlog

import (
	"context"
	"errors"

	"golang.org/x/sync/semaphore"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// maxRestores bounds the database connections that can be waiting for the bucket.
const maxRestores = 4

// Store reads and changes chats' logs, wherever they are stored.
type Store struct {
	chats    domain.ILogGateway
	archives domain.IArchiveGateway
	bucket   domain.IBucketGateway
	signals  domain.ISignalGateway
	restores *semaphore.Weighted
}

// NewStore returns a Store.
func NewStore(chats domain.ILogGateway, archives domain.IArchiveGateway, bucket domain.IBucketGateway, signals domain.ISignalGateway) *Store {
	return &Store{chats: chats, archives: archives, bucket: bucket, signals: signals, restores: semaphore.NewWeighted(maxRestores)}
}

// errMoved means that a chat left its object while that was being read.
var errMoved = errors.New("the chat is no longer archived")

// Read is domain.ILogGateway.Read, with archived chats read from their objects.
func (l *Store) Read(ctx context.Context, tenant access.Tenant, queries []domain.LogQuery) ([]domain.Log, error) {
	logs, err := l.chats.Read(ctx, tenant, queries)
	if err != nil {
		return nil, err
	}
	// The windows of one search often lie in the same block.
	blocks := &blockReader{bucket: l.bucket}
	for i, query := range queries {
		for logs[i].Chat.Archived() && len(query.Selections) > 0 {
			err := l.withObject(ctx, tenant, query.Target.ChatID, func(object domain.Object) (err error) {
				for j := 0; j < len(query.Selections) && err == nil; j++ {
					logs[i].Selected[j], err = blocks.pick(ctx, object, logs[i].Chat, query.Selections[j])
				}
				return err
			})
			if err == nil {
				break
			}
			if !errors.Is(err, errMoved) {
				return nil, err
			}
			again, err := l.chats.Read(ctx, tenant, queries[i:i+1])
			if err != nil {
				return nil, err
			}
			logs[i] = again[0]
		}
	}
	return logs, nil
}

// withObject calls use with a chat's object. An object that was swept in the
// meantime is not a damaged one, so that case is errMoved.
func (l *Store) withObject(ctx context.Context, tenant access.Tenant, chatID string, use func(domain.Object) error) error {
	object, archived, err := l.archives.Object(ctx, tenant, chatID)
	if err != nil {
		return err
	}
	if !archived {
		return errMoved
	}
	err = use(object)
	if errors.Is(err, domain.ErrArchiveDamaged) {
		if current, _, lookup := l.archives.Object(ctx, tenant, chatID); lookup == nil && current.Key != object.Key {
			return errMoved
		}
	}
	return err
}

// Write makes a change, restoring each archived chat that stands in its way, and wakes the relay.
func (l *Store) Write(ctx context.Context, tenant access.Tenant, change func() error) error {
	defer l.signals.Signal()
	for {
		err := change()
		archived, ok := errors.AsType[domain.ArchivedError](err)
		if !ok {
			return err
		}
		if err := l.restore(ctx, tenant, archived.ChatID); err != nil && !errors.Is(err, errMoved) {
			return err
		}
	}
}

func (l *Store) restore(ctx context.Context, tenant access.Tenant, chatID string) error {
	return l.withObject(ctx, tenant, chatID, func(object domain.Object) error {
		// Read before the chat is locked, so that a bucket that hangs holds up no connection.
		blocks := &blockReader{bucket: l.bucket}
		if _, err := blocks.read(ctx, object.Key, object.Blocks[0]); err != nil {
			return err
		}
		if err := l.restores.Acquire(ctx, 1); err != nil {
			return err
		}
		defer l.restores.Release(1)
		return l.archives.Restore(ctx, tenant, chatID, object.Key, func(yield func([]domain.Message, error) bool) {
			for _, block := range object.Blocks {
				if messages, err := blocks.read(ctx, object.Key, block); !yield(messages, err) || err != nil {
					return
				}
			}
		})
	})
}

// Page is a page of all branches that keeps memory flat however long the messages are.
func Page(afterSeq int64) domain.Selection {
	return domain.Selection{AllBranches: true, Ascending: true, AfterSeq: afterSeq, Limit: 500, MaxBytes: 256 << 10}
}

// Pages yields a chat's log after a seq and up to another. It ends early if the chat is deleted.
func (l *Store) Pages(ctx context.Context, tenant access.Tenant, chatID string, afterSeq, lastSeq int64) domain.Pages {
	return func(yield func([]domain.Message, error) bool) {
		for afterSeq < lastSeq {
			selection := Page(afterSeq)
			selection.BeforeSeq = lastSeq + 1
			logs, err := l.Read(ctx, tenant, []domain.LogQuery{{Target: domain.ChatTarget{ChatID: chatID}, Selections: []domain.Selection{selection}}})
			if err != nil {
				yield(nil, err)
				return
			}
			if !logs[0].Found || len(logs[0].Selected[0]) == 0 {
				return
			}
			page := logs[0].Selected[0]
			afterSeq = page[len(page)-1].Seq
			if !yield(page, nil) {
				return
			}
		}
	}
}
