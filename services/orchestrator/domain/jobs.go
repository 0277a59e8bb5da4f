package domain

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// maxRunningJobs is per replica, and maxTenantJobs keeps one tenant's backlog from taking them all.
	maxRunningJobs = 8
	maxTenantJobs  = maxRunningJobs / 2
	// jobSlice is how long a consolidation works on one chat before other jobs get a turn.
	jobSlice   = 2 * time.Minute
	jobTimeout = 30 * time.Minute
)

var (
	// Nobody waits for an extraction or a compaction, so they outlast an outage of a day.
	backgroundRetries = []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 3 * time.Hour, 24 * time.Hour}
	// A consolidation tells its caller of the failure instead.
	consolidationRetries = []time.Duration{time.Second, 3 * time.Second}
)

// IJobGateway is the chat store's queue of jobs.
type IJobGateway interface {
	Consolidate(ctx context.Context, caller access.Caller, in chat.NewConsolidation) (chat.Consolidation, error)
	GetConsolidation(ctx context.Context, caller access.Caller, in chat.ConsolidationRef) (chat.Consolidation, error)
	QueueCompaction(ctx context.Context, caller access.Caller, in chat.Compaction) error
	ClaimJob(ctx context.Context, in chat.JobClaim) ([]chat.Job, error)
	SettleJob(ctx context.Context, in chat.JobResult) error
	NextUnread(ctx context.Context, caller access.Caller, in chat.UnreadRange) (chat.UnreadRange, error)
	SetUnread(ctx context.Context, caller access.Caller, in chat.UnreadRange) error
}

// Jobs runs the stored extractions, compactions and consolidations, one at a time in each chat across all replicas.
type Jobs struct {
	parts Parts
	// extractor is nil where facts are not set up.
	extractor *Extractor
	crew      *crew

	mu sync.Mutex
	// running has the tenant of each running job.
	running []access.Tenant
}

// NewJobs returns a runner. Call [Jobs.Stop] before the process ends.
func NewJobs(parts Parts, extractor *Extractor) *Jobs {
	return &Jobs{parts: parts, extractor: extractor, crew: newCrew(maxRunningJobs, apperr.ErrUnavailable)}
}

// Consolidate has chats read to their end in the background. One chat that is named is also summarised.
func (j *Jobs) Consolidate(ctx context.Context, caller access.Caller, in chat.NewConsolidation) (chat.Consolidation, error) {
	if _, err := j.parts.Models.Default(); err != nil {
		return chat.Consolidation{}, err
	}
	return j.parts.Queue.Consolidate(ctx, caller, in)
}

// Consolidation returns a consolidation's progress.
func (j *Jobs) Consolidation(ctx context.Context, caller access.Caller, id string) (chat.Consolidation, error) {
	return j.parts.Queue.GetConsolidation(ctx, caller, chat.ConsolidationRef{ID: id})
}

// StartDue starts the jobs that are due, while there is room for them. It must not run twice at once.
func (j *Jobs) StartDue(ctx context.Context) error {
	claim := chat.JobClaim{PerTenant: maxTenantJobs, Lease: leaseTTL}
	if j.extractor != nil {
		claim.Extracting, claim.Turns, claim.Pause = j.extractor.enabled(), j.extractor.pace.Turns, j.extractor.pace.Pause
	}
	for {
		j.mu.Lock()
		claim.Running = slices.Clone(j.running)
		j.mu.Unlock()
		if len(claim.Running) >= maxRunningJobs {
			return nil
		}
		due, err := j.parts.Queue.ClaimJob(ctx, claim)
		if err != nil || len(due) == 0 {
			return err
		}
		if err := j.start(ctx, due[0]); err != nil && !errors.Is(err, chat.ErrChatNotFound) {
			return err
		}
	}
}

// Stop cancels the running jobs, which stay in the queue, and waits for them to end.
func (j *Jobs) Stop(ctx context.Context) error { return j.crew.stop(ctx, 0) }

// start leaves a job that it cannot run to be claimed again.
func (j *Jobs) start(ctx context.Context, job chat.Job) error {
	lease := newLease(j.parts.Chats, job.Tenant, job.ChatID, chat.PurposeJob, "")
	if state, err := lease.acquire(ctx); err != nil || !state.Held {
		return err
	}
	working, shift, err := j.crew.admit(ctx, access.TenantCaller(job.Tenant))
	if err != nil {
		lease.release(ctx)
		return err
	}
	j.mu.Lock()
	j.running = append(j.running, job.Tenant)
	j.mu.Unlock()
	go func() {
		defer shift.end()
		release := lease.keep(working, shift.cancel)
		run := &jobRun{Jobs: j, job: job, caller: access.TenantCaller(job.Tenant), sliceEnd: time.Now().Add(jobSlice)}
		outcome := run.settle(working, run.work(working))
		release()
		j.parts.Metrics.JobEnded(string(job.Kind), outcome)

		j.mu.Lock()
		defer j.mu.Unlock()
		at := slices.Index(j.running, job.Tenant)
		j.running = slices.Delete(j.running, at, at+1)
	}()
	return nil
}

