package openai

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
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

func (g *Gateway) streamChat(ctx context.Context, model domain.Profile, needs needs, request domain.Request, onDelta func(domain.Delta)) (domain.Completion, error) {
	params := chatParams(model, needs, request)
	messages := option.WithJSONSet("messages", modelhttp.TakeMessages(&params.Messages, plainChatMessage))
	stream := g.chat.NewStreaming(ctx, params, messages, option.WithMiddleware(modelhttp.StreamWhole(wholeChat.events)))
	defer stream.Close()

	reply := newChatReply()
	for first := true; stream.Next(); first = false {
		if first {
			if err := g.checkWindow(ctx, model, stream.Current()); err != nil {
				return domain.Completion{}, err
			}
		}
		onDelta(reply.add(stream.Current()))
	}
	switch {
	case reply.Finish != "":
		// Only the token counts can follow a finish reason, and the reply is whole without them.
		return reply.completion(), nil
	case stream.Err() != nil:
		return domain.Completion{Usage: reply.Usage}, classify(ctx, stream.Err())
	default:
		return domain.Completion{Usage: reply.Usage}, modelhttp.ErrCut
	}
}

func chatParams(model domain.Profile, needs needs, request domain.Request) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{
		Model:           model.Name,
		ReasoningEffort: shared.ReasoningEffort(cmp.Or(request.ReasoningEffort, model.ReasoningEffort)),
	}
	if !needs.noStreamOptions {
		params.StreamOptions.IncludeUsage = sdk.Bool(true)
	}
	if limit := sdk.Int(int64(request.MaxOutputTokens)); needs.completionTokens || ownModel.MatchString(model.Name) {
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
	setChatOptions(&params, request)
	return params
}

func setChatOptions(params *sdk.ChatCompletionNewParams, request domain.Request) {
	switch choice := request.ToolChoice; {
	case len(request.Tools) == 0:
	case request.ToolsClosed:
		params.ToolChoice.OfAuto = sdk.String("none")
	case choice.Name != "":
		params.ToolChoice = sdk.ToolChoiceOptionFunctionToolChoice(sdk.ChatCompletionNamedToolChoiceFunctionParam{Name: choice.Name})
	case choice.Forced():
		params.ToolChoice.OfAuto = sdk.String("required")
	}
	if request.Temperature != nil {
		params.Temperature = sdk.Float(*request.Temperature)
	}
	if request.OneCall && len(request.Tools) > 0 {
		params.ParallelToolCalls = sdk.Bool(false)
	}
	params.Stop.OfStringArray = request.Stop
	sampling := request.Sampling
	if sampling.TopP != nil {
		params.TopP = sdk.Float(*sampling.TopP)
	}
	if sampling.Seed != nil {
		params.Seed = sdk.Int(*sampling.Seed)
	}
	if sampling.FrequencyPenalty != 0 {
		params.FrequencyPenalty = sdk.Float(sampling.FrequencyPenalty)
	}
	if sampling.PresencePenalty != 0 {
		params.PresencePenalty = sdk.Float(sampling.PresencePenalty)
	}
	if request.Format != nil {
		schema := param.Override[shared.ResponseFormatJSONSchemaJSONSchemaParam](format(*request.Format))
		params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{JSONSchema: schema}
	}
}

// format is not strict, since that mode refuses any schema with an optional property. The loop checks the answer instead.
func format(wanted domain.ResponseFormat) map[string]any {
	return map[string]any{"name": cmp.Or(wanted.Name, "answer"), "schema": wanted.Schema, "strict": false}
}

// definition passes a tool's schema on as written. The SDK's own field is a
// map, which would reorder the properties.
func definition(tool domain.ToolSpec) map[string]any {
	return map[string]any{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}
}

func chatMessage(message domain.PromptMessage) sdk.ChatCompletionMessageParamUnion {
	switch message.Role {
	case domain.RoleTool:
		return sdk.ToolMessage(message.Text(), message.Parts[0].CallID)
	case domain.RoleAssistant:
		return assistantMessage(message)
	default:
		return userMessage(message)
	}
}

func plainChatMessage(message sdk.ChatCompletionMessageParamUnion) any {
	switch user, reply := message.OfUser, message.OfAssistant; {
	case user != nil && user.Content.OfString.Valid():
		return modelhttp.PlainMessage[string]{Role: "user", Content: user.Content.OfString.Value}
	case reply != nil && len(reply.ToolCalls)+len(reply.ExtraFields()) == 0:
		return modelhttp.PlainMessage[string]{Role: "assistant", Content: reply.Content.OfString.Value}
	default:
		return nil
	}
}

// userMessage is a plain string where it can be, since not every server takes a list.
func userMessage(message domain.PromptMessage) sdk.ChatCompletionMessageParamUnion {
	if !message.HasImages() {
		return sdk.UserMessage(message.Text())
	}
	var parts []sdk.ChatCompletionContentPartUnionParam
	for _, part := range message.Parts {
		if part.Type == domain.PartImage {
			parts = append(parts, sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: part.URL}))
		} else {
			parts = append(parts, sdk.TextContentPart(part.Text))
		}
	}
	return sdk.UserMessage(parts)
}

func assistantMessage(message domain.PromptMessage) sdk.ChatCompletionMessageParamUnion {
	var native chatNative
	if message.Native != nil {
		_ = json.Unmarshal(message.Native, &native) // Another gateway's is of no use.
	}
	assistant := sdk.AssistantMessage(message.Text())
	for i, call := range message.Calls() {
		function := &sdk.ChatCompletionMessageFunctionToolCallParam{
			ID:       call.ID,
			Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments},
		}
		if extra := native.CallExtras[i]; extra != nil {
			function.SetExtraFields(map[string]any{"extra_content": extra})
		}
		assistant.OfAssistant.ToolCalls = append(assistant.OfAssistant.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{OfFunction: function})
	}
	assistant.OfAssistant.SetExtraFields(native.fields())
	return assistant
}

// fields returns what to set on the assistant's message.
func (n chatNative) fields() map[string]any {
	type chunk = map[string]any
	fields := map[string]any{}
	for field, reasoning := range n.Reasoning {
		fields[field] = string(reasoning)
	}
	if len(n.Details) > 0 {
		fields["reasoning_details"] = n.Details
	}
	if n.Extra != nil {
		fields["extra_content"] = n.Extra
	}
	var chunks []chunk
	if len(bytes.TrimSpace(n.Content)) > 0 {
		fields["content"], chunks = string(n.Content), []chunk{{"type": "text", "text": string(n.Content)}}
	}
	if len(n.Thinking) > 0 {
		fields["content"] = append([]chunk{{"type": "thinking", "thinking": []chunk{{"type": "text", "text": string(n.Thinking)}}}}, chunks...)
	}
	return fields
}
