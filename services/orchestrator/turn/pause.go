package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
)

const (
	// recentMessages is how far back results look for their calls. Only a repeat has to look past the last message.
	recentMessages = 12
	// resultsPrefix and the id of the reply that they answer make the external id of results, so that they are stored once.
	resultsPrefix = "tool-results:"
)

// pausedState is what a turn keeps while its caller runs tools: all that its chat's messages do not hold.
type pausedState struct {
	// AskedSeq is the message that the paused reply answers, and CallIDs are its pending calls.
	AskedSeq  int64
	CallIDs   []string
	Overrides domain.Overrides
	Now       time.Time
	Today     time.Time
	Memory    recalledBlock
	Progress  loop.Progress
}

// resumption is the turn that a request's results go on with.
type resumption struct {
	// question is the user's message that began the turn.
	question chat.Message
	// results has one for each of the calls.
	calls, results []msgformat.Part
	// steps are the messages after the question, if the caller has sent them.
	steps []chat.Message
	// state is zero if it has expired, or gone with a deleted message.
	state pausedState
	// overtaken is set if the user has said more since, so that only a repeat of a finished request can be answered.
	overtaken bool
}

// question returns the user's message that the turn is about.
func (r *run) question() chat.Message {
	if r.resumed != nil {
		return r.resumed.question
	}
	return r.asked
}

// findPaused finds the reply that the request's results answer, and makes those the message to store.
func (r *run) findPaused(ctx context.Context) error {
	reply, later, err := r.findCalls(ctx)
	if err != nil {
		return err
	}
	r.resumed = &resumption{calls: domain.PendingCalls(reply), overtaken: slices.ContainsFunc(later, func(m chat.Message) bool { return m.Role == chat.RoleUser })}
	if err := r.nameResults(ctx, reply, later); err != nil {
		return err
	}
	if r.resumed.results, err = inOrderOfCalls(r.resumed.calls, r.in.ToolResults); err != nil {
		return err
	}
	content := chat.Content{Parts: r.resumed.results}
	if content.Validate("") != nil {
		return apperr.Field("toolResults", "must be at most 4 MiB as JSON")
	}
	r.asked.Draft = chat.Draft{Role: chat.RoleTool, Content: content, ExternalID: r.in.ExternalID, TraceID: cmp.Or(reply.TraceID, r.asked.TraceID)}

	page, err := r.Messages.ListMessages(ctx, r.tenantCaller, chat.MessageQuery{
		ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage}, Role: chat.RoleUser, BeforeSeq: reply.Seq, Limit: 1,
	})
	if err != nil || len(page.Messages) == 0 {
		return cmp.Or[error](err, domain.ErrNotPaused.Saying("The message that began this turn is gone."))
	}
	r.resumed.question = page.Messages[0]
	return r.readState(ctx, reply)
}

// nameResults gives the request the external id of the results that follow a reply on the current branch, whether or not they are stored yet.
func (r *run) nameResults(ctx context.Context, reply chat.Message, later []chat.Message) error {
	if len(later) > 0 {
		if r.in.ExternalID = later[len(later)-1].ExternalID; !strings.HasPrefix(r.in.ExternalID, resultsPrefix) {
			return domain.ErrNotPaused.Saying("The chat has gone on without these results.")
		}
		return nil
	}
	// Results that a rewind took off the branch keep their id, and new ones are an alternative to them.
	for r.in.ExternalID = resultsPrefix + reply.ID; r.chat.Branched; {
		rewound, found, err := r.findByExternalID(ctx)
		if err != nil || !found || !rewound.OffBranch {
			return err
		}
		r.in.ExternalID = resultsPrefix + rewound.ID
	}
	return nil
}

// findCalls returns the newest reply that waited for the request's first result, and what was said after it, newest first.
func (r *run) findCalls(ctx context.Context) (reply chat.Message, later []chat.Message, _ error) {
	page, err := r.Messages.ListMessages(ctx, r.tenantCaller, chat.MessageQuery{ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage}, Limit: recentMessages})
	if err != nil {
		return reply, nil, err
	}
	said := slices.DeleteFunc(page.Messages, func(m chat.Message) bool { return m.Role == chat.RoleSystem })
	for i, m := range said {
		if slices.ContainsFunc(domain.PendingCalls(m), func(call msgformat.Part) bool { return call.ID == r.in.ToolResults[0].CallID }) {
			return m, said[:i], nil
		}
	}
	if len(said) > 0 && len(domain.PendingCalls(said[0])) > 0 {
		return said[0], nil, nil // The check of the results names the one at fault.
	}
	return reply, nil, domain.ErrNotPaused
}

