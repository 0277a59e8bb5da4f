package dtos

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	maxCompletionMessages = 5000
	maxCompletionTools    = 128
	maxStops              = 16
	maxStopBytes          = 1000
)

// CreateCompletion is a request in OpenAI's protocol.
type CreateCompletion struct {
	ChatID     string `header:"X-Chat-Id" maxLength:"256" doc:"The chat's externalId, or its id. Without it the chat is found by how the messages end."`
	UserID     string `header:"X-User-Id" maxLength:"256"`
	RetryCount string `header:"X-Stainless-Retry-Count" doc:"OpenAI's libraries count their retries here. A retry gets the first attempt's reply."`
	Body       CompletionRequest
}

// CompletionRequest is its body. It is checked here and not by a schema, since clients send null for nearly any field.
type CompletionRequest struct {
	fields completionFields
	digest string
	// fault is what decoding found. huma would reword it, and lose the field.
	fault error
}

type completionFields struct {
	Model               string            `json:"model"`
	Messages            []json.RawMessage `json:"messages"`
	User                string            `json:"user"`
	SafetyIdentifier    string            `json:"safety_identifier"`
	Store               *bool             `json:"store"`
	Metadata            json.RawMessage   `json:"metadata"`
	Stream              bool              `json:"stream"`
	StreamOptions       streamOptions     `json:"stream_options"`
	Tools               []json.RawMessage `json:"tools"`
	ToolChoice          json.RawMessage   `json:"tool_choice"`
	ParallelToolCalls   *bool             `json:"parallel_tool_calls"`
	ResponseFormat      json.RawMessage   `json:"response_format"`
	MaxTokens           *int              `json:"max_tokens"`
	MaxCompletionTokens *int              `json:"max_completion_tokens"`
	Temperature         *float64          `json:"temperature"`
	TopP                *float64          `json:"top_p"`
	FrequencyPenalty    float64           `json:"frequency_penalty"`
	PresencePenalty     float64           `json:"presence_penalty"`
	Seed                *int64            `json:"seed"`
	Stop                json.RawMessage   `json:"stop"`
	ReasoningEffort     string            `json:"reasoning_effort"`

	// These are refused unless they ask for nothing.
	N                *int               `json:"n"`
	Logprobs         bool               `json:"logprobs"`
	TopLogprobs      int                `json:"top_logprobs"`
	LogitBias        map[string]float64 `json:"logit_bias"`
	Modalities       []string           `json:"modalities"`
	Functions        []json.RawMessage  `json:"functions"`
	FunctionCall     *json.RawMessage   `json:"function_call"`
	Audio            *json.RawMessage   `json:"audio"`
	Moderation       *json.RawMessage   `json:"moderation"`
	WebSearchOptions *json.RawMessage   `json:"web_search_options"`

	// These are hints about cost, speed and style, and are ignored.
	Prediction           json.RawMessage `json:"prediction"`
	PromptCacheKey       json.RawMessage `json:"prompt_cache_key"`
	PromptCacheOptions   json.RawMessage `json:"prompt_cache_options"`
	PromptCacheRetention json.RawMessage `json:"prompt_cache_retention"`
	ServiceTier          json.RawMessage `json:"service_tier"`
	Verbosity            json.RawMessage `json:"verbosity"`
}

type streamOptions struct {
	IncludeUsage       bool `json:"include_usage"`
	IncludeObfuscation bool `json:"include_obfuscation"`
}

// Schema implements huma.SchemaProvider.
func (CompletionRequest) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Description: "A request of OpenAI's Chat Completions API, in which model is an agent's id."}
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *CompletionRequest) UnmarshalJSON(data []byte) error {
	sum := sha256.Sum256(data)
	r.digest = hex.EncodeToString(sum[:6])
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&r.fields)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		r.fault = apperr.Field(cmp.Or(mismatch.Field, "body"), "may not be this JSON %s", mismatch.Value)
	} else if err != nil {
		r.fault = apperr.Field(strings.Trim(strings.TrimPrefix(err.Error(), "json: unknown field "), `"`), "is not a known field")
	}
	return nil
}

// Streams reports whether the reply is to be streamed, and if so whether it ends with the usage.
func (r CompletionRequest) Streams() (stream, withUsage bool) {
	return r.fields.Stream, r.fields.StreamOptions.IncludeUsage
}

