// Package tools defines the brain tools, with which a model searches and changes memory.
// Its toolbox checks and runs their calls, whether from a turn, over HTTP or over MCP.
package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
	"github.com/threadkeep/threadkeep/services/orchestrator/usage"
)

// typed adapts a function of Go values to [domain.Tool.Run].
func typed[In, Out any](run func(ctx context.Context, call domain.Invocation, in In) (Out, error)) func(context.Context, domain.Invocation) (string, error) {
	return func(ctx context.Context, call domain.Invocation) (string, error) {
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

// Toolbox holds the brain tools, each defined once for every way of calling it.
type Toolbox struct {
	tools   []checkedTool
	traces  domain.ITraceGateway
	meters  *usage.Meters
	metrics domain.IMetricsGateway
}

// outsideLabel stands in metrics for every outside tool, whose names we do not choose.
const outsideLabel = "outside"

// checkedTool is a tool with the means to check its arguments.
type checkedTool struct {
	domain.Tool

	repair func(arguments string) (json.RawMessage, error)
	// label names the tool in metrics.
	label string
}

// NewToolbox returns a toolbox of the given brain tools.
func NewToolbox(tools []domain.Tool, traces domain.ITraceGateway, meters *usage.Meters, metrics domain.IMetricsGateway) (*Toolbox, error) {
	box := &Toolbox{traces: traces, meters: meters, metrics: metrics}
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

// With returns a toolbox that also holds outside tools.
func (b *Toolbox) With(outside []domain.Tool) *Toolbox {
	wider := *b
	wider.tools = slices.Clip(b.tools)
	for _, tool := range outside {
		// Of hundreds of tools, a turn calls a few, so only their schemas are compiled.
		repair := func(arguments string) (json.RawMessage, error) {
			schema, err := toolargs.Compile(tool.Accepts)
			if err != nil {
				return toolargs.Object(arguments) // A schema that we cannot read is left for its own server to enforce.
			}
			return schema.Repair(arguments)
		}
		wider.tools = append(wider.tools, checkedTool{Tool: tool, repair: repair, label: outsideLabel})
	}
	return &wider
}

// Only returns a toolbox for a turn, of the tools that are named. With nil it keeps all that a turn may have.
func (b *Toolbox) Only(names []string) *Toolbox {
	narrower := *b
	narrower.tools = slices.DeleteFunc(slices.Clone(b.tools), func(tool checkedTool) bool {
		return tool.NotInTurns || names != nil && !slices.Contains(names, tool.Name)
	})
	return &narrower
}

// Specs describes the tools, in a fixed order.
func (b *Toolbox) Specs() []domain.ToolSpec {
	specs := make([]domain.ToolSpec, len(b.tools))
	for i, tool := range b.tools {
		specs[i] = tool.ToolSpec
	}
	return specs
}

// Bind returns the tools for a loop, each fixed to the invocation's caller, owner and turn.
func (b *Toolbox) Bind(invocation domain.Invocation) []loop.Tool {
	bound := make([]loop.Tool, len(b.tools))
	for i, tool := range b.tools {
		bound[i] = loop.Tool{ToolSpec: tool.ToolSpec, Server: tool.Server, WriteOnly: !tool.ReadOnly && tool.label != outsideLabel}
		bound[i].Run = func(ctx context.Context, span domain.ISpan, arguments string) (string, domain.Degraded, error) {
			call := invocation
			call.Span = span
			result, err := b.run(ctx, tool, arguments, call)
			return result, tool.degraded(result, err), err
		}
		if tool.ReadOnly && tool.label != outsideLabel {
			bound[i].Holds = func(ctx context.Context, arguments, result string) bool {
				return tool.holds(ctx, invocation, arguments, result)
			}
		}
	}
	return bound
}

// shownText matches the text of each [Recalled] in a result, even one that was clipped to fit a window.
var shownText = regexp.MustCompile(`"text":"(?:[^"\\\n]|\\.)*"?`)

// holds reports whether a brain tool still finds every text that an earlier result of it shows.
func (t checkedTool) holds(ctx context.Context, call domain.Invocation, arguments, earlier string) bool {
	shown := shownText.FindAllString(earlier, -1)
	if len(shown) == 0 {
		return true
	}
	if t.Sources != nil {
		t.Run = t.Sources
	}
	call.OnRecall = nil
	fresh, err := t.call(ctx, arguments, call)
	return err == nil && !slices.ContainsFunc(shown, func(text string) bool { return !strings.Contains(fresh, text) })
}

// degraded returns what a call had to do without, which the model may not mention.
func (t checkedTool) degraded(result string, err error) domain.Degraded {
	var reported struct{ Degraded domain.Degraded }
	switch outside, unavailable := t.label == outsideLabel, apperr.IsKind(err, apperr.Unavailable); {
	case unavailable && outside:
		return domain.Degraded{domain.DegradedMCP}
	case unavailable:
		return domain.Degraded{domain.DegradedMemory}
	case err == nil && !outside:
		_ = json.Unmarshal([]byte(result), &reported) // Not every tool reports any.
	}
	return reported.Degraded
}

// Call runs a brain tool in a trace of its own.
func (b *Toolbox) Call(ctx context.Context, caller access.Caller, in domain.CallInput) (domain.CallResult, error) {
	tool, ok := b.find(in.Name)
	if !ok {
		return domain.CallResult{}, domain.ErrToolNotFound
	}
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err != nil {
		return domain.CallResult{}, err
	}
	trace := domain.Trace{Tenant: caller.Tenant, Owner: owner}
	trace.ID, trace.ParentSpanID = domain.ContinueTrace(in.Traceparent)
	ctx, meter := b.meters.Open(ctx, trace)
	defer meter.Wait()
	span := b.traces.Start(trace, domain.SpanStart{Kind: domain.SpanTool, Name: tool.Name, Input: string(in.Arguments)})
	result, err := b.run(ctx, tool, string(in.Arguments), domain.Invocation{Caller: caller, Owner: owner, Turn: domain.TurnRef{Now: in.Now}, Span: span})
	span.End(domain.SpanResult{Output: result, Err: err})
	if err != nil {
		return domain.CallResult{}, err
	}
	if caller.Bound() {
		trace.ID = ""
	}
	return domain.CallResult{Result: json.RawMessage(result), TraceID: trace.ID}, nil
}

func (b *Toolbox) find(name string) (checkedTool, bool) {
	i := slices.IndexFunc(b.tools, func(tool checkedTool) bool { return tool.Name == name })
	if i < 0 {
		return checkedTool{}, false
	}
	return b.tools[i], true
}

func (b *Toolbox) run(ctx context.Context, tool checkedTool, arguments string, call domain.Invocation) (result string, err error) {
	defer func() { b.metrics.ToolCalled(tool.label, domain.OutcomeOf(err)) }()
	return tool.call(ctx, arguments, call)
}

func (t checkedTool) call(ctx context.Context, arguments string, call domain.Invocation) (result string, err error) {
	defer apperr.Recover(&err)

	repaired, err := t.repair(arguments)
	if err != nil {
		return "", argumentError(err)
	}
	call.Arguments = cleantext.JSON(repaired)
	return t.Run(ctx, call)
}

// argumentError words what is wrong with a call's arguments for the model.
func argumentError(err error) error {
	if invalid, ok := errors.AsType[*toolargs.Error](err); ok {
		return apperr.Field(strings.TrimSuffix("arguments."+invalid.Argument, "."), "%s", invalid.Problem)
	}
	return err
}
