package domain

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// purposeJob is one lease for all of a chat's jobs, so that they never overlap.
	purposeJob = "job"
	// maxWaitingJobs is per tenant, and maxRunningJobs per replica.
	maxWaitingJobs = 1000
	maxRunningJobs = 8
	// maxTenantJobs keeps one tenant's backlog from taking every slot.
	maxTenantJobs = maxRunningJobs / 2
	jobTimeout    = 10 * time.Minute
)

// IChatObserver does background work on chats, such as extracting facts.
type IChatObserver interface {
	// AfterTurn is told of each turn that stored a complete reply. It must not block.
	AfterTurn(turn FinishedTurn)
	// Consolidate catches up with a chat now. It runs inside a job: before
	// history is compacted, and on request. Its failure does not stop the summary.
	Consolidate(ctx context.Context, span ISpan, tenant access.Tenant, of chat.Chat) error
}

// FinishedTurn is a stored exchange.
type FinishedTurn struct {
	Tenant      access.Tenant
	Chat        chat.Chat
	UserMessage chat.Message
	Reply       chat.Message
}

// Job is background work on one chat. It must work out from the stores what is
// left to do, because repeats are merged and a restart forgets waiting jobs.
type Job struct {
	// Name labels the job in traces and metrics, and so must be a constant.
	Name   string
	Tenant access.Tenant
	Chat   chat.Chat
	// Run's context ends if the chat is deleted or erased, or the process stops.
	Run func(ctx context.Context, span ISpan) error
}

type jobKey struct{ name, chatID string }

// slots bounds how many jobs run at once.
type slots chan struct{}

func (s slots) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s slots) free() { <-s }

// Jobs runs traced jobs, one at a time in each chat across all replicas.
type Jobs struct {
	chats   IChatGateway
	traces  ITraceGateway
	metrics IMetricsGateway
	log     *slog.Logger
	crew    *crew
	slots   slots

	mu      sync.Mutex
	waiting map[jobKey]bool
	shares  map[access.Tenant]slots
}

// NewJobs returns a runner. Call [Jobs.Stop] before the process ends.
func NewJobs(chats IChatGateway, traces ITraceGateway, metrics IMetricsGateway, log *slog.Logger) *Jobs {
	return &Jobs{
		chats: chats, traces: traces, metrics: metrics, log: log,
		crew:    newCrew(maxWaitingJobs, ErrTooManyJobs),
		slots:   make(slots, maxRunningJobs),
		shares:  map[access.Tenant]slots{},
		waiting: map[jobKey]bool{},
	}
}

// Submit queues a job without blocking, unless one of its name is already
// waiting for that chat. A refusal is counted in the metrics.
func (j *Jobs) Submit(job Job) error {
	key := jobKey{job.Name, job.Chat.ID}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.waiting[key] {
		return nil
	}
	ctx, shift, err := j.crew.admit(context.Background(), job.Tenant)
	if err != nil {
		j.metrics.JobEnded(job.Name, OutcomeDropped)
		return err
	}
	j.waiting[key] = true
	if j.shares[job.Tenant] == nil {
		j.shares[job.Tenant] = make(slots, maxTenantJobs)
	}
	share := j.shares[job.Tenant]
	go func() {
		defer shift.end()
		j.report(ctx, job, j.work(ctx, shift, share, job))
	}()
	return nil
}

// Stop cancels all jobs and waits for them to end.
func (j *Jobs) Stop(ctx context.Context) error { return j.crew.stop(ctx, 0) }

func (j *Jobs) work(ctx context.Context, shift shift, share slots, job Job) (err error) {
	lease := newLease(j.chats, job.Tenant, job.Chat.ID, purposeJob, "")
	err = j.await(ctx, share, lease)
	j.mu.Lock()
	delete(j.waiting, jobKey{job.Name, job.Chat.ID})
	j.mu.Unlock()
	if err != nil {
		return err
	}
	defer share.free()
	defer j.slots.free()
	defer lease.keep(ctx, shift.cancel)()

	trace := Trace{ID: NewTraceID(), Tenant: job.Tenant, Owner: job.Chat.Owner(), ChatID: job.Chat.ID}
	span := j.traces.Start(trace, SpanStart{Kind: SpanJob, Name: job.Name})
	defer func() { span.End(ended(ctx, "", err)) }()
	defer recoverInto(&err)

	limited, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	return job.Run(limited, span)
}

// await returns holding one of the tenant's slots, one of the replica's, and the lease.
func (j *Jobs) await(ctx context.Context, share slots, lease lease) error {
	for {
		if err := share.take(ctx); err != nil {
			return err
		}
		if err := j.slots.take(ctx); err != nil {
			share.free()
			return err
		}
		state, err := lease.acquire(ctx)
		if err == nil && state.Held {
			return nil
		}
		j.slots.free()
		share.free()
		if err != nil {
			return err
		}
		if err := pause(ctx, renewEvery); err != nil {
			return err
		}
	}
}

func (j *Jobs) report(ctx context.Context, job Job, err error) {
	outcome := outcomeOf(err)
	switch {
	case err == nil:
	case ctx.Err() != nil, errors.Is(err, chat.ErrChatNotFound):
		outcome = OutcomeCancelled
	default:
		j.log.WarnContext(ctx, "model job failed", "job", job.Name, "chat", job.Chat.ID, "error", err)
	}
	j.metrics.JobEnded(job.Name, outcome)
}

// ended is the result of a span whose work ran under ctx.
func ended(ctx context.Context, output string, err error) SpanResult {
	if err != nil && errors.Is(context.Cause(ctx), errCancelled) {
		return SpanResult{Output: output, Cancelled: true}
	}
	return SpanResult{Output: output, Err: err}
}