// ToDomain maps the request to the domain. keyUser is the user that the key is bound to, if any.
func (c CreateCompletion) ToDomain(keyUser string) (domain.CompletionInput, error) {
	f := c.Body.fields
	in := domain.CompletionInput{
		AgentID: f.Model, Chat: cleantext.String(c.ChatID), Metadata: f.Metadata, Unstored: f.Store != nil && !*f.Store,
		// A client that names its users only by safety_identifier must not have them all share one memory.
		UserID: cmp.Or(cleantext.String(c.UserID), f.User, keyUser, f.SafetyIdentifier),
		Digest: c.Body.digest, Retry: c.RetryCount != "" && c.RetryCount != "0",
	}
	err := cmp.Or(c.Body.fault, f.check(), jsonobject.Normalize("metadata", &in.Metadata))
	for _, read := range []func(*domain.CompletionInput) error{f.readMessages, f.readTools, f.readChoice, f.readFormat, f.readSampling} {
		if err == nil {
			err = read(&in)
		}
	}
	return in, err
}

func (f completionFields) check() error {
	outside := func(value *float64, least, most float64) bool {
		return value != nil && (*value < least || *value > most)
	}
	const unsupported = "is not supported"
	for _, rule := range []struct {
		broken         bool
		field, problem string
	}{
		{f.Model == "" || chat.CheckLength("", f.Model, chat.MaxIDChars) != nil, "model", "must be an agent's id"},
		{len(f.Messages) > maxCompletionMessages, "messages", fmt.Sprintf("must hold at most %d messages", maxCompletionMessages)},
		{len(f.Tools) > maxCompletionTools, "tools", fmt.Sprintf("must hold at most %d tools", maxCompletionTools)},
		{f.MaxTokens != nil && *f.MaxTokens < 1, "max_tokens", "must be at least 1"},
		{f.MaxCompletionTokens != nil && *f.MaxCompletionTokens < 1, "max_completion_tokens", "must be at least 1"},
		{outside(f.Temperature, 0, 2), "temperature", "must be from 0 to 2"},
		{outside(f.TopP, 0, 1), "top_p", "must be from 0 to 1"},
		{outside(&f.FrequencyPenalty, -2, 2), "frequency_penalty", "must be from -2 to 2"},
		{outside(&f.PresencePenalty, -2, 2), "presence_penalty", "must be from -2 to 2"},
		{
			!slices.Contains([]string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}, f.ReasoningEffort),
			"reasoning_effort", "must be none, minimal, low, medium, high, xhigh or max",
		},
		{f.N != nil && *f.N != 1, "n", "must be 1, since a chat keeps one reply"},
		{f.Logprobs || f.TopLogprobs != 0, "logprobs", unsupported},
		{len(f.LogitBias) > 0, "logit_bias", unsupported},
		{f.Audio != nil || slices.ContainsFunc(f.Modalities, func(m string) bool { return m != "text" }), "modalities", "must be text alone"},
		{len(f.Functions) > 0 || f.FunctionCall != nil, "functions", unsupported + "; use tools and tool_choice"},
		{f.Moderation != nil, "moderation", unsupported},
		{f.WebSearchOptions != nil, "web_search_options", unsupported},
	} {
		if rule.broken {
			return apperr.Field(rule.field, "%s", rule.problem)
		}
	}
	return nil
}

// readMessages makes the system messages, wherever they stand, the turn's system prompt.
func (f completionFields) readMessages(in *domain.CompletionInput) error {
	var system []string
	in.Messages = make([]chat.Draft, 0, len(f.Messages))
	for i, raw := range f.Messages {
		field := fmt.Sprintf("messages[%d]", i)
		m, err := msgformat.Decode(msgformat.OpenAI, field, raw)
		if err != nil {
			return err
		}
		if m.Role == msgformat.System {
			system = append(system, m.Text)
			continue
		}
		if slices.ContainsFunc(m.Parts, func(part msgformat.Part) bool {
			return part.Type == msgformat.File && part.FileID == "" && !domain.IsImage(part)
		}) {
			return apperr.Field(field+".content", "may hold only text, the file_id of an upload to /v1/files, and images at an https URL or as PNG, JPEG, GIF or WebP data")
		}
		draft := chat.Draft{Role: chat.Role(m.Role), Name: m.Name, Content: chat.Content{Text: m.Text, Parts: m.Parts, Original: m.Original}}
		if err := draft.Normalize(field + "."); err != nil {
			return err
		}
		in.Messages = append(in.Messages, draft)
	}
	in.System = strings.TrimSpace(strings.Join(system, "\n\n"))
	return nil
}

