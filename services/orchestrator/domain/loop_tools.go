package domain

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

const (
	maxCallsPerRound = 16
	maxParallelCalls = 4
	// maxIdenticalCalls lets a model check something twice. A third time is a loop.
	maxIdenticalCalls = 2
	maxResultTokens   = 8000
	toolTimeout       = 2 * time.Minute

	clippedNote = "\n[The rest did not fit in the context window.]"
)

var (
	wellFormed = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	// usableID lets through ids such as Kimi's functions.NAME:0, which it needs back as they were.
	usableID = regexp.MustCompile(`^[[:graph:]]+$`)

	errRepeatedCall = apperr.New(apperr.Conflict, "REPEATED_CALL", "You have already made this exact call. Answer with what you have.")
	errTooManyCalls = apperr.New(apperr.Invalid, "TOO_MANY_CALLS", "Too many calls at once. This one was not run.")
)

// pendingCall is one call of a round.
type pendingCall struct {
	// ToolCall is tidied, so that its provider accepts it as history.
	ToolCall

	written string
	tool    checkedTool
	result  string
	err     error
}

// runTools answers every call of a completion, since providers refuse a call
// with no result. A call that fails is answered with its error.
func (l *toolLoop) runTools(ctx context.Context, completion Completion) {
	step := PromptMessage{Role: RoleAssistant, Native: completion.Native}
	if completion.Text != "" {
		step.Parts = []string{completion.Text}
	}
	calls := make([]*pendingCall, len(completion.Calls))
	running := new(errgroup.Group)
	running.SetLimit(maxParallelCalls)
	for i, written := range completion.Calls {
		calls[i] = l.admit(written, i, step.Calls)
		step.Calls = append(step.Calls, calls[i].ToolCall)
		if calls[i].err == nil && !calls[i].tool.ReadOnly {
			running.SetLimit(1) // Writes happen in the order asked.
		}
	}
	for _, call := range calls {
		running.Go(func() error {
			l.runCall(ctx, call)
			return nil
		})
	}
	_ = running.Wait() // Each call keeps its own error.

	l.steps = append(l.steps, step)
	l.replied = completion.Text != "" && !slices.ContainsFunc(calls, (*pendingCall).needsComment)
	for i, call := range calls {
		// Half is left for a later round.
		share := min(l.room()/(len(calls)-i+1), maxResultTokens)
		l.steps = append(l.steps, call.message(share))
		if i < maxCallsPerRound {
			l.refs = append(l.refs, call.ref())
		}
		if ctx.Err() == nil {
			l.noteDegradation(call)
		}
	}
}

// plainCallID is nine letters and digits, the only form that Mistral takes. So do all others.
func plainCallID(step, position int) string { return fmt.Sprintf("call%03d%02d", step, position) }

// admit tidies a call, and decides whether it may run.
func (l *toolLoop) admit(written ToolCall, position int, round []ToolCall) *pendingCall {
	call := &pendingCall{ToolCall: written, written: written.Arguments}
	if !usableID.MatchString(call.ID) || slices.ContainsFunc(round, func(other ToolCall) bool { return other.ID == call.ID }) {
		call.ID = plainCallID(len(l.steps), position)
	}
	if !wellFormed.MatchString(call.Name) {
		call.Name = "unknown"
	}
	call.Arguments = "{}"
	identity := call.written
	if canonical, err := toolargs.Object(call.written); err == nil {
		call.Arguments, identity = string(canonical), string(canonical)
	}
	l.repeats[call.Name+identity]++

	var known bool
	switch call.tool, known = l.tools.find(call.Name); {
	case l.repeats[call.Name+identity] > maxIdenticalCalls:
		call.err, l.closed = errRepeatedCall, true
	case position >= maxCallsPerRound:
		call.err = errTooManyCalls
	case !known:
		call.err = ErrToolNotFound
	}
	return call
}

func (l *toolLoop) runCall(ctx context.Context, call *pendingCall) {
	l.turn.publish(Event{Tool: chat.ToolRef{CallID: call.ref().CallID, Name: call.Name, Status: string(ToolStarted)}})
	span := l.span.Child(SpanStart{Kind: SpanTool, Name: call.Name, Input: call.written})
	if call.err == nil {
		call.err = context.Cause(ctx)
	}
	if call.err == nil {
		limited, cancel := context.WithTimeout(ctx, toolTimeout)
		defer cancel()
		call.result, call.err = l.tools.run(limited, call.tool, call.written, Invocation{
			Caller: l.caller, Owner: l.chat.Owner(), Span: span,
			Turn: TurnRef{ChatID: l.chat.ID, MessageID: l.asked.ID, Seq: l.asked.Seq, Memory: l.chat.Recalls(l.asked)},
		})
	}
	if ctx.Err() == nil && apperr.IsKind(call.err, apperr.Internal) {
		l.log.ErrorContext(ctx, "tool failed", "tool", call.Name, "error", call.err)
	}
	span.End(ended(ctx, call.result, call.err))
	l.turn.publish(Event{Tool: call.ref()})
}

// noteDegradation passes on what a tool had to do without, which the model may not mention.
func (l *toolLoop) noteDegradation(call *pendingCall) {
	outside := call.tool.label == outsideLabel
	switch unavailable := apperr.IsKind(call.err, apperr.Unavailable); {
	case unavailable && outside:
		l.degrade(DegradedMCP)
	case unavailable:
		l.degrade(DegradedMemory)
	case call.err == nil && !outside:
		var result replyMetadata
		_ = json.Unmarshal([]byte(call.result), &result) // Not every tool reports any.
		l.degrade(result.Degraded...)
	}
}

// needsComment reports whether the result may hold something that the user has yet to hear.
func (c *pendingCall) needsComment() bool {
	return c.err != nil || c.tool.ReadOnly || c.tool.label == outsideLabel
}

func (c *pendingCall) ref() chat.ToolRef {
	status := ToolCompleted
	if c.err != nil {
		status = ToolFailed
	}
	// Some proxies pack a signature of kilobytes into the id.
	return chat.ToolRef{CallID: shorten.Start(c.ID, chat.MaxIDChars), Name: c.Name, Status: string(status)}
}

// message is the call's result as the model reads it, in about limit tokens.
func (c *pendingCall) message(limit int) PromptMessage {
	text := cleantext.String(c.result)
	if c.err != nil {
		text = "Error: " + apperr.From(c.err).Message
	}
	if strings.TrimSpace(text) == "" {
		text = "(no output)"
	}
	if textTokens(text) > limit {
		text = tokens.Clip(text, limit-textTokens(clippedNote)) + clippedNote
	}
	return PromptMessage{Role: RoleTool, CallID: c.ID, Parts: []string{text}, Failed: c.err != nil}
}
