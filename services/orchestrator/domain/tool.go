package domain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

// ToolSpec is what a model is told about a tool.
type ToolSpec struct {
	// Name matches [a-zA-Z0-9_-]{1,64}, which every provider accepts.
	Name        string `json:"name"`
	Description string `json:"description"`
	// Schema is the JSON Schema of the arguments, with type "object".
	Schema json.RawMessage `json:"schema"`
	// ReadOnly promises that the tool changes nothing, so calls may run at once.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Destructive warns a client that the tool removes something.
	Destructive bool `json:"-"`
}

// Tool is something that a model or an outside orchestrator can call.
type Tool struct {
	ToolSpec

	// Accepts is an outside tool's own schema, of which providers take only a looser form.
	Accepts json.RawMessage
	// Run returns a JSON object; an outside tool may return any text. The message
	// of an *apperr.Error is shown to the model, and any other error is masked.
	Run func(ctx context.Context, call Invocation) (string, error)
}

// Invocation is one call of a tool. Whose memory it reaches is fixed by the
// chat or the key, and never by the arguments.
type Invocation struct {
	Caller access.Caller
	Owner  access.Owner
	// Turn is zero for a call from outside a turn.
	Turn TurnRef
	// Arguments is an object that satisfies the tool's schema.
	Arguments json.RawMessage
	// Span is the call's own, under which the tool may trace completions.
	Span ISpan
}

// TurnRef names the user's message that a turn answers.
type TurnRef struct {
	ChatID    string
	MessageID string
	Seq       int64
	// Memory is false if nothing may be remembered from this chat.
	Memory bool
}

// Typed adapts a function of Go values to [Tool.Run].
func Typed[In, Out any](run func(ctx context.Context, call Invocation, in In) (Out, error)) func(context.Context, Invocation) (string, error) {
	return func(ctx context.Context, call Invocation) (string, error) {
		var in In
		if err := json.Unmarshal(call.Arguments, &in); err != nil {
			return "", apperr.Field("arguments", "has a value that is out of range").Wrap(err)
		}
		out, err := run(ctx, call, in)
		if err != nil {
			return "", err
		}
		// A model reads the result, and \u003c costs it more than the character does.
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(out)
		return strings.TrimSuffix(encoded.String(), "\n"), err
	}
}

// IOutsideToolGateway reaches the tool servers that the operator has named.
type IOutsideToolGateway interface {
	// Tools returns the tools of the named servers, under names that differ from
	// each other's and from the brain tools'. A name that the operator has not
	// defined is a validation error on mcpServers. A server that does not answer
	// is listed as unavailable, and the turn goes on without it.
	Tools(ctx context.Context, tenant access.Tenant, servers []string) (OutsideTools, error)
}

// OutsideTools is what some tool servers offer.
type OutsideTools struct {
	Tools       []Tool
	Unavailable []string
}

// Toolbox holds the brain tools, each defined once for every way of calling it.
type Toolbox struct {
	tools   []checkedTool
	traces  ITraceGateway
	metrics IMetricsGateway
}

// outsideLabel stands in metrics for every outside tool, whose names we do not choose.
const outsideLabel = "outside"

// checkedTool is a tool with the means to check its arguments.
type checkedTool struct {
	Tool

	repair func(arguments string) (json.RawMessage, error)
	// label names the tool in metrics.
	label string
}

