package msgformat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// decodeOpenAI reads a message of the Chat Completions API.
func decodeOpenAI(given object) Message {
	m := Message{Role: given.role("system", "developer", "user", "assistant", "tool", "function"), Name: given.optional("name")}
	var content []Part
	if given.has("content") || m.Role == User || m.Role == System {
		content = given.content("content", decodeOpenAIBlock)
	}
	switch m.Role {
	case Tool:
		result := Part{Type: ToolResult, Name: m.Name, Result: resultOf(content)}
		if given.hint("role") == "function" {
			result.CallID = legacyCallID(given.required("name"))
		} else {
			result.CallID = given.required("tool_call_id")
		}
		m.Parts = []Part{result}
	case Assistant:
		// Other servers of this protocol return reasoning under one of these names.
		reasoning := cmp.Or(given.hint("reasoning_content"), given.hint("reasoning"))
		m.Parts = slices.Concat(reasoningParts(reasoning), content, textParts(given.optional("refusal")), decodeOpenAICalls(given))
		if given.has("audio") && len(content) == 0 {
			m.Parts = append(textParts(given.child("audio").hint("transcript")), m.Parts...)
		}
	default:
		m.Parts = content
	}
	return m
}

// legacyCallID pairs a function_call with its result, since neither has an id.
func legacyCallID(name string) string { return "function:" + name }

func decodeOpenAICalls(given object) (calls []Part) {
	for _, call := range given.list("tool_calls") {
		part := Part{Type: ToolCall, ID: call.required("id"), Name: call.optional("type")}
		switch part.Name {
		case "function", "":
			function := call.child("function")
			part.Name, part.Arguments = function.required("name"), openAIArguments(function)
		case "custom":
			custom := call.child("custom")
			part.Name, part.Arguments = custom.required("name"), encode(custom.optional("input"))
		}
		calls = append(calls, part)
	}
	if given.has("function_call") {
		function := given.child("function_call")
		name := function.required("name")
		calls = append(calls, Part{Type: ToolCall, ID: legacyCallID(name), Name: name, Arguments: openAIArguments(function)})
	}
	return calls
}

// openAIArguments also takes an object, which is how some other servers give them.
func openAIArguments(call object) json.RawMessage {
	if call.has("arguments") && !call.isString("arguments") {
		return call.value("arguments")
	}
	return ParseArguments(call.hint("arguments"))
}

// audioTypes gives the media type of each format of input_audio.
var audioTypes = map[string]string{"wav": "audio/wav", "mp3": "audio/mpeg"}

func decodeOpenAIBlock(block object) []Part {
	switch block.required("type") {
	case "text":
		return textParts(block.text("text"))
	case "refusal":
		return textParts(block.text("refusal"))
	case "image_url":
		if block.isString("image_url") {
			return fileParts(block.hint("image_url"), anyImage, "")
		}
		return fileParts(block.child("image_url").required("url"), anyImage, "")
	case "input_audio":
		audio := block.child("input_audio")
		format := audio.required("format")
		return fileParts(dataURL(cmp.Or(audioTypes[format], "audio/"+format), audio.required("data")), "", "")
	case "file":
		return decodeOpenAIFile(block.child("file"))
	default:
		return nil
	}
}

// decodeOpenAIFile reads the fields that both of OpenAI's APIs give a file.
func decodeOpenAIFile(given object) []Part {
	address := cmp.Or(given.optional("file_data"), given.optional("file_url"))
	if _, isURL := dataHeader(address); !isURL && given.hint("file_data") != "" {
		address = dataURL(pdf, address)
	}
	if id := given.optional("file_id"); address == "" && id != "" {
		address = openAIUpload + id
	}
	name, mediaType := given.optional("filename"), ""
	if strings.HasSuffix(strings.ToLower(cmp.Or(name, address)), ".pdf") {
		mediaType = pdf
	}
	return fileParts(address, mediaType, name)
}

