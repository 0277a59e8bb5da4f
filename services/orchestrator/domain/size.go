package domain

import "github.com/threadkeep/threadkeep/internal/tokens"

// framingTokens is what a provider's template adds around a message or a tool.
const framingTokens = 4

// textTokens estimates a message or a section that holds text; none costs nothing.
func textTokens(text string) int {
	if text == "" {
		return 0
	}
	return tokens.Estimate(text) + framingTokens
}

func (m PromptMessage) tokens() int {
	total := 0
	for _, part := range m.Parts {
		total += textTokens(part)
	}
	for _, call := range m.Calls {
		total += textTokens(call.Name + call.Arguments)
	}
	return total
}

func toolTokens(specs []ToolSpec) int {
	total := 0
	for _, spec := range specs {
		// Tokenizers merge JSON's punctuation into runs, which the estimate for
		// prose does not know.
		total += textTokens(spec.Name+spec.Description) + len(spec.Schema)/3
	}
	return total
}

func (r Request) tokens() int {
	total := textTokens(r.System) + toolTokens(r.Tools)
	for _, message := range r.Messages {
		total += message.tokens()
	}
	return total
}
