package client

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
)

// The events of a chat, beside those of its running turn.
const (
	// EventMessage and EventEdited set Message.
	EventMessage EventType = "message"
	EventEdited  EventType = "edited"
	// EventDeleted sets MessageID and Seq.
	EventDeleted EventType = "deleted"
	// EventChat sets Chat. After a change of its HeadSeq, list the messages again.
	EventChat EventType = "chat"
	// EventFailed ends a turn that has failed. It sets Error and Code.
	EventFailed EventType = "error"
)

// A ChatEvent is one thing that happened in a chat.
type ChatEvent struct {
	Event

	// EventID is the place to go on from, as [Watch.LastEventID].
	EventID string   `json:"eventId"`
	Seq     int64    `json:"seq,omitempty"`
	Message *Message `json:"message,omitempty"`
	Chat    *Chat    `json:"chat,omitempty"`
	Error   string   `json:"error,omitempty"`
	Code    string   `json:"code,omitempty"`
}

// Watch says where a chat's events start. With neither field set, that is now.
type Watch struct {
	AfterSeq    *int64
	LastEventID string
}

// Events follows a chat until ctx ends or the stream breaks, which is its last error. To
// miss and repeat nothing, call it again with the EventID of the last event.
func (c *Client) Events(ctx context.Context, chatID string, from Watch) iter.Seq2[ChatEvent, error] {
	params := query{"lastEventId": from.LastEventID}
	if from.AfterSeq != nil {
		params["afterSeq"] = strconv.FormatInt(*from.AfterSeq, 10)
	}
	return func(yield func(ChatEvent, error) bool) {
		body, err := c.open(ctx, get("/v1/chats/{}/events", params, chatID))
		if err != nil {
			yield(ChatEvent{}, err)
			return
		}
		defer func() { _ = body.Close() }()
		for lines := bufio.NewReader(body); ; {
			event, err := readChatEvent(lines)
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

func readChatEvent(lines *bufio.Reader) (event ChatEvent, err error) {
	data, err := readData(lines)
	if err == nil {
		err = json.Unmarshal(data, &event)
	}
	switch {
	case err != nil:
		return ChatEvent{}, fmt.Errorf("threadkeep: read the chat's events: %w", err)
	case event.Type == EventFailed && event.EventID == "":
		return ChatEvent{}, &Error{Code: event.Code, Detail: event.Error}
	}
	return event, nil
}
