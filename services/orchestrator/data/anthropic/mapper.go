package anthropic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// The types of content block.
const (
	textBlock     = "text"
	thinkingBlock = "thinking"
	redactedBlock = "redacted_thinking"
	toolUseBlock  = "tool_use"
	imageURL      = "image"
)

func messageParams(model domain.Profile, request domain.Request) (sdk.MessageNewParams, error) {
	params := sdk.MessageNewParams{Model: model.Name, MaxTokens: int64(request.MaxOutputTokens)}
	for _, tool := range request.Tools {
		definition := sdk.ToolParam{Name: tool.Name, InputSchema: param.Override[sdk.ToolInputSchemaParam](tool.Schema)}
		if tool.Description != "" {
			definition.Description = sdk.String(tool.Description)
		}
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &definition})
	}
	if err := setOptions(&params, request); err != nil {
		return params, err
	}
	// Anthropic caches only up to marked blocks. The tools and system prompt
	// serve every chat, the stable messages the next turn, and the last tool
	// result the next round.
	if request.System != "" {
		params.System = []sdk.TextBlockParam{{Text: request.System, CacheControl: sdk.NewCacheControlEphemeralParam()}}
	}
	var content []sdk.ContentBlockParamUnion
	for i, message := range request.Messages {
		blocks, err := contentBlocks(message)
		if err != nil {
			return params, err
		}
		last := i == len(request.Messages)-1
		endsLoop := last && message.Role == domain.RoleTool
		if mark := blocks[len(blocks)-1].GetCacheControl(); mark != nil && (i == request.StableMessages-1 || endsLoop) {
			*mark = sdk.NewCacheControlEphemeralParam()
		}
		// All the results of a round go in one message.
		content = append(content, blocks...)
		if message.Role == domain.RoleTool && !last && request.Messages[i+1].Role == domain.RoleTool {
			continue
		}
		if message.Role == domain.RoleAssistant {
			params.Messages = append(params.Messages, sdk.NewAssistantMessage(content...))
		} else {
			params.Messages = append(params.Messages, sdk.NewUserMessage(content...))
		}
		content = nil
	}
	return params, nil
}

func setOptions(params *sdk.MessageNewParams, request domain.Request) error {
	var oneCall param.Opt[bool]
	if request.OneCall {
		oneCall = sdk.Bool(true)
	}
	switch choice := request.ToolChoice; {
	case len(request.Tools) == 0:
	case request.ToolsClosed:
		params.ToolChoice.OfNone = &sdk.ToolChoiceNoneParam{}
	case choice.Name != "":
		params.ToolChoice.OfTool = &sdk.ToolChoiceToolParam{Name: choice.Name, DisableParallelToolUse: oneCall}
	case choice.Forced():
		params.ToolChoice.OfAny = &sdk.ToolChoiceAnyParam{DisableParallelToolUse: oneCall}
	case request.OneCall:
		params.ToolChoice.OfAuto = &sdk.ToolChoiceAutoParam{DisableParallelToolUse: oneCall}
	}
	// The SDK has dropped these fields, which only older models take.
	sampling := map[string]any{}
	if request.Temperature != nil {
		sampling["temperature"] = min(*request.Temperature, 1) // Their range ends there.
	}
	if request.Sampling.TopP != nil {
		sampling["top_p"] = *request.Sampling.TopP
	}
	params.SetExtraFields(sampling)
	params.StopSequences, params.OutputConfig.Effort = request.Stop, sdk.OutputConfigEffort(request.ReasoningEffort)
	if request.ReasoningEffort == "none" || request.ReasoningEffort == "minimal" {
		params.OutputConfig.Effort = sdk.OutputConfigEffortLow
	}
	if request.Format == nil {
		return nil
	}
	var schema map[string]any
	err := json.Unmarshal(request.Format.Schema, &schema)
	// The SDK moves the keywords that Anthropic refuses into descriptions. It gives up on a few schemas, which are then only asked for in words.
	if accepted, _ := sdk.BetaJSONSchemaOutputFormat(schema).Schema.(map[string]any); accepted != nil {
		params.OutputConfig.Format.Schema = accepted
	}
	return err
}

