package domain

import "encoding/json"

// Options steer how a model answers. The zero value leaves all to the model.
type Options struct {
	Temperature *float64
	// MaxOutputTokens is lowered to the model's limit; zero means that limit.
	MaxOutputTokens int
	ToolChoice      ToolChoice
	Format          *ResponseFormat
	// OneCall allows only one call of a tool in each step.
	OneCall bool `json:",omitempty"`
	// Stop ends the reply before the first of these texts.
	Stop []string `json:",omitempty"`
	// ReasoningEffort is in OpenAI's words, and overrides the profile's.
	ReasoningEffort string   `json:",omitempty"`
	Sampling        Sampling `json:",omitzero"`
}

// Sampling holds the settings that only some providers take.
type Sampling struct {
	TopP                              *float64
	Seed                              *int64
	FrequencyPenalty, PresencePenalty float64
}

// ChoiceMode says whether a model may, must or must not call a tool.
type ChoiceMode string

// The modes. An empty one means ChooseAuto.
const (
	ChooseAuto     ChoiceMode = "auto"
	ChooseNone     ChoiceMode = "none"
	ChooseRequired ChoiceMode = "required"
)

// ToolChoice constrains a model's first step.
type ToolChoice struct {
	Mode ChoiceMode
	// Name is the one tool that ChooseRequired asks for, if it is not any.
	Name string
}

// Forced reports whether the model must call a tool.
func (c ToolChoice) Forced() bool { return c.Mode == ChooseRequired }

// ResponseFormat asks for an answer in JSON.
type ResponseFormat struct {
	Name   string
	Schema json.RawMessage
	// InWords keeps the schema from the provider's own field. Anthropic would read one without properties as allowing none.
	InWords bool `json:",omitempty"`
}
