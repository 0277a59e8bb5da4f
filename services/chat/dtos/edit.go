package dtos

import (
	"encoding/json"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// MessagePatch edits a message. A field that is absent or null is left alone.
type MessagePatch struct {
	Content    *ContentInput   `json:"content,omitempty"`
	Metadata   Object          `json:"metadata,omitempty" nullable:"true" doc:"Merged into the message's metadata, where null removes a key."`
	Memory     *bool           `json:"memory,omitempty" nullable:"true"`
	Status     Patched[string] `json:"status,omitzero" doc:"complete, interrupted, streaming or awaiting_tools."`
	IfRevision *int64          `json:"ifRevision,omitempty" minimum:"0" nullable:"true" doc:"The revision that the message must have."`
}

// EditMessage asks to patch a message.
type EditMessage struct {
	MessagePath

	Body MessagePatch
}

// ToDomain maps the request to the domain.
func (e EditMessage) ToDomain() domain.MessagePatch {
	body := e.Body
	patch := domain.MessagePatch{MessageRef: e.MessagePath.ToDomain(), Memory: body.Memory, IfRevision: body.IfRevision}
	if body.Content != nil {
		patch.Content = new(body.Content.ToDomain())
	}
	if string(body.Metadata) != "null" {
		patch.Metadata = json.RawMessage(body.Metadata)
	}
	if body.Status.Value != nil {
		patch.Status = domain.Status(*body.Status.Value)
	}
	return patch
}

// Feedback is what a reader thought of a message.
type Feedback struct {
	Rating  string `json:"rating" enum:"up,down"`
	Comment string `json:"comment,omitempty" maxLength:"4000"`
}

func fromFeedback(f *domain.Feedback) *Feedback {
	if f == nil {
		return nil
	}
	return &Feedback{Rating: string(f.Rating), Comment: f.Comment}
}

// SetFeedback asks to rate a message.
type SetFeedback struct {
	MessagePath

	Body Feedback
}

// NewRewind is the body of a rewind.
type NewRewind struct {
	Count     int    `json:"count" minimum:"1" maximum:"500" doc:"How many messages to take off the branch. It stops at the start of the window."`
	IfHeadSeq *int64 `json:"ifHeadSeq,omitempty" minimum:"0" doc:"The headSeq that the chat must have. It makes the request safe to repeat."`
}

// Rewind asks to move a chat's head back.
type Rewind struct {
	ChatPath

	Body NewRewind
}

// RewoundMessages answers a rewind.
type RewoundMessages struct {
	Items []Message `json:"items" nullable:"false" doc:"The messages that left the branch, oldest first."`
}

// FromRewound maps a rewind's answer to the wire.
func FromRewound(left []domain.Message) RewoundMessages {
	return RewoundMessages{Items: append([]Message{}, mapAll(left, FromMessage)...)}
}
