package prompt

import (
	"fmt"
	"slices"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// noResult answers a call whose result was never stored, or did not fit.
const noResult = "[This call has no result.]"

// Join makes any list of messages one that every provider takes: it starts with the user, the two sides
// take turns, and every call has its result. For a request without tools, calls and results become text.
func Join(messages []domain.PromptMessage, withTools bool) []domain.PromptMessage {
	joined := make([]domain.PromptMessage, 0, len(messages))
	for _, message := range pair(messages, "past") {
		if !withTools {
			message = asText(message)
		}
		var last domain.Role
		if len(joined) > 0 {
			last = joined[len(joined)-1].Role
		}
		switch {
		case len(message.Parts) == 0:
		case last == "" && message.Role == domain.RoleAssistant:
			joined = append(joined, domain.TextMessage(domain.RoleUser, Opening), message)
		case last == domain.RoleTool && message.Role == domain.RoleUser:
			// Mistral refuses the user's message straight after a tool's.
			joined = append(joined, domain.TextMessage(domain.RoleAssistant, noReply), message)
		case last == message.Role && last != domain.RoleTool:
			// Many chat templates refuse two messages in a row from one side.
			tail := &joined[len(joined)-1]
			tail.Parts = append(slices.Clip(tail.Parts), message.Parts...)
		default:
			joined = append(joined, message)
		}
	}
	return joined
}

// Steps returns the calls and results that have followed a question, in a form that can follow a prompt made by [Join].
func Steps(question chat.Message, steps []domain.PromptMessage, withTools bool) []domain.PromptMessage {
	if withTools {
		return pair(steps, "step")
	}
	// Providers refuse calls in a request without tools. The question stands in for the prompt that they follow.
	return Join(append(Expand(question), steps...), false)[1:]
}

// pair puts each call's result straight after the message that makes the call, and gives the two an
// id that is unique and that every provider takes. A result without a call becomes the user's text.
func pair(messages []domain.PromptMessage, idPrefix string) []domain.PromptMessage {
	paired := make([]domain.PromptMessage, 0, len(messages))
	// waiting maps a call's stored id to the place of its result.
	waiting, calls := map[string]int{}, 0
	for _, message := range messages {
		if message.Role == domain.RoleTool {
			result := message.Parts[0]
			if at, called := waiting[result.CallID]; called {
				paired[at] = domain.ResultMessage(paired[at].Parts[0].CallID, result.Text, result.Failed)
				delete(waiting, result.CallID)
			} else {
				paired = append(paired, asText(message))
			}
			continue
		}
		own, at := message.Calls(), len(paired)
		if len(own) > 0 {
			message.Parts = slices.DeleteFunc(slices.Clone(message.Parts), func(part domain.Part) bool { return part.Type == domain.PartToolCall })
		}
		paired = append(paired, message)
		for _, call := range own {
			calls++
			waiting[call.ID], call.ID = len(paired), fmt.Sprintf("%s%05d", idPrefix, calls)
			paired[at].Parts = append(paired[at].Parts, domain.Part{Type: domain.PartToolCall, Call: call})
			paired = append(paired, domain.ResultMessage(call.ID, noResult, true))
		}
	}
	return paired
}

// asText returns a message with its calls, or its result, in words.
func asText(message domain.PromptMessage) domain.PromptMessage {
	if message.Role == domain.RoleTool {
		return domain.TextMessage(domain.RoleUser, Enclose("tool_result", message.Text()))
	}
	plain := domain.PromptMessage{Role: message.Role, Parts: slices.Clone(message.Parts)}
	for i, part := range plain.Parts {
		if part.Type == domain.PartToolCall {
			plain.Parts[i] = domain.Part{Type: domain.PartText, Text: fmt.Sprintf("[Called the tool %s with %s]", part.Call.Name, part.Call.Arguments)}
		}
	}
	return plain
}
