// Package archive moves idle chats from the database to object storage.
package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/wait"
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	purposeArchive = "archive"
	// archiveLease is how long a crashed archiver keeps others from its chat, and its upload from the sweep.
	archiveLease = 15 * time.Second
	leasePoll    = 250 * time.Millisecond

	parallelUploads = 4
	idleBatch       = 200
	sweepBatch      = 100
)

// Request selects the chats to archive.
type Request struct {
	// IdleFor is the least time since a chat's last message.
	IdleFor time.Duration
	// StoredFor is the least time since the chat came here, whatever its dates say.
	StoredFor time.Duration
	// Progress, if set, is called after each chat, never by two at once.
	Progress func(Report)
}

// Report counts the work of a run.
type Report struct {
	Chats    int64
	Messages int64
	// Skipped counts the chats that changed, or were in a turn, meanwhile.
	Skipped int64
	// Failed counts the chats that stay in the database because of an error.
	Failed     int64
	FreedBytes int64
}

// Archiver moves idle chats to the bucket, and deletes the objects that no chat is in.
type Archiver struct {
	logs     *chatlog.Store
	archives domain.IArchiveGateway
	bucket   domain.IBucketGateway
	leases   domain.ILeaseGateway
}

// NewArchiver returns an Archiver.
func NewArchiver(logs *chatlog.Store, archives domain.IArchiveGateway, bucket domain.IBucketGateway, leases domain.ILeaseGateway) *Archiver {
	return &Archiver{logs: logs, archives: archives, bucket: bucket, leases: leases}
}

// Run archives every chat that the request selects, then sweeps and compacts.
// It may be stopped at any point, and may run in several processes at once.
// One chat's failure does not stop the others, unless the bucket is down.
func (a *Archiver) Run(ctx context.Context, request Request) (report Report, err error) {
	query := domain.IdleQuery{IdleSince: time.Now().Add(-request.IdleFor), Limit: idleBatch}
	if request.StoredFor > 0 {
		query.StoredBefore = time.Now().Add(-request.StoredFor)
	}
	var (
		mu           sync.Mutex
		firstFailure error
	)
	record := func(chat domain.TenantRef, moved int64, err error) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err != nil:
			if report.Failed++; firstFailure == nil {
				firstFailure = fmt.Errorf("archive %s: %w", chat.ID, err)
			}
		case moved == 0:
			report.Skipped++
		default:
			report.Chats, report.Messages = report.Chats+1, report.Messages+moved
		}
		if request.Progress != nil {
			request.Progress(report)
		}
	}

	for {
		idle, err := a.archives.IdleChats(ctx, query)
		if err != nil {
			return report, err
		}
		if len(idle) == 0 {
			break
		}
		if err := inParallel(ctx, idle, func(ctx context.Context, chat domain.TenantRef) error {
			moved, err := a.archive(ctx, chat, query.IdleSince)
			record(chat, moved, err)
			if errors.Is(err, domain.ErrArchiveUnavailable) {
				return err
			}
			return nil
		}); err != nil {
			return report, err
		}
		query.After = idle[len(idle)-1]
	}
	report.FreedBytes, err = a.archives.Compact(ctx)
	return report, errors.Join(firstFailure, err, a.Sweep(ctx))
}

// inParallel works on a few at a time, and starts no more after a failure.
func inParallel(ctx context.Context, refs []domain.TenantRef, work func(context.Context, domain.TenantRef) error) error {
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(parallelUploads)
	for _, ref := range refs {
		group.Go(func() error {
			if err := stopped.Err(); err != nil {
				return err
			}
			return work(ctx, ref)
		})
	}
	return group.Wait()
}

// archive moves one chat and returns how many messages that was, or 0 if it was left alone.
func (a *Archiver) archive(ctx context.Context, ref domain.TenantRef, idleSince time.Time) (moved int64, err error) {
	err = a.underLease(ctx, ref, func(ctx context.Context) error {
		logs, err := a.logs.Read(ctx, ref.Tenant, []domain.LogQuery{{Target: domain.ChatTarget{ChatID: ref.ID}}})
		if err != nil {
			return err
		}
		chat := logs[0].Chat
		if chat.MessageCount == 0 || chat.Archived() || chat.ActiveTurn != nil || chat.UpdatedAt.After(idleSince) {
			return nil
		}
		key, err := a.archives.Reserve(ctx, ref.Tenant, chat)
		if err != nil {
			return err
		}
		object, err := a.bucket.Put(ctx, key, chat.Record(), a.logs.Pages(ctx, ref.Tenant, chat.ID, 0, chat.LastSeq))
		if err != nil {
			return err
		}
		committed, err := a.archives.Commit(ctx, ref.Tenant, chat, object)
		if committed {
			moved = chat.MessageCount
		}
		return err
	})
	if errors.Is(err, domain.ErrChatNotFound) {
		return 0, nil
	}
	return moved, err
}

// underLease runs work while it holds a chat's archive lease, waiting out any
// other holder. If the chat is deleted meanwhile, it fails with ErrChatNotFound.
func (a *Archiver) underLease(ctx context.Context, ref domain.TenantRef, work func(context.Context) error) error {
	lease := domain.ChatLease{ChatID: ref.ID, Purpose: purposeArchive, Holder: rand.Text(), TTL: archiveLease}
	for {
		state, err := a.leases.Acquire(ctx, ref.Tenant, domain.ChatTarget{ChatID: ref.ID}, lease)
		if err != nil {
			return err
		}
		if state.Held {
			break
		}
		if wait.For(ctx, leasePoll) != nil {
			return ctx.Err()
		}
	}

	held, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for wait.For(held, archiveLease/10) == nil {
			// After an error or a lost lease the work may go on: Commit refuses an object that was swept.
			if state, _ := a.leases.Renew(ctx, ref.Tenant, lease); state.Cancelled {
				stop(domain.ErrChatNotFound)
			}
		}
	})
	err := work(held)
	if err != nil && held.Err() != nil {
		err = context.Cause(held)
	}
	stop(nil)
	renewing.Wait()

	release, cancel := context.WithTimeout(context.WithoutCancel(ctx), archiveLease)
	defer cancel()
	return errors.Join(err, a.leases.Release(release, ref.Tenant, lease))
}

// Sweep deletes the objects of chats that were restored or deleted, and of uploads that were never committed.
func (a *Archiver) Sweep(ctx context.Context) error {
	for {
		discarded, err := a.archives.Discarded(ctx, sweepBatch)
		if err != nil || len(discarded) == 0 {
			return err
		}
		if err := inParallel(ctx, discarded, func(ctx context.Context, object domain.TenantRef) error {
			err := a.bucket.Delete(ctx, object.ID)
			return errors.Join(err, a.archives.Swept(ctx, object.Tenant, object.ID, reasonOf(err)))
		}); err != nil {
			return err
		}
	}
}

// reasonOf words a failure to delete for an erasure's report. It is empty for none.
func reasonOf(err error) string {
	switch refusal, ok := errors.AsType[domain.ObjectError](err); {
	case ok:
		return refusal.Reason
	case err != nil:
		return "the archive is unavailable; see the chat role's log"
	default:
		return ""
	}
}
