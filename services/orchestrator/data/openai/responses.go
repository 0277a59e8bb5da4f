package openai

import (
	"context"
	"encoding/json"
	"regexp"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// minOutputTokens is the least limit that the Responses API takes.
const minOutputTokens = 16

// withoutReasoning matches the models that refuse a request for their reasoning.
var withoutReasoning = regexp.MustCompile(`^(gpt-[34]|chatgpt-)`)

func (g *Gateway) streamResponse(ctx context.Context, model domain.Profile, request domain.Request, onText func(string)) (domain.Completion, error) {
	stream := g.responses.NewStreaming(ctx, responseParams(model, request))
	defer stream.Close()

	var completion domain.Completion
	var items []json.RawMessage
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_text.delta", "response.refusal.delta":
			onText(event.Delta)
		case "response.output_item.done":
			items = append(items, json.RawMessage(event.Item.RawJSON()))
			if event.Item.Type == "function_call" {
				call := event.Item.AsFunctionCall()
				completion.Calls = append(completion.Calls, domain.ToolCall{ID: call.CallID, Name: call.Name, Arguments: call.Arguments})
			}
			onText("")
		case "response.completed", "response.incomplete":
			completion.Finish, completion.Usage = responseEnd(event.Response)
			if len(completion.Calls) > 0 {
				completion.Native, _ = json.Marshal(items) // They were just read as JSON.
			}
			// Reading to the end lets the connection be used again.
			stream.Next()
			return completion, nil
		case "response.failed":
			return domain.Completion{}, modelhttp.InStream(event.Response.Error.RawJSON())
		case "error":
			return domain.Completion{}, modelhttp.InStream(event.RawJSON())
		default:
			onText("")
		}
	}
	if stream.Err() != nil {
		return domain.Completion{}, classify(ctx, stream.Err())
	}
	return domain.Completion{}, modelhttp.ErrCut
}

func responseEnd(response responses.Response) (domain.Finish, domain.Usage) {
	usage := domain.Usage{
		InputTokens:     int(response.Usage.InputTokens),
		OutputTokens:    int(response.Usage.OutputTokens),
		CacheReadTokens: int(response.Usage.InputTokensDetails.CachedTokens),
	}
	switch response.IncompleteDetails.Reason {
	case "":
		return domain.FinishStop, usage
	case "content_filter":
		return domain.FinishRefusal, usage
	default:
		return domain.FinishLength, usage
	}
}

func responseParams(model domain.Profile, request domain.Request) responses.ResponseNewParams {
	params := responses.ResponseNewParams{
		Model:           model.Name,
		MaxOutputTokens: sdk.Int(int64(max(request.MaxOutputTokens, minOutputTokens))),
		Reasoning:       shared.ReasoningParam{Effort: shared.ReasoningEffort(model.ReasoningEffort)},
		// OpenAI would otherwise keep a copy of the chat that no erasure reaches.
		Store: sdk.Bool(false),
	}
	if !withoutReasoning.MatchString(model.Name) {
		// With nothing stored, a tool loop has to carry the reasoning itself.
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	if request.System != "" {
		params.Instructions = sdk.String(request.System)
	}
	for _, message := range request.Messages {
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, inputItems(message)...)
	}
	for _, tool := range request.Tools {
		fields := definition(tool)
		// Strict mode, which is this API's default, would make every argument required.
		fields["type"], fields["strict"] = "function", false
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: new(param.Override[responses.FunctionToolParam](fields))})
	}
	if request.ToolsClosed && len(request.Tools) > 0 {
		params.ToolChoice.OfToolChoiceMode = sdk.Opt(responses.ToolChoiceOptionsNone)
	}
	return params
}

func inputItems(message domain.PromptMessage) (items []responses.ResponseInputItemUnionParam) {
	if message.Role == domain.RoleTool {
		output := responses.ResponseInputItemParamOfFunctionCallOutput(message.Text())
		output.OfFunctionCallOutput.CallID = sdk.String(message.CallID)
		return append(items, output)
	}
	var native []json.RawMessage
	if json.Unmarshal(message.Native, &native) == nil {
		for _, item := range native {
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		return items
	}
	if text := message.Text(); text != "" {
		items = append(items, responses.ResponseInputItemParamOfMessage(text, responses.EasyInputMessageRole(message.Role)))
	}
	for _, call := range message.Calls {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.ID, call.Name))
	}
	return items
}
