// Package dtos holds the wire shapes of turns, tools and the simple chat API.
package dtos

import (
	"encoding/json"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	chatdtos "github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// TurnRequest is a user's message for the agent to answer.
type TurnRequest struct {
	ChatID             string                `json:"chatId,omitempty" minLength:"1" doc:"The chat to continue. Without it the turn opens one."`
	AgentID            string                `json:"agentId,omitempty" minLength:"1" maxLength:"256"`
	UserID             string                `json:"userId,omitempty" minLength:"1" maxLength:"256"`
	Message            chatdtos.ContentInput `json:"message,omitzero" required:"false"`
	ParentSeq          *int64                `json:"parentSeq,omitempty" minimum:"0" maximum:"1125899906842624" nullable:"false" doc:"The message that this one follows, or 0 for none. With regenerate, the user's message to answer again."`
	Regenerate         bool                  `json:"regenerate,omitempty" doc:"In place of message: answer the user's last message again, or the one at parentSeq."`
	ToolResults        []CallResult          `json:"toolResults,omitempty" maxItems:"1000" doc:"In place of message: one result for each call of a reply that is awaiting_tools. They are safe to repeat."`
	Tools              []CallerTool          `json:"tools,omitempty" maxItems:"100" doc:"Tools that the caller runs."`
	ExternalID         string                `json:"externalId,omitempty" minLength:"1" maxLength:"256" doc:"Makes the request safe to repeat. Without chatId it also identifies the new chat."`
	Name               string                `json:"name,omitempty" maxLength:"256" doc:"The name of the message's speaker."`
	Metadata           chatdtos.Object       `json:"metadata,omitempty"`
	Now                time.Time             `json:"now,omitzero" required:"false" doc:"The time of the message. Its offset is the user's time zone."`
	System             string                `json:"system,omitempty" doc:"The system prompt of this turn. It is stored only while the turn waits for tools."`
	Model              string                `json:"model,omitempty" maxLength:"256" doc:"A model of the default provider, or provider/model."`
	MCPServers         []string              `json:"mcpServers,omitempty" maxItems:"32" doc:"Names of configured MCP servers whose tools the model may call."`
	Temperature        *float64              `json:"temperature,omitempty" minimum:"0" maximum:"2" nullable:"false"`
	MaxOutputTokens    int                   `json:"maxOutputTokens,omitempty" minimum:"1" maximum:"1000000"`
	ToolChoice         ToolChoice            `json:"toolChoice,omitzero" required:"false"`
	ResponseFormat     *ResponseFormat       `json:"responseFormat,omitempty"`
	Stream             bool                  `json:"stream,omitempty" hidden:"true" doc:"Reply with server-sent events."`
	CancelOnDisconnect bool                  `json:"cancelOnDisconnect,omitempty" doc:"By default a turn outlives its connection."`
}

// ToDomain returns the request as the service takes it.
func (r TurnRequest) ToDomain() domain.TurnInput {
	in := domain.TurnInput{
		ChatID: r.ChatID, AgentID: r.AgentID, UserID: r.UserID, Message: r.Message.ToDomain(),
		ExternalID: r.ExternalID, Name: r.Name, Metadata: json.RawMessage(r.Metadata), Now: r.Now, Stream: r.Stream,
		ParentSeq: r.ParentSeq, Regenerate: r.Regenerate,
		Overrides: domain.Overrides{System: r.System, Model: r.Model, MCPServers: r.MCPServers, Options: domain.Options{
			Temperature: r.Temperature, MaxOutputTokens: r.MaxOutputTokens, ToolChoice: r.ToolChoice.choice, Format: r.ResponseFormat.toDomain(),
		}},
	}
	for _, tool := range r.Tools {
		in.Tools = append(in.Tools, domain.ToolSpec{Name: tool.Name, Description: tool.Description, Schema: tool.Parameters.RawMessage})
	}
	for _, result := range r.ToolResults {
		in.ToolResults = append(in.ToolResults, domain.ToolResult{CallID: result.CallID, Result: result.Result.RawMessage, IsError: result.IsError})
	}
	return in
}

// Turn is a stored message and the reply to it.
type Turn struct {
	ChatID      string              `json:"chatId"`
	UserMessage chatdtos.Message    `json:"userMessage"`
	Message     chatdtos.Message    `json:"message" doc:"The reply. Its status is interrupted if the turn was cancelled, and awaiting_tools if it has toolCalls."`
	ToolCalls   []PendingCall       `json:"toolCalls,omitempty" doc:"The calls of your own tools. Send their results as toolResults."`
	Recalled    []chatdtos.Recalled `json:"recalled,omitempty" doc:"As on the reply."`
	TraceID     string              `json:"traceId,omitempty"`
	Usage       chatdtos.Usage      `json:"usage"`
	Budget      chatdtos.Budget     `json:"budget"`
	Degraded    []string            `json:"degraded" nullable:"false" doc:"What the turn had to do without."`
}

// FromTurn returns the wire shape of a turn's result.
func FromTurn(result domain.TurnResult) Turn {
	reply := chatdtos.FromMessage(result.Reply)
	turn := Turn{
		ChatID: result.Reply.ChatID, UserMessage: chatdtos.FromMessage(result.UserMessage), Message: reply,
		TraceID: result.Reply.TraceID, Degraded: result.Degraded, Recalled: reply.Recalled,
	}
	for _, call := range domain.PendingCalls(result.Reply) {
		turn.ToolCalls = append(turn.ToolCalls, PendingCall{ID: call.ID, Name: call.Name, Arguments: JSONValue{call.Arguments}})
	}
	if reply.Usage != nil {
		turn.Usage = *reply.Usage
	}
	if reply.Budget != nil {
		turn.Budget = *reply.Budget
	}
	return turn
}

// ChatTarget names the chat that a cancel is for.
type ChatTarget struct {
	ChatID string `json:"chatId" minLength:"1"`
}

// Cancellation answers a request to cancel.
type Cancellation struct {
	Cancelled bool `json:"cancelled" doc:"False if no turn was running."`
}

// TurnEvent is the data of one server-sent event. Its type says which fields are set.
type TurnEvent struct {
	Type string `json:"type" enum:"start,token,reasoning,tool,done,error"`

	ChatID        string `json:"chatId,omitempty" doc:"start, done"`
	UserMessageID string `json:"userMessageId,omitempty" doc:"start"`

	Token string `json:"token,omitempty" doc:"token, reasoning"`

	Name      string    `json:"name,omitempty" doc:"tool"`
	CallID    string    `json:"callId,omitempty" doc:"tool"`
	Status    string    `json:"status,omitempty" doc:"tool: started, completed, failed or requested. done: complete, interrupted or awaiting_tools."`
	Arguments JSONValue `json:"arguments,omitzero" required:"false" doc:"tool, if it is requested of the caller"`

	MessageID string              `json:"messageId,omitempty" doc:"done"`
	Content   *string             `json:"content,omitempty" doc:"done"`
	Usage     *chatdtos.Usage     `json:"usage,omitempty" doc:"done"`
	Budget    *chatdtos.Budget    `json:"budget,omitempty" doc:"done"`
	Degraded  []string            `json:"degraded,omitzero" required:"false" nullable:"false" doc:"done"`
	Recalled  []chatdtos.Recalled `json:"recalled,omitempty" doc:"done"`

	Error string `json:"error,omitempty" doc:"error"`
	Code  string `json:"code,omitempty" doc:"error"`
}

// StartEvent opens a stream.
func StartEvent(chatID, userMessageID string) TurnEvent {
	return TurnEvent{Type: "start", ChatID: chatID, UserMessageID: userMessageID}
}

// FromEvent returns the wire shape of a token, of reasoning or of news of a tool call.
func FromEvent(event domain.Event) TurnEvent {
	if tool := event.Tool; tool != (chat.ToolRef{}) {
		return TurnEvent{Type: "tool", Name: tool.Name, CallID: tool.CallID, Status: tool.Status, Arguments: JSONValue{event.Arguments}}
	}
	if event.Reasoning != "" {
		return TurnEvent{Type: "reasoning", Token: event.Reasoning}
	}
	return TurnEvent{Type: "token", Token: event.Token}
}

// DoneEvent closes the stream of a turn that stored a reply.
func DoneEvent(result domain.TurnResult) TurnEvent {
	turn := FromTurn(result)
	return TurnEvent{
		Type: "done", ChatID: turn.ChatID, MessageID: result.Reply.ID, Status: string(result.Reply.Status),
		Content: &result.Reply.Content.Text, Usage: &turn.Usage, Budget: &turn.Budget, Degraded: turn.Degraded, Recalled: turn.Recalled,
	}
}

// ErrorEvent closes the stream of a turn that failed.
func ErrorEvent(err *apperr.Error) TurnEvent {
	return TurnEvent{Type: "error", Error: err.Message, Code: err.Code}
}
