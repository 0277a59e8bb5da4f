// Package jobs runs the compactions, extractions and consolidations that the chat
// store has queued, one at a time in each chat across all replicas. It also writes the summaries.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/extraction"
	"github.com/threadkeep/threadkeep/services/orchestrator/lease"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/taskgroup"
	"github.com/threadkeep/threadkeep/services/orchestrator/usage"
)

const (
	// maxRunningJobs is per replica, and maxTenantJobs keeps one tenant's backlog from taking them all.
	maxRunningJobs = 8
	maxTenantJobs  = maxRunningJobs / 2
	// yieldAfter is how long a consolidation works on one chat before it lets other jobs run.
	yieldAfter = 2 * time.Minute
	jobTimeout = 30 * time.Minute
)

var (
	// Nobody waits for an extraction or a compaction, so they outlast an outage of a day.
	backgroundRetries = []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 3 * time.Hour, 24 * time.Hour}
	// A consolidation tells its caller of the failure instead.
	consolidationRetries = []time.Duration{time.Second, 3 * time.Second}
)

// Deps is what a [Runner] needs.
type Deps struct {
	Agents         domain.IAgentGateway
	Chats          domain.IChatGateway
	Messages       domain.IMessageGateway
	Leases         domain.ILeaseGateway
	Queue          domain.IJobGateway
	Consolidations domain.IConsolidationGateway
	Traces         domain.ITraceGateway
	Metrics        domain.IMetricsGateway
	Meters         *usage.Meters
	Models         *llm.Models
	// Extractor is nil where facts are not set up.
	Extractor *extraction.Extractor
	Limits    domain.Limits
	Log       *slog.Logger
}

// Runner runs this replica's share of the jobs.
type Runner struct {
	deps  Deps
	tasks *taskgroup.Group

	mu sync.Mutex
	// running has the tenant of each running job.
	running []access.Tenant
}

// NewRunner returns a runner. Call [Runner.Stop] before the process ends.
func NewRunner(deps Deps) *Runner {
	return &Runner{deps: deps, tasks: taskgroup.New(maxRunningJobs, apperr.ErrUnavailable)}
}

// Consolidate has chats read to their end in the background. One chat that is named is also summarised.
func (j *Runner) Consolidate(ctx context.Context, caller access.Caller, in chat.NewConsolidation) (chat.Consolidation, error) {
	owner := access.Owner{AgentID: cmp.Or(caller.AgentID, in.AgentID)}
	setup, err := j.deps.Agents.Setup(ctx, caller, agent.SetupQuery{ChatID: in.ChatID, Owner: owner})
	if err == nil {
		_, err = j.deps.Models.Chain(setup.Definition.Memory.Model)
	}
	if err != nil {
		return chat.Consolidation{}, err
	}
	return j.deps.Consolidations.Consolidate(ctx, caller, in)
}

// Consolidation returns a consolidation's progress.
func (j *Runner) Consolidation(ctx context.Context, caller access.Caller, id string) (chat.Consolidation, error) {
	return j.deps.Consolidations.GetConsolidation(ctx, caller, chat.ConsolidationRef{ID: id})
}

// StartDue starts the jobs that are due, while there is room for them. It must not run twice at once.
func (j *Runner) StartDue(ctx context.Context) error {
	claim := chat.JobClaim{PerTenant: maxTenantJobs, Lease: lease.TTL}
	if extractor := j.deps.Extractor; extractor != nil {
		// Even where the settings turn extraction off, an agent's record may turn it on.
		claim.Extracting, claim.Turns, claim.Pause = j.deps.Models.HasProvider(), extractor.Schedule.Turns, extractor.Schedule.Pause
	}
	for {
		j.mu.Lock()
		claim.Running = slices.Clone(j.running)
		j.mu.Unlock()
		if len(claim.Running) >= maxRunningJobs {
			return nil
		}
		due, err := j.deps.Queue.ClaimJob(ctx, claim)
		if err != nil || len(due) == 0 {
			return err
		}
		if err := j.start(ctx, due[0]); err != nil && !errors.Is(err, chat.ErrChatNotFound) {
			return err
		}
	}
}

// Stop cancels the running jobs, which stay in the queue, and waits for them to end.
func (j *Runner) Stop(ctx context.Context) error { return j.tasks.Stop(ctx, 0) }

