package loop

import (
	"cmp"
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
	"github.com/threadkeep/threadkeep/internal/tokens"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

// ErrorPrefix starts the result of a call that failed. Only Anthropic has a field to say so.
const ErrorPrefix = "Error: "

// MaxResultTokens is the most that a model reads of one result of the server's tools, or of an earlier turn.
const MaxResultTokens = 8000

const (
	maxCallsPerRound = 16
	maxParallelCalls = 4
	// maxIdenticalCalls lets a model check something twice. A third time is a loop.
	maxIdenticalCalls = 2
	toolTimeout       = 2 * time.Minute

	clippedNote = "\n[The rest did not fit in the context window.]"
)

var (
	// PlainName is what every provider takes as the name of a tool or a format.
	PlainName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	// usableID lets through ids such as Kimi's functions.NAME:0, which it needs back as they were.
	usableID = regexp.MustCompile(`^[[:graph:]]+$`)

	errRepeatedCall = apperr.New(apperr.Conflict, "REPEATED_CALL", "You have already made this exact call. Answer with what you have.")
	errTooManyCalls = apperr.New(apperr.Invalid, "TOO_MANY_CALLS", "Too many calls at once. This one was not run.")
)

// Tool is a tool that is ready to run. What it may reach was fixed before the loop got it.
type Tool struct {
	domain.ToolSpec

	// WriteOnly says that a successful result holds nothing for the model to pass on.
	WriteOnly bool
	// Hidden keeps the tool's schema out of the prompt. It can be called all the same.
	Hidden bool
	// Free says that the tool only prepares other calls, so a round of it does not count.
	Free bool
	// Server is as in [domain.Tool].
	Server string
	// Holds, if set, reports whether a result from before a pause may still be shown.
	Holds func(ctx context.Context, arguments, result string) bool

	// A tool has one of the next three.

	// Run gets the arguments as the model wrote them. It names what it had to do without, even if it fails.
	Run func(ctx context.Context, span domain.ISpan, arguments string) (string, domain.Degraded, error)
	// Forward reads a call as one of another tool.
	Forward func(arguments string) (name, inner string, err error)
	// Check repairs the arguments of a tool that the caller runs. The loop pauses for a call that passes it.
	Check func(arguments string) (json.RawMessage, error)
}

// Offered returns the specs that go into a prompt.
func Offered(tools []Tool) (specs []domain.ToolSpec) {
	for _, tool := range tools {
		if !tool.Hidden {
			specs = append(specs, tool.ToolSpec)
		}
	}
	return specs
}

// Call reports how far a tool call has come.
type Call struct {
	ID, Name string
	Status   domain.ToolStatus
}

// toolCall is one call of a round.
type toolCall struct {
	// ToolCall is tidied, so that its provider accepts it as history.
	domain.ToolCall

	// written has the arguments as the model wrote them.
	written  string
	tool     Tool
	result   string
	degraded domain.Degraded
	err      error
}

// addCalls adds the model's message to the steps, and returns its calls. One that may not run has its error already.
func (l *state) addCalls(completion domain.Completion) (calls []*toolCall) {
	step := domain.TextMessage(domain.RoleAssistant, completion.Text)
	step.Native = completion.Native
	for _, written := range completion.Calls {
		call := l.checkCall(written, calls)
		calls, step.Parts = append(calls, call), append(step.Parts, domain.Part{Type: domain.PartToolCall, Call: call.ToolCall})
	}
	l.Steps = append(l.Steps, step)
	return calls
}

// plainCallID is nine letters and digits, the only form that Mistral takes. So do all others.
func plainCallID(step, position int) string { return fmt.Sprintf("call%03d%02d", step, position) }

// checkCall tidies a call, and decides whether it may run after the round's earlier ones.
func (l *state) checkCall(written domain.ToolCall, earlier []*toolCall) *toolCall {
	call := &toolCall{ToolCall: written, written: written.Arguments}
	if !PlainName.MatchString(call.Name) {
		call.Name = "unknown"
	}
	call.Arguments = "{}"
	identity := call.written
	if canonical, err := toolargs.Object(call.written); err == nil {
		call.Arguments, identity = string(canonical), string(canonical)
	}
	l.repeats[call.Name+identity]++

	switch {
	case l.repeats[call.Name+identity] > maxIdenticalCalls:
		call.err, l.toolsClosed = errRepeatedCall, true
	case len(earlier) >= maxCallsPerRound, len(earlier) > 0 && l.in.Options.OneCall:
		call.err = errTooManyCalls
	default:
		call.err = l.findTool(call)
	}
	// The caller knows a call by its id alone, and some servers use the same one in every round.
	reused := call.pending() && slices.ContainsFunc(l.Steps, func(step domain.PromptMessage) bool { return step.Parts[0].CallID == call.ID })
	if reused || !usableID.MatchString(call.ID) || slices.ContainsFunc(earlier, func(other *toolCall) bool { return other.ID == call.ID }) {
		call.ID = plainCallID(len(l.Steps), len(earlier))
	}
	return call
}

// findTool gives a call the tool that is to run it.
func (l *state) findTool(call *toolCall) error {
	tool, err := l.tool(call.Name)
	if err == nil && tool.Forward != nil {
		var name string
		if name, call.written, err = tool.Forward(call.written); err == nil {
			tool, err = l.tool(name)
		}
	}
	if call.tool = tool; err != nil || tool.Check == nil {
		return err
	}
	repaired, err := tool.Check(call.written)
	if err == nil {
		call.Arguments = string(repaired)
	}
	return err
}

func (l *state) tool(name string) (Tool, error) {
	at := slices.IndexFunc(l.in.Tools, func(tool Tool) bool { return tool.Name == name })
	if at < 0 {
		return Tool{}, domain.ErrToolNotFound
	}
	return l.in.Tools[at], nil
}

func (l *state) runCalls(ctx context.Context, calls []*toolCall) {
	var running errgroup.Group
	running.SetLimit(maxParallelCalls)
	if slices.ContainsFunc(calls, func(call *toolCall) bool { return call.err == nil && !call.pending() && !call.tool.ReadOnly }) {
		running.SetLimit(1) // Writes happen in the order asked.
	}
	for _, call := range calls {
		if call.pending() {
			continue
		}
		running.Go(func() error {
			l.runCall(ctx, call)
			return nil
		})
	}
	_ = running.Wait() // Each call keeps its own error.
}

func (l *state) runCall(ctx context.Context, call *toolCall) {
	l.in.OnCall(call.report(domain.ToolStarted))
	span := l.in.Span.Child(domain.SpanStart{Kind: domain.SpanTool, Name: call.toolName(), Input: call.written})
	if call.err = cmp.Or(call.err, context.Cause(ctx)); call.err == nil {
		limited, cancel := context.WithTimeout(ctx, toolTimeout)
		defer cancel()
		call.result, call.degraded, call.err = call.tool.Run(limited, span, call.written)
	}
	if ctx.Err() == nil && apperr.IsKind(call.err, apperr.Internal) {
		l.log.ErrorContext(ctx, "tool failed", "tool", call.toolName(), "error", call.err)
	}
	span.End(domain.SpanResultOf(ctx, call.result, call.err))
	l.in.OnCall(call.ended())
}

// addResults answers every call but the caller's, since providers refuse a call with no result. One that failed is answered with its error.
func (l *state) addResults(ctx context.Context, calls []*toolCall) {
	for i, call := range calls {
		if call.pending() {
			continue
		}
		// One more share is left for a later round.
		share := min(l.room()/(len(calls)-i+1), MaxResultTokens)
		l.Steps = append(l.Steps, call.message(share))
		if i < maxCallsPerRound {
			l.Calls = append(l.Calls, call.ended())
		}
		if ctx.Err() == nil {
			l.Degraded.Add(call.degraded...)
		}
	}
}

// needsComment reports whether the result may hold something that the user has yet to hear.
func (c *toolCall) needsComment() bool { return c.err != nil || !c.tool.WriteOnly }

// pending reports whether the call is left to the caller.
func (c *toolCall) pending() bool { return c.err == nil && c.tool.Check != nil }

// toolName differs from the call's own name if it was forwarded.
func (c *toolCall) toolName() string { return cmp.Or(c.tool.Name, c.Name) }

func (c *toolCall) report(status domain.ToolStatus) Call {
	return Call{ID: c.ID, Name: c.toolName(), Status: status}
}

func (c *toolCall) ended() Call {
	if c.err != nil {
		return c.report(domain.ToolFailed)
	}
	return c.report(domain.ToolCompleted)
}

// message is the call's result as the model reads it, in about limit tokens.
func (c *toolCall) message(limit int) domain.PromptMessage {
	if c.err != nil {
		return ResultMessage(c.ID, ErrorPrefix+apperr.From(c.err).Message, true, limit)
	}
	return ResultMessage(c.ID, cleantext.String(c.result), false, limit)
}

// ResultMessage returns a result that every provider takes, in about limit tokens.
func ResultMessage(callID, text string, failed bool, limit int) domain.PromptMessage {
	if strings.TrimSpace(text) == "" {
		text = "(no output)"
	}
	if domain.TextTokens(text) > limit {
		text = tokens.Clip(text, limit-domain.TextTokens(clippedNote)) + clippedNote
	}
	return domain.ResultMessage(callID, text, failed)
}
