package domain

import (
	"encoding/json"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// Transcript is a conversation that the caller keeps, and sends whole with each request. It takes the place of a turn's message and of its chat's history.
type Transcript struct {
	// Messages are oldest first, and hold no system message. They end with the user's, or with the results of the calls before them.
	Messages []chat.Message
	// Known is how many of them the chat has already, and Last is the last of those as it is stored.
	Known int
	Last  chat.Message
	// HeadSeq is where the chat ended when they were compared. If it has moved since, the turn fails with chat.ErrHeadMoved.
	HeadSeq int64
	// ChatExternalID and NoMemory are for the chat that the turn opens, if it names none.
	ChatExternalID string
	NoMemory       bool
	// Unstored has the turn answer without a chat.
	Unstored bool
}

// LastOf returns the place of the last message that has a role, or -1.
func (t *Transcript) LastOf(role chat.Role) int {
	at := len(t.Messages) - 1
	for at >= 0 && t.Messages[at].Role != role {
		at--
	}
	return at
}

// CompletionInput asks for the next reply in a conversation that the caller keeps.
type CompletionInput struct {
	AgentID string
	UserID  string
	// Chat is a chat's id or external id, or empty to find the chat by its messages.
	Chat string
	// Messages are normalised, and hold no system message.
	Messages []chat.Draft
	Metadata json.RawMessage
	Unstored bool
	// Digest is the same for requests that are the same. Retry says that the client has sent this one before.
	Digest string
	Retry  bool
	Overrides
}
