package client

import (
	"context"
	"encoding/json"
)

// A Tool is a brain tool, described for a model.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// InputSchema is the JSON Schema of the tool's arguments.
	InputSchema json.RawMessage `json:"inputSchema"`
	// ReadOnly reports that the tool changes nothing.
	ReadOnly bool `json:"readOnly"`
}

// A ToolCall passes on a model's arguments. The caller, never the model, says whose memory is meant.
type ToolCall struct {
	AgentID   string          `json:"agentId,omitempty"`
	UserID    string          `json:"userId,omitempty"`
	Arguments json.RawMessage `json:"arguments"`
}

// Tools returns the brain tools, for an orchestrator of the caller's own.
func (c *Client) Tools(ctx context.Context) ([]Tool, error) {
	tools, err := call[Page[Tool]](ctx, c, get("/v1/tools", nil))
	return tools.Items, err
}

// CallTool runs a brain tool and returns its result, ready to hand to the model.
func (c *Client) CallTool(ctx context.Context, name string, toolCall ToolCall) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, post("/v1/tools/{}", toolCall, name))
}
