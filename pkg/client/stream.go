package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
)

// An EventType says which fields of an [Event] are set.
type EventType string

// The events of a streamed turn.
const (
	// EventStart sets ChatID and UserMessageID.
	EventStart EventType = "start"
	// EventToken sets Token.
	EventToken EventType = "token"
	// EventReasoning sets Token to a piece of the model's reasoning, which is no part of the reply.
	EventReasoning EventType = "reasoning"
	// EventTool sets Name, CallID and Status, and Arguments for a call that the caller is to run.
	EventTool EventType = "tool"
	// EventDone sets ChatID, MessageID, Status, Content, Usage, Budget, Degraded and Recalled.
	EventDone EventType = "done"

	eventError EventType = "error"
)

// An Event is one step of a streamed turn.
type Event struct {
	Type          EventType       `json:"type"`
	ChatID        string          `json:"chatId,omitempty"`
	UserMessageID string          `json:"userMessageId,omitempty"`
	Token         string          `json:"token,omitempty"`
	Name          string          `json:"name,omitempty"`
	CallID        string          `json:"callId,omitempty"`
	Status        string          `json:"status,omitempty"`
	MessageID     string          `json:"messageId,omitempty"`
	Content       string          `json:"content,omitempty"`
	Usage         Usage           `json:"usage,omitzero"`
	Budget        Budget          `json:"budget,omitzero"`
	Degraded      []string        `json:"degraded,omitempty"`
	Arguments     json.RawMessage `json:"arguments,omitempty"`
	Recalled      []Recalled      `json:"recalled,omitempty"`
}

func (c *Client) stream(ctx context.Context, r request) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		body, err := c.open(ctx, r)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer func() { _ = body.Close() }()
		for lines := bufio.NewReader(body); ; {
			event, err := readEvent(lines)
			if !yield(event, err) || err != nil || event.Type == EventDone {
				return
			}
		}
	}
}

// readEvent returns the next event of a type that this client knows.
func readEvent(lines *bufio.Reader) (Event, error) {
	for {
		data, err := readData(lines)
		if err != nil {
			return Event{}, fmt.Errorf("threadkeep: read the turn's stream: %w", err)
		}
		var head struct {
			Type EventType `json:"type"`
		}
		if err := json.Unmarshal(data, &head); err != nil {
			return Event{}, fmt.Errorf("threadkeep: read an event: %w", err)
		}
		switch head.Type {
		case EventStart, EventToken, EventReasoning, EventTool, EventDone, eventError:
			return decodeEvent(data)
		}
	}
}

func decodeEvent(data []byte) (Event, error) {
	var event struct {
		Event
		Error string `json:"error"`
		Code  string `json:"code"`
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return Event{}, fmt.Errorf("threadkeep: read an event: %w", err)
	}
	if event.Type == eventError {
		return Event{}, &Error{Code: event.Code, Detail: event.Error}
	}
	return event.Event, nil
}

// readData returns the data of the next server-sent event. A bufio.Scanner
// would limit the line, and the last event holds the whole reply.
func readData(lines *bufio.Reader) ([]byte, error) {
	var data []byte
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(data, rest...)
		} else if len(bytes.TrimSpace(line)) == 0 && len(data) > 0 {
			return data, nil
		}
	}
}