func plainMessage(message sdk.MessageParam) any {
	type plainBlock struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	var blocks []sdk.ContentBlockParamUnion
	role := "user"
	if message.OfUser != nil {
		blocks = message.OfUser.Content
	} else {
		role, blocks = "assistant", message.OfAssistant.Content
	}
	text := blocks[0].OfText
	if len(blocks) > 1 || text == nil || text.CacheControl.Type != "" {
		return nil
	}
	return modelhttp.PlainMessage[[]plainBlock]{Role: role, Content: []plainBlock{{Type: textBlock, Text: text.Text}}}
}

func imageBlock(url string) sdk.ContentBlockParamUnion {
	if inline, ok := strings.CutPrefix(url, "data:"); ok {
		mediaType, data, _ := strings.Cut(inline, ";base64,")
		return sdk.NewImageBlockBase64(mediaType, data)
	}
	return sdk.NewImageBlock(sdk.URLImageSourceParam{URL: url})
}

func contentBlocks(message domain.PromptMessage) ([]sdk.ContentBlockParamUnion, error) {
	if message.Role == domain.RoleTool {
		result := message.Parts[0]
		return []sdk.ContentBlockParamUnion{sdk.NewToolResultBlock(result.CallID, result.Text, result.Failed)}, nil
	}
	layout, err := layoutOf(message)
	if err != nil {
		return nil, err
	}
	var blocks []sdk.ContentBlockParamUnion
	calls := message.Calls()
	for _, b := range layout {
		switch {
		case message.PrefixChanged && (b.Type == thinkingBlock || b.Type == redactedBlock):
			// Its signature is bound to the prompt as it was.
		case b.Type == thinkingBlock:
			blocks = append(blocks, sdk.NewThinkingBlock(b.Signature, string(b.Text)))
		case b.Type == redactedBlock:
			blocks = append(blocks, sdk.NewRedactedThinkingBlock(string(b.Text)))
		case b.Type == textBlock && len(bytes.TrimSpace(b.Text)) > 0:
			blocks = append(blocks, sdk.NewTextBlock(string(b.Text)))
		case b.Type == imageURL:
			blocks = append(blocks, imageBlock(string(b.Text)))
		case b.Type == toolUseBlock && len(calls) > 0:
			blocks = append(blocks, sdk.NewToolUseBlock(calls[0].ID, json.RawMessage(calls[0].Arguments), calls[0].Name))
			calls = calls[1:]
		}
	}
	return blocks, nil
}

// layoutOf returns a message's blocks as the model wrote them, since thinking
// must come back unchanged and in its place.
func layoutOf(message domain.PromptMessage) (layout []block, err error) {
	if message.Native != nil {
		err = json.Unmarshal(message.Native, &layout)
		return layout, err
	}
	for _, part := range message.Parts {
		switch part.Type {
		case domain.PartToolCall:
			layout = append(layout, block{Type: toolUseBlock})
		case domain.PartImage:
			layout = append(layout, block{Type: imageURL, Text: []byte(part.URL)})
		default:
			layout = append(layout, block{Type: textBlock, Text: []byte(part.Text)})
		}
	}
	return layout, nil
}

// block is one content block of a reply. A list of them is a completion's Native.
type block struct {
	Type string
	// Text is the block's text, thinking, redacted data, tool arguments or URL.
	Text      []byte
	Signature string

	// index is the block's number in the stream, which not every server counts from zero.
	index    int64
	id, name string
	// input is a call's arguments, from a server that sends them whole.
	input json.RawMessage
}

// reply joins the events of a stream. The SDK's accumulator would lose
// arguments that are not JSON, which the model must be told about.
type reply struct {
	blocks []block
	stop   sdk.StopReason
	usage  sdk.MessageDeltaUsage
	// updates says that any text in a thinking block is a progress update, written for the user.
	updates bool
	// shown is the block whose text was last shown.
	shown struct {
		index int64
		kind  string
	}
}

