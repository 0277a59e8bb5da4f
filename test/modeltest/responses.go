package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// minOutputTokens is the least max_output_tokens that the Responses API takes.
const minOutputTokens = 16

type responsesDialect struct{ openAI }

type responsesRequest struct {
	Model        string `json:"model"`
	Instructions string `json:"instructions"`
	Input        []struct {
		Type, ID, Status, Role, Name, Arguments, Output, Phase string

		Content          json.RawMessage
		Summary          json.RawMessage
		CallID           string `json:"call_id"`
		EncryptedContent string `json:"encrypted_content"`
	} `json:"input"`
	Tools []struct {
		Type, Name, Description string
		Parameters              object
		Strict                  *bool
	} `json:"tools"`
	ToolChoice        openAIChoice `json:"tool_choice"`
	Temperature       *float64     `json:"temperature"`
	TopP              *float64     `json:"top_p"`
	ParallelToolCalls *bool        `json:"parallel_tool_calls"`
	Text              struct {
		Format struct {
			openAIFormat

			Type string
		}
	} `json:"text"`
	MaxOutputTokens int                              `json:"max_output_tokens"`
	Reasoning       struct{ Effort, Summary string } `json:"reasoning"`
	Include         []string                         `json:"include"`
	Store           bool                             `json:"store"`
	Stream          bool                             `json:"stream"`
}

func (responsesDialect) parse(_ http.Header, body []byte) (parsed, error) {
	var in responsesRequest
	if err := decodeStrict(body, &in); err != nil {
		return parsed{}, err
	}
	if !in.Stream {
		return parsed{}, errNotStreamed
	}
	if in.MaxOutputTokens != 0 && in.MaxOutputTokens < minOutputTokens {
		return parsed{}, errors.New("max_output_tokens is below the minimum")
	}
	if !in.Text.Format.valid(in.Text.Format.Type) {
		return parsed{}, errBadFormat
	}
	out := parsed{wantsSummary: in.Reasoning.Summary != "", replayed: map[string]string{}, Request: Request{
		API: Responses, Model: in.Model, System: in.Instructions,
		MaxTokens: in.MaxOutputTokens, ToolsClosed: in.ToolChoice.closed, MustCall: cmp.Or(in.ToolChoice.any, in.ToolChoice.Name),
		Temperature: in.Temperature, Format: in.Text.Format.Schema,
	}}
	if slices.Contains(in.Include, "reasoning.encrypted_content") {
		out.signature = "encrypted-for-" + in.Model
	}
	for _, tool := range in.Tools {
		if err := checkSchema(tool.Name, tool.Parameters); err != nil {
			return parsed{}, err
		}
		out.Tools = append(out.Tools, tool.Name)
	}
	var reasoning string
	for i, item := range in.Input {
		switch item.Type {
		case "", "message":
			out.Messages = append(out.Messages, Message{Role: item.Role, Text: contentText(item.Content), Images: contentImages(item.Content)})
		case "reasoning":
			if item.EncryptedContent == "" && !in.Store {
				return parsed{}, fmt.Errorf("input[%d] was not stored and has no encrypted_content", i)
			}
			reasoning = item.EncryptedContent
		case "function_call":
			if len(out.Messages) == 0 || out.Last().Role != "assistant" {
				out.Messages = append(out.Messages, Message{Role: "assistant"})
			}
			last := &out.Messages[len(out.Messages)-1]
			last.Calls = append(last.Calls, ToolCall{item.CallID, item.Name, item.Arguments})
			out.replayed[item.CallID] = reasoning
		case "function_call_output":
			out.Messages = append(out.Messages, Message{Role: "tool", CallID: item.CallID, Text: item.Output})
			reasoning = ""
		default:
			return parsed{}, fmt.Errorf("input[%d] has the unknown type %q", i, item.Type)
		}
	}
	return out, nil
}

// contentText reads content that is either a string or a list of text parts.
func contentText(content json.RawMessage) string {
	var text string
	var parts []struct{ Text string }
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}

// contentImages reads the images' URLs, which Chat has in an object and Responses in a string.
func contentImages(content json.RawMessage) (urls []string) {
	var parts []struct {
		Image json.RawMessage `json:"image_url"`
	}
	_ = json.Unmarshal(content, &parts) // A string holds no image.
	for _, part := range parts {
		var image struct{ URL string }
		if json.Unmarshal(part.Image, &image) == nil || json.Unmarshal(part.Image, &image.URL) == nil {
			urls = append(urls, image.URL)
		}
	}
	return urls
}

func (responsesDialect) stream(out *stream, request parsed, reply Reply) {
	output := []object{}
	done := func(item object) {
		out.event("response.output_item.done", object{"output_index": len(output), "item": item})
		output = append(output, item)
	}

	out.event("response.created", object{"response": object{"id": "resp_1", "status": "in_progress"}})
	if reply.Thinking != "" {
		if request.wantsSummary {
			out.event("response.reasoning_summary_text.delta", object{"output_index": 0, "summary_index": 0, "delta": reply.Thinking})
		}
		done(object{"type": "reasoning", "id": "rs_1", "summary": []object{}, "encrypted_content": request.signature})
	}
	word := func(w string) {
		out.event("response.output_text.delta", object{"output_index": len(output), "delta": w})
	}
	overloaded := func() {
		failure := object{"code": "server_error", "message": "Overloaded"}
		out.event("response.failed", object{"response": object{"id": "resp_1", "status": "failed", "error": failure}})
	}
	if !out.play(reply, word, overloaded) {
		return
	}
	if reply.Text != "" {
		content := []object{{"type": "output_text", "text": reply.Text, "annotations": []object{}}}
		done(object{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content})
	}
	for _, call := range reply.Calls {
		for _, piece := range halves(call.Arguments) {
			out.event("response.function_call_arguments.delta", object{"output_index": len(output), "delta": piece})
		}
		done(object{
			"type": "function_call", "id": "fc_" + call.ID, "status": "completed",
			"call_id": call.ID, "name": call.Name, "arguments": call.Arguments,
		})
	}
	status := finishReason(reply, "completed", "completed", "incomplete")
	response := object{"id": "resp_1", "model": request.Model, "status": status, "output": output, "usage": object{
		"input_tokens":         InputTokens,
		"output_tokens":        OutputTokens,
		"input_tokens_details": object{"cached_tokens": CachedTokens},
	}}
	if reply.Truncated {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	out.event("response."+status, object{"response": response})
}