// NewToolbox returns a toolbox of the given brain tools.
func NewToolbox(tools []Tool, traces ITraceGateway, metrics IMetricsGateway) (*Toolbox, error) {
	box := &Toolbox{traces: traces, metrics: metrics}
	for _, tool := range tools {
		schema, err := toolargs.Compile(tool.Schema)
		if err != nil {
			return nil, fmt.Errorf("tool %s: %w", tool.Name, err)
		}
		if _, taken := box.find(tool.Name); taken {
			return nil, fmt.Errorf("tool %s is defined twice", tool.Name)
		}
		var compact bytes.Buffer
		if err := json.Compact(&compact, tool.Schema); err != nil {
			return nil, fmt.Errorf("tool %s: %w", tool.Name, err)
		}
		tool.Schema = compact.Bytes()
		box.tools = append(box.tools, checkedTool{Tool: tool, repair: schema.Repair, label: tool.Name})
	}
	// Providers cache by prefix, so every replica must list the tools in one order.
	slices.SortFunc(box.tools, func(a, b checkedTool) int { return strings.Compare(a.Name, b.Name) })
	return box, nil
}

// with returns a toolbox that also holds outside tools.
func (b *Toolbox) with(outside []Tool) *Toolbox {
	wider := *b
	wider.tools = slices.Clip(b.tools)
	for _, tool := range outside {
		// A schema that we cannot read is left for its own server to enforce.
		repair := toolargs.Object
		if schema, err := toolargs.Compile(tool.Accepts); err == nil {
			repair = schema.Repair
		}
		wider.tools = append(wider.tools, checkedTool{Tool: tool, repair: repair, label: outsideLabel})
	}
	return &wider
}

// Specs describes the tools, in a fixed order.
func (b *Toolbox) Specs() []ToolSpec {
	specs := make([]ToolSpec, len(b.tools))
	for i, tool := range b.tools {
		specs[i] = tool.ToolSpec
	}
	return specs
}

// CallInput is a call of a brain tool from outside a turn.
type CallInput struct {
	Name      string
	AgentID   string
	UserID    string
	Arguments json.RawMessage
	// Traceparent is the caller's W3C header, if it sent one.
	Traceparent string
}

// CallResult is a brain tool's answer.
type CallResult struct {
	// Result is a JSON object.
	Result json.RawMessage
	// TraceID is empty for a bound key.
	TraceID string
}

// Call runs a brain tool in a trace of its own.
func (b *Toolbox) Call(ctx context.Context, caller access.Caller, in CallInput) (CallResult, error) {
	tool, ok := b.find(in.Name)
	if !ok {
		return CallResult{}, ErrToolNotFound
	}
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err != nil {
		return CallResult{}, err
	}
	trace := Trace{Tenant: caller.Tenant, Owner: owner}
	trace.ID, trace.ParentSpanID = continueTrace(in.Traceparent)
	span := b.traces.Start(trace, SpanStart{Kind: SpanTool, Name: tool.Name, Input: string(in.Arguments)})
	result, err := b.run(ctx, tool, string(in.Arguments), Invocation{Caller: caller, Owner: owner, Span: span})
	span.End(SpanResult{Output: result, Err: err})
	if err != nil {
		return CallResult{}, err
	}
	if caller.Bound() {
		trace.ID = ""
	}
	return CallResult{Result: json.RawMessage(result), TraceID: trace.ID}, nil
}

func (b *Toolbox) find(name string) (checkedTool, bool) {
	i := slices.IndexFunc(b.tools, func(tool checkedTool) bool { return tool.Name == name })
	if i < 0 {
		return checkedTool{}, false
	}
	return b.tools[i], true
}

func (b *Toolbox) run(ctx context.Context, tool checkedTool, arguments string, call Invocation) (result string, err error) {
	defer func() { b.metrics.ToolCalled(tool.label, outcomeOf(err)) }()
	defer recoverInto(&err)

	repaired, err := tool.repair(arguments)
	if invalid, ok := errors.AsType[*toolargs.Error](err); ok {
		return "", apperr.Field(strings.TrimSuffix("arguments."+invalid.Argument, "."), "%s", invalid.Problem)
	} else if err != nil {
		return "", err
	}
	call.Arguments = cleantext.JSON(repaired)
	return tool.Run(ctx, call)
}

// recoverInto turns a panic into an error. Turns, tools and jobs run outside any
// request's goroutine, where a panic would end every other turn too.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
