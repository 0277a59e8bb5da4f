package domain

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// ITraceGateway records what happened in a turn, a tool call or a background
// job. No method of it or its spans may block or fail. Text arrives as it was
// said; redacting it is the gateway's job.
type ITraceGateway interface {
	// Start opens the root span of a trace, under the trace's own id. A retried
	// turn opens a second root under the id of its first attempt.
	Start(trace Trace, root SpanStart) ISpan
}

// ISpan is one timed step. Its methods may be called from several goroutines.
type ISpan interface {
	Child(start SpanStart) ISpan
	// End is called exactly once.
	End(result SpanResult)
}

// Trace says whose work a trace records.
type Trace struct {
	// ID is 32 hexadecimal digits.
	ID string
	// ParentSpanID is 16 hexadecimal digits from the caller's traceparent, or empty.
	ParentSpanID string
	Tenant       access.Tenant
	Owner        access.Owner
	// ChatID is empty for a tool call from outside a turn.
	ChatID string
	// NoContent keeps all that was said out of the trace.
	NoContent bool
}

// SpanKind is the sort of step that a span records.
type SpanKind string

// The kinds of span.
const (
	SpanTurn       SpanKind = "turn"
	SpanJob        SpanKind = "job"
	SpanRecall     SpanKind = "recall"
	SpanGeneration SpanKind = "generation"
	SpanTool       SpanKind = "tool"
)

// SpanStart is what is known when a step begins.
type SpanStart struct {
	Kind SpanKind
	Name string
	// Input is text, or JSON for a tool's arguments.
	Input string
	// Model and Request replace Input on a generation. The request is never
	// changed afterwards, so it may be encoded later.
	Model   Model
	Request *Request
}

// SpanResult is what is known when a step ends.
type SpanResult struct {
	// Output is text, or JSON for a tool's result or a model's tool calls.
	Output string
	// Err is set if the step failed. A *ModelError inside it has the provider's words.
	Err       error
	Cancelled bool
	// Degraded lists what the step had to do without.
	Degraded []string
	// Usage and FirstTokenAt are set on a generation.
	Usage        Usage
	FirstTokenAt time.Time
}

// NoTraces is the [ITraceGateway], and the [ISpan], that records nothing.
type NoTraces struct{}

// Start implements [ITraceGateway].
func (NoTraces) Start(Trace, SpanStart) ISpan { return NoTraces{} }

// Child implements [ISpan].
func (NoTraces) Child(SpanStart) ISpan { return NoTraces{} }

// End implements [ISpan].
func (NoTraces) End(SpanResult) {}

var (
	traceIDFormat     = regexp.MustCompile(`^[0-9a-f]{32}$`)
	traceparentFormat = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-|$)`)
)

// NewTraceID mints an id. Ids are minted here, not by the gateway, so that
// messages carry one whether or not anything is exported.
func NewTraceID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}

// ValidTraceID reports whether a trace store would take the id.
func ValidTraceID(id string) bool { return traceIDFormat.MatchString(id) && !allZero(id) }

// ContinueTrace reads a W3C traceparent. A missing or malformed one starts a new trace.
func ContinueTrace(traceparent string) (traceID, parentSpanID string) {
	match := traceparentFormat.FindStringSubmatch(traceparent)
	if match == nil || allZero(match[1]) || allZero(match[2]) {
		return NewTraceID(), ""
	}
	return match[1], match[2]
}

func allZero(digits string) bool { return strings.Trim(digits, "0") == "" }

// SpanResultOf is the result of a span whose work ran under ctx.
func SpanResultOf(ctx context.Context, output string, err error) SpanResult {
	if err != nil && errors.Is(context.Cause(ctx), ErrCancelled) {
		return SpanResult{Output: output, Cancelled: true}
	}
	return SpanResult{Output: output, Err: err}
}

// ITraceStoreGateway deletes traces from wherever they are kept.
type ITraceStoreGateway interface {
	// Purge starts deleting every trace that has a span in one of the selections,
	// and reports which selections had any. Deleting may take minutes, and a span
	// may arrive late: only a later Purge that finds nothing shows that they are gone.
	Purge(ctx context.Context, selections []SpanSelection) (found []bool, err error)
	// Lag is how long a span that has ended may stay invisible to Purge.
	Lag() time.Duration
}

// Score is a message's feedback, as a trace store shows it.
type Score struct {
	ID      string
	TraceID string
	Up      bool
	Comment string
}

// IScoreGateway attaches feedback to traces. Deleting a trace deletes its scores.
type IScoreGateway interface {
	// Holds reports whether any span is in the selection.
	Holds(ctx context.Context, selection SpanSelection) (bool, error)
	PutScore(ctx context.Context, score Score) error
	// DeleteScore succeeds even if there is no such score.
	DeleteScore(ctx context.Context, id string) error
}

// ITraceLinkGateway is the chat store, which makes the links to traces.
type ITraceLinkGateway interface {
	SetTraceProject(ctx context.Context, id string) error
}

// SpanSelection picks spans. Its zero fields match any.
type SpanSelection struct {
	Tenant access.Tenant
	// ChatID picks a chat's spans. AgentID is used only without it, and picks
	// the agent's tool calls from outside any chat.
	ChatID  string
	AgentID string
	UserID  string
	TraceID string
	// From and Before bound the spans' start.
	From, Before time.Time
}

// Purge implements [ITraceStoreGateway]: where nothing is recorded, nothing is found.
func (NoTraces) Purge(_ context.Context, selections []SpanSelection) ([]bool, error) {
	return make([]bool, len(selections)), nil
}

// Lag implements [ITraceStoreGateway].
func (NoTraces) Lag() time.Duration { return 0 }
