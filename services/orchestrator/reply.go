package orchestrator

import (
	"context"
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
	jsonType = "application/json"
	// keepAlive stops proxies from closing a stream while a model thinks.
	keepAlive = 15 * time.Second
)

// turnReplies documents the JSON reply of a route that can also stream. A generated client reads a reply in one
// way only, so the field that asks for a stream is hidden from the document and described in words.
func turnReplies[T any](api huma.API) map[string]*huma.Response {
	return httpapi.AlsoReplies[T](api, "200", `The reply. With "stream": true in the body, it is the events of streamTurn.`)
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
	out := httpapi.NewEventWriter(w)
	_ = out.Send("", dtos.StartEvent(running.ChatID, running.UserMessageID))

	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for out.Flush("") == nil {
		select {
		case <-ctx.Done():
			return
		case <-quiet.C:
			out.Write(":ping\n\n")
		case <-running.Updated():
			sendEvents(out, running.Events())
		case <-running.Done():
			sendEvents(out, running.Events())
			if result, err := running.Wait(ctx); err != nil {
				_ = out.Send("", dtos.ErrorEvent(httpapi.Report(ctx, err)))
			} else {
				_ = out.Send("", dtos.DoneEvent(result))
			}
			return
		}
	}
}

func sendEvents(out *httpapi.EventWriter, events []domain.Event) {
	for _, event := range events {
		_ = out.Send("", dtos.FromEvent(event)) // The next flush reports a failure.
	}
}
