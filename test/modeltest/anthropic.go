package modeltest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

const maxCacheBreakpoints = 4

// writesUpdates matches the models whose text before a tool call is a thinking block.
var writesUpdates = regexp.MustCompile(`^claude-(sonnet-5-5|opus-5-5|fable-5)`)

var closedObject, numericLimit = regexp.MustCompile(`"additionalProperties":false`), regexp.MustCompile(`"(minimum|maximum)":`)

func hidesText(request parsed, reply Reply) bool {
	return request.API == Anthropic && writesUpdates.MatchString(request.Model) && reply.Text != "" && len(reply.Calls) > 0
}

type anthropicDialect struct{}

type anthropicBlock struct {
	Type, Text, ID, Name, Thinking, Signature string

	Input   json.RawMessage
	Content json.RawMessage
	Source  struct {
		Type, URL, Data string
		MediaType       string `json:"media_type"`
	}
	ToolUseID    string          `json:"tool_use_id"`
	IsError      bool            `json:"is_error"`
	CacheControl json.RawMessage `json:"cache_control"`
}

type anthropicRequest struct {
	Model     string           `json:"model"`
	MaxTokens int              `json:"max_tokens"`
	System    []anthropicBlock `json:"system"`
	Messages  []struct {
		Role    string
		Content []anthropicBlock
	} `json:"messages"`
	Tools []struct {
		Name, Description string
		InputSchema       object `json:"input_schema"`
		Eager             bool   `json:"eager_input_streaming"`
	} `json:"tools"`
	ToolChoice struct {
		Type, Name string
		OneCall    bool `json:"disable_parallel_tool_use"`
	} `json:"tool_choice"`
	TopP          *float64 `json:"top_p"`
	StopSequences []string `json:"stop_sequences"`
	Temperature   *float64 `json:"temperature"`
	OutputConfig  struct {
		Effort string
		Format struct {
			Type   string
			Schema json.RawMessage
		}
	} `json:"output_config"`
	Thinking struct{ Type, Display string } `json:"thinking"`
	Stream   bool                           `json:"stream"`
}

func (anthropicDialect) authorized(h http.Header) bool {
	hasKey := h.Get("X-Api-Key") == APIKey || h.Get("Authorization") == "Bearer "+APIKey
	return hasKey && h.Get("Anthropic-Version") != ""
}

func (anthropicDialect) errorBody(reply Reply) object {
	kinds := map[int]string{401: "authentication_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}
	kind := cmp.Or(reply.ErrorType, kinds[reply.Status], "invalid_request_error")
	return object{"type": "error", "error": object{"type": kind, "message": reply.ErrorMessage}}
}

func (in anthropicRequest) check(body []byte) error {
	switch format := in.OutputConfig.Format; {
	case !in.Stream:
		return errNotStreamed
	case in.MaxTokens < 1:
		return errors.New("max_tokens is required")
	case len(in.Messages) == 0 || in.Messages[0].Role != "user":
		return errors.New("the first message must be the user's")
	case in.Messages[len(in.Messages)-1].Role != "user":
		return errors.New("this model does not support assistant prefill")
	case (in.ToolChoice.Type == "any" || in.ToolChoice.Type == "tool") && writesUpdates.MatchString(in.Model):
		return errors.New("this model does not support a forced tool_choice")
	case in.Temperature != nil && (*in.Temperature > 1 || writesUpdates.MatchString(in.Model)):
		return errors.New("temperature is out of range, or deprecated for this model")
	case format.Schema != nil && (format.Type != "json_schema" || !closedObject.Match(format.Schema) || numericLimit.Match(format.Schema)):
		return errors.New("output_config.format: objects need additionalProperties false, and numbers take no limits")
	case strings.Count(string(body), `"cache_control":`) > maxCacheBreakpoints:
		return errors.New("too many cache_control blocks")
	}
	return nil
}

func (anthropicDialect) parse(h http.Header, body []byte) (parsed, error) {
	var in anthropicRequest
	if err := decodeStrict(body, &in); err != nil {
		return parsed{}, err
	}
	if err := in.check(body); err != nil {
		return parsed{}, err
	}
	out := parsed{replayed: map[string]string{}, prefixes: map[string]string{}, Request: Request{
		API: Anthropic, Model: in.Model, MaxTokens: in.MaxTokens, ToolsClosed: in.ToolChoice.Type == "none",
		MustCall: in.ToolChoice.Name, Temperature: in.Temperature, Format: in.OutputConfig.Format.Schema,
	}}
	if in.ToolChoice.Type == "any" {
		out.MustCall = anyTool
	}
	if out.wantsUpdates = in.Thinking.Display == "updates"; out.wantsUpdates && !strings.Contains(h.Get("Anthropic-Beta"), "thinking-display-updates-2026-08-18") {
		return parsed{}, errors.New("thinking.adaptive.display: Input should be 'summarized', 'omitted'")
	}
	for _, tool := range in.Tools {
		if tool.InputSchema == nil {
			return parsed{}, fmt.Errorf("tool %q needs an input_schema", tool.Name)
		}
		if err := checkSchema(tool.Name, tool.InputSchema); err != nil {
			return parsed{}, err
		}
		out.Tools = append(out.Tools, tool.Name)
	}
	for _, block := range in.System {
		if strings.TrimSpace(block.Text) == "" {
			return parsed{}, errors.New("system: text blocks must not be blank")
		}
		out.System += block.Text
	}
	for i, m := range in.Messages {
		if err := out.addBlocks(m.Role, m.Content); err != nil {
			return parsed{}, fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	out.signature = out.prefix()
	return out, nil
}

// prefix identifies everything read so far.
func (p *parsed) prefix() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(encode([]any{p.Model, p.System, p.Tools, p.Messages}))))
}

