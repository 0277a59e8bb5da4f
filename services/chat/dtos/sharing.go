package dtos

import (
	"time"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Participant is a user with whom a chat is shared.
type Participant struct {
	UserID  string    `json:"userId"`
	Role    string    `json:"role" enum:"member,viewer"`
	AddedAt time.Time `json:"addedAt"`
}

// FromParticipant maps a participant to the wire.
func FromParticipant(p domain.Participant) Participant {
	return Participant{UserID: p.UserID, Role: string(p.Role), AddedAt: p.AddedAt}
}

// ParticipantPath names one participant.
type ParticipantPath struct {
	ChatPath

	UserID string `path:"userId" maxLength:"256"`
}

// NewParticipant is the body that shares a chat.
type NewParticipant struct {
	Role string `json:"role" enum:"member,viewer" doc:"A viewer reads the chat. A member also writes in it and runs turns."`
}

// SetParticipant asks to share a chat.
type SetParticipant struct {
	ParticipantPath

	Body NewParticipant
}

// ListMentions asks for a page of the messages that mention a user.
type ListMentions struct {
	OwnerFilter
	httpapi.PageQuery

	After time.Time `query:"after" doc:"Only messages later than this."`
}
