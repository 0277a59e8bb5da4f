// Package domain runs turns: it builds a prompt from a chat and its memory,
// loops a model and its tools, and stores the reply. It keeps no data of its own.
package domain

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// IModelGateway is one provider of language models.
type IModelGateway interface {
	// Generate makes one attempt at a completion; it never retries, except to
	// reword a request whose form the server has refused.
	//
	// It calls onText with each piece of the reply as it arrives, and with ""
	// for any other sign of life, such as thinking. The text is delivered that
	// way alone; Completion.Text is left empty. It returns soon after ctx ends.
	// A stream that ends without a finish reason is an error. Any error but
	// ctx's own is a *ModelError.
	Generate(ctx context.Context, model Profile, request Request, onText func(string)) (Completion, error)

	// Check reports whether the provider answers and accepts our key. It spends
	// no tokens, and so does not promise that a given model exists.
	Check(ctx context.Context) error
}

// Role says who a prompt's message is from.
type Role string

// The roles in a prompt.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Request is a prompt. Its messages start with the user's, and two of the
// user's or two of the assistant's never follow each other.
type Request struct {
	System   string          `json:"system,omitempty"`
	Messages []PromptMessage `json:"messages"`
	Tools    []ToolSpec      `json:"tools,omitempty"`
	// ToolsClosed forbids further calls. The tools stay in the request, because
	// providers refuse past calls to tools that it does not list.
	ToolsClosed bool `json:"toolsClosed,omitempty"`
	// MaxOutputTokens is lowered to the model's limit; zero means that limit.
	MaxOutputTokens int `json:"maxOutputTokens,omitempty"`
	// StableMessages is how many leading messages the next turn will repeat, and
	// so are worth caching.
	StableMessages int `json:"-"`
}

// Ask returns a request made of instructions and one message.
func Ask(system, text string) Request {
	return Request{System: system, Messages: []PromptMessage{{Role: RoleUser, Parts: []string{text}}}}
}

// PromptMessage is one message of a prompt.
type PromptMessage struct {
	Role Role `json:"role"`
	// Parts are paragraphs, none of them blank.
	Parts []string `json:"parts,omitempty"`
	// Calls and Native belong to the assistant's messages inside a tool loop.
	Calls  []ToolCall      `json:"toolCalls,omitempty"`
	Native json.RawMessage `json:"-"`
	// PrefixChanged says that the prompt before this message is no longer the one that Native was written for.
	PrefixChanged bool `json:"-"`
	// CallID and Failed belong to a tool's message.
	CallID string `json:"callId,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// Text returns the message as one text.
func (m PromptMessage) Text() string { return strings.Join(m.Parts, "\n\n") }

// ToolCall is a model's request to run a tool. In a Completion its fields are
// as the model wrote them; in a Request they are well formed, and the id is the model's own if it can be.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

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
