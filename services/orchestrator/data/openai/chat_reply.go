package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	sdk "github.com/openai/openai-go/v3"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// chatNative is what a server sent beside its calls, and wants back with them.
// Each part goes back only to a server that sent it, since others refuse it.
type chatNative struct {
	// Content still has any thinking that the model wrote in tags.
	Content []byte
	// Thinking is the text of Mistral's thinking chunks.
	Thinking []byte
	// Reasoning is keyed by its field: reasoning_content or reasoning.
	Reasoning map[string][]byte
	// Details are OpenRouter's reasoning_details.
	Details []json.RawMessage
	// Extra and CallExtras are Gemini's extra_content, which holds its signatures.
	Extra      json.RawMessage `json:",omitempty"`
	CallExtras map[int]json.RawMessage
}

// chatDelta has the parts of a delta in which compatible servers differ from OpenAI.
type chatDelta struct {
	Content          json.RawMessage   `json:"content"`
	ReasoningContent *string           `json:"reasoning_content"`
	Reasoning        *string           `json:"reasoning"`
	Details          []json.RawMessage `json:"reasoning_details"`
	Extra            json.RawMessage   `json:"extra_content"`
}

// chatReply joins the chunks of a stream.
type chatReply struct {
	domain.Completion

	native chatNative
	// positions maps a call's index in the stream to its place in Calls.
	positions map[int64]int
}

func newChatReply() *chatReply {
	return &chatReply{
		native:    chatNative{Reasoning: map[string][]byte{}, CallExtras: map[int]json.RawMessage{}},
		positions: map[int64]int{},
	}
}

// add returns the chunk's text and reasoning.
func (r *chatReply) add(chunk sdk.ChatCompletionChunk) domain.Delta {
	if usage := chunk.Usage; usage.PromptTokens > 0 {
		r.Usage = domain.Usage{
			InputTokens:      int(usage.PromptTokens),
			OutputTokens:     int(usage.CompletionTokens),
			CacheReadTokens:  int(usage.PromptTokensDetails.CachedTokens),
			CacheWriteTokens: int(usage.PromptTokensDetails.CacheWriteTokens),
		}
	}
	if len(chunk.Choices) == 0 {
		return domain.Delta{}
	}
	choice := chunk.Choices[0]
	for _, piece := range choice.Delta.ToolCalls {
		r.addCall(piece)
	}
	switch choice.FinishReason {
	case "", "error", "abort": // The last two are how proxies and vLLM end a failed stream.
	case "length", "model_length":
		r.Finish = domain.FinishLength
	case "content_filter":
		r.Finish = domain.FinishRefusal
	default:
		r.Finish = domain.FinishStop
	}
	var delta chatDelta
	_ = json.Unmarshal([]byte(choice.Delta.RawJSON()), &delta) // A field of another type is left out.
	shown := r.native.add(delta)
	shown.Text += choice.Delta.Refusal
	return shown
}

// add returns the delta's text and reasoning.
func (n *chatNative) add(delta chatDelta) domain.Delta {
	var reasoning string // A server that sends both fields has the same in each.
	for field, piece := range map[string]*string{"reasoning_content": delta.ReasoningContent, "reasoning": delta.Reasoning} {
		if piece != nil {
			n.Reasoning[field] = append(n.Reasoning[field], *piece...)
			reasoning = cmp.Or(reasoning, *piece)
		}
	}
	n.Details = append(n.Details, delta.Details...)
	if isObject(string(delta.Extra)) {
		n.Extra = delta.Extra
	}
	text, thinking := readContent(delta.Content)
	n.Content, n.Thinking = append(n.Content, text...), append(n.Thinking, thinking...)
	return domain.Delta{Text: text, Reasoning: reasoning + thinking}
}

func isObject(raw string) bool { return strings.HasPrefix(raw, "{") }

// readContent reads a string, or a list of typed chunks.
func readContent(content json.RawMessage) (text, thinking string) {
	if json.Unmarshal(content, &text) == nil {
		return text, ""
	}
	var chunks []struct {
		Type, Text string
		Thinking   json.RawMessage
	}
	_ = json.Unmarshal(content, &chunks) // Anything else has no text.
	for _, chunk := range chunks {
		switch chunk.Type {
		case "text", "output_text":
			text += chunk.Text
		case "thinking":
			thought, _ := readContent(chunk.Thinking)
			thinking += thought
		}
	}
	return text, thinking
}

func (r *chatReply) addCall(piece sdk.ChatCompletionChunkChoiceDeltaToolCall) {
	at, known := r.positions[piece.Index]
	if !known || follows(r.Calls[at], piece) {
		at = len(r.Calls)
		r.positions[piece.Index] = at
		r.Calls = append(r.Calls, domain.ToolCall{})
	}
	call := &r.Calls[at]
	call.ID, call.Name = cmp.Or(call.ID, piece.ID), cmp.Or(call.Name, piece.Function.Name)
	call.Arguments += piece.Function.Arguments
	if extra := piece.JSON.ExtraFields["extra_content"].Raw(); isObject(extra) {
		r.native.CallExtras[at] = json.RawMessage(extra)
	}
}

// follows reports whether a piece starts another call under the same index.
// Some servers send every call whole under index zero, with or without an id,
// and others repeat the name in each piece of one call.
func follows(call domain.ToolCall, piece sdk.ChatCompletionChunkChoiceDeltaToolCall) bool {
	switch {
	case piece.Function.Name == "" || call.Name == "":
		return false
	case piece.ID != "" && piece.ID != call.ID, piece.Function.Name != call.Name:
		return true
	default:
		return piece.Function.Arguments != "" && json.Valid([]byte(call.Arguments))
	}
}

func (r *chatReply) completion() domain.Completion {
	if len(r.Calls) > 0 {
		r.Native, _ = json.Marshal(r.native) // It holds only text and what was read as JSON.
	}
	return r.Completion
}

// wholeChat is a reply that was not streamed.
type wholeChat struct {
	Choices []struct {
		Message      json.RawMessage `json:"message"`
		FinishReason string          `json:"finish_reason"`
	} `json:"choices"`
	Usage       json.RawMessage `json:"usage"`
	Fingerprint string          `json:"system_fingerprint"`
}

func (w wholeChat) events() []modelhttp.Event {
	if len(w.Choices) == 0 {
		return nil
	}
	choice := modelhttp.Event{"delta": w.Choices[0].Message, "finish_reason": cmp.Or(w.Choices[0].FinishReason, "stop")}
	return []modelhttp.Event{{"choices": []modelhttp.Event{choice}, "usage": w.Usage, "system_fingerprint": w.Fingerprint}}
}
