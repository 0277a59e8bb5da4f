package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// A TurnRequest is a user's message for the agent to answer.
type TurnRequest struct {
	// ChatID continues a chat. Without it the turn opens one for AgentID and UserID.
	ChatID  string  `json:"chatId,omitempty"`
	AgentID string  `json:"agentId,omitempty"`
	UserID  string  `json:"userId,omitempty"`
	Message Content `json:"message,omitzero"`
	// ParentSeq is the message that Message follows, or 0 for none. By default it follows the head.
	ParentSeq *int64 `json:"parentSeq,omitempty"`
	// Regenerate takes the place of Message. It answers the user's last message again, or the one at ParentSeq.
	Regenerate bool `json:"regenerate,omitempty"`
	// ToolResults take the place of Message. They answer each of a [Turn]'s ToolCalls, and are safe to repeat.
	ToolResults []CallResult `json:"toolResults,omitempty"`
	// Tools are those that the caller runs.
	Tools []CallerTool `json:"tools,omitempty"`
	// ExternalID makes the turn safe to repeat: a repeat gets the running or
	// complete turn's reply, or runs a failed one again.
	ExternalID string `json:"externalId,omitempty"`
	// Name, Metadata and Now are the message's. The zone of Now is the user's.
	Name     string          `json:"name,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Now      time.Time       `json:"now,omitzero"`
	// System and the fields after it override the agent's record.
	System string `json:"system,omitempty"`
	Model  string `json:"model,omitempty"`
	// MCPServers names the configured MCP servers whose tools the turn may use.
	MCPServers      []string        `json:"mcpServers,omitempty"`
	Temperature     *float64        `json:"temperature,omitempty"`
	MaxOutputTokens int             `json:"maxOutputTokens,omitempty"`
	ToolChoice      ToolChoice      `json:"toolChoice,omitzero"`
	ResponseFormat  *ResponseFormat `json:"responseFormat,omitempty"`
	// CancelOnDisconnect ends the turn with the call. By default it runs on.
	CancelOnDisconnect bool `json:"cancelOnDisconnect,omitempty"`
}

// A CallerTool is a tool that the caller runs. Parameters is a JSON Schema.
type CallerTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
}

// A PendingCall is a model's call of a [CallerTool].
type PendingCall struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// A CallResult answers a [PendingCall] with any JSON.
type CallResult struct {
	CallID  string          `json:"callId"`
	Result  json.RawMessage `json:"result"`
	IsError bool            `json:"isError,omitempty"`
}

// A Recalled names a memory that a reply's model was given. Via is "block", "tool" or "pin".
type Recalled struct {
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	ChatID string `json:"chatId,omitempty"`
	Seq    int64  `json:"seq,omitempty"`
	Via    string `json:"via"`
	// These place a document's passage.
	FromLine int `json:"fromLine,omitempty"`
	ToLine   int `json:"toLine,omitempty"`
	Page     int `json:"page,omitempty"`
}

// A ToolChoice says whether the model must call a tool in its first step.
type ToolChoice struct {
	// Mode is "auto", "none" or "required".
	Mode string
	// Name, if set, is the one tool that is required.
	Name string
}

// MarshalJSON implements json.Marshaler.
func (c ToolChoice) MarshalJSON() ([]byte, error) {
	if c.Name != "" {
		return json.Marshal(map[string]string{"name": c.Name})
	}
	return json.Marshal(c.Mode)
}

// A ResponseFormat asks for a reply in JSON that satisfies a JSON Schema.
type ResponseFormat struct {
	Name   string          `json:"name,omitempty"`
	Schema json.RawMessage `json:"schema"`
}

// A Turn is a stored message and the agent's reply to it.
type Turn struct {
	ChatID      string   `json:"chatId"`
	UserMessage Message  `json:"userMessage"`
	Message     Message  `json:"message"`
	TraceID     string   `json:"traceId,omitempty"`
	Usage       Usage    `json:"usage"`
	Budget      Budget   `json:"budget"`
	Degraded    []string `json:"degraded"`
	// ToolCalls is set if the turn waits for their results.
	ToolCalls []PendingCall `json:"toolCalls,omitempty"`
	Recalled  []Recalled    `json:"recalled,omitempty"`
}

// Usage counts the tokens that the model read and wrote.
type Usage struct {
	InputTokens  int `json:"inputTokens"`
	OutputTokens int `json:"outputTokens"`
}

// A Budget gives a prompt's tokens by part, and the window that they must fit.
type Budget struct {
	Window  int `json:"window"`
	System  int `json:"system"`
	Pinned  int `json:"pinned"`
	Memory  int `json:"memory"`
	Summary int `json:"summary"`
	History int `json:"history"`
	Tools   int `json:"tools"`
	// Dropped counts the messages that fitted neither the prompt nor a summary.
	Dropped int `json:"dropped,omitempty"`
}

// Turn runs a turn and returns the whole reply.
func (c *Client) Turn(ctx context.Context, turn TurnRequest) (Turn, error) {
	return call[Turn](ctx, c, post("/v1/turns", turn))
}

// StreamTurn runs a turn, each time that the sequence is ranged over, and yields
// its events as they come. The last is either [EventDone] or an error: an
// [*Error] if the turn failed, or io.ErrUnexpectedEOF if the stream broke off.
func (c *Client) StreamTurn(ctx context.Context, turn TurnRequest) iter.Seq2[Event, error] {
	return c.stream(ctx, post("/v1/turns/stream", turn))
}

// CancelTurn stops a chat's turn and reports whether one was running. What was
// written so far is kept as an interrupted reply.
func (c *Client) CancelTurn(ctx context.Context, chatID string) (bool, error) {
	reply, err := call[struct {
		Cancelled bool `json:"cancelled"`
	}](ctx, c, post("/v1/turns/cancel", map[string]string{"chatId": chatID}))
	return reply.Cancelled, err
}