// function is a tool, or the choice of one.
type function struct {
	Type     string
	Function struct {
		Name, Description string
		Parameters        *json.RawMessage
	}
}

func (f completionFields) readTools(in *domain.CompletionInput) error {
	for i, raw := range f.Tools {
		var tool function
		if json.Unmarshal(raw, &tool) != nil || tool.Type != "function" {
			return apperr.Field(fmt.Sprintf("tools[%d]", i), "must be a tool of the type function")
		}
		schema := cmp.Or(tool.Function.Parameters, new(json.RawMessage(`{"type":"object","properties":{}}`)))
		in.Tools = append(in.Tools, domain.ToolSpec{Name: tool.Function.Name, Description: tool.Function.Description, Schema: *schema})
	}
	return nil
}

func (f completionFields) readChoice(in *domain.CompletionInput) error {
	var named function
	switch choice := string(f.ToolChoice); {
	case choice == "" || choice == "null" || choice == `"auto"`:
	case choice == `"none"`:
		in.ToolChoice.Mode = domain.ChooseNone
	case choice == `"required"` && len(in.Tools) > 0:
		in.ToolChoice.Mode = domain.ChooseRequired
	case json.Unmarshal(f.ToolChoice, &named) == nil && slices.ContainsFunc(in.Tools, func(tool domain.ToolSpec) bool { return tool.Name == named.Function.Name }):
		in.ToolChoice = domain.ToolChoice{Mode: domain.ChooseRequired, Name: named.Function.Name}
	default:
		return apperr.Field("tool_choice", "must be auto or none, or with tools, required or one of their functions")
	}
	in.OneCall = len(in.Tools) > 0 && f.ParallelToolCalls != nil && !*f.ParallelToolCalls
	return nil
}

func (f completionFields) readFormat(in *domain.CompletionInput) error {
	var format struct {
		Type   string
		Schema struct {
			Name   string
			Schema json.RawMessage
		} `json:"json_schema"`
	}
	switch {
	case len(f.ResponseFormat) == 0 || string(f.ResponseFormat) == "null":
	case json.Unmarshal(f.ResponseFormat, &format) != nil:
		return apperr.Field("response_format", "must be an object with a type")
	case format.Type == "text":
	case format.Type == "json_object":
		in.Format = &domain.ResponseFormat{Schema: json.RawMessage(`{"type":"object"}`), InWords: true}
	case format.Type == "json_schema" && format.Schema.Schema != nil:
		in.Format = &domain.ResponseFormat{Name: format.Schema.Name, Schema: format.Schema.Schema}
	default:
		return apperr.Field("response_format", "must be text, json_object, or json_schema with a schema")
	}
	return nil
}

func (f completionFields) readSampling(in *domain.CompletionInput) error {
	in.Temperature, in.MaxOutputTokens, in.ReasoningEffort = f.Temperature, *cmp.Or(f.MaxCompletionTokens, f.MaxTokens, new(0)), f.ReasoningEffort
	in.Sampling = domain.Sampling{Seed: f.Seed, FrequencyPenalty: f.FrequencyPenalty, PresencePenalty: f.PresencePenalty}
	// 1 is every provider's default, and some refuse it beside a temperature.
	if f.TopP != nil && *f.TopP != 1 {
		in.Sampling.TopP = f.TopP
	}
	list := f.Stop
	if bytes.HasPrefix(list, []byte(`"`)) {
		list = slices.Concat([]byte("["), list, []byte("]"))
	}
	if len(list) > 0 && json.Unmarshal(list, &in.Stop) != nil || len(in.Stop) > maxStops ||
		slices.ContainsFunc(in.Stop, func(stop string) bool { return len(stop) > maxStopBytes }) {
		return apperr.Field("stop", "must be a string, or a list of up to %d, of at most %d bytes", maxStops, maxStopBytes)
	}
	if in.Stop = slices.DeleteFunc(in.Stop, func(stop string) bool { return stop == "" }); len(in.Stop) == 0 {
		in.Stop = nil
	}
	return nil
}
