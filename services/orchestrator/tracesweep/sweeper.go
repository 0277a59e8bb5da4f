// Package tracesweep deletes the traces of deleted chats, messages and users, and traces that are too old.
package tracesweep

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	// traceConsumer is the trace store's name in an erasure's report.
	traceConsumer = "langfuse"
	retentionJob  = "trace retention"

	removalsAtOnce = 100
	// forgetQuietAfter drops what is known of removals that another replica has confirmed.
	forgetQuietAfter = time.Hour
	// lateSpansAfter, in units of the store's lag, allows for a batch that waited out an outage or a backlog.
	lateSpansAfter = 60
)

// Sweeper deletes from one trace store.
type Sweeper struct {
	removals domain.IRemovalGateway
	store    domain.ITraceStoreGateway
	// note is what an erasure's report says of the store once it is done.
	note string

	// quietSince holds, for each open removal, when its traces were first seen to be gone.
	quietSince map[int64]time.Time
	// finished holds what finished removals selected, oldest first, until a last look for late spans.
	finished []domain.SpanSelection
}

// New returns a sweeper of the store.
func New(removals domain.IRemovalGateway, store domain.ITraceStoreGateway, note string) *Sweeper {
	return &Sweeper{removals: removals, store: store, note: note, quietSince: map[int64]time.Time{}}
}

// SweepRemoved works through the removals that are due. It must not run twice at once.
func (s *Sweeper) SweepRemoved(ctx context.Context) error {
	maps.DeleteFunc(s.quietSince, func(_ int64, since time.Time) bool { return time.Since(since) > forgetQuietAfter })
	claim := chat.RemovalClaim{Consumer: traceConsumer, Note: s.note, Limit: removalsAtOnce, Lease: max(s.store.Lag(), time.Second)}
	for {
		removals, err := s.removals.ClaimRemovals(ctx, claim)
		if err != nil {
			return err
		}
		if len(removals) == 0 {
			return s.purgeLateSpans(ctx)
		}
		settlement := chat.RemovalAck{Consumer: traceConsumer}
		var failure error
		if settlement.IDs, failure = s.purge(ctx, removals); failure != nil {
			settlement.Failure = "The traces could not be deleted yet. `threadkeep doctor` says why; it is tried again by itself."
			for _, removal := range removals {
				settlement.IDs = append(settlement.IDs, removal.ID)
				delete(s.quietSince, removal.ID)
			}
		}
		if len(settlement.IDs) > 0 {
			err = s.removals.SettleRemovals(ctx, settlement)
		}
		if err := errors.Join(failure, err); err != nil || len(removals) < removalsAtOnce {
			return err
		}
	}
}

// purgeLateSpans deletes the spans that arrived after their removal was reported as done.
func (s *Sweeper) purgeLateSpans(ctx context.Context) error {
	due := 0
	for due < min(len(s.finished), removalsAtOnce) && time.Since(s.finished[due].Before) >= lateSpansAfter*s.store.Lag() {
		due++
	}
	if due == 0 {
		return nil
	}
	_, err := s.store.Purge(ctx, s.finished[:due])
	if err == nil {
		s.finished = s.finished[due:]
	}
	return err
}

// purge returns the removals that are finished: those with no trace at two looks
// that are further apart than a span can be under way.
func (s *Sweeper) purge(ctx context.Context, removals []chat.Removal) (finished []int64, _ error) {
	var selections []domain.SpanSelection
	// Removal i has the selections from bounds[i] up to bounds[i+1].
	bounds := []int{0}
	for _, removal := range removals {
		selections = append(selections, spansOf(removal)...)
		bounds = append(bounds, len(selections))
	}
	looked := time.Now()
	found, err := s.store.Purge(ctx, selections)
	if err != nil {
		return nil, err
	}
	for i, removal := range removals {
		if slices.Contains(found[bounds[i]:bounds[i+1]], true) {
			delete(s.quietSince, removal.ID)
			continue
		}
		if s.quietSince[removal.ID].IsZero() {
			s.quietSince[removal.ID] = looked
		}
		if looked.Sub(s.quietSince[removal.ID]) >= s.store.Lag() {
			finished = append(finished, removal.ID)
			for _, selection := range selections[bounds[i]:bounds[i+1]] {
				// The bound spares a chat that is imported again under its old id.
				selection.Before = cmp.Or(selection.Before, looked)
				s.finished = append(s.finished, selection)
			}
			delete(s.quietSince, removal.ID)
		}
	}
	return finished, nil
}

// spansOf selects the spans that may hold what was removed.
func spansOf(removal chat.Removal) []domain.SpanSelection {
	inChat := domain.SpanSelection{Tenant: removal.Tenant, ChatID: removal.ChatID}
	switch removal.Kind {
	case chat.RemovedChat:
		return []domain.SpanSelection{inChat}
	case chat.RemovedMessage:
		// Every later prompt of the chat may have held the message.
		later, own := inChat, inChat
		later.From, later.Before = removal.StoredAt, removal.RemovedAt
		// A reply's own turn began before the reply was stored. Callers may set any
		// trace id, so it counts only within this chat.
		if own.TraceID = removal.TraceID; own.TraceID == "" {
			return []domain.SpanSelection{later}
		}
		return []domain.SpanSelection{later, own}
	case chat.RemovedOwner:
		// Its chats arrive as removals of their own; this finds tool calls from outside them.
		return []domain.SpanSelection{{Tenant: removal.Tenant, AgentID: removal.AgentID, UserID: removal.UserID, Before: removal.RemovedAt}}
	default:
		// Clearing memory keeps the chats, and so their traces.
		return nil
	}
}

// RetentionPeriod is how often traces are checked against a retention.
func RetentionPeriod(retention time.Duration) time.Duration {
	return min(max(retention/10, time.Second), time.Hour)
}

// Expire deletes the traces older than retention, on one replica once a period.
func (s *Sweeper) Expire(ctx context.Context, retention time.Duration) error {
	lease := chat.JobLease{Name: retentionJob, Holder: rand.Text(), TTL: RetentionPeriod(retention)}
	if held, err := s.removals.AcquireJob(ctx, lease); err != nil || !held {
		return err
	}
	_, err := s.store.Purge(ctx, []domain.SpanSelection{{Before: time.Now().Add(-retention)}})
	if err != nil {
		releaseErr := s.removals.ReleaseJob(ctx, lease)
		return errors.Join(err, releaseErr)
	}
	return nil
}
