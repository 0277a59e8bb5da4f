package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var (
	// These OpenAI models take tools on this endpoint only with reasoning off,
	// or not at all.
	toolsWithoutReasoning = regexp.MustCompile(`^gpt-(5\.6|6-sol|6-luna)`)
	toolsOnResponsesOnly  = regexp.MustCompile(`^gpt-(6-astra|6\.1-sol)`)
)

// openAI holds what OpenAI's two APIs share.
type openAI struct{}

func (openAI) authorized(h http.Header) bool { return h.Get("Authorization") == "Bearer "+APIKey }

func (openAI) errorBody(reply Reply) object {
	kind := cmp.Or(reply.ErrorType, "invalid_request_error")
	return object{"error": object{"type": kind, "code": kind, "message": reply.ErrorMessage}}
}

// openAIChoice is a tool_choice. Chat names a tool in Function, and Responses in Name.
type openAIChoice struct {
	Type, Name string
	Function   struct{ Name string }

	closed bool
	any    string
}

func (c *openAIChoice) UnmarshalJSON(data []byte) error {
	type fields openAIChoice
	switch string(data) {
	case `"auto"`:
	case `"none"`:
		c.closed = true
	case `"required"`:
		c.any = anyTool
	default:
		if err := decodeStrict(data, (*fields)(c)); err != nil || c.Type != "function" {
			return errors.New("tool_choice must be a mode or a function")
		}
	}
	return nil
}

var errBadFormat = errors.New("a format needs the type json_schema, a name and a schema")

type openAIFormat struct {
	Name   string
	Schema json.RawMessage
	Strict bool
}

func (f openAIFormat) valid(kind string) bool {
	return kind == "" && f.Schema == nil || kind == "json_schema" && toolName.MatchString(f.Name) && f.Schema != nil
}

type chatDialect struct{ openAI }

type chatRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Role       string          `json:"role"`
		Content    json.RawMessage `json:"content"`
		Reasoning  string          `json:"reasoning_content"`
		ToolCallID string          `json:"tool_call_id"`
		ToolCalls  []struct {
			ID       string
			Type     string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	} `json:"messages"`
	Tools []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        object
		}
	} `json:"tools"`
	ToolChoice     openAIChoice `json:"tool_choice"`
	Temperature    *float64     `json:"temperature"`
	ResponseFormat struct {
		Type       string
		JSONSchema openAIFormat `json:"json_schema"`
	} `json:"response_format"`
	TopP                *float64 `json:"top_p"`
	Seed                *int64   `json:"seed"`
	Stop                []string `json:"stop"`
	FrequencyPenalty    float64  `json:"frequency_penalty"`
	PresencePenalty     float64  `json:"presence_penalty"`
	ParallelToolCalls   *bool    `json:"parallel_tool_calls"`
	MaxTokens           int      `json:"max_tokens"`
	MaxCompletionTokens int      `json:"max_completion_tokens"`
	ReasoningEffort     string   `json:"reasoning_effort"`
	Stream              bool     `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (in chatRequest) check() error {
	hasTools := len(in.Tools) > 0
	switch {
	case !in.Stream:
		return errNotStreamed
	case !in.ResponseFormat.JSONSchema.valid(in.ResponseFormat.Type):
		return errBadFormat
	case in.Tools != nil && !hasTools:
		return errors.New("tools must not be empty")
	case in.MaxTokens > 0 && strings.HasPrefix(in.Model, "gpt-") && !strings.HasPrefix(in.Model, "gpt-oss"):
		return errors.New("max_tokens is not supported with this model; use max_completion_tokens")
	case hasTools && toolsOnResponsesOnly.MatchString(in.Model):
		return errors.New("this model takes tools only on /v1/responses")
	case hasTools && toolsWithoutReasoning.MatchString(in.Model) && in.ReasoningEffort != "none":
		return errors.New("this model takes tools here only with reasoning_effort none")
	}
	return nil
}

func (chatDialect) parse(_ http.Header, body []byte) (parsed, error) {
	var in chatRequest
	if err := decodeStrict(body, &in); err != nil {
		return parsed{}, err
	}
	out := Request{
		API: Chat, Model: in.Model, ToolsClosed: in.ToolChoice.closed,
		MaxTokens: max(in.MaxTokens, in.MaxCompletionTokens), MustCall: cmp.Or(in.ToolChoice.any, in.ToolChoice.Function.Name),
		Temperature: in.Temperature, Format: in.ResponseFormat.JSONSchema.Schema,
	}
	replayed := map[string]string{}
	for _, tool := range in.Tools {
		if err := checkSchema(tool.Function.Name, tool.Function.Parameters); err != nil {
			return parsed{}, err
		}
		out.Tools = append(out.Tools, tool.Function.Name)
	}
	for i, m := range in.Messages {
		message := Message{Role: m.Role, CallID: m.ToolCallID}
		if m.Content != nil && string(m.Content) != "null" {
			message.Text, message.Images = contentText(m.Content), contentImages(m.Content)
		} else if len(m.ToolCalls) == 0 {
			return parsed{}, fmt.Errorf("messages[%d] needs content", i)
		}
		for _, call := range m.ToolCalls {
			// vLLM and llama.cpp parse past arguments to fill their chat templates.
			if !json.Valid([]byte(call.Function.Arguments)) {
				return parsed{}, fmt.Errorf("messages[%d] has tool arguments that are not JSON", i)
			}
			message.Calls = append(message.Calls, ToolCall{call.ID, call.Function.Name, call.Function.Arguments})
			replayed[call.ID] = m.Reasoning
		}
		if m.Role == "system" {
			out.System += message.Text
		} else {
			out.Messages = append(out.Messages, message)
		}
	}
	return parsed{Request: out, replayed: replayed, wantsUsage: in.StreamOptions.IncludeUsage}, in.check()
}

func (d chatDialect) stream(out *stream, request parsed, reply Reply) {
	chunk := func(fields object) {
		fields["id"], fields["object"], fields["model"] = "chatcmpl-1", "chat.completion.chunk", request.Model
		out.data(encode(fields))
	}
	delta := func(fields object) { chunk(object{"choices": []object{{"index": 0, "delta": fields}}}) }

	delta(object{"role": "assistant", "content": ""})
	if reply.Thinking != "" {
		delta(object{"reasoning_content": reply.Thinking})
	}
	word := func(w string) { delta(object{"content": w}) }
	overloaded := func() { out.data(encode(d.errorBody(Reply{ErrorType: "server_error", ErrorMessage: "Overloaded"}))) }
	if !out.play(reply, word, overloaded) {
		return
	}
	// Parallel calls are interleaved, so a client must join them by index.
	for i, call := range reply.Calls {
		function := object{"name": call.Name, "arguments": ""}
		delta(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": function}}})
	}
	for half := range 2 {
		for i, call := range reply.Calls {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": halves(call.Arguments)[half]}}}})
		}
	}
	reason := finishReason(reply, "stop", "tool_calls", "length")
	chunk(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": reason}}})
	if request.wantsUsage {
		chunk(object{"choices": []object{}, "usage": object{
			"prompt_tokens":         InputTokens,
			"completion_tokens":     OutputTokens,
			"prompt_tokens_details": object{"cached_tokens": CachedTokens},
		}})
	}
	out.data("[DONE]")
}
