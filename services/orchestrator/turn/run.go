package turn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/lease"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
	"github.com/threadkeep/threadkeep/services/orchestrator/relay"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
	"github.com/threadkeep/threadkeep/services/orchestrator/usage"
)

// openTimeout bounds the steps before a turn's first event.
const openTimeout = 30 * time.Second

// run is one request's part in a turn. It either answers the message, or,
// as a retry, waits for the request that does.
type run struct {
	Deps

	caller access.Caller
	// tenantCaller reads and writes the chat once the caller's access has been checked.
	// Unlike a bound caller, it sees trace ids.
	tenantCaller access.Caller
	in           domain.TurnInput
	agent        agent.Setup
	// settings are the turn's own, over its agent's.
	settings domain.Overrides
	chain    []domain.Profile
	toolbox  *tools.Toolbox

	chat chat.Chat
	// asked is the message that the reply answers: the user's, or the caller's results.
	asked chat.Message
	// resumed is set if it is the results.
	resumed *resumption
	// repliesAfter keeps the replies that a regenerated one replaces from counting as its result.
	repliesAfter int64
	lease        lease.Lease
	held         bool
	// earlier is how the message was last answered before this request, if ever.
	earlier  storedResult
	degraded domain.Degraded
	turn     *Turn
	// A request that answers sends its events to other replicas. One that waits may follow those of another.
	sender   *relay.Sender
	follower relay.Follower
}

