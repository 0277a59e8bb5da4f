package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

var (
	toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

	errNotStreamed = errors.New("only streamed requests are scripted")
)

type object = map[string]any

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // Only maps, slices and scalars are encoded.
	}
	return string(data)
}

// stream writes server-sent events.
type stream struct {
	w       http.ResponseWriter
	left    <-chan struct{}
	closing <-chan struct{}
}

// data sends an event with no name. Write errors mean that the client left,
// which wait notices.
func (s *stream) data(payload string) {
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", payload)
	_ = http.NewResponseController(s.w).Flush()
}

// event sends a named event whose payload repeats the name as its type.
func (s *stream) event(name string, payload object) {
	payload["type"] = name
	_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	s.data(encode(payload))
}

// play sends the reply's words and then acts out its fault. It reports whether
// the stream should go on to a proper end.
func (s *stream) play(reply Reply, word func(string), overloaded func()) bool {
	for w := range strings.SplitAfterSeq(reply.Text, " ") {
		if w == "" {
			continue
		}
		if reply.Delay > 0 && !wait(s, time.After(reply.Delay)) {
			return false
		}
		word(w)
	}
	if reply.Hold != nil && !wait(s, reply.Hold) {
		return false
	}
	switch reply.Fault {
	case Drop:
		panic(http.ErrAbortHandler)
	case Stall:
		wait[struct{}](s, nil)
	case ErrorEvent:
		overloaded()
	case Cut:
	}
	return reply.Fault == 0
}

// wait reports whether signal came before the client left or the server closed.
func wait[T any](s *stream, signal <-chan T) bool {
	select {
	case <-signal:
		return true
	case <-s.left:
	case <-s.closing:
	}
	return false
}

// halves splits tool arguments in two, since real servers send them in pieces.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// finishReason picks among an API's three words for how a reply ended.
func finishReason(reply Reply, stop, tools, length string) string {
	switch {
	case reply.Truncated:
		return length
	case len(reply.Calls) > 0:
		return tools
	default:
		return stop
	}
}
