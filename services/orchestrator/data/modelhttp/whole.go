package modelhttp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"unicode"
)

// maxWholeBytes is far above any reply that could be stored.
const maxWholeBytes = 16 << 20

// Next sends a request on to the server.
type Next = func(*http.Request) (*http.Response, error)

// Event is the data of one server-sent event. Its "type", if it has one, is also the event's name.
type Event map[string]any

type body struct {
	io.Reader
	io.Closer
}

// StreamWhole returns SDK middleware for servers that ignore "stream": true. It
// turns their one JSON reply into the events that a stream would have had.
func StreamWhole[Reply any](events func(Reply) []Event) func(*http.Request, Next) (*http.Response, error) {
	return func(request *http.Request, next Next) (*http.Response, error) {
		response, err := next(request)
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		// The body decides, since servers label both forms wrongly.
		reader := bufio.NewReader(response.Body)
		response.Body = body{reader, response.Body}
		if !opensObject(reader) {
			return response, nil
		}
		defer response.Body.Close()
		whole, err := io.ReadAll(io.LimitReader(reader, maxWholeBytes))
		if err != nil {
			return nil, err
		}
		var failure struct{ Error *json.RawMessage }
		if json.Unmarshal(whole, &failure) == nil && failure.Error != nil {
			return nil, InStream(string(*failure.Error))
		}
		var reply Reply
		if err := json.Unmarshal(whole, &reply); err != nil {
			return nil, err
		}
		var stream bytes.Buffer
		for _, event := range events(reply) {
			if name, named := event["type"]; named {
				fmt.Fprintf(&stream, "event: %s\n", name)
			}
			data, _ := json.Marshal(event) // Its values were just read as JSON.
			fmt.Fprintf(&stream, "data: %s\n\n", data)
		}
		streamed := *response
		streamed.Header.Set("Content-Type", "text/event-stream")
		streamed.Body = io.NopCloser(&stream)
		return &streamed, nil
	}
}

// opensObject skips white space, which some servers send to keep a connection open.
func opensObject(reader *bufio.Reader) bool {
	for {
		first, err := reader.Peek(1)
		if err != nil || !unicode.IsSpace(rune(first[0])) {
			return err == nil && first[0] == '{'
		}
		_, _ = reader.Discard(1) // The byte is in the buffer.
	}
}

// OnBytes returns SDK middleware that calls notify whenever some of the reply's body arrives.
func OnBytes(notify func()) func(*http.Request, Next) (*http.Response, error) {
	return func(request *http.Request, next Next) (*http.Response, error) {
		response, err := next(request)
		if err == nil {
			response.Body = body{io.TeeReader(response.Body, notifier(notify)), response.Body}
		}
		return response, err
	}
}

type notifier func()

func (n notifier) Write(data []byte) (int, error) {
	n()
	return len(data), nil
}
