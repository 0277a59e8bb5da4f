// Package turn answers a user's message in a chat. It takes the chat's lease, stores the
// message, builds the prompt, runs the loop, and stores the reply once, however often the request is retried.
package turn

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/taskgroup"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
	"github.com/threadkeep/threadkeep/services/orchestrator/usage"
)

const (
	// stopGrace is how long turns may go on once the process is told to stop.
	stopGrace = 3 * time.Second
	// cancelWait is how long a cancel waits to see its turn end.
	cancelWait = 5 * time.Second
	// pollEvery paces waiting for another request's lease.
	pollEvery = 100 * time.Millisecond
)

// Deps is what a [Service] needs.
type Deps struct {
	Agents   domain.IAgentGateway
	Pauses   domain.IPauseGateway
	Chats    domain.IChatGateway
	Messages domain.IMessageGateway
	Files    domain.IFileGateway
	Leases   domain.ILeaseGateway
	Steps    domain.IStepGateway
	Queue    domain.IJobGateway
	Pins     domain.IPinGateway
	Recaller domain.IRecallGateway
	Outside  domain.IOutsideToolGateway
	Traces   domain.ITraceGateway
	Metrics  domain.IMetricsGateway
	Meters   *usage.Meters
	Models   *llm.Models
	Toolbox  *tools.Toolbox
	Limits   domain.Limits
	Log      *slog.Logger
}

// Service runs turns.
type Service struct {
	deps  Deps
	tasks *taskgroup.Group
}

// NewService returns a Service. Call [Service.Stop] before the process ends.
func NewService(deps Deps) *Service {
	return &Service{deps: deps, tasks: taskgroup.New(deps.Limits.MaxOpenTurns, domain.ErrTooManyTurns)}
}

// Start stores the user's message and begins to answer it. The turn outlives ctx.
func (s *Service) Start(ctx context.Context, caller access.Caller, in domain.TurnInput) (*Turn, error) {
	if err := validate(caller, &in); err != nil {
		return nil, err
	}
	r := &run{Deps: s.deps, caller: caller, tenantCaller: access.TenantCaller(caller.Tenant), in: in}
	r.asked.Draft = chat.Draft{
		Role: chat.RoleUser, Name: in.Name, Content: in.Message, Metadata: in.Metadata,
		ExternalID: in.ExternalID, ParentSeq: in.ParentSeq, CreatedAt: in.Now, TraceID: domain.NewTraceID(),
	}
	// This derives the text of a message that has only parts.
	if err := r.asked.Normalize(""); err != nil {
		return nil, err
	}
	ctx, task, err := s.tasks.Admit(ctx, caller)
	if err != nil {
		return nil, err
	}
	if err := r.open(ctx); err != nil {
		task.End()
		return nil, err
	}
	r.turn = &Turn{
		ChatID: r.chat.ID, UserMessageID: r.question().ID,
		cancel: task.Cancel, updated: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		defer close(r.turn.done)
		defer task.End()
		r.turn.result, r.turn.err = r.finish(ctx)
	}()
	return r.turn, nil
}

// Cancel stops a chat's turn, on whichever replica it runs, and reports whether
// there was one. It waits briefly for the chat to be free for the next turn.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, chatID string) (bool, error) {
	ref := chat.ChatRef{ChatID: chatID}
	cancelled, err := s.deps.Leases.CancelTurn(ctx, caller, ref)
	if err != nil || cancelled == nil {
		return false, err
	}
	for deadline := time.Now().Add(cancelWait); time.Now().Before(deadline) && wait.For(ctx, pollEvery) == nil; {
		now, err := s.deps.Chats.GetChat(ctx, caller, ref)
		if errors.Is(err, chat.ErrChatNotFound) || err == nil && (now.ActiveTurn == nil || !now.ActiveTurn.StartedAt.Equal(cancelled.StartedAt)) {
			break
		}
	}
	return true, nil
}

// Stop refuses new turns, and interrupts those that do not end within moments.
func (s *Service) Stop(ctx context.Context) error { return s.tasks.Stop(ctx, stopGrace) }