func (p *parsed) addBlocks(role string, blocks []anthropicBlock) error {
	if len(blocks) == 0 || (role != "user" && role != "assistant") {
		return errors.New("needs content, and the role user or assistant")
	}
	message := Message{Role: role}
	var texts []string
	var signature string
	for _, block := range blocks {
		switch block.Type {
		case "text":
			if strings.TrimSpace(block.Text) == "" {
				return errors.New("text blocks must not be blank")
			}
			texts = append(texts, block.Text)
		case "image":
			message.Images = append(message.Images, cmp.Or(block.Source.URL, "data:"+block.Source.MediaType+";base64,"+block.Source.Data))
		case "thinking":
			if signature = block.Signature; signature != p.prefix() {
				return errors.New("a thinking block is bound to another prefix")
			}
			if p.wantsUpdates && block.Thinking != "" {
				texts = append(texts, block.Thinking)
			}
		case "tool_use":
			if !strings.HasPrefix(string(block.Input), "{") || !toolName.MatchString(block.ID) || len(p.Tools) == 0 {
				return errors.New("tool_use needs an object as input, a well-formed id, and tools in the request")
			}
			if _, used := p.prefixes[block.ID]; used {
				return errors.New("tool_use ids must be unique")
			}
			p.prefixes[block.ID] = p.prefix()
			message.Calls = append(message.Calls, ToolCall{block.ID, block.Name, string(block.Input)})
			p.replayed[block.ID] = signature
		case "tool_result":
			if len(texts) > 0 {
				return errors.New("tool_result blocks must come first")
			}
			p.Messages = append(p.Messages, Message{Role: "tool", CallID: block.ToolUseID, Text: contentText(block.Content)})
		default:
			return fmt.Errorf("unknown block type %q", block.Type)
		}
	}
	if message.Text = strings.Join(texts, "\n\n"); message.Text != "" || len(message.Calls) > 0 {
		p.Messages = append(p.Messages, message)
	}
	return nil
}

func (d anthropicDialect) stream(out *stream, request parsed, reply Reply) {
	index := -1
	start := func(block object) {
		index++
		out.event("content_block_start", object{"index": index, "content_block": block})
	}
	delta := func(fields object) { out.event("content_block_delta", object{"index": index, "delta": fields}) }
	stop := func() { out.event("content_block_stop", object{"index": index}) }

	out.event("message_start", object{"message": object{
		"id": "msg_1", "type": "message", "role": "assistant", "model": request.Model, "content": []object{},
		"usage": object{"input_tokens": InputTokens - CachedTokens, "cache_read_input_tokens": CachedTokens, "output_tokens": 1},
	}})
	out.event("ping", object{})
	think := func(text string, shown bool) {
		start(object{"type": "thinking", "thinking": "", "signature": ""})
		if shown {
			delta(object{"type": "thinking_delta", "thinking": text})
		}
		delta(object{"type": "signature_delta", "signature": request.signature})
		stop()
	}
	if reply.Thinking != "" {
		think(reply.Thinking, !writesUpdates.MatchString(request.Model))
	}
	if hidesText(request, reply) {
		think(reply.Text, request.wantsUpdates)
		reply.Text = ""
	}
	if reply.Text != "" {
		start(object{"type": "text", "text": ""})
	}
	word := func(w string) { delta(object{"type": "text_delta", "text": w}) }
	overloaded := func() { out.event("error", d.errorBody(Reply{Status: 529, ErrorMessage: "Overloaded"})) }
	if !out.play(reply, word, overloaded) {
		return
	}
	if reply.Text != "" {
		stop()
	}
	for _, call := range reply.Calls {
		start(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}})
		for _, piece := range halves(call.Arguments) {
			delta(object{"type": "input_json_delta", "partial_json": piece})
		}
		stop()
	}
	out.event("message_delta", object{
		"delta": object{"stop_reason": finishReason(reply, "end_turn", "tool_use", "max_tokens")},
		"usage": object{"output_tokens": OutputTokens},
	})
	out.event("message_stop", object{})
}
