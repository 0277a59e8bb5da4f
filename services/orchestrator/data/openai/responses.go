package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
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

// withPhases matches the models that answer worse unless their earlier messages say whether they were final.
var withPhases = regexp.MustCompile(`^gpt-(5\.[3-9]|[6-9])`)

func (g *Gateway) streamResponse(ctx context.Context, model domain.Profile, request domain.Request, onDelta func(domain.Delta)) (domain.Completion, error) {
	params := responseParams(model, request)
	input := option.WithJSONSet("input", modelhttp.TakeMessages((*[]responses.ResponseInputItemUnionParam)(&params.Input.OfInputItemList), plainItem))
	stream := g.responses.NewStreaming(ctx, params, input, option.WithMiddleware(modelhttp.StreamWhole(wholeResponse.events)))
	defer stream.Close()

	var completion domain.Completion
	var items []json.RawMessage
	// gap parts two messages of one response, such as commentary and the answer.
	var gap string
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_text.delta", "response.refusal.delta":
			onDelta(domain.Delta{Text: gap + event.Delta})
			gap = ""
		case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
			onDelta(domain.Delta{Reasoning: event.Delta})
		case "response.output_item.done":
			items = append(items, json.RawMessage(event.Item.RawJSON()))
			switch event.Item.Type {
			case "message":
				gap = "\n\n"
			case "function_call":
				call := event.Item.AsFunctionCall()
				completion.Calls = append(completion.Calls, domain.ToolCall{ID: call.CallID, Name: call.Name, Arguments: call.Arguments})
			}
			onDelta(domain.Delta{})
		case "response.completed", "response.incomplete":
			completion.Finish, completion.Usage = responseEnd(event.Response)
			if len(completion.Calls) > 0 {
				completion.Native, _ = json.Marshal(items) // They were just read as JSON.
			}
			// Reading to the end lets the connection be used again.
			stream.Next()
			return completion, nil
		case "response.failed":
			_, usage := responseEnd(event.Response)
			return domain.Completion{Usage: usage}, modelhttp.InStream(event.Response.Error.RawJSON())
		case "error":
			return domain.Completion{}, modelhttp.InStream(event.RawJSON())
		default:
			onDelta(domain.Delta{})
		}
	}
	if stream.Err() != nil {
		return domain.Completion{}, classify(ctx, stream.Err())
	}
	return domain.Completion{}, modelhttp.ErrCut
}

func responseEnd(response responses.Response) (domain.Finish, domain.Usage) {
	usage := domain.Usage{
		InputTokens:      int(response.Usage.InputTokens),
		OutputTokens:     int(response.Usage.OutputTokens),
		CacheReadTokens:  int(response.Usage.InputTokensDetails.CachedTokens),
		CacheWriteTokens: int(response.Usage.InputTokensDetails.CacheWriteTokens),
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
		Reasoning:       shared.ReasoningParam{Effort: shared.ReasoningEffort(cmp.Or(request.ReasoningEffort, model.ReasoningEffort))},
		// OpenAI would otherwise keep a copy of the chat that no erasure reaches.
		Store: sdk.Bool(false),
	}
	if !withoutReasoning.MatchString(model.Name) {
		// With nothing stored, a tool loop has to carry the reasoning itself.
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
		if request.ShowReasoning {
			params.Reasoning.Summary = shared.ReasoningSummaryAuto
		}
	}
	if request.System != "" {
		params.Instructions = sdk.String(request.System)
	}
	phased := withPhases.MatchString(model.Name)
	for _, message := range request.Messages {
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, inputItems(message, phased)...)
	}
	for _, tool := range request.Tools {
		fields := definition(tool)
		// Strict mode, which is this API's default, would make every argument required.
		fields["type"], fields["strict"] = "function", false
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: new(param.Override[responses.FunctionToolParam](fields))})
	}
	setResponseOptions(&params, request)
	return params
}

