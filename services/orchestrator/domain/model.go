// Package domain holds the types, errors and gateway interfaces that the
// orchestrator's packages share. The orchestrator keeps no data of its own.
package domain

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// IModelGateway is one provider of language models.
type IModelGateway interface {
	// Generate makes one attempt at a completion; it never retries, except to
	// reword a request whose form the server has refused.
	//
	// It calls onDelta with each piece of the reply as it arrives, and with an
	// empty one for any other sign of life. The text is delivered that
	// way alone; Completion.Text is left empty. It returns soon after ctx ends.
	// A stream that ends without a finish reason is an error. Any error but
	// ctx's own is a *ModelError. Beside an error, the completion has the tokens that were reported so far.
	Generate(ctx context.Context, model Profile, request Request, onDelta func(Delta)) (Completion, error)

	// Check reports whether the provider answers and accepts our key. It spends
	// no tokens, and so does not promise that a given model exists.
	Check(ctx context.Context) error
}

// Delta is a piece of a model's reply, or of its reasoning.
type Delta struct{ Text, Reasoning string }

// Finish says why a model stopped.
type Finish string

// The reasons to stop. Calling tools counts as FinishStop.
const (
	FinishStop    Finish = "stop"
	FinishLength  Finish = "length"
	FinishRefusal Finish = "refusal"
)

// Completion is a model's answer to one request.
type Completion struct {
	Text   string     `json:"text"`
	Calls  []ToolCall `json:"toolCalls,omitempty"`
	Finish Finish     `json:"finish,omitempty"`
	Usage  Usage      `json:"-"`
	// Native is what the same model needs back with Calls, such as its signed
	// thinking. Only the gateway that wrote it can read it.
	Native json.RawMessage `json:"-"`
}

// Usage counts tokens. InputTokens includes the two cache counts.
type Usage struct {
	InputTokens      int
	OutputTokens     int
	CacheReadTokens  int
	CacheWriteTokens int
}

// Add counts another call's tokens as well.
func (u *Usage) Add(more Usage) {
	u.InputTokens += more.InputTokens
	u.OutputTokens += more.OutputTokens
	u.CacheReadTokens += more.CacheReadTokens
	u.CacheWriteTokens += more.CacheWriteTokens
}

// Fault classifies a failed attempt by what is worth trying next.
type Fault string

// The kinds of failed attempt.
const (
	// FaultTransient may pass: a rate limit, an overload, a broken stream.
	FaultTransient Fault = "transient"
	// FaultRejected will not pass: a bad key, an unknown model, no quota.
	FaultRejected Fault = "rejected"
	// FaultOverflow means that the prompt was too long for the model.
	FaultOverflow Fault = "overflow"
	// FaultNoTools means that the model would answer if it were offered no tools.
	FaultNoTools Fault = "no_tools"
	// FaultStalled means that the provider went silent.
	FaultStalled Fault = "stalled"
	// FaultRunaway means that the model would not stop writing.
	FaultRunaway Fault = "runaway"
)

// ModelError is a failed attempt at a completion.
type ModelError struct {
	Fault Fault
	// Status is the provider's HTTP status, or zero.
	Status     int
	RetryAfter time.Duration
	// Window is set if the server has a smaller one than the profile, and may have cut the prompt to it.
	Window int
	// Reason is in our own words, and so may be logged.
	Reason string
	// Detail is in the provider's words, which may quote the prompt or the key.
	// It goes only to traces.
	Detail string
}

func (e *ModelError) Error() string { return fmt.Sprintf("%s: %s", e.Fault, e.Reason) }