// show returns what the user sees of a piece of a block. An update is a paragraph of its own.
func (r *reply) show(index int64, text, thinking string) domain.Delta {
	kind := textBlock
	if r.updates && thinking != "" {
		text, kind = thinking, thinkingBlock
	}
	if text == "" {
		return domain.Delta{Reasoning: thinking}
	}
	if last := r.shown; last.kind != "" && last.index != index && (kind == thinkingBlock || last.kind == thinkingBlock) {
		text = "\n\n" + text
	}
	r.shown.index, r.shown.kind = index, kind
	return domain.Delta{Text: text}
}

// add returns the event's text for the user.
func (r *reply) add(event sdk.MessageStreamEventUnion) domain.Delta {
	switch event.Type {
	case "message_start":
		usage := event.Message.Usage
		r.count(usage.InputTokens, usage.OutputTokens, usage.CacheReadInputTokens, usage.CacheCreationInputTokens)
	case "message_delta":
		usage := event.Usage
		r.count(usage.InputTokens, usage.OutputTokens, usage.CacheReadInputTokens, usage.CacheCreationInputTokens)
		r.stop = cmp.Or(event.Delta.StopReason, r.stop)
	case "content_block_start":
		start := event.ContentBlock
		input, _ := json.Marshal(start.Input) // It was just decoded from JSON.
		r.blocks = append(r.blocks, block{
			Type: start.Type, Text: []byte(start.Text + start.Thinking + start.Data), Signature: start.Signature,
			index: event.Index, id: start.ID, name: start.Name, input: input,
		})
		return r.show(event.Index, start.Text, start.Thinking)
	case "content_block_delta":
		delta := event.Delta
		for i := range slices.Backward(r.blocks) {
			if b := &r.blocks[i]; b.index == event.Index {
				b.Text = append(b.Text, delta.Text+delta.Thinking+delta.PartialJSON...)
				b.Signature += delta.Signature
				break
			}
		}
		return r.show(event.Index, delta.Text, delta.Thinking)
	}
	return domain.Delta{}
}

// count takes running totals, of which an event may leave some out.
func (r *reply) count(input, output, cacheRead, cacheWrite int64) {
	u := &r.usage
	u.InputTokens, u.OutputTokens = cmp.Or(input, u.InputTokens), cmp.Or(output, u.OutputTokens)
	u.CacheReadInputTokens = cmp.Or(cacheRead, u.CacheReadInputTokens)
	u.CacheCreationInputTokens = cmp.Or(cacheWrite, u.CacheCreationInputTokens)
}

func (r *reply) tokens() domain.Usage {
	u := r.usage
	return domain.Usage{
		// Anthropic counts cached tokens apart from the rest of the input.
		InputTokens:      int(u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens),
		OutputTokens:     int(u.OutputTokens),
		CacheReadTokens:  int(u.CacheReadInputTokens),
		CacheWriteTokens: int(u.CacheCreationInputTokens),
	}
}

func (r *reply) completion() domain.Completion {
	completion := domain.Completion{Finish: domain.FinishStop, Usage: r.tokens()}
	switch r.stop {
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded:
		completion.Finish = domain.FinishLength
	case sdk.StopReasonRefusal:
		completion.Finish = domain.FinishRefusal
		return completion // A call that was being written when the model was stopped must not run.
	}
	for _, b := range r.blocks {
		if b.Type == toolUseBlock {
			completion.Calls = append(completion.Calls, domain.ToolCall{ID: b.id, Name: b.name, Arguments: cmp.Or(string(b.Text), string(b.input))})
		}
	}
	if len(completion.Calls) > 0 {
		completion.Native, _ = json.Marshal(r.blocks) // It holds only text.
	}
	return completion
}

// wholeMessage is a reply that was not streamed.
type wholeMessage struct {
	Content    []json.RawMessage `json:"content"`
	StopReason sdk.StopReason    `json:"stop_reason"`
	Usage      json.RawMessage   `json:"usage"`
}

func (w wholeMessage) events() (events []modelhttp.Event) {
	for i, content := range w.Content {
		events = append(events, modelhttp.Event{"type": "content_block_start", "index": i, "content_block": content})
	}
	stop := modelhttp.Event{"stop_reason": cmp.Or(w.StopReason, sdk.StopReasonEndTurn)}
	return append(events, modelhttp.Event{"type": "message_delta", "delta": stop, "usage": w.Usage})
}
