package chat

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/chat/live"
)

// EventController serves the live events of chats.
type EventController struct {
	live *live.Service
}

// NewEventController returns the controller.
func NewEventController(live *live.Service) *EventController { return &EventController{live: live} }

// Routes implements httpapi.Controller.
func (c *EventController) Routes(api huma.API) {
	httpapi.Register(api, huma.Operation{
		OperationID: "watchChat", Method: http.MethodGet, Path: chatPath + httpapi.EventsSuffix, Tags: []string{"Messages"},
		Summary:     "Follow a chat as it happens",
		Description: "Server-sent events, or a WebSocket with one event in each text frame if the client upgrades.",
		Responses: map[string]*huma.Response{"200": {
			Description: "The events, for as long as the client reads.",
			Content:     map[string]*huma.MediaType{httpapi.EventStreamType: {Schema: httpapi.EventsOf[dtos.ChatEvent](api)}},
		}},
	}, c.watch)
}

func (c *EventController) watch(ctx context.Context, in *dtos.WatchChat) (*huma.StreamResponse, error) {
	stream, err := c.live.Open(ctx, access.CallerFrom(ctx), in.ID, in.Start())
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(out huma.Context) {
		exchange := humaecho.Unwrap(out)
		httpapi.ServeEvents(exchange.Response(), exchange.Request(), func(ctx context.Context, events httpapi.EventSender) {
			if err := stream.Run(ctx, eventSink{events}); ctx.Err() == nil {
				_ = events.Send("", dtos.LastEvent(in.ID, httpapi.Report(ctx, err)))
			}
		})
	}}, nil
}

// eventSink implements live.Sink.
type eventSink struct{ events httpapi.EventSender }

func (s eventSink) Send(event live.Event) error {
	return s.events.Send(event.Position.String(), dtos.FromEvent(event))
}

func (s eventSink) Idle(at live.Position) error { return s.events.Flush(at.String()) }
