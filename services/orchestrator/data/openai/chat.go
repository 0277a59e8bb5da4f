package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// ownModel matches OpenAI's hosted models, which refuse max_tokens. Other
// servers may ignore its successor, as Ollama does.
var ownModel = regexp.MustCompile(`^(gpt-\d|o\d|chatgpt-)`)

// toolsOrReasoning matches the models that take tools here only with reasoning off.
var toolsOrReasoning = regexp.MustCompile(`^gpt-(5\.6|6-sol|6-luna)`)

func (g *Gateway) streamChat(ctx context.Context, model domain.Profile, request domain.Request, onText func(string)) (domain.Completion, error) {
	stream := g.chat.NewStreaming(ctx, chatParams(model, request))
	defer stream.Close()

	var reply chatReply
	for stream.Next() {
		onText(reply.add(stream.Current()))
	}
	switch {
	case reply.Finish != "":
		// Only the token counts can follow a finish reason, and the reply is whole without them.
		return reply.Completion, nil
	case stream.Err() != nil:
		return domain.Completion{}, classify(ctx, stream.Err())
	default:
		return domain.Completion{}, modelhttp.ErrCut
	}
}

func chatParams(model domain.Profile, request domain.Request) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{
		Model:           model.Name,
		ReasoningEffort: shared.ReasoningEffort(model.ReasoningEffort),
		StreamOptions:   sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)},
	}
	if limit := sdk.Int(int64(request.MaxOutputTokens)); ownModel.MatchString(model.Name) {
		params.MaxCompletionTokens = limit
	} else {
		params.MaxTokens = limit
	}
	if params.ReasoningEffort == "" && len(request.Tools) > 0 && toolsOrReasoning.MatchString(model.Name) {
		params.ReasoningEffort = shared.ReasoningEffortNone
	}
	if request.System != "" {
		params.Messages = append(params.Messages, sdk.SystemMessage(request.System))
	}
	for _, message := range request.Messages {
		params.Messages = append(params.Messages, chatMessage(message))
	}
	for _, tool := range request.Tools {
		function := param.Override[shared.FunctionDefinitionParam](definition(tool))
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	if request.ToolsClosed && len(request.Tools) > 0 {
		params.ToolChoice.OfAuto = sdk.String("none")
	}
	return params
}

// definition passes a tool's schema on as written. The SDK's own field is a
// map, which would reorder the properties.
func definition(tool domain.ToolSpec) map[string]any {
	return map[string]any{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}
}

func chatMessage(message domain.PromptMessage) sdk.ChatCompletionMessageParamUnion {
	switch message.Role {
	case domain.RoleTool:
		return sdk.ToolMessage(message.Text(), message.CallID)
	case domain.RoleAssistant:
		assistant := sdk.AssistantMessage(message.Text())
		for _, call := range message.Calls {
			assistant.OfAssistant.ToolCalls = append(assistant.OfAssistant.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{
				OfFunction: &sdk.ChatCompletionMessageFunctionToolCallParam{
					ID:       call.ID,
					Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments},
				},
			})
		}
		return assistant
	default:
		return sdk.UserMessage(message.Text())
	}
}

// chatReply joins the chunks of a stream.
type chatReply struct {
	domain.Completion

	// positions maps a call's index in the stream to its place in Calls.
	positions map[int64]int
}

// add returns the chunk's text.
func (r *chatReply) add(chunk sdk.ChatCompletionChunk) string {
	if usage := chunk.Usage; usage.PromptTokens > 0 {
		r.Usage = domain.Usage{
			InputTokens:     int(usage.PromptTokens),
			OutputTokens:    int(usage.CompletionTokens),
			CacheReadTokens: int(usage.PromptTokensDetails.CachedTokens),
		}
	}
	if len(chunk.Choices) == 0 {
		return ""
	}
	choice := chunk.Choices[0]
	for _, piece := range choice.Delta.ToolCalls {
		r.addCall(piece)
	}
	switch choice.FinishReason {
	case "", "error", "abort": // The last two are how proxies and vLLM end a failed stream.
	case "length":
		r.Finish = domain.FinishLength
	case "content_filter":
		r.Finish = domain.FinishRefusal
	default:
		r.Finish = domain.FinishStop
	}
	return choice.Delta.Content + choice.Delta.Refusal
}

func (r *chatReply) addCall(piece sdk.ChatCompletionChunkChoiceDeltaToolCall) {
	at, known := r.positions[piece.Index]
	if !known || follows(r.Calls[at], piece) {
		if r.positions == nil {
			r.positions = map[int64]int{}
		}
		at = len(r.Calls)
		r.positions[piece.Index] = at
		r.Calls = append(r.Calls, domain.ToolCall{ID: piece.ID})
	}
	call := &r.Calls[at]
	call.Name = cmp.Or(call.Name, piece.Function.Name)
	call.Arguments += piece.Function.Arguments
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
