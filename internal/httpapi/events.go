package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/danielgtaylor/huma/v2"
)

const contentSchema = "contentSchema"

// EventsOf describes a stream of server-sent events. It is text, so that a generated client
// does not read it as JSON, and its contentSchema is that of each event's data.
func EventsOf[T any](api huma.API) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Extensions: map[string]any{"contentMediaType": EventStreamType, contentSchema: SchemaOf[T](api)}}
}

// eventOf undoes EventsOf, and returns nil for any other schema.
func eventOf(schema *huma.Schema) *huma.Schema {
	event, _ := schema.Extensions[contentSchema].(*huma.Schema)
	return event
}

const (
	// EventStreamType is the media type of server-sent events.
	EventStreamType = "text/event-stream"
	// EventsSuffix ends the path of a stream that stays open while nothing happens. Those have
	// a limit of their own, so that they cannot crowd out other requests.
	EventsSuffix = "/events"

	// A browser can set no header on a WebSocket. It offers socketProtocol, and its key after keyProtocol.
	socketProtocol = "threadkeep"
	keyProtocol    = "bearer."
)

// EventSender writes events to a client.
type EventSender interface {
	// Send writes one event as JSON. Its id may be empty.
	Send(id string, event any) error
	// Flush delivers what was sent, and shows proxies that the stream is alive. A client that reconnects goes on from id.
	Flush(id string) error
}

// ServeEvents answers with server-sent events, or with a WebSocket if the client asks for one.
// The context of send ends when the client leaves or the server is stopping.
func ServeEvents(w http.ResponseWriter, r *http.Request, send func(context.Context, EventSender)) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if leaving, ok := ctx.Value(leavingKey{}).(context.Context); ok {
		defer context.AfterFunc(leaving, cancel)()
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		send(ctx, NewEventWriter(w))
		return
	}
	// Any origin may connect: the key is no cookie, so a page has one only if it was given one.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{socketProtocol}, InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered.
	}
	defer func() { _ = conn.Close(websocket.StatusGoingAway, "") }()
	defer context.AfterFunc(conn.CloseRead(r.Context()), cancel)()
	send(ctx, &socketWriter{conn: conn, pinged: time.Now()})
}

// EventWriter implements EventSender for server-sent events. After an error it writes nothing more.
type EventWriter struct {
	w   http.ResponseWriter
	err error
}

// NewEventWriter starts a stream of server-sent events.
func NewEventWriter(w http.ResponseWriter) *EventWriter {
	w.Header().Set("Content-Type", EventStreamType)
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back.
	e := &EventWriter{w: w}
	e.Write(":ok\n\n")
	return e
}

// Write adds text to the stream as it is.
func (e *EventWriter) Write(text string) {
	if e.err == nil {
		_, e.err = io.WriteString(e.w, text)
	}
}

// Send implements EventSender.
func (e *EventWriter) Send(id string, event any) error {
	// JSON escapes line breaks, so no text can end the event or forge another.
	data, err := json.Marshal(event)
	if e.err = cmp.Or(e.err, err); id != "" {
		e.Write("id: " + id + "\n")
	}
	e.Write("data: " + string(data) + "\n\n")
	return e.err
}

// Flush implements EventSender. An id without data is no event, but a browser remembers it.
func (e *EventWriter) Flush(id string) error {
	if id != "" {
		e.Write("id: " + id + "\n\n")
	}
	if e.err == nil {
		e.err = http.NewResponseController(e.w).Flush()
	}
	return e.err
}

// socketWriter implements EventSender for a WebSocket.
type socketWriter struct {
	conn   *websocket.Conn
	pinged time.Time
}

func (s *socketWriter) Send(_ string, event any) error {
	ctx, cancel := context.WithTimeout(context.Background(), writeStall)
	defer cancel()
	return wsjson.Write(ctx, s.conn, event)
}

func (s *socketWriter) Flush(string) error {
	if time.Since(s.pinged) > writeStall/3 {
		s.pinged = time.Now()
		// Waiting for the pong would hold events back. A client that has gone shows as a failed write.
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), writeStall)
			defer cancel()
			_ = s.conn.Ping(ctx)
		}()
	}
	return nil
}

// socketKey returns the key among a WebSocket's protocols, or "".
func socketKey(r *http.Request) string {
	for protocol := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if key, ok := strings.CutPrefix(strings.TrimSpace(protocol), keyProtocol); ok {
			return key
		}
	}
	return ""
}
