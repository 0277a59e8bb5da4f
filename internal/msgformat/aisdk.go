package msgformat

import (
	"cmp"
	"encoding/json"
	"strings"
)

// deniedResult is the result of a call that the user did not approve, if they gave no reason.
const deniedResult = "The user did not approve this call."

// decodeAISDK reads a UIMessage, or a ModelMessage, which has content in place of parts.
func decodeAISDK(given object) Message {
	m := Message{ID: given.optional("id")}
	if !given.has("parts") && given.has("content") {
		m.Role, m.Parts = given.role("system", "user", "assistant", "tool"), given.content("content", decodeModelPart)
		return m
	}
	if m.Role = given.role("system", "user", "assistant"); !given.has("parts") {
		given.refuse("parts", "is required")
	}
	// A tool's part holds its call and its result. Calls that stand together were made together.
	var results []Part
	for _, part := range given.list("parts") {
		kind := part.required("type")
		name, isTool := strings.CutPrefix(kind, "tool-")
		if kind == "dynamic-tool" {
			name, isTool = part.required("toolName"), true
		}
		if isTool {
			call := Part{Type: ToolCall, ID: part.required("toolCallId"), Name: cmp.Or(name, kind), Arguments: part.value("input", "rawInput")}
			m.Parts, results = append(m.Parts, call), append(results, decodeUIResult(part, call)...)
		} else if said := decodeUIPart(part); len(said) > 0 || kind == "step-start" {
			m.Parts, results = append(append(m.Parts, results...), said...), nil
		}
	}
	m.Parts = append(m.Parts, results...)
	return m
}

func decodeUIPart(part object) []Part {
	switch part.hint("type") {
	case "text":
		return textParts(part.text("text"))
	case "reasoning":
		return reasoningParts(part.text("text"))
	case "file":
		return fileParts(part.required("url"), part.optional("mediaType"), part.optional("filename"))
	default:
		return nil
	}
}

func decodeUIResult(part object, call Part) []Part {
	result := Part{Type: ToolResult, CallID: call.ID, Name: call.Name}
	switch part.required("state") {
	case "output-available":
		result.Result = part.value("output")
	case "output-error":
		result.Result, result.IsError = encode(part.optional("errorText")), true
	case "output-denied":
		result.Result, result.IsError = encode(cmp.Or(part.child("approval").hint("reason"), deniedResult)), true
	default:
		return nil
	}
	return []Part{result}
}

func decodeModelPart(part object) []Part {
	switch kind := part.required("type"); kind {
	case "tool-call":
		return []Part{{Type: ToolCall, ID: part.required("toolCallId"), Name: part.required("toolName"), Arguments: part.value("input")}}
	case "tool-result":
		output := part.child("output")
		result := Part{Type: ToolResult, CallID: part.required("toolCallId"), Name: part.optional("toolName"), Result: output.value("value", "reason")}
		result.IsError = strings.HasPrefix(output.hint("type"), "error") || output.hint("type") == "execution-denied"
		return []Part{result}
	case "image", "file":
		address, mediaType := cmp.Or(part.hint("image"), part.hint("data")), part.optional("mediaType")
		if kind == "image" {
			mediaType = cmp.Or(mediaType, anyImage)
		}
		if address != "" && !strings.Contains(address, ":") {
			address = dataURL(mediaType, address)
		}
		return fileParts(address, mediaType, part.optional("filename"))
	default:
		return decodeUIPart(part)
	}
}

type uiMessage struct {
	ID    string   `json:"id"`
	Role  Role     `json:"role"`
	Parts []uiPart `json:"parts"`
}

type uiPart struct {
	Type       string          `json:"type"`
	Text       string          `json:"text,omitempty"`
	URL        string          `json:"url,omitempty"`
	MediaType  string          `json:"mediaType,omitempty"`
	Filename   string          `json:"filename,omitempty"`
	ToolName   string          `json:"toolName,omitempty"`
	ToolCallID string          `json:"toolCallId,omitempty"`
	State      string          `json:"state,omitempty"`
	Input      json.RawMessage `json:"input,omitempty"`
	Output     json.RawMessage `json:"output,omitempty"`
	ErrorText  string          `json:"errorText,omitempty"`
}

func encodeAISDK(entries []entry) (items []json.RawMessage) {
	var messages []uiMessage
	for i, e := range entries {
		if e.role == Tool {
			continue
		}
		// The steps of one reply are one message.
		if last := len(messages) - 1; last >= 0 && e.role == Assistant && messages[last].Role == Assistant {
			messages[last].Parts = append(messages[last].Parts, uiPart{Type: "step-start"})
		} else {
			messages = append(messages, uiMessage{ID: e.id, Role: e.role})
		}
		m := &messages[len(messages)-1]
		for _, part := range e.parts {
			m.Parts = append(m.Parts, encodeUIPart(e.role, part))
		}
		for place, call := range e.calls {
			m.Parts = append(m.Parts, encodeUITool(call, entries[i+1].parts[place]))
		}
	}
	for _, m := range messages {
		items = append(items, encode(m))
	}
	return items
}

func encodeUIPart(role Role, part Part) uiPart {
	switch f := fileOf(part, ""); {
	case part.Type == Reasoning:
		return uiPart{Type: "reasoning", Text: part.Text}
	case part.Type == Text:
		return uiPart{Type: "text", Text: part.Text}
	case f.url() == "" || role == System:
		return uiPart{Type: "text", Text: f.note()}
	default:
		return uiPart{Type: "file", URL: f.url(), MediaType: cmp.Or(f.mediaType, "application/octet-stream"), Filename: f.name}
	}
}

// encodeUITool writes a dynamic tool, which is valid whatever tools the reader has.
func encodeUITool(call, result Part) uiPart {
	part := uiPart{Type: "dynamic-tool", ToolName: call.Name, ToolCallID: call.ID, Input: call.Arguments}
	if result.IsError {
		part.State, part.ErrorText = "output-error", cmp.Or(flatten(resultParts(result.Result)), failedCall)
	} else {
		part.State, part.Output = "output-available", encode(result.Result)
	}
	return part
}