type openAIMessage struct {
	Role       Role            `json:"role"`
	Name       string          `json:"name,omitempty"`
	Content    json.RawMessage `json:"content"`
	ToolCalls  []openAICall    `json:"tool_calls,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
}

type openAICall struct {
	ID       string         `json:"id"`
	Type     string         `json:"type"`
	Function openAIFunction `json:"function"`
}

type openAIFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type openAIBlock struct {
	Type       string            `json:"type"`
	Text       string            `json:"text,omitempty"`
	ImageURL   map[string]string `json:"image_url,omitempty"`
	InputAudio map[string]string `json:"input_audio,omitempty"`
	File       map[string]string `json:"file,omitempty"`
}

// notInSpeaker matches what OpenAI refuses in a message's name.
var notInSpeaker = regexp.MustCompile(`[\s\p{Z}<|\\/>]`)

func encodeOpenAI(entries []entry) (items []json.RawMessage) {
	for _, e := range entries {
		m := openAIMessage{Role: e.role, Name: fmt.Sprintf("%.*s", maxNameLength, notInSpeaker.ReplaceAllString(e.name, "_"))}
		switch text := flatten(e.parts); {
		case e.role == Tool:
			items = append(items, encodeOpenAIResults(e.parts)...)
			continue
		case e.role == User && slices.ContainsFunc(e.parts, isFile):
			m.Content = encodeOpenAIBlocks(e.parts)
		case text != "":
			m.Content = encode(text)
		case len(e.calls) == 0:
			continue
		}
		for _, call := range e.calls {
			m.ToolCalls = append(m.ToolCalls, openAICall{call.ID, "function", openAIFunction{call.Name, string(call.Arguments)}})
		}
		items = append(items, encode(m))
	}
	return items
}

// encodeOpenAIResults puts the tools' images in a message after the results, which can hold only text.
func encodeOpenAIResults(results []Part) (items []json.RawMessage) {
	var images []Part
	for _, result := range results {
		parts := resultParts(result.Result)
		items = append(items, encode(openAIMessage{Role: Tool, ToolCallID: result.CallID, Content: encode(flatten(parts))}))
		for _, part := range parts {
			if f := fileOf(part, ""); isFile(part) && f.isImage() && f.url() != "" {
				images = append(images, part)
			}
		}
	}
	if len(images) > 0 {
		content := encodeOpenAIBlocks(append(textParts("The tools returned these images."), images...))
		items = append(items, encode(openAIMessage{Role: User, Content: content}))
	}
	return items
}

func encodeOpenAIBlocks(parts []Part) json.RawMessage {
	blocks := make([]openAIBlock, len(parts))
	for i, part := range parts {
		if isFile(part) {
			blocks[i] = encodeOpenAIFile(fileOf(part, openAIUpload))
		} else {
			blocks[i] = openAIBlock{Type: "text", Text: part.Text}
		}
	}
	return encode(blocks)
}

func encodeOpenAIFile(f file) openAIBlock {
	for format, mediaType := range audioTypes {
		if f.mediaType == mediaType && f.data != "" {
			return openAIBlock{Type: "input_audio", InputAudio: map[string]string{"data": f.data, "format": format}}
		}
	}
	switch {
	case f.isImage() && f.url() != "":
		return openAIBlock{Type: "image_url", ImageURL: map[string]string{"url": f.url()}}
	case f.mediaType == pdf && f.data != "":
		return openAIBlock{Type: "file", File: map[string]string{"filename": cmp.Or(f.name, unnamedPDF), "file_data": f.url()}}
	case f.upload != "" && !f.isImage():
		return openAIBlock{Type: "file", File: map[string]string{"file_id": f.upload}}
	default:
		return openAIBlock{Type: "text", Text: f.note()}
	}
}

// unnamedPDF is there because OpenAI refuses a file's data without a name.
const unnamedPDF = "document.pdf"