// start leaves a job that it cannot run to be claimed again.
func (j *Runner) start(ctx context.Context, job chat.Job) error {
	chatLease := lease.New(j.deps.Leases, job.Tenant, chat.ChatLease{ChatID: job.ChatID, Purpose: chat.PurposeJob})
	if state, err := chatLease.Acquire(ctx); err != nil || !state.Held {
		return err
	}
	working, task, err := j.tasks.Admit(ctx, access.TenantCaller(job.Tenant))
	if err != nil {
		chatLease.Release(ctx)
		return err
	}
	j.mu.Lock()
	j.running = append(j.running, job.Tenant)
	j.mu.Unlock()
	go func() {
		defer task.End()
		release := chatLease.Keep(working, task.Cancel)
		run := &jobRun{Deps: j.deps, job: job, caller: access.TenantCaller(job.Tenant), yieldAt: time.Now().Add(yieldAfter)}
		outcome := run.recordResult(working, run.work(working))
		release()
		j.deps.Metrics.JobEnded(string(job.Kind), outcome)

		j.mu.Lock()
		defer j.mu.Unlock()
		at := slices.Index(j.running, job.Tenant)
		j.running = slices.Delete(j.running, at, at+1)
	}()
	return nil
}

// jobRun is one run of a job. Several requests may have become this one job,
// so it works out from the stores what is left to do.
type jobRun struct {
	Deps

	job    chat.Job
	caller access.Caller
	chat   chat.Chat
	// memory is from the record of the chat's agent.
	memory agent.Memory
	span   domain.ISpan

	yieldAt time.Time
	// unfinished is set when the run has stopped to let other jobs run.
	unfinished       bool
	facts, summaries int
}

// shouldYield is asked after each step that made progress, and reports whether to stop there for now.
func (r *jobRun) shouldYield() bool {
	r.unfinished = r.job.Kind == chat.JobConsolidation && time.Now().After(r.yieldAt)
	return r.unfinished
}

func (r *jobRun) work(ctx context.Context) (err error) {
	if r.chat, err = r.Chats.GetChat(ctx, r.caller, chat.ChatRef{ChatID: r.job.ChatID}); err != nil {
		return err
	}
	setup, err := r.Agents.Setup(ctx, r.caller, agent.SetupQuery{Owner: r.chat.Owner()})
	if r.memory = setup.Definition.Memory; err != nil || r.job.Kind == chat.JobExtraction && !r.Extractor.Enabled(r.memory) {
		return err
	}
	trace := domain.Trace{ID: domain.NewTraceID(), Tenant: r.job.Tenant, Owner: r.chat.Owner(), ChatID: r.chat.ID}
	ctx, meter := r.Meters.Open(ctx, trace)
	defer meter.Wait()
	r.span = r.Traces.Start(trace, domain.SpanStart{Kind: domain.SpanJob, Name: string(r.job.Kind)})
	defer func() { r.span.End(domain.SpanResultOf(ctx, "", err)) }()
	defer apperr.Recover(&err)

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

// recordResult records how the run ended. If that fails, the job runs again and finds its work done.
func (r *jobRun) recordResult(ctx context.Context, err error) domain.Outcome {
	result, outcome := chat.JobResult{Job: r.job, Again: r.unfinished, Facts: r.facts, Summaries: r.summaries}, domain.OutcomeOf(err)
	retries := backgroundRetries
	if r.job.Kind == chat.JobConsolidation {
		retries = consolidationRetries
	}
	switch {
	case err == nil, r.unfinished:
	case ctx.Err() != nil, errors.Is(err, chat.ErrChatNotFound):
		result.Again, outcome = true, domain.OutcomeCancelled
	default:
		r.Log.WarnContext(ctx, "model job failed", "job", r.job.Kind, "chat", r.job.ChatID, "error", err)
		result.Failure = apperr.From(err).Message
		if r.job.Attempts < len(retries) && !llm.UnusableAnswer(err) {
			result.Again, result.After = true, retries[r.job.Attempts]
		} else if errors.Is(err, extraction.ErrReadAgain) {
			result.Again, result.After = true, retries[0]
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease.TTL/2)
	defer cancel()
	if err := r.Queue.SettleJob(ctx, result); err != nil {
		r.Log.WarnContext(ctx, "a model job will run again, since its end could not be stored", "chat", r.job.ChatID, "error", err)
	}
	return outcome
}

func (r *jobRun) extract(ctx context.Context) error {
	if r.Extractor == nil {
		return nil
	}
	stored, err := r.Extractor.Extract(ctx, extraction.Input{Job: r.job, Chat: r.chat, Agent: r.memory, Span: r.span, ShouldYield: r.shouldYield})
	r.facts += stored
	return err
}