func setResponseOptions(params *responses.ResponseNewParams, request domain.Request) {
	switch choice := request.ToolChoice; {
	case len(request.Tools) == 0:
	case request.ToolsClosed:
		params.ToolChoice.OfToolChoiceMode = sdk.Opt(responses.ToolChoiceOptionsNone)
	case choice.Name != "":
		params.ToolChoice.OfFunctionTool = &responses.ToolChoiceFunctionParam{Name: choice.Name}
	case choice.Forced():
		params.ToolChoice.OfToolChoiceMode = sdk.Opt(responses.ToolChoiceOptionsRequired)
	}
	if request.Temperature != nil {
		params.Temperature = sdk.Float(*request.Temperature)
	}
	if request.OneCall && len(request.Tools) > 0 {
		params.ParallelToolCalls = sdk.Bool(false)
	}
	if topP := request.Sampling.TopP; topP != nil {
		params.TopP = sdk.Float(*topP)
	}
	if request.Format != nil {
		fields := format(*request.Format)
		fields["type"] = "json_schema"
		params.Text.Format.OfJSONSchema = new(param.Override[responses.ResponseFormatTextJSONSchemaConfigParam](fields))
	}
}

func plainItem(item responses.ResponseInputItemUnionParam) any {
	m := item.OfMessage
	if m == nil || !m.Content.OfString.Valid() {
		return nil
	}
	return modelhttp.PlainMessage[string]{Role: string(m.Role), Content: m.Content.OfString.Value, Phase: string(m.Phase)}
}

// withImages is a user's message that holds more than text.
func withImages(message domain.PromptMessage) responses.ResponseInputItemUnionParam {
	var parts responses.ResponseInputMessageContentListParam
	for _, part := range message.Parts {
		if part.Type == domain.PartImage {
			image := responses.ResponseInputImageParam{Detail: responses.ResponseInputImageDetailAuto, ImageURL: sdk.String(part.URL)}
			parts = append(parts, responses.ResponseInputContentUnionParam{OfInputImage: &image})
		} else {
			parts = append(parts, responses.ResponseInputContentParamOfInputText(part.Text))
		}
	}
	return responses.ResponseInputItemParamOfMessage(parts, responses.EasyInputMessageRoleUser)
}

func inputItems(message domain.PromptMessage, phased bool) (items []responses.ResponseInputItemUnionParam) {
	if message.Role == domain.RoleTool {
		output := responses.ResponseInputItemParamOfFunctionCallOutput(message.Text())
		output.OfFunctionCallOutput.CallID = sdk.String(message.Parts[0].CallID)
		return append(items, output)
	}
	if message.HasImages() {
		return append(items, withImages(message))
	}
	var native []map[string]json.RawMessage
	if message.Native != nil && json.Unmarshal(message.Native, &native) == nil {
		calls := message.Calls()
		for _, item := range native {
			if string(item["type"]) == `"function_call"` && len(calls) > 0 {
				// The loop may have mended these two.
				item["call_id"], _ = json.Marshal(calls[0].ID)
				item["name"], _ = json.Marshal(calls[0].Name)
				calls = calls[1:]
			}
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		return items
	}
	if text := message.Text(); text != "" {
		item := responses.ResponseInputItemParamOfMessage(text, responses.EasyInputMessageRole(message.Role))
		if phased && message.Role == domain.RoleAssistant {
			if item.OfMessage.Phase = responses.EasyInputMessagePhaseFinalAnswer; len(message.Calls()) > 0 {
				item.OfMessage.Phase = responses.EasyInputMessagePhaseCommentary
			}
		}
		items = append(items, item)
	}
	for _, call := range message.Calls() {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.ID, call.Name))
	}
	return items
}

// wholeResponse is a reply that was not streamed.
type wholeResponse struct{ responses.Response }

func (w wholeResponse) events() (events []modelhttp.Event) {
	for _, item := range w.Output {
		for _, part := range item.Content {
			if item.Type == "message" {
				events = append(events, modelhttp.Event{"type": "response.output_text.delta", "delta": part.Text + part.Refusal})
			}
		}
		events = append(events, modelhttp.Event{"type": "response.output_item.done", "item": json.RawMessage(item.RawJSON())})
	}
	return append(events, modelhttp.Event{"type": "response.completed", "response": json.RawMessage(w.RawJSON())})
}
