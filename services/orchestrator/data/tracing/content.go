package tracing

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Content says how much of what was said goes into a trace.
type Content string

// The values of TRACE_CONTENT.
const (
	ContentRedacted Content = "redacted"
	ContentFull     Content = "full"
	ContentNone     Content = "none"
)

// maxAttributeBytes is just under the size at which Langfuse may cut a field to half.
const maxAttributeBytes = 1000 << 10

func (c Content) text(text string) string {
	switch c {
	case ContentFull:
		return text
	case ContentRedacted:
		return redact(text)
	default:
		return ""
	}
}

// jsonString matches each string of a valid JSON document.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// redact scrubs each string inside JSON by itself, because an escape such as \n
// would glue a secret to the word before it. It then scrubs the whole, for the
// secrets that only their field's name gives away.
func redact(text string) string {
	if json.Valid([]byte(text)) {
		text = jsonString.ReplaceAllStringFunc(text, func(literal string) string {
			var value string
			_ = json.Unmarshal([]byte(literal), &value) // The whole is valid.
			if redacted := redact(value); redacted != value {
				return encodeJSON(redacted)
			}
			return literal
		})
	}
	return scrub.Personal(text)
}

// A prompt is shown in the shape of OpenAI's chat API, which Langfuse renders as a conversation.
type (
	shownPrompt struct {
		Messages []shownMessage `json:"messages"`
		Tools    []shownTool    `json:"tools,omitempty"`
	}
	shownMessage struct {
		Role    string      `json:"role"`
		Content string      `json:"content"`
		Calls   []shownTool `json:"tool_calls,omitempty"`
		CallID  string      `json:"tool_call_id,omitempty"`
	}
	shownTool struct {
		ID       string        `json:"id,omitempty"`
		Type     string        `json:"type"`
		Function shownFunction `json:"function"`
	}
	shownFunction struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Parameters  json.RawMessage `json:"parameters,omitempty"`
		Arguments   string          `json:"arguments,omitempty"`
	}
)

func (c Content) prompt(request *domain.Request) string {
	if c == ContentNone {
		return ""
	}
	var prompt shownPrompt
	if request.System != "" {
		prompt.Messages = append(prompt.Messages, shownMessage{Role: "system", Content: c.text(request.System)})
	}
	for _, message := range request.Messages {
		shown := shownMessage{Role: string(message.Role), Content: c.text(message.Text())}
		if message.Role == domain.RoleTool {
			shown.CallID = message.Parts[0].CallID
		}
		for _, call := range message.Calls() {
			function := shownFunction{Name: call.Name, Arguments: c.text(call.Arguments)}
			shown.Calls = append(shown.Calls, shownTool{ID: call.ID, Type: "function", Function: function})
		}
		prompt.Messages = append(prompt.Messages, shown)
	}
	for _, tool := range request.Tools {
		function := shownFunction{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema}
		prompt.Tools = append(prompt.Tools, shownTool{Type: "function", Function: function})
	}
	return encodeJSON(prompt)
}

// shorten keeps both ends, which in a prompt are the instructions and the question.
func shorten(text string) string {
	const gap, half = "\n[cut to fit the trace]\n", maxAttributeBytes / 2
	if len(text) <= maxAttributeBytes {
		return text
	}
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

func encodeJSON(value any) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	// Every value here is plain data, and a tool's schema was checked when it was read.
	_ = encoder.Encode(value)
	return strings.TrimSuffix(encoded.String(), "\n")
}
