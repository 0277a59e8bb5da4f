package domain

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/internal/tokens"
)

// Role says who a prompt's message is from.
type Role string

// The roles in a prompt.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// PartType says which fields of a [Part] are set.
type PartType string

// The types of part.
const (
	PartText       PartType = "text"
	PartImage      PartType = "image"
	PartToolCall   PartType = "toolCall"
	PartToolResult PartType = "toolResult"
)

// Part is one piece of a prompt's message.
type Part struct {
	Type PartType
	// Text is a paragraph or a tool's result, and is never blank.
	Text string
	// URL is an image's: https, or data in base64.
	URL  string
	Call ToolCall
	// CallID and Failed belong to a result.
	CallID string
	Failed bool
}

// PromptMessage is one message of a prompt. The user's holds text and images, the
// assistant's text and then calls, and a tool's exactly one result.
type PromptMessage struct {
	Role  Role
	Parts []Part
	// Native is [Completion.Native], on the assistant's messages inside a tool loop.
	Native json.RawMessage `json:",omitempty"`
	// PrefixChanged says that the prompt before this message is no longer the one that Native was written for.
	PrefixChanged bool
}

// TextMessage returns a message with a part for each paragraph that is not empty.
func TextMessage(role Role, paragraphs ...string) PromptMessage {
	message := PromptMessage{Role: role}
	for _, text := range paragraphs {
		if text != "" {
			message.Parts = append(message.Parts, Part{Type: PartText, Text: text})
		}
	}
	return message
}

// ResultMessage returns a tool's answer to a call.
func ResultMessage(callID, text string, failed bool) PromptMessage {
	return PromptMessage{Role: RoleTool, Parts: []Part{{Type: PartToolResult, CallID: callID, Text: text, Failed: failed}}}
}

// Text returns the paragraphs, or the result, as one text.
func (m PromptMessage) Text() string {
	var paragraphs []string
	for _, part := range m.Parts {
		if part.Text != "" {
			paragraphs = append(paragraphs, part.Text)
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

// Calls returns the message's tool calls.
func (m PromptMessage) Calls() (calls []ToolCall) {
	for _, part := range m.Parts {
		if part.Type == PartToolCall {
			calls = append(calls, part.Call)
		}
	}
	return calls
}

// HasImages reports whether the message holds an image.
func (m PromptMessage) HasImages() bool {
	return slices.ContainsFunc(m.Parts, func(part Part) bool { return part.Type == PartImage })
}

// ToolCall is a model's request to run a tool. In a Completion its fields are
// as the model wrote them; in a Request they are well formed, and the id is the model's own if it can be.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Request is a prompt. Its messages start with the user's, and two of the
// user's or two of the assistant's never follow each other.
type Request struct {
	System   string
	Messages []PromptMessage
	Tools    []ToolSpec
	// ToolsClosed forbids further calls. The tools stay in the request, because
	// providers refuse past calls to tools that it does not list.
	ToolsClosed bool
	// Options never has ChooseNone here: ToolsClosed stands for that.
	Options
	// ShowReasoning asks a provider that sends reasoning only on request for a summary of it.
	ShowReasoning bool
	// StableMessages is how many leading messages the next turn will repeat, and
	// so are worth caching.
	StableMessages int
}

// Offers reports whether the request has a tool of that name.
func (r Request) Offers(tool string) bool {
	return slices.ContainsFunc(r.Tools, func(spec ToolSpec) bool { return spec.Name == tool })
}

// Ask returns a request made of instructions and one message.
func Ask(system, text string) Request {
	return Request{System: system, Messages: []PromptMessage{TextMessage(RoleUser, text)}}
}

const (
	// framingTokens is what a provider's template adds around a message or a tool.
	framingTokens = 4
	// ImageTokens is about what providers count for a photograph.
	ImageTokens = 1500
)

// TextTokens estimates a message or a section that holds text; none costs nothing.
func TextTokens(text string) int {
	if text == "" {
		return 0
	}
	return tokens.Estimate(text) + framingTokens
}

// Tokens estimates the call; the zero call costs nothing.
func (c ToolCall) Tokens() int { return TextTokens(c.Name + c.Arguments) }

// Tokens estimates the message.
func (m PromptMessage) Tokens() int {
	total := 0
	for _, part := range m.Parts {
		total += TextTokens(part.Text) + part.Call.Tokens()
		if part.Type == PartImage {
			total += ImageTokens
		}
	}
	return total
}

// ToolTokens estimates what offering the tools costs.
func ToolTokens(specs []ToolSpec) int {
	total := 0
	for _, spec := range specs {
		// Tokenizers merge JSON's punctuation into runs, which the estimate for
		// prose does not know.
		total += TextTokens(spec.Name+spec.Description) + len(spec.Schema)/3
	}
	return total
}

// Tokens estimates the whole prompt.
func (r Request) Tokens() int {
	total := TextTokens(r.System) + ToolTokens(r.Tools)
	for _, message := range r.Messages {
		total += message.Tokens()
	}
	return total
}

// imageSource matches what every provider can read an image from. Plain http would let a user
// point a self-hosted model at the services beside it.
var imageSource = regexp.MustCompile(`^(https://|data:image/(png|jpeg|gif|webp);base64,)`)

// IsImage reports whether a stored part is an image that a prompt can hold.
func IsImage(part msgformat.Part) bool {
	const dataImage = "data:image/"
	return part.Type == msgformat.File && (strings.HasPrefix(part.MediaType, "image/") || strings.HasPrefix(part.URL, dataImage)) && imageSource.MatchString(part.URL)
}
