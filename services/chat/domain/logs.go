package domain

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/threadkeep/threadkeep/internal/shorten"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// maxRestores bounds the database connections that can be waiting for the bucket.
const maxRestores = 4

// Logs reads and changes chats' logs, wherever they are stored.
type Logs struct {
	chats    IChatGateway
	archives IArchiveGateway
	bucket   IBucketGateway
	signals  ISignalGateway
	restores *semaphore.Weighted
}

// NewLogs returns a Logs.
func NewLogs(chats IChatGateway, archives IArchiveGateway, bucket IBucketGateway, signals ISignalGateway) *Logs {
	return &Logs{chats: chats, archives: archives, bucket: bucket, signals: signals, restores: semaphore.NewWeighted(maxRestores)}
}

// errMoved means that a chat left its object while that was being read.
var errMoved = errors.New("the chat is no longer archived")

// read is IChatGateway.Read, with archived chats read from their objects.
func (l *Logs) read(ctx context.Context, tenant access.Tenant, queries []LogQuery) ([]Log, error) {
	logs, err := l.chats.Read(ctx, tenant, queries)
	if err != nil {
		return nil, err
	}
	// The windows of one search often lie in the same block.
	blocks := &blockReader{bucket: l.bucket}
	for i, query := range queries {
		for logs[i].Chat.Archived() && len(query.Selections) > 0 {
			err := l.withObject(ctx, tenant, query.Target.ChatID, func(object Object) (err error) {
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
func (l *Logs) withObject(ctx context.Context, tenant access.Tenant, chatID string, use func(Object) error) error {
	object, archived, err := l.archives.Object(ctx, tenant, chatID)
	if err != nil {
		return err
	}
	if !archived {
		return errMoved
	}
	err = use(object)
	if errors.Is(err, ErrArchiveDamaged) {
		if current, _, lookup := l.archives.Object(ctx, tenant, chatID); lookup == nil && current.Key != object.Key {
			return errMoved
		}
	}
	return err
}

// write makes a change, restoring each archived chat that stands in its way, and wakes the relay.
func (l *Logs) write(ctx context.Context, tenant access.Tenant, change func() error) error {
	defer l.signals.Signal()
	for {
		err := change()
		archived, ok := errors.AsType[ArchivedError](err)
		if !ok {
			return err
		}
		if err := l.restore(ctx, tenant, archived.ChatID); err != nil && !errors.Is(err, errMoved) {
			return err
		}
	}
}

func (l *Logs) restore(ctx context.Context, tenant access.Tenant, chatID string) error {
	return l.withObject(ctx, tenant, chatID, func(object Object) error {
		// Read before the chat is locked, so that a bucket that hangs holds up no connection.
		blocks := &blockReader{bucket: l.bucket}
		if _, err := blocks.read(ctx, object.Key, object.Blocks[0]); err != nil {
			return err
		}
		if err := l.restores.Acquire(ctx, 1); err != nil {
			return err
		}
		defer l.restores.Release(1)
		return l.archives.Restore(ctx, tenant, chatID, object.Key, func(yield func([]Message, error) bool) {
			for _, block := range object.Blocks {
				if messages, err := blocks.read(ctx, object.Key, block); !yield(messages, err) || err != nil {
					return
				}
			}
		})
	})
}

// blockReader reads blocks, and keeps the last one.
type blockReader struct {
	bucket   IBucketGateway
	key      string
	offset   int64
	messages []Message
}

func (r *blockReader) read(ctx context.Context, key string, block Block) ([]Message, error) {
	if r.key != key || r.offset != block.Offset {
		messages, err := r.bucket.ReadBlock(ctx, key, block)
		if err != nil {
			return nil, err
		}
		r.key, r.offset, r.messages = key, block.Offset, messages
	}
	return r.messages, nil
}

// pick answers a selection from the blocks that can hold a match.
func (r *blockReader) pick(ctx context.Context, object Object, chat Chat, selection Selection) ([]Message, error) {
	// The object may be newer than what was read of the chat.
	if selection.BeforeSeq == 0 || selection.BeforeSeq > chat.LastSeq {
		selection.BeforeSeq = chat.LastSeq + 1
	}
	var picked []Message
	size := 0
	for _, block := range inOrder(object.Blocks, selection.Ascending) {
		if selection.Limit == 0 || !selection.mayMatch(chat, block) {
			continue
		}
		messages, err := r.read(ctx, object.Key, block)
		if err != nil {
			return nil, err
		}
		for _, m := range inOrder(messages, selection.Ascending) {
			if !selection.matches(chat, m) {
				continue
			}
			if selection.FirstChars > 0 {
				m.Content.Text = strings.Clone(shorten.Start(m.Content.Text, selection.FirstChars))
			}
			picked, size = append(picked, m), size+m.size()
			if selection.reached(len(picked), size) {
				return picked, nil
			}
		}
	}
	return picked, nil
}

func inOrder[T any](items []T, ascending bool) iter.Seq2[int, T] {
	if ascending {
		return slices.All(items)
	}
	return slices.Backward(items)
}

func (s Selection) mayMatch(chat Chat, block Block) bool {
	return block.LastSeq > max(s.AfterSeq, s.ReplyToSeq) && block.FirstSeq < s.BeforeSeq &&
		(s.MessageID == "" || block.LeastID <= s.MessageID && s.MessageID <= block.GreatestID) &&
		(!s.Recallable || chat.Memory && block.LastSeq > chat.ClearedSeq)
}

// pageOfLog is a page that keeps memory flat however long the messages are.
func pageOfLog(afterSeq int64) Selection {
	return Selection{Ascending: true, AfterSeq: afterSeq, Limit: 500, MaxBytes: 256 << 10}
}

// pages yields a chat's log after a seq and up to another. It ends early if the chat is deleted.
func (l *Logs) pages(ctx context.Context, tenant access.Tenant, chatID string, afterSeq, lastSeq int64) Pages {
	return func(yield func([]Message, error) bool) {
		for afterSeq < lastSeq {
			selection := pageOfLog(afterSeq)
			selection.BeforeSeq = lastSeq + 1
			logs, err := l.read(ctx, tenant, []LogQuery{{Target: Target{ChatID: chatID}, Selections: []Selection{selection}}})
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
