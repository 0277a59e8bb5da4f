package domain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/wait"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// openTimeout bounds the steps before a turn's first event.
const openTimeout = 30 * time.Second

// turnRun is one request's part in a turn. It either answers the message, or,
// as a retry, waits for the request that does.
type turnRun struct {
	*Service

	caller access.Caller
	// store reads and writes the chat once the caller's reach has been checked.
	// Unlike a bound caller, it sees trace ids.
	store access.Caller
	in    TurnInput
	chain []Profile
	tools *Toolbox

	chat  chat.Chat
	asked chat.Message
	lease lease
	held  bool
	// earlier is how the message was last answered before this request, if ever.
	earlier  outcome
	degraded []string
	turn     *Turn
}

// open finds the chat, tries to make it ours, and stores the user's message.
func (r *turnRun) open(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if err := r.addOutsideTools(ctx); err != nil {
		return err
	}
	if r.chat, err = r.findChat(ctx); err != nil {
		return err
	}
	r.lease = newLease(r.chats, r.caller.Tenant, r.chat.ID, chat.PurposeTurn, r.in.ExternalID)
	r.lease.terms.TraceID = r.asked.TraceID
	state, err := r.lease.acquire(ctx)
	if err != nil {
		return err
	}
	r.held = state.Held
	sameTurn := r.in.ExternalID != "" && state.ExternalID == r.in.ExternalID
	if !r.held && !sameTurn {
		return r.openFinished(ctx)
	}
	if err = r.storeQuestion(ctx); err != nil && r.held {
		r.lease.release(ctx)
	}
	return err
}

func (r *turnRun) addOutsideTools(ctx context.Context) error {
	if len(r.in.MCPServers) == 0 {
		return nil
	}
	outside, err := r.outside.Tools(ctx, r.caller.Tenant, r.in.MCPServers)
	if err != nil {
		return err
	}
	if len(outside.Unavailable) > 0 {
		r.degrade(DegradedMCP)
	}
	r.tools = r.tools.with(outside.Tools)
	return nil
}

func (r *turnRun) findChat(ctx context.Context) (chat.Chat, error) {
	in := r.in
	if in.ChatID == "" {
		opened, err := r.chats.CreateChat(ctx, r.caller, chat.NewChat{AgentID: in.AgentID, UserID: in.UserID, ExternalID: in.ExternalID})
		return opened.Chat, err
	}
	found, err := r.chats.GetChat(ctx, r.caller, chat.ChatRef{ChatID: in.ChatID})
	if err == nil && !(access.Filter{AgentID: in.AgentID, UserID: in.UserID}).Matches(found.Owner()) {
		return chat.Chat{}, chat.ErrChatNotFound.Saying("This agent and user have no such chat.")
	}
	return found, err
}

// openFinished is open for a chat that is busy with another turn, where only
// the retry of a complete turn can be answered.
func (r *turnRun) openFinished(ctx context.Context) error {
	if r.in.ExternalID == "" {
		return ErrChatBusy
	}
	page, err := r.chats.ListMessages(ctx, r.store, chat.MessageQuery{ChatID: r.chat.ID, ExternalID: r.in.ExternalID, Limit: 1})
	if err != nil {
		return err
	}
	if len(page.Messages) == 0 {
		return ErrChatBusy
	}
	if err := r.storeQuestion(ctx); err != nil || r.earlier.complete() {
		return err
	}
	return ErrChatBusy
}

// findFailed reports whether the request repeats the chat's last message, whose turn failed.
// With no external id to go by, that is how a retry is known.
func (r *turnRun) findFailed(ctx context.Context) (bool, error) {
	query := chat.MessageQuery{ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage, chat.KindFailure}, Limit: 1}
	last, err := r.chats.ListMessages(ctx, r.store, query)
	if err != nil || len(last.Messages) == 0 || last.Messages[0].Kind != chat.KindFailure {
		return false, err
	}
	notice := last.Messages[0]
	query.Role = chat.RoleUser
	asked, err := r.chats.ListMessages(ctx, r.store, query)
	if err != nil || len(asked.Messages) == 0 {
		return false, err
	}
	message := asked.Messages[0]
	if message.Seq != notice.ReplyToSeq || message.Content.Text != r.in.Message.Text || !slices.Equal(message.Content.Attachments, r.in.Message.Attachments) {
		return false, nil
	}
	r.asked, r.earlier = message, outcomeFrom(notice)
	return true, nil
}

func (r *turnRun) storeQuestion(ctx context.Context) error {
	if r.in.ExternalID == "" && r.chat.LastSeq > 0 {
		if retried, err := r.findFailed(ctx); retried || err != nil {
			return err
		}
	}
	appended, err := r.chats.Append(ctx, r.store, chat.Append{ChatID: r.chat.ID, Drafts: []chat.Draft{r.asked.Draft}})
	switch {
	case errors.Is(err, chat.ErrIdempotencyConflict):
		return chat.ErrIdempotencyConflict
	case err != nil:
		return err
	case appended[0].Outcome == chat.Deleted:
		return ErrTurnDeleted
	}
	r.asked = appended[0].Message
	if appended[0].Outcome == chat.Repeated {
		r.earlier, err = r.latestOutcome(ctx)
	}
	return err
}

