package msgformat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// decodeResponses reads an input or output item of OpenAI's Responses API.
func decodeResponses(item object) Message {
	kind, callID := item.optional("type"), item.hint("call_id")
	switch {
	case kind == "" && len(item.fields) == 1 && item.has("id"):
		return Message{Role: Assistant} // A reference to an item that OpenAI has stored.
	case kind == "message", kind == "":
		return Message{Role: responsesRole(item), Parts: item.content("content", decodeResponsesBlock)}
	case kind == "reasoning":
		var parts []Part
		for _, block := range slices.Concat(item.list("summary"), item.list("content")) {
			parts = append(parts, reasoningParts(block.hint("text"))...)
		}
		return Message{Role: Assistant, Parts: parts}
	case kind == "function_call":
		return responsesCall(item.required("call_id"), item.required("name"), openAIArguments(item))
	case kind == "custom_tool_call":
		return responsesCall(item.required("call_id"), item.required("name"), encode(item.optional("input")))
	case kind == "function_call_output", kind == "custom_tool_call_output":
		return responsesResult(item.required("call_id"), resultOf(item.content("output", decodeResponsesBlock)))
	case kind == "mcp_call":
		m := responsesCall(item.required("id"), item.required("name"), openAIArguments(item))
		if result := item.value("error", "output"); result != nil {
			m.Parts = append(m.Parts, Part{Type: ToolResult, CallID: item.hint("id"), Result: result, IsError: item.has("error")})
		}
		return m
	// The built-in tools that the caller runs, such as shell_call, are all named in this way.
	case strings.HasSuffix(kind, "_call") && callID != "":
		return responsesCall(callID, cmp.Or(strings.TrimSuffix(kind, "_call"), kind), item.value("action", "actions", "operation", "arguments"))
	case strings.HasSuffix(kind, "_call_output") && callID != "":
		return responsesResult(callID, item.value("output"))
	case item.has("role"):
		return Message{Role: responsesRole(item)}
	default:
		return Message{Role: Assistant}
	}
}

func responsesRole(item object) Role { return item.role("system", "developer", "user", "assistant") }

func responsesCall(id, name string, arguments json.RawMessage) Message {
	return Message{Role: Assistant, Parts: []Part{{Type: ToolCall, ID: id, Name: name, Arguments: arguments}}}
}

func responsesResult(callID string, result json.RawMessage) Message {
	return Message{Role: Tool, Parts: []Part{{Type: ToolResult, CallID: callID, Result: result}}}
}

func decodeResponsesBlock(block object) []Part {
	switch block.required("type") {
	case "input_text", "output_text":
		return textParts(block.text("text"))
	case "refusal":
		return textParts(block.text("refusal"))
	case "input_image":
		if id := block.optional("file_id"); id != "" {
			return fileParts(openAIUpload+id, anyImage, "")
		}
		return fileParts(block.required("image_url"), anyImage, "")
	case "input_file":
		return decodeOpenAIFile(block)
	default:
		return nil
	}
}

type responsesItem struct {
	Type      string          `json:"type,omitempty"`
	Role      Role            `json:"role,omitempty"`
	Content   json.RawMessage `json:"content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
}

type responsesBlock struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Detail   string `json:"detail,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	FileID   string `json:"file_id,omitempty"`
	FileURL  string `json:"file_url,omitempty"`
	FileData string `json:"file_data,omitempty"`
	Filename string `json:"filename,omitempty"`
}

func encodeResponses(entries []entry) (items []json.RawMessage) {
	for _, e := range entries {
		switch text := flatten(e.parts); {
		case e.role == Tool:
			for _, result := range e.parts {
				output := encodeResponsesContent(resultParts(result.Result))
				items = append(items, encode(responsesItem{Type: "function_call_output", CallID: result.CallID, Output: output}))
			}
		case e.role == User:
			items = append(items, encode(responsesItem{Role: User, Content: encodeResponsesContent(e.parts)}))
		case text != "":
			items = append(items, encode(responsesItem{Role: e.role, Content: encode(text)}))
		}
		for _, call := range e.calls {
			items = append(items, encode(responsesItem{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: string(call.Arguments)}))
		}
	}
	return items
}

func encodeResponsesContent(parts []Part) json.RawMessage {
	if !slices.ContainsFunc(parts, isFile) {
		return encode(TextOf(parts))
	}
	var blocks []responsesBlock
	for _, part := range parts {
		if isFile(part) {
			blocks = append(blocks, encodeResponsesFile(fileOf(part, openAIUpload)))
		} else if part.Text != "" {
			blocks = append(blocks, responsesBlock{Type: "input_text", Text: part.Text})
		}
	}
	return encode(blocks)
}

func encodeResponsesFile(f file) responsesBlock {
	switch {
	case f.isImage() && (f.url() != "" || f.upload != ""):
		return responsesBlock{Type: "input_image", Detail: "auto", ImageURL: f.url(), FileID: f.upload}
	case f.mediaType == pdf && f.data != "":
		return responsesBlock{Type: "input_file", Filename: cmp.Or(f.name, unnamedPDF), FileData: f.url()}
	case f.mediaType == pdf && f.link != "", f.upload != "":
		return responsesBlock{Type: "input_file", FileURL: f.link, FileID: f.upload}
	default:
		return responsesBlock{Type: "input_text", Text: f.note()}
	}
}
