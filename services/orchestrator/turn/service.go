// Package turn answers a user's message in a chat. It takes the chat's lease, stores the
// message, builds the prompt, runs the loop, and stores the reply once, however often the request is retried.
package turn

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
	"github.com/threadkeep/threadkeep/services/orchestrator/taskgroup"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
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
	Chats    domain.IChatGateway
	Messages domain.IMessageGateway
	Leases   domain.ILeaseGateway
	Queue    domain.IJobGateway
	Recaller domain.IRecallGateway
	Outside  domain.IOutsideToolGateway
	Traces   domain.ITraceGateway
	Metrics  domain.IMetricsGateway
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
	r, err := s.plan(caller, in)
	if err != nil {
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
		ChatID: r.chat.ID, UserMessageID: r.asked.ID,
		cancel: task.Cancel, updated: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		defer close(r.turn.done)
		defer task.End()
		r.turn.result, r.turn.err = r.finish(ctx)
	}()
	return r.turn, nil
}

// plan makes every check that needs no store, so that bad input stores nothing.
func (s *Service) plan(caller access.Caller, in domain.TurnInput) (*run, error) {
	if caller.Restricted() && (in.System != "" || in.Model != "" || len(in.MCPServers) > 0) {
		return nil, access.ErrForbidden.Saying("This key may not set system, model or mcpServers. Mint it as trusted to do so.")
	}
	if err := validate(caller, in); err != nil {
		return nil, err
	}
	chain, err := s.deps.Models.TurnChain(in.Model)
	if err != nil {
		return nil, err
	}
	r := &run{Deps: s.deps, caller: caller, tenantCaller: access.TenantCaller(caller.Tenant), in: in, chain: chain, toolbox: s.deps.Toolbox}
	r.asked.Draft = chat.Draft{Role: chat.RoleUser, Content: in.Message, ExternalID: in.ExternalID, TraceID: domain.NewTraceID()}
	if _, err := (prompt.Sources{System: in.System, Asked: r.asked}).Fit(chain[0], 0); err != nil {
		tooLong := *apperr.From(err)
		tooLong.Field = "message"
		return nil, &tooLong
	}
	return r, nil
}

func validate(caller access.Caller, in domain.TurnInput) error {
	if _, err := caller.Filter(in.AgentID, in.UserID); err != nil {
		return err
	}
	if in.ChatID == "" {
		if _, err := caller.Owner(in.AgentID, in.UserID); err != nil {
			return err
		}
	}
	switch {
	case strings.TrimSpace(in.Message.Text) == "" && len(in.Message.Attachments) == 0:
		return apperr.Field("message", "must hold text or an attachment")
	case utf8.RuneCountInString(in.ExternalID) > chat.MaxIDChars:
		return apperr.Field("externalId", "must be at most %d characters", chat.MaxIDChars)
	case utf8.RuneCountInString(in.Model) > chat.MaxIDChars:
		return apperr.Field("model", "must be at most %d characters", chat.MaxIDChars)
	}
	return in.Message.Validate("message")
}

// Cancel stops a chat's turn, on whichever replica it runs, and reports whether
// there was one. It waits briefly for the chat to be free for the next turn.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, chatID string) (bool, error) {
	ref := chat.ChatRef{ChatID: chatID}
	before, err := s.deps.Chats.GetChat(ctx, caller, ref)
	if err != nil || before.ActiveTurn == nil {
		return false, err
	}
	if running, err := s.deps.Leases.CancelTurn(ctx, caller, ref); err != nil || !running {
		return false, err
	}
	for deadline := time.Now().Add(cancelWait); time.Now().Before(deadline) && wait.For(ctx, pollEvery) == nil; {
		now, err := s.deps.Chats.GetChat(ctx, caller, ref)
		if errors.Is(err, chat.ErrChatNotFound) || err == nil && (now.ActiveTurn == nil || !now.ActiveTurn.StartedAt.Equal(before.ActiveTurn.StartedAt)) {
			break
		}
	}
	return true, nil
}

// Stop refuses new turns, and interrupts those that do not end within moments.
func (s *Service) Stop(ctx context.Context) error { return s.tasks.Stop(ctx, stopGrace) }
