package domain

import (
	"context"
	"encoding/json"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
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

	// Server is the MCP server that has the tool, and is empty for a brain tool.
	Server string
	// NotInTurns keeps a brain tool for outside callers.
	NotInTurns bool
	// Accepts is an outside tool's own schema, of which providers take only a looser form.
	Accepts json.RawMessage
	// Run returns a JSON object; an outside tool may return any text. The message
	// of an *apperr.Error is shown to the model, and any other error is masked.
	Run func(ctx context.Context, call Invocation) (string, error)
	// Sources, if set, is a cheaper Run whose result shows every memory that Run's may.
	Sources func(ctx context.Context, call Invocation) (string, error)
}

// Invocation is one call of a tool. Whose memory it reaches is fixed by the
// chat or the key, and never by the arguments.
type Invocation struct {
	Caller access.Caller
	Owner  access.Owner
	// Speaker is set in a shared chat, where Owner stands for the chat and has no facts. It is the user whose facts a tool changes.
	Speaker *access.Caller
	// Turn has at most its Now for a call from outside a turn.
	Turn TurnRef
	// Arguments is an object that satisfies the tool's schema.
	Arguments json.RawMessage
	// Span is the call's own, under which the tool may trace completions.
	Span ISpan
	// OnRecall, if set, is told of each memory that the result shows. Several calls may run at once.
	OnRecall func(chat.Recalled)
}

// Writer returns for whom a tool changes facts.
func (i Invocation) Writer() (access.Caller, access.Owner) {
	if i.Speaker != nil {
		return *i.Speaker, access.Owner(i.Speaker.Binding())
	}
	return i.Caller, i.Owner
}

// TurnRef names the user's message that a turn answers.
type TurnRef struct {
	ChatID    string
	MessageID string
	Seq       int64
	// Memory is false if nothing may be remembered from this chat.
	Memory bool
	// Now is the time of the message, in the user's zone.
	Now time.Time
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

// CallInput is a call of a brain tool from outside a turn.
type CallInput struct {
	Name      string
	AgentID   string
	UserID    string
	Arguments json.RawMessage
	// Now is the caller's time, in the user's zone, or zero.
	Now time.Time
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