// open finds the chat, tries to make it ours, and stores the user's message.
func (r *run) open(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	switch err = r.lookUp(ctx); {
	case err != nil:
	case r.in.Transcript != nil:
		err = r.takeTranscript(ctx)
	case r.in.Regenerate:
		err = r.findRegenerated(ctx)
	case len(r.in.ToolResults) > 0:
		err = r.findPaused(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.configure(ctx); err != nil {
		return err
	}
	if r.resumed != nil && r.resumed.overtaken {
		return r.openFinished(ctx, domain.ErrNotPaused.Saying("The chat has gone on since these results were sent."))
	}
	if err := r.checkFiles(ctx); err != nil {
		return err
	}
	overQuota := r.agent.CheckQuota(time.Now())
	if r.unstored() {
		return r.openUnstored(overQuota)
	}
	if err := r.openChat(ctx, overQuota == nil); err != nil {
		return err
	}
	if running := r.chat.ActiveTurn; overQuota != nil && (running == nil || running.ExternalID == "" || running.ExternalID != r.in.ExternalID) {
		return r.openFinished(ctx, overQuota)
	}
	r.lease = lease.New(r.Leases, r.caller.Tenant, chat.ChatLease{
		ChatID: r.chat.ID, Purpose: chat.PurposeTurn, ExternalID: r.in.ExternalID, TraceID: r.asked.TraceID,
	})
	state, err := r.lease.Acquire(ctx)
	if err != nil {
		return err
	}
	r.held = state.Held
	sameTurn := r.in.ExternalID != "" && state.ExternalID == r.in.ExternalID
	if !r.held && !sameTurn {
		return r.openFinished(ctx, chat.ErrChatBusy)
	}
	if err = r.storeQuestion(ctx); err != nil && r.held {
		r.lease.Release(ctx)
	}
	return err
}

// checkFiles refuses an unknown file before a chat is made for its message. In a chat that exists, the append does that.
func (r *run) checkFiles(ctx context.Context) error {
	ids := r.asked.Content.FileIDs()
	if len(ids) == 0 || r.chat.ID != "" {
		return nil
	}
	owner, _ := r.caller.Owner(r.in.AgentID, r.in.UserID) // It has been validated.
	found, err := r.Files.Contents(ctx, r.tenantCaller, file.ContentQuery{Owner: owner, IDs: ids})
	for _, id := range ids {
		if err == nil && !slices.ContainsFunc(found, func(c file.Content) bool { return c.ID == id }) {
			return apperr.Field("message", "%s", chat.UnknownFile(id))
		}
	}
	return err
}

// openFinished is open for a request that may not run now. Only the retry of a complete turn can be answered, and any other gets the refusal.
func (r *run) openFinished(ctx context.Context, refusal error) error {
	if _, found, err := r.findByExternalID(ctx); err != nil || !found {
		return cmp.Or(err, refusal)
	}
	if err := r.storeQuestion(ctx); err != nil || r.earlier.complete() {
		return err
	}
	return refusal
}

// findByExternalID returns the message that has the request's external id, on whichever branch.
func (r *run) findByExternalID(ctx context.Context) (_ chat.Message, found bool, _ error) {
	if r.in.ExternalID == "" || r.chat.ID == "" {
		return chat.Message{}, false, nil
	}
	page, err := r.Messages.ListMessages(ctx, r.tenantCaller, chat.MessageQuery{ChatID: r.chat.ID, ExternalID: r.in.ExternalID, AllBranches: true, Limit: 1})
	if err != nil || len(page.Messages) == 0 {
		return chat.Message{}, false, err
	}
	return page.Messages[0], true, nil
}

// findFailed reports whether the request repeats the chat's last message, whose turn failed.
// With no external id to go by, that is how a retry is known.
func (r *run) findFailed(ctx context.Context) (bool, error) {
	query := chat.MessageQuery{ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage, chat.KindFailure}, Limit: 1}
	last, err := r.Messages.ListMessages(ctx, r.tenantCaller, query)
	if err != nil || len(last.Messages) == 0 || last.Messages[0].Kind != chat.KindFailure {
		return false, err
	}
	notice := last.Messages[0]
	query.Role = chat.RoleUser
	asked, err := r.Messages.ListMessages(ctx, r.tenantCaller, query)
	if err != nil || len(asked.Messages) == 0 {
		return false, err
	}
	message := asked.Messages[0]
	if message.Seq != notice.ReplyToSeq || !message.Content.Equal(r.asked.Content) {
		return false, nil
	}
	r.asked, r.earlier = message, resultFrom(notice)
	return true, nil
}

func (r *run) storeQuestion(ctx context.Context) error {
	if r.in.Transcript != nil {
		return r.storeTranscript(ctx)
	}
	if r.in.Regenerate {
		return r.claimRegenerated(ctx)
	}
	if r.in.ExternalID == "" && r.in.ParentSeq == nil && r.chat.LastSeq > 0 {
		if retried, err := r.findFailed(ctx); retried || err != nil {
			return err
		}
	}
	appended, err := r.Messages.Append(ctx, r.tenantCaller, chat.Append{
		ChatID: r.chat.ID, Drafts: []chat.Draft{r.asked.Draft}, InTurn: true, ByUser: r.caller.Restricted(),
	})
	switch invalid, _ := errors.AsType[*apperr.Error](err); {
	case invalid != nil && strings.HasSuffix(invalid.Field, ".parentSeq"):
		return apperr.Field("parentSeq", "%s", strings.TrimPrefix(invalid.Message, invalid.Field+" "))
	case invalid != nil && strings.HasSuffix(invalid.Field, ".content"):
		return apperr.Field("message", "%s", strings.TrimPrefix(invalid.Message, invalid.Field+" "))
	case errors.Is(err, chat.ErrIdempotencyConflict) && r.resumed != nil:
		return chat.ErrIdempotencyConflict.Saying("These calls already have other results.")
	case errors.Is(err, chat.ErrIdempotencyConflict):
		return chat.ErrIdempotencyConflict
	case err != nil:
		return err
	case appended[0].Outcome == chat.Deleted:
		return domain.ErrTurnDeleted
	}
	r.asked = appended[0].Message
	if appended[0].Outcome == chat.Repeated {
		r.earlier, err = r.latestResult(ctx)
	}
	return err
}

// finish runs the turn to its end, and returns what its caller may see of it.
func (r *run) finish(ctx context.Context) (result domain.TurnResult, err error) {
	started := time.Now()
	r.Metrics.TurnOpened()
	how := domain.OutcomeFailed
	defer func() { r.Metrics.TurnClosed(how, r.degraded, time.Since(started)) }()
	defer apperr.Recover(&err)

	ctx, cancel := context.WithTimeoutCause(ctx, r.Limits.TurnTimeout, domain.ErrTurnTimeout)
	defer cancel()
	var last storedResult
	if !r.unstored() {
		last, err = r.awaitOthers(ctx)
	}
	switch {
	case err != nil:
		return domain.TurnResult{}, err
	case r.unstored():
		last = r.answerUnstored(ctx)
		how = last.metricOutcome()
	case last.found():
		how = domain.OutcomeReplayed
		r.replay(last.reply)
	default:
		if last, err = r.answerAndStore(ctx); err != nil {
			return domain.TurnResult{}, err
		}
		how = last.metricOutcome()
	}
	if last.err != nil {
		return domain.TurnResult{}, last.err
	}
	// Only now that the reply is stored can their results be taken.
	for _, call := range domain.PendingCalls(last.reply) {
		r.turn.publish(domain.Event{Tool: chat.ToolRef{CallID: call.ID, Name: call.Name, Status: string(domain.ToolRequested)}, Arguments: call.Arguments})
	}
	return domain.TurnResult{UserMessage: r.present(r.question()), Reply: r.present(last.reply), Degraded: last.degraded()}, nil
}

// answerAndStore runs the model under the lease and the turn's trace. Its error
// is a failure to store; a failure to answer is part of the result.
func (r *run) answerAndStore(ctx context.Context) (storedResult, error) {
	defer r.lease.Keep(ctx, r.turn.cancel)()

	trace := domain.Trace{ID: r.asked.TraceID, Tenant: r.caller.Tenant, Owner: r.speaker(), ChatID: r.chat.ID}
	// Each alternative has a trace of its own. A client may have appended the message, with no id or its own.
	if r.in.Regenerate || !domain.ValidTraceID(trace.ID) {
		trace.ID = domain.NewTraceID()
	}
	ctx, meter := r.Meters.Open(ctx, trace)
	// The lease is held until the charges are stored, so the chat's next turn sees them.
	defer meter.Wait()
	span := r.Traces.Start(trace, domain.SpanStart{Kind: domain.SpanTurn, Name: "turn", Input: prompt.MessageText(r.question())})
	named := r.nameChat(ctx)

	r.sender = relay.Start(ctx, r.Steps, r.caller.Tenant, r.chat.ID, r.lease.Holder(), r.question().ID)
	reply, failure := r.askCounted(ctx, span)
	r.sender.Finish(ctx)
	stored, err := r.storeResult(ctx, r.drafts(reply, trace.ID, failure), failure)
	<-named

	result := domain.SpanResultOf(ctx, reply.Text, cmp.Or(failure, err))
	result.Degraded = r.degraded
	span.End(result)
	if problem := cmp.Or(err, stored.err); apperr.IsKind(problem, apperr.Internal) {
		// Nobody may be listening any more, so the request's own log line is not enough.
		r.Log.ErrorContext(ctx, "turn failed", "chat", r.chat.ID, "error", problem)
	}
	if stored.reply.Status == chat.StatusComplete {
		if r.resumed != nil || reply.history.EndsInPause() || r.in.Transcript != nil && r.in.Transcript.Last.Status == chat.StatusAwaitingTools {
			r.dropState(ctx)
		}
		r.compactIfDue(ctx, reply, stored.reply)
	}
	return stored, err
}

// askCounted is ask, counted as a turn unless it goes on with one. If ctx ended it, the failure is why.
func (r *run) askCounted(ctx context.Context, span domain.ISpan) (answer, error) {
	reply, failure := r.ask(ctx, span)
	if failure != nil && ctx.Err() != nil {
		failure = context.Cause(ctx)
	}
	if r.resumed == nil {
		usage.AddTurn(ctx, reply.Model.Model)
	}
	return reply, failure
}

// emit gives an event of the answer to this request's client, and to all who follow the chat.
func (r *run) emit(event domain.Event) {
	if r.turn.publish(event); r.sender != nil {
		r.sender.Add(event)
	}
}

func (r *run) present(m chat.Message) chat.Message {
	if r.caller.Bound() {
		m.TraceID, m.TraceURL = "", ""
	}
	return m
}
