package orchestrator

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/dtos"
	"github.com/threadkeep/threadkeep/services/orchestrator/turn"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream"
	// keepAlive stops proxies from closing a stream while a model thinks.
	keepAlive = 15 * time.Second
)

// turnReplies documents a route that answers with either T or an event stream.
func turnReplies[T any](api huma.API) map[string]*huma.Response {
	replies := httpapi.AlsoReplies[T](api, "200", "The reply, or with stream set its server-sent events.")
	replies["200"].Content[streamType] = &huma.MediaType{Schema: httpapi.EventsOf[dtos.TurnEvent](api)}
	return replies
}

// reply sends a turn's events as they come, or its result in the given shape.
func reply[T any](ctx context.Context, running *turn.Turn, stream bool, shape func(domain.TurnResult) T) (*huma.StreamResponse, error) {
	if stream {
		return &huma.StreamResponse{Body: func(out huma.Context) { streamTurn(ctx, humaecho.Unwrap(out).Response(), running) }}, nil
	}
	result, err := running.Wait(ctx)
	if err != nil {
		return nil, apperr.From(err).InChat(running.ChatID)
	}
	return &huma.StreamResponse{Body: func(out huma.Context) {
		httpapi.WriteJSON(humaecho.Unwrap(out).Response(), http.StatusOK, jsonType, shape(result))
	}}, nil
}

func streamTurn(ctx context.Context, w http.ResponseWriter, running *turn.Turn) {
	w.Header().Set("Content-Type", streamType)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back.
	out := eventWriter{w: w}
	out.comment("ok")
	out.send(dtos.StartEvent(running.ChatID, running.UserMessageID))

	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for out.flush() == nil {
		select {
		case <-ctx.Done():
			return
		case <-quiet.C:
			out.comment("ping")
		case <-running.Updated():
			out.sendAll(running.Events())
		case <-running.Done():
			out.sendAll(running.Events())
			if result, err := running.Wait(ctx); err != nil {
				out.send(dtos.ErrorEvent(httpapi.Report(ctx, err)))
			} else {
				out.send(dtos.DoneEvent(result))
			}
			return
		}
	}
}

// eventWriter writes server-sent events, and keeps the first error for flush.
type eventWriter struct {
	w   http.ResponseWriter
	err error
}

func (e *eventWriter) write(text string) {
	if e.err == nil {
		_, e.err = io.WriteString(e.w, text)
	}
}

func (e *eventWriter) comment(text string) { e.write(":" + text + "\n\n") }

func (e *eventWriter) send(event dtos.TurnEvent) {
	// JSON escapes line breaks, so no text can end the event or forge another.
	data, _ := json.Marshal(event) // It holds only strings and numbers.
	e.write("data: " + string(data) + "\n\n")
}

func (e *eventWriter) sendAll(events []domain.Event) {
	for _, event := range events {
		e.send(dtos.FromEvent(event))
	}
}

func (e *eventWriter) flush() error {
	if e.err == nil {
		e.err = http.NewResponseController(e.w).Flush()
	}
	return e.err
}
