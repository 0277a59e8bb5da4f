package msgformat

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// decodeAnthropic reads a message of a request to the Messages API, or a whole reply.
func decodeAnthropic(given object) Message {
	m := Message{Role: given.role("user", "assistant", "system"), Model: given.hint("model")}
	m.Parts = given.content("content", decodeAnthropicBlock)
	if given.has("usage") {
		usage := given.child("usage")
		m.Usage = &Usage{
			InputTokens:  usage.count("input_tokens") + usage.count("cache_read_input_tokens") + usage.count("cache_creation_input_tokens"),
			OutputTokens: usage.count("output_tokens"),
		}
	}
	// A refusal may have no content, and give its reason here.
	if given.hint("stop_reason") == "refusal" && given.has("stop_details") && TextOf(m.Parts) == "" {
		m.Parts = append(m.Parts, textParts(given.child("stop_details").hint("explanation"))...)
	}
	return m
}

func decodeAnthropicBlock(block object) []Part {
	switch kind := block.required("type"); {
	case kind == "thinking":
		return reasoningParts(block.text("thinking"))
	case kind == "tool_use", kind == "server_tool_use", kind == "mcp_tool_use":
		return []Part{{Type: ToolCall, ID: block.required("id"), Name: block.required("name"), Arguments: block.value("input")}}
	case kind == "tool_result", kind == "mcp_tool_result":
		var content []Part
		if block.has("content") {
			content = block.content("content", decodeAnthropicMedia)
		}
		return []Part{{Type: ToolResult, CallID: block.required("tool_use_id"), Result: resultOf(content), IsError: block.isTrue("is_error")}}
	case strings.HasSuffix(kind, "_tool_result") && block.hint("tool_use_id") != "":
		return []Part{{Type: ToolResult, CallID: block.hint("tool_use_id"), Result: block.value("content")}}
	default:
		return decodeAnthropicMedia(block)
	}
}

// decodeAnthropicMedia reads the blocks that may also stand in a tool's result.
func decodeAnthropicMedia(block object) []Part {
	switch block.required("type") {
	case "text":
		return textParts(block.text("text"))
	case "image":
		return fileParts(anthropicURL(block.child("source")), anyImage, "")
	case "document":
		return fileParts(anthropicURL(block.child("source")), pdf, block.optional("title"))
	case "search_result":
		return fileParts(textURL(anthropicText(block)), "", block.optional("title"))
	default:
		return nil
	}
}

func anthropicURL(source object) string {
	switch source.required("type") {
	case "base64":
		return dataURL(source.required("media_type"), source.required("data"))
	case "url":
		return source.required("url")
	case "file":
		return anthropicUpload + source.required("file_id")
	case "text":
		return textURL(source.text("data"))
	case "content":
		return textURL(anthropicText(source))
	default:
		return ""
	}
}

func anthropicText(holder object) string {
	return TextOf(holder.content("content", func(block object) []Part { return textParts(block.hint("text")) }))
}

func textURL(text string) string {
	return dataURL("text/plain", base64.StdEncoding.EncodeToString([]byte(text)))
}

type anthropicMessage struct {
	Role    Role            `json:"role"`
	Content json.RawMessage `json:"content"`
}

type anthropicBlock struct {
	Type      string            `json:"type"`
	Text      string            `json:"text,omitempty"`
	Source    map[string]string `json:"source,omitempty"`
	Title     string            `json:"title,omitempty"`
	ID        string            `json:"id,omitempty"`
	Name      string            `json:"name,omitempty"`
	Input     json.RawMessage   `json:"input,omitempty"`
	ToolUseID string            `json:"tool_use_id,omitempty"`
	Content   json.RawMessage   `json:"content,omitempty"`
	IsError   bool              `json:"is_error,omitempty"`
}

func encodeAnthropic(entries []entry) (items []json.RawMessage) {
	for _, e := range entries {
		role, blocks := User, []anthropicBlock(nil)
		switch e.role {
		case System:
			// Only some models take the role system among the messages, and only in some places.
			blocks = encodeAnthropicMedia(textParts("<system>\n" + flatten(e.parts) + "\n</system>"))
		case Assistant:
			role, blocks = Assistant, encodeAnthropicMedia(textParts(flatten(e.parts)))
			for _, call := range e.calls {
				blocks = append(blocks, anthropicBlock{Type: "tool_use", ID: call.ID, Name: call.Name, Input: call.Arguments})
			}
		case Tool:
			for _, result := range e.parts {
				blocks = append(blocks, encodeAnthropicResult(result))
			}
		default:
			blocks = encodeAnthropicMedia(e.parts)
		}
		if len(blocks) > 0 {
			items = append(items, encode(anthropicMessage{role, anthropicContent(blocks)}))
		}
	}
	return items
}

func encodeAnthropicResult(result Part) anthropicBlock {
	content := encodeAnthropicMedia(resultParts(result.Result))
	if len(content) == 0 && result.IsError {
		content = encodeAnthropicMedia(textParts(failedCall)) // Anthropic refuses an error without content.
	}
	return anthropicBlock{Type: "tool_result", ToolUseID: result.CallID, Content: anthropicContent(content), IsError: result.IsError}
}

func anthropicContent(blocks []anthropicBlock) json.RawMessage {
	switch {
	case len(blocks) == 0:
		return nil
	case len(blocks) == 1 && blocks[0].Type == "text":
		return encode(blocks[0].Text)
	default:
		return encode(blocks)
	}
}

func encodeAnthropicMedia(parts []Part) (blocks []anthropicBlock) {
	for _, part := range parts {
		if isFile(part) {
			blocks = append(blocks, encodeAnthropicFile(fileOf(part, anthropicUpload)))
		} else if !isBlank(part.Text) {
			blocks = append(blocks, anthropicBlock{Type: "text", Text: part.Text})
		}
	}
	return blocks
}

func encodeAnthropicFile(f file) anthropicBlock {
	var source map[string]string
	switch {
	case f.data != "":
		source = map[string]string{"type": "base64", "media_type": f.mediaType, "data": f.data}
	case f.link != "":
		source = map[string]string{"type": "url", "url": f.link}
	case f.upload != "":
		source = map[string]string{"type": "file", "file_id": f.upload}
	}
	switch text := f.text(); {
	case source != nil && f.isImage():
		return anthropicBlock{Type: "image", Source: source}
	case source != nil && f.mediaType == pdf:
		return anthropicBlock{Type: "document", Source: source, Title: f.name}
	case !isBlank(text):
		return anthropicBlock{Type: "document", Source: map[string]string{"type": "text", "media_type": "text/plain", "data": text}, Title: f.name}
	default:
		return anthropicBlock{Type: "text", Text: f.note()}
	}
}