// finish sees the turn through, and returns what its caller may see of it.
func (r *turnRun) finish(ctx context.Context) (result TurnResult, err error) {
	started := time.Now()
	r.metrics.TurnOpened()
	how := OutcomeFailed
	defer func() { r.metrics.TurnClosed(how, r.degraded, time.Since(started)) }()
	defer recoverInto(&err)

	ctx, cancel := context.WithTimeoutCause(ctx, r.limits.TurnTimeout, ErrTurnTimeout)
	defer cancel()
	ending, err := r.awaitOthers(ctx)
	switch {
	case err != nil:
		return TurnResult{}, err
	case ending.found():
		how = OutcomeReplayed
		if text := ending.reply.Content.Text; text != "" {
			r.turn.publish(Event{Token: text})
		}
	default:
		if ending, err = r.answerAndStore(ctx); err != nil {
			return TurnResult{}, err
		}
		how = ending.summary()
	}
	if ending.err != nil {
		return TurnResult{}, ending.err
	}
	return TurnResult{UserMessage: r.present(r.asked), Reply: r.present(ending.reply), Degraded: ending.degraded()}, nil
}

// awaitOthers returns an outcome that another request stored, or none once this
// request holds the lease and must answer. A retry waits here for the running
// turn, and takes over if that turn's replica has died.
func (r *turnRun) awaitOthers(ctx context.Context) (latest outcome, err error) {
	settled := func() bool { return latest.complete() || latest.follows(r.earlier) }
	for latest = r.earlier; err == nil && !settled(); {
		if r.held {
			return outcome{}, nil
		}
		if latest, err = r.nextOutcome(ctx); err == nil && !settled() {
			latest, err = r.takeOver(ctx)
		}
	}
	if r.held {
		r.lease.release(ctx)
	}
	return latest, err
}

// nextOutcome waits until no request is answering the message. It only watches
// the lease, since taking it even briefly could turn the chat's next turn away.
func (r *turnRun) nextOutcome(ctx context.Context) (outcome, error) {
	for {
		if err := wait.For(ctx, pollEvery); err != nil {
			return outcome{}, err
		}
		now, err := r.chats.GetChat(ctx, r.store, chat.ChatRef{ChatID: r.chat.ID})
		if err != nil {
			return outcome{}, err
		}
		if now.ActiveTurn == nil || now.ActiveTurn.ExternalID != r.in.ExternalID {
			return r.latestOutcome(ctx)
		}
	}
}

// takeOver tries for the lease, and then looks again in case another retry was quicker.
func (r *turnRun) takeOver(ctx context.Context) (outcome, error) {
	state, err := r.lease.acquire(ctx)
	if err != nil {
		return outcome{}, err
	}
	r.held = state.Held
	return r.latestOutcome(ctx)
}

// answerAndStore runs the model under the lease and the turn's trace. Its error
// is a failure to store; a failure to answer is part of the outcome.
func (r *turnRun) answerAndStore(ctx context.Context) (outcome, error) {
	defer r.lease.keep(ctx, r.turn.cancel)()

	trace := Trace{ID: r.asked.TraceID, Tenant: r.caller.Tenant, Owner: r.chat.Owner(), ChatID: r.chat.ID}
	if !validTraceID(trace.ID) {
		trace.ID = NewTraceID() // A client appended the message, with no id or its own.
	}
	span := r.traces.Start(trace, SpanStart{Kind: SpanTurn, Name: "turn", Input: spoken(r.asked)})
	named := r.nameChat(ctx)

	loop := &toolLoop{turnRun: r, span: span}
	failure := loop.answer(ctx)
	if failure != nil && ctx.Err() != nil {
		failure = context.Cause(ctx)
	}
	stored, err := r.storeOutcome(ctx, loop.drafts(trace.ID, failure), failure)
	<-named

	result := ended(ctx, loop.text, cmp.Or(failure, err))
	result.Degraded = r.degraded
	span.End(result)
	if problem := cmp.Or(err, stored.err); apperr.IsKind(problem, apperr.Internal) {
		// Nobody may be listening any more, so the request's own log line is not enough.
		r.log.ErrorContext(ctx, "turn failed", "chat", r.chat.ID, "error", problem)
	}
	if stored.complete() {
		loop.compactIfDue(ctx, stored.reply)
	}
	return stored, err
}

func (r *turnRun) degrade(parts ...string) {
	for _, part := range parts {
		if !slices.Contains(r.degraded, part) {
			r.degraded = append(r.degraded, part)
		}
	}
}

func (r *turnRun) present(m chat.Message) chat.Message {
	if r.caller.Bound() {
		m.TraceID, m.TraceURL = "", ""
	}
	return m
}
