package dtos

import (
	"cmp"
	"encoding/json"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/live"
)

// WatchChat asks for a chat's events.
type WatchChat struct {
	ChatPath

	AfterSeq     int64  `query:"afterSeq" minimum:"-1" default:"-1" doc:"Start with the messages after this one. By default the stream starts now."`
	LastEventID  string `header:"Last-Event-ID" maxLength:"100" doc:"Go on after this event. It overrides afterSeq."`
	QueryEventID string `query:"lastEventId" maxLength:"100" doc:"The same, for a client that cannot set a header."`
}

// Start maps the request to the start of a stream.
func (w WatchChat) Start() live.Start {
	start := live.Start{EventID: cmp.Or(w.LastEventID, w.QueryEventID)}
	if w.AfterSeq >= 0 {
		start.AfterSeq = &w.AfterSeq
	}
	return start
}

// ChatEvent is one event of a chat. Its type says which fields are set.
type ChatEvent struct {
	Type    string `json:"type" enum:"message,edited,deleted,chat,start,token,reasoning,tool,done,error"`
	EventID string `json:"eventId,omitempty" doc:"Send it as Last-Event-ID to go on after this event."`
	ChatID  string `json:"chatId"`

	Message *Message `json:"message,omitempty" doc:"message, edited"`
	Chat    *Chat    `json:"chat,omitempty" doc:"chat"`

	MessageID string `json:"messageId,omitempty" doc:"message, edited, deleted, done"`
	Seq       int64  `json:"seq,omitempty" doc:"message, edited, deleted, done"`

	UserMessageID string  `json:"userMessageId,omitempty" doc:"start"`
	Token         string  `json:"token,omitempty" doc:"token, reasoning"`
	Name          string  `json:"name,omitempty" doc:"tool"`
	CallID        string  `json:"callId,omitempty" doc:"tool"`
	Status        string  `json:"status,omitempty" doc:"tool, done"`
	Content       *string `json:"content,omitempty" doc:"done"`
	Usage         *Usage  `json:"usage,omitempty" doc:"done"`

	Error string `json:"error,omitempty" doc:"error"`
	Code  string `json:"code,omitempty" doc:"error. One without an eventId ends the stream; the others end a turn."`
}

// FromEvent maps an event to the wire.
func FromEvent(e live.Event) ChatEvent {
	m, step := e.Message, e.Step
	event := ChatEvent{Type: string(e.Type), EventID: e.Position.String(), ChatID: e.ChatID, MessageID: m.ID, Seq: m.Seq}
	switch {
	case e.Type == live.EventMessage || e.Type == live.EventEdited:
		event.Message = new(FromMessage(m))
	case e.Type == live.EventChat:
		event.Chat = new(FromChat(e.Chat))
	case e.Type == live.EventStep:
		event.Type, event.UserMessageID, event.Token = string(step.Type), step.UserMessageID, step.Token
		event.Name, event.CallID, event.Status = step.Tool.Name, step.Tool.CallID, step.Tool.Status
	case e.Type == live.EventOutcome && m.Kind == domain.KindFailure:
		var notice domain.NoticeMetadata
		_ = json.Unmarshal(m.Metadata, &notice) // A notice that was edited may have no code.
		event.Type, event.Error, event.Code = "error", m.Content.Text, notice.Code
	case e.Type == live.EventOutcome:
		event.Type, event.Status, event.Content, event.Usage = "done", string(m.Status), &m.Content.Text, (*Usage)(m.Usage)
	}
	return event
}

// LastEvent says why a stream ends.
func LastEvent(chatID string, err *apperr.Error) ChatEvent {
	return ChatEvent{Type: "error", ChatID: chatID, Error: err.Message, Code: err.Code}
}
