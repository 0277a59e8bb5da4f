package prompt

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

// pairingTokens is the most that [Join] adds for one call or one result.
const pairingTokens = 40

// Expand returns a stored message as a model reads it, or nothing if it says nothing. A message with
// tool calls and results becomes several, which need [Steps] or [Join]. Reasoning is left out.
func Expand(m chat.Message) []domain.PromptMessage { return expand(m, loop.MaxResultTokens) }

// ExpandWhole is Expand for a message that the caller has put in the prompt, whose results are not cut.
func ExpandWhole(m chat.Message) []domain.PromptMessage { return expand(m, math.MaxInt) }

func expand(m chat.Message, resultTokens int) []domain.PromptMessage {
	if m.Role == chat.RoleAssistant && slices.ContainsFunc(m.Content.Parts, isToolPart) {
		return expandSteps(m)
	}
	var messages []domain.PromptMessage
	said := domain.PromptMessage{Role: domain.RoleUser}
	for _, part := range m.Content.Parts {
		switch {
		case part.Type == msgformat.ToolResult:
			messages = append(messages, ResultOf(part, resultTokens))
		case m.Role == chat.RoleUser && part.Type == fileText:
			said.Parts = append(said.Parts, domain.Part{Type: domain.PartText, Text: quoteFile(part)})
		case m.Role == chat.RoleUser && domain.IsImage(part):
			said.Parts = append(said.Parts, domain.Part{Type: domain.PartImage, URL: part.URL})
		}
	}
	text := MessageText(m)
	switch {
	case m.Role == chat.RoleAssistant:
		said.Role = domain.RoleAssistant
	case m.Role == chat.RoleTool && len(messages) > 0:
		return messages // Its text only repeats them.
	case m.Role == chat.RoleTool && text != "":
		text = Enclose("tool_result", text)
	}
	if text != "" {
		said.Parts = append(said.Parts, domain.Part{Type: domain.PartText, Text: text})
	}
	if len(said.Parts) == 0 {
		return messages
	}
	return append(messages, said)
}

func isToolPart(part msgformat.Part) bool {
	return part.Type == msgformat.ToolCall || part.Type == msgformat.ToolResult
}

// expandSteps divides a reply at its results.
func expandSteps(m chat.Message) (steps []domain.PromptMessage) {
	add := func(part domain.Part) {
		if len(steps) == 0 || steps[len(steps)-1].Role != domain.RoleAssistant {
			steps = append(steps, domain.PromptMessage{Role: domain.RoleAssistant})
		}
		last := &steps[len(steps)-1]
		last.Parts = append(last.Parts, part)
	}
	say := func(text string) {
		if strings.TrimSpace(text) != "" {
			add(domain.Part{Type: domain.PartText, Text: text})
		}
	}
	if msgformat.TextOf(m.Content.Parts) == "" {
		say(m.Content.Text)
	}
	for _, part := range m.Content.Parts {
		switch part.Type {
		case msgformat.Text:
			say(cleantext.String(part.Text))
		case msgformat.ToolCall:
			add(domain.Part{Type: domain.PartToolCall, Call: callOf(part)})
		case msgformat.ToolResult:
			steps = append(steps, ResultOf(part, loop.MaxResultTokens))
		}
	}
	if m.Status == chat.StatusInterrupted {
		say(interrupted)
	}
	return steps
}

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// callOf gives a stored call the name and the arguments that providers demand, whatever its writer stored.
func callOf(part msgformat.Part) domain.ToolCall {
	arguments, err := toolargs.Object(string(part.Arguments))
	if err != nil {
		arguments, _ = json.Marshal(map[string]json.RawMessage{"input": part.Arguments}) // They were read as JSON.
	}
	return domain.ToolCall{ID: part.ID, Name: fmt.Sprintf("%.64s", notInName.ReplaceAllString(part.Name, "_")), Arguments: string(arguments)}
}

// ResultOf returns a stored result as a model reads it, in about limit tokens. A string loses its quotes.
func ResultOf(part msgformat.Part, limit int) domain.PromptMessage {
	text := string(part.Result)
	_ = json.Unmarshal(part.Result, &text) // Any other JSON stays as it is.
	if part.IsError {
		text = loop.ErrorPrefix + text
	}
	return loop.ResultMessage(part.CallID, cleantext.String(text), part.IsError, limit)
}

// messageCost estimates a stored message in a prompt.
func messageCost(m chat.Message) int { return expandedCost(Expand(m)) }

func expandedCost(messages []domain.PromptMessage) (cost int) {
	for _, message := range messages {
		if cost += message.Tokens() + pairingTokens*len(message.Calls()); message.Role == domain.RoleTool {
			cost += pairingTokens
		}
	}
	return cost
}

// Transcript is a stored message as plain text, its tool calls and results included.
func Transcript(m chat.Message) string {
	var paragraphs []string
	for _, message := range Expand(m) {
		paragraphs = append(paragraphs, asText(message).Text())
	}
	return strings.Join(paragraphs, "\n\n")
}
