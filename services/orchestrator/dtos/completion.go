package dtos

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	chatdtos "github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Completion is a reply in OpenAI's protocol, or a chunk of one.
type Completion struct {
	ID         string             `json:"id"`
	Object     string             `json:"object"`
	Created    int64              `json:"created"`
	Model      string             `json:"model"`
	Choices    []CompletionChoice `json:"choices"`
	Usage      *CompletionUsage   `json:"usage,omitempty"`
	Threadkeep *CompletionDetails `json:"threadkeep,omitempty"`
}

// CompletionChoice has Message in a whole reply, and Delta in a chunk.
type CompletionChoice struct {
	Index        int                `json:"index"`
	Message      *CompletionMessage `json:"message,omitempty"`
	Delta        *CompletionMessage `json:"delta,omitempty"`
	FinishReason *string            `json:"finish_reason"`
}

// CompletionMessage is the assistant's message, or a piece of it.
type CompletionMessage struct {
	Role      string           `json:"role,omitempty"`
	Content   *string          `json:"content"`
	Refusal   *string          `json:"refusal"`
	ToolCalls []CompletionCall `json:"tool_calls,omitempty"`
}

// CompletionCall is a call of one of the caller's tools. Index is set in a chunk.
type CompletionCall struct {
	Index    *int               `json:"index,omitempty"`
	ID       string             `json:"id"`
	Type     string             `json:"type"`
	Function CompletionFunction `json:"function"`
}

// CompletionFunction names the tool. Its arguments are JSON.
type CompletionFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// CompletionUsage adds up all the model calls that a reply took.
type CompletionUsage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
}

// CompletionDetails is what OpenAI's protocol has no field for.
type CompletionDetails struct {
	ChatID    string              `json:"chatId,omitempty"`
	MessageID string              `json:"messageId,omitempty"`
	TraceID   string              `json:"traceId,omitempty"`
	Recalled  []chatdtos.Recalled `json:"recalled,omitempty"`
	Degraded  []string            `json:"degraded" nullable:"false"`
}

// CompletionFailure ends a stream that has failed.
type CompletionFailure struct {
	Error *httpapi.OpenAIError `json:"error"`
}

// NewCompletion returns the fields that a reply's chunks share.
func NewCompletion(agentID string) Completion {
	return Completion{ID: "chatcmpl-" + rand.Text(), Object: "chat.completion.chunk", Created: time.Now().Unix(), Model: agentID}
}

// Whole returns the reply to a request that is not streamed.
func (c Completion) Whole(result domain.TurnResult) Completion {
	turn := FromTurn(result)
	message, finish := &CompletionMessage{Role: string(chat.RoleAssistant)}, "stop"
	for _, call := range turn.ToolCalls {
		message.ToolCalls = append(message.ToolCalls, CompletionCall{
			ID: call.ID, Type: "function", Function: CompletionFunction{Name: call.Name, Arguments: string(call.Arguments.RawMessage)},
		})
	}
	if text := result.Reply.Content.Text; text != "" || len(turn.ToolCalls) == 0 {
		message.Content = &text
	}
	switch {
	case len(turn.ToolCalls) > 0:
		finish = "tool_calls"
	case result.Reply.Status == chat.StatusInterrupted, slices.Contains(result.Degraded, domain.DegradedOutput):
		finish = "length"
	}
	used := turn.Usage
	c.Object, c.Choices = "chat.completion", []CompletionChoice{{Message: message, FinishReason: &finish}}
	c.Usage = &CompletionUsage{PromptTokens: used.InputTokens, CompletionTokens: used.OutputTokens, TotalTokens: used.InputTokens + used.OutputTokens}
	c.Threadkeep = &CompletionDetails{ChatID: turn.ChatID, MessageID: result.Reply.ID, TraceID: turn.TraceID, Recalled: turn.Recalled, Degraded: turn.Degraded}
	return c
}

// Opening returns a stream's first chunk.
func (c Completion) Opening() Completion {
	return c.chunk(CompletionMessage{Role: string(chat.RoleAssistant), Content: new("")})
}

// Token returns the chunk of a piece of text.
func (c Completion) Token(text string) Completion { return c.chunk(CompletionMessage{Content: &text}) }

// Closing returns the chunks that follow the text: each call, the reason for ending, and perhaps the usage.
func (c Completion) Closing(result domain.TurnResult, withUsage bool) (chunks []Completion) {
	whole := c.Whole(result)
	for i, call := range whole.Choices[0].Message.ToolCalls {
		call.Index = &i
		chunks = append(chunks, c.chunk(CompletionMessage{ToolCalls: []CompletionCall{call}}))
	}
	last := c.chunk(CompletionMessage{})
	last.Choices[0].FinishReason, last.Threadkeep = whole.Choices[0].FinishReason, whole.Threadkeep
	if chunks = append(chunks, last); withUsage {
		c.Choices, c.Usage = []CompletionChoice{}, whole.Usage
		chunks = append(chunks, c)
	}
	return chunks
}

func (c Completion) chunk(delta CompletionMessage) Completion {
	c.Choices = []CompletionChoice{{Delta: &delta}}
	return c
}
