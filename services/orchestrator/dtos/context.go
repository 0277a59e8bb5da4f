package dtos

import (
	"cmp"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	chatdtos "github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// ChatContextRequest asks for a prompt.
type ChatContextRequest struct {
	MaxTokens int              `json:"maxTokens" minimum:"1" maximum:"2000000" doc:"The most that the whole prompt may take. Leave room for your tools and the reply."`
	Format    msgformat.Format `json:"format,omitempty" enum:"openai,openai-responses,anthropic,ai-sdk" doc:"The default is openai."`
	Query     string           `json:"query,omitempty" doc:"What to recall for. The default is the user's last message."`
}

// GetChatContext asks for the prompt of a chat.
type GetChatContext struct {
	chatdtos.ChatPath

	Body ChatContextRequest
}

// ToDomain maps the request to the domain.
func (g GetChatContext) ToDomain() domain.ContextInput {
	return domain.ContextInput{ChatID: g.ID, MaxTokens: g.Body.MaxTokens, Format: cmp.Or(g.Body.Format, msgformat.OpenAI), Query: g.Body.Query}
}

// ChatContext is a prompt for the caller's own model call.
type ChatContext struct {
	System   string                      `json:"system,omitempty" doc:"Instructions, summary and memory. In the format openai, which has no such parameter, they are the first message instead."`
	Messages []chatdtos.FormattedMessage `json:"messages"`
	Budget   chatdtos.Budget             `json:"budget"`
	Degraded []string                    `json:"degraded" nullable:"false" doc:"What the prompt had to do without."`
}

// FromContext returns the wire shape of a prompt.
func FromContext(c domain.Context) ChatContext {
	out := ChatContext{System: c.System, Messages: []chatdtos.FormattedMessage{}, Budget: chatdtos.Budget(c.Budget), Degraded: append([]string{}, c.Degraded...)}
	for _, item := range c.Messages {
		out.Messages = append(out.Messages, chatdtos.FormattedMessage{RawMessage: item})
	}
	return out
}