// jobRun is one run of a job. It works out from the stores what is left to do, since requests are merged.
type jobRun struct {
	*Jobs

	job    chat.Job
	caller access.Caller
	chat   chat.Chat
	span   ISpan

	sliceEnd time.Time
	// unfinished is set when the run has stopped to give other jobs a turn.
	unfinished       bool
	facts, summaries int
}

// yields is asked after each step that made progress, and reports whether to stop there for now.
func (r *jobRun) yields() bool {
	r.unfinished = r.job.Kind == chat.JobConsolidation && time.Now().After(r.sliceEnd)
	return r.unfinished
}

func (r *jobRun) work(ctx context.Context) (err error) {
	if r.chat, err = r.parts.Chats.GetChat(ctx, r.caller, chat.ChatRef{ChatID: r.job.ChatID}); err != nil {
		return err
	}
	trace := Trace{ID: NewTraceID(), Tenant: r.job.Tenant, Owner: r.chat.Owner(), ChatID: r.chat.ID}
	r.span = r.parts.Traces.Start(trace, SpanStart{Kind: SpanJob, Name: string(r.job.Kind)})
	defer func() { r.span.End(ended(ctx, "", err)) }()
	defer recoverInto(&err)

	limited, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	switch {
	case r.job.Kind == chat.JobCompaction:
		return r.compact(limited)
	case r.job.Kind == chat.JobExtraction, r.job.Bulk:
		return r.extract(limited)
	default:
		return r.consolidate(limited)
	}
}

// settle records how the run ended. If that fails, the job runs again and finds its work done.
func (r *jobRun) settle(ctx context.Context, err error) Outcome {
	result, outcome := chat.JobResult{Job: r.job, Again: r.unfinished, Facts: r.facts, Summaries: r.summaries}, outcomeOf(err)
	retries := backgroundRetries
	if r.job.Kind == chat.JobConsolidation {
		retries = consolidationRetries
	}
	switch {
	case err == nil, r.unfinished:
	case ctx.Err() != nil, errors.Is(err, chat.ErrChatNotFound):
		result.Again, outcome = true, OutcomeCancelled
	default:
		r.parts.Log.WarnContext(ctx, "model job failed", "job", r.job.Kind, "chat", r.job.ChatID, "error", err)
		result.Failure = apperr.From(err).Message
		if r.job.Attempts < len(retries) && !unusableAnswer(err) {
			result.Again, result.After = true, retries[r.job.Attempts]
		} else if errors.Is(err, errReadAgain) {
			result.Again, result.After = true, retries[0]
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTTL/2)
	defer cancel()
	if err := r.parts.Queue.SettleJob(ctx, result); err != nil {
		r.parts.Log.WarnContext(ctx, "a model job will run again, since its end could not be stored", "chat", r.job.ChatID, "error", err)
	}
	return outcome
}

// unusableAnswer reports whether the same request would only be paid for again, with the same result.
func unusableAnswer(err error) bool {
	return slices.ContainsFunc([]error{errUnusableAnswer, errOutputLimit, errDeclined, ErrModelRunaway, ErrContextOverflow},
		func(kind error) bool { return errors.Is(err, kind) })
}

// newestWithin returns the seq after which a chat's newest messages number at most count
// and cost at most budget, or are just one. It looks only above after and up to through.
func (r *jobRun) newestWithin(ctx context.Context, after, through int64, count, budget int, cost func(chat.Message) int) (int64, error) {
	query := chat.MessageQuery{ChatID: r.chat.ID, AfterSeq: after, BeforeSeq: through + 1, Limit: historyPage}
	for taken := 0; ; {
		page, err := r.parts.Chats.ListMessages(ctx, r.caller, query)
		if err != nil {
			return 0, err
		}
		for _, m := range page.Messages {
			if budget -= cost(m); taken == count || taken > 0 && budget < 0 {
				return m.Seq, nil
			}
			taken, query.BeforeSeq = taken+1, m.Seq
		}
		if !page.More {
			return after, nil
		}
	}
}

// ended is the result of a span whose work ran under ctx.
func ended(ctx context.Context, output string, err error) SpanResult {
	if err != nil && errors.Is(context.Cause(ctx), errCancelled) {
		return SpanResult{Output: output, Cancelled: true}
	}
	return SpanResult{Output: output, Err: err}
}
