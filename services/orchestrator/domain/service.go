package domain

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
)

const (
	// stopGrace is how long turns may go on once the process is told to stop.
	stopGrace = 3 * time.Second
	// cancelWait is how long a cancel waits to see its turn end.
	cancelWait = 5 * time.Second
)

// Limits bound each turn.
type Limits struct {
	// MaxHistory is how many messages a prompt holds before older ones are summarised.
	MaxHistory    int
	MemoryTokens  int
	MaxToolRounds int
	// MaxOpenTurns is per tenant.
	MaxOpenTurns int
	TurnTimeout  time.Duration
}

// keptMessages is how many messages a summary leaves verbatim. Compacting by
// halves changes the prompt's prefix every few turns instead of in each.
func (l Limits) keptMessages() int { return (l.MaxHistory + 1) / 2 }

// Parts is what a [Service] and its [Jobs] are made of.
type Parts struct {
	Chats    IChatGateway
	Recaller IRecallGateway
	Outside  IOutsideToolGateway
	Traces   ITraceGateway
	Metrics  IMetricsGateway
	Models   *Models
	Toolbox  *Toolbox
	Queue    IJobGateway
	Limits   Limits
	Log      *slog.Logger
}

// Service runs turns.
type Service struct {
	chats    IChatGateway
	recaller IRecallGateway
	outside  IOutsideToolGateway
	traces   ITraceGateway
	metrics  IMetricsGateway
	models   *Models
	toolbox  *Toolbox
	queue    IJobGateway
	limits   Limits
	log      *slog.Logger
	crew     *crew
}

// NewService returns a Service. Call [Service.Stop] before the process ends.
func NewService(p Parts) *Service {
	return &Service{
		chats: p.Chats, recaller: p.Recaller, outside: p.Outside, traces: p.Traces, metrics: p.Metrics,
		models: p.Models, toolbox: p.Toolbox, queue: p.Queue, limits: p.Limits, log: p.Log,
		crew: newCrew(p.Limits.MaxOpenTurns, ErrTooManyTurns),
	}
}

// Start stores the user's message and begins to answer it. The turn outlives ctx.
func (s *Service) Start(ctx context.Context, caller access.Caller, in TurnInput) (*Turn, error) {
	run, err := s.plan(caller, in)
	if err != nil {
		return nil, err
	}
	ctx, shift, err := s.crew.admit(ctx, caller)
	if err != nil {
		return nil, err
	}
	if err := run.open(ctx); err != nil {
		shift.end()
		return nil, err
	}
	run.turn = &Turn{
		ChatID: run.chat.ID, UserMessageID: run.asked.ID,
		cancel: shift.cancel, news: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		defer close(run.turn.done)
		defer shift.end()
		run.turn.result, run.turn.err = run.finish(ctx)
	}()
	return run.turn, nil
}

// plan makes every check that needs no store, so that bad input stores nothing.
func (s *Service) plan(caller access.Caller, in TurnInput) (*turnRun, error) {
	if caller.Restricted() && (in.System != "" || in.Model != "" || len(in.MCPServers) > 0) {
		return nil, access.ErrForbidden.Saying("This key may not set system, model or mcpServers. Mint it as trusted to do so.")
	}
	if err := in.validate(caller); err != nil {
		return nil, err
	}
	chain, err := s.models.catalog.turnChain(in.Model)
	if err != nil {
		return nil, err
	}
	run := &turnRun{Service: s, caller: caller, store: access.TenantCaller(caller.Tenant), in: in, chain: chain, tools: s.toolbox}
	run.asked.Draft = chat.Draft{Role: chat.RoleUser, Content: in.Message, ExternalID: in.ExternalID, TraceID: NewTraceID()}
	if _, err := (promptParts{system: in.System, asked: run.asked}).fit(chain[0], 0); err != nil {
		tooLong := *apperr.From(err)
		tooLong.Field = "message"
		return nil, &tooLong
	}
	return run, nil
}

func (in TurnInput) validate(caller access.Caller) error {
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
	before, err := s.chats.GetChat(ctx, caller, ref)
	if err != nil || before.ActiveTurn == nil {
		return false, err
	}
	if running, err := s.chats.CancelTurn(ctx, caller, ref); err != nil || !running {
		return false, err
	}
	for deadline := time.Now().Add(cancelWait); time.Now().Before(deadline) && wait.For(ctx, pollEvery) == nil; {
		now, err := s.chats.GetChat(ctx, caller, ref)
		if errors.Is(err, chat.ErrChatNotFound) || err == nil && (now.ActiveTurn == nil || !now.ActiveTurn.StartedAt.Equal(before.ActiveTurn.StartedAt)) {
			break
		}
	}
	return true, nil
}

// Stop refuses new turns, and interrupts those that do not end within moments.
func (s *Service) Stop(ctx context.Context) error { return s.crew.stop(ctx, stopGrace) }
