package dtos

import (
	"encoding/json"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// ToolObject is a JSON object whose shape depends on the tool.
type ToolObject struct{ json.RawMessage }

// Schema implements huma.SchemaProvider.
func (ToolObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

// Tool is a brain tool, described for a model.
type Tool struct {
	Name        string     `json:"name"`
	Description string     `json:"description"`
	InputSchema ToolObject `json:"inputSchema" doc:"The JSON Schema of the tool's arguments."`
	ReadOnly    bool       `json:"readOnly" doc:"True if the tool changes nothing."`
}

// FromToolSpec returns the wire shape of a tool.
func FromToolSpec(spec domain.ToolSpec) Tool {
	return Tool{Name: spec.Name, Description: spec.Description, InputSchema: ToolObject{spec.Schema}, ReadOnly: spec.ReadOnly}
}

// ToolCall passes on a model's arguments. The caller, never the model, says whose memory is meant.
type ToolCall struct {
	AgentID   string     `json:"agentId,omitempty" minLength:"1" maxLength:"256"`
	UserID    string     `json:"userId,omitempty" minLength:"1" maxLength:"256"`
	Arguments ToolObject `json:"arguments"`
	Now       time.Time  `json:"now,omitzero" required:"false" doc:"The time that \"last week\" is relative to. Its offset is the user's time zone."`
}

// CallTool is the input of a tool call.
type CallTool struct {
	Name        string `path:"name"`
	Traceparent string `header:"traceparent" doc:"The W3C trace under which to record the call."`
	Body        ToolCall
}

// ToDomain returns the call as the toolbox takes it.
func (c CallTool) ToDomain() domain.CallInput {
	return domain.CallInput{
		Name: c.Name, AgentID: c.Body.AgentID, UserID: c.Body.UserID, Now: c.Body.Now,
		Arguments: c.Body.Arguments.RawMessage, Traceparent: c.Traceparent,
	}
}

// ToolResult is a tool's own result, ready to hand to a model.
type ToolResult struct {
	TraceID string `header:"X-Trace-Id" doc:"Absent for a bound key."`
	Body    ToolObject
}