// inOrderOfCalls returns the parts that answer each call once.
func inOrderOfCalls(calls []msgformat.Part, results []domain.ToolResult) ([]msgformat.Part, error) {
	parts := make([]msgformat.Part, len(calls))
	for i, result := range results {
		at := slices.IndexFunc(calls, func(call msgformat.Part) bool { return call.ID == result.CallID })
		if at < 0 || parts[at].CallID != "" {
			return nil, apperr.Field(fmt.Sprintf("toolResults[%d].callId", i), "must name a call that is waiting for its result")
		}
		parts[at] = msgformat.Part{Type: msgformat.ToolResult, CallID: result.CallID, Name: calls[at].Name, Result: result.Result, IsError: result.IsError}
	}
	if at := slices.IndexFunc(parts, func(part msgformat.Part) bool { return part.CallID == "" }); at >= 0 {
		return nil, apperr.Field("toolResults", "has no result for the call %q", calls[at].ID)
	}
	return parts, nil
}

// readState takes up what the turn kept when it paused. The request's own fields still come first.
func (r *run) readState(ctx context.Context, reply chat.Message) error {
	state, err := r.loadState(ctx)
	if state.AskedSeq != reply.ReplyToSeq || !state.waitsFor(r.resumed.calls) {
		return err
	}
	r.resumed.state, r.in.Overrides, r.in.Now = state, r.in.Over(state.Overrides), cmp.Or(r.in.Now, state.Now)
	return nil
}

func (r *run) loadState(ctx context.Context) (state pausedState, _ error) {
	paused, err := r.Pauses.Paused(ctx, r.tenantCaller, r.chat.ID)
	_ = json.Unmarshal(paused.State, &state) // One that is gone waits for no calls.
	return state, err
}

func (s pausedState) waitsFor(calls []msgformat.Part) bool {
	return slices.EqualFunc(s.CallIDs, calls, func(id string, call msgformat.Part) bool { return id == call.ID })
}

// resume has a loop go on from its pause, with the caller's results.
func (r *run) resume(ctx context.Context, in *loop.Input) (err error) {
	for i, result := range r.resumed.results {
		message := prompt.ResultOf(result, math.MaxInt)
		in.Results = append(in.Results, message)
		in.Span.Child(domain.SpanStart{Kind: domain.SpanTool, Name: result.Name, Input: string(r.resumed.calls[i].Arguments)}).End(domain.SpanResult{Output: message.Text()})
	}
	if in.Earlier = r.resumed.state.Progress; len(in.Earlier.Steps) > 0 && len(in.Tools) > 0 {
		return nil
	}
	// What is left has the caller's calls and results, though not the server's, nor the model's reasoning.
	var steps []domain.PromptMessage
	for _, m := range r.resumed.steps {
		steps = append(steps, prompt.ExpandWhole(m)...)
	}
	if r.resumed.steps == nil {
		r.degraded.Add(domain.DegradedPause)
		steps, err = r.readSteps(ctx)
	}
	in.Earlier, in.Results = loop.Progress{Steps: prompt.Steps(r.question(), steps, len(in.Tools) > 0)}, nil
	return err
}

func (r *run) readSteps(ctx context.Context) (steps []domain.PromptMessage, _ error) {
	page, err := r.Messages.ListMessages(ctx, r.tenantCaller, chat.MessageQuery{
		ChatID: r.chat.ID, Kinds: []chat.Kind{chat.KindMessage}, AfterSeq: r.question().Seq, BeforeSeq: r.asked.Seq + 1, Limit: prompt.PageSize,
	})
	for _, m := range slices.Backward(page.Messages) {
		if m.Role != chat.RoleSystem {
			steps = append(steps, prompt.Expand(m)...)
		}
	}
	return steps, err
}

// keptBlock returns the memory block from before the pause if a new recall still finds all that it says. The prompt
// is then the same, so the model's signed thinking stays valid. What was deleted meanwhile is never shown again.
func (r *run) keptBlock(fresh recalledBlock) recalledBlock {
	if r.resumed == nil || len(r.resumed.state.CallIDs) == 0 {
		return fresh
	}
	kept := r.resumed.state.Memory
	for line := range strings.Lines(kept.Text) {
		if !strings.Contains(fresh.Text, line) {
			return fresh
		}
	}
	return kept
}

// keepState stores what a paused turn needs to go on. It comes before the reply, so that results never arrive first.
func (r *run) keepState(ctx context.Context, a answer) error {
	state := pausedState{AskedSeq: r.asked.Seq, Overrides: r.in.Overrides, Now: r.in.Now, Today: a.today, Memory: a.block, Progress: a.Progress}
	for _, call := range a.Pending {
		state.CallIDs = append(state.CallIDs, call.ID)
	}
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return r.Pauses.SetPaused(ctx, r.tenantCaller, agent.PausedTurn{ChatID: r.chat.ID, State: encoded})
}

// dropState removes the state of a turn that has ended, or that the user has left behind.
func (r *run) dropState(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := r.Pauses.SetPaused(ctx, r.tenantCaller, agent.PausedTurn{ChatID: r.chat.ID}); err != nil {
		r.Log.WarnContext(ctx, "a paused turn's state stays until it expires", "chat", r.chat.ID, "error", err)
	}
}
