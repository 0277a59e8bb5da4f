package dtos

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// ToolChoice is a mode, or an object that names a tool.
type ToolChoice struct{ choice domain.ToolChoice }

// NamedTool is the one tool that a model must call first.
type NamedTool struct {
	Name string `json:"name" minLength:"1" maxLength:"64"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *ToolChoice) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, &c.choice.Mode)
	}
	var tool NamedTool
	err := json.Unmarshal(data, &tool)
	c.choice = domain.ToolChoice{Mode: domain.ChooseRequired, Name: tool.Name}
	return err
}

// Schema implements huma.SchemaProvider.
func (ToolChoice) Schema(registry huma.Registry) *huma.Schema {
	mode := &huma.Schema{Type: huma.TypeString, Enum: []any{string(domain.ChooseAuto), string(domain.ChooseNone), string(domain.ChooseRequired)}}
	return &huma.Schema{
		Title:       "ToolChoice",
		Description: "Whether the model may, must not or must call a tool. Only its first step is forced.",
		OneOf:       []*huma.Schema{mode, registry.Schema(reflect.TypeFor[NamedTool](), true, "")},
	}
}

// JSONSchema is a caller's schema, kept as it was written.
type JSONSchema struct{ json.RawMessage }

// Schema implements huma.SchemaProvider.
func (JSONSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Description: "A JSON Schema of at most 64 KiB, which refers to no other document."}
}

// ResponseFormat asks for a reply in JSON, which is checked against the schema.
type ResponseFormat struct {
	Name   string     `json:"name,omitempty" maxLength:"64"`
	Schema JSONSchema `json:"schema"`
}

func (f *ResponseFormat) toDomain() *domain.ResponseFormat {
	if f == nil {
		return nil
	}
	return &domain.ResponseFormat{Name: f.Name, Schema: f.Schema.RawMessage}
}

// JSONValue is any JSON, kept as it was written.
type JSONValue struct{ json.RawMessage }

// Schema implements huma.SchemaProvider.
func (JSONValue) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "Any JSON value."}
}

// CallerTool is a tool that the caller runs.
type CallerTool struct {
	Name        string     `json:"name" maxLength:"64"`
	Description string     `json:"description,omitempty" maxLength:"16000"`
	Parameters  JSONSchema `json:"parameters"`
}

// PendingCall is a model's call of a CallerTool. Its arguments satisfy the tool's parameters.
type PendingCall struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Arguments JSONValue `json:"arguments"`
}

// CallResult answers a PendingCall.
type CallResult struct {
	CallID  string    `json:"callId" minLength:"1"`
	Result  JSONValue `json:"result"`
	IsError bool      `json:"isError,omitempty"`
}
