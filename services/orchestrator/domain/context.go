package domain

import (
	"encoding/json"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// ContextInput asks for a chat's prompt, for a caller that calls the model itself.
type ContextInput struct {
	ChatID    string
	MaxTokens int
	Format    msgformat.Format
	// Query is what to recall for. If it is empty, that is the user's last message.
	Query string
}

// Context is such a prompt, in a library's format.
type Context struct {
	System   string
	Messages []json.RawMessage
	Budget   chat.Budget
	Degraded Degraded
}
