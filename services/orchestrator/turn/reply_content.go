package turn

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/internal/shorten"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
)

func toolRef(call loop.Call) chat.ToolRef {
	// Some proxies pack a signature of kilobytes into the id.
	return chat.ToolRef{CallID: shorten.Start(call.ID, chat.MaxIDChars), Name: call.Name, Status: string(call.Status)}
}

// replyContent is what is stored of a loop's work. It has parts only for the caller's
// calls, and with keepToolParts for the server's calls and their results.
func replyContent(result loop.Result, keepToolParts bool) chat.Content {
	content := chat.Content{Text: result.Text}
	for _, call := range result.Calls {
		content.ToolRefs = append(content.ToolRefs, toolRef(call))
	}
	for _, call := range result.Pending {
		content.ToolRefs = append(content.ToolRefs, toolRef(loop.Call{ID: call.ID, Name: call.Name, Status: domain.ToolRequested}))
	}
	if keepToolParts && len(result.Calls) > 0 {
		// A loop that is too long for a message keeps only the references.
		if content.Parts = stepParts(result.Steps[result.FirstStep:], result.Text); content.Validate("") == nil {
			return content
		}
	}
	if content.Parts = nil; len(result.Pending) > 0 {
		content.Parts = textParts(result.Text)
	}
	for _, call := range result.Pending {
		content.Parts = append(content.Parts, callPart(call))
	}
	return content
}

// stepParts returns the parts of a loop's steps, whose text adds up to what the user was shown.
func stepParts(steps []domain.PromptMessage, shown string) (parts []msgformat.Part) {
	for _, step := range steps {
		for _, part := range step.Parts {
			switch part.Type {
			case domain.PartToolCall:
				parts = append(parts, callPart(part.Call))
			case domain.PartToolResult:
				if part.Failed {
					part.Text = strings.TrimPrefix(part.Text, loop.ErrorPrefix)
				}
				result, _ := json.Marshal(part.Text) // It is a string.
				parts = append(parts, msgformat.Part{Type: msgformat.ToolResult, CallID: part.CallID, Result: result, IsError: part.Failed})
			default:
				parts = append(parts, textParts(part.Text)...)
			}
		}
	}
	// A step that broke off is not among them. With a response format, only the last step was shown.
	rest, isStart := strings.CutPrefix(shown, msgformat.TextOf(parts))
	if !isStart {
		parts = slices.DeleteFunc(parts, func(part msgformat.Part) bool { return part.Type == msgformat.Text })
	}
	return append(parts, textParts(strings.TrimPrefix(rest, "\n\n"))...)
}

func textParts(text string) []msgformat.Part {
	if text == "" {
		return nil
	}
	return []msgformat.Part{{Type: msgformat.Text, Text: text}}
}

func callPart(call domain.ToolCall) msgformat.Part {
	return msgformat.Part{Type: msgformat.ToolCall, ID: call.ID, Name: call.Name, Arguments: json.RawMessage(call.Arguments)}
}
