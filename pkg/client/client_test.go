package client_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// These tests script what a healthy server will not do on demand. test/e2e
// checks the client against the real one.
func clientOf(t *testing.T, handler http.HandlerFunc) *client.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return client.New(server.URL+"/", "key")
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestARefusalKeepsItsCodeKindAndDelay(t *testing.T) {
	t.Parallel()
	_, err := clientOf(t, answering(429, `{"code":"RATE_LIMITED","detail":"Slow down."}`)).GetChat(t.Context(), "chat-1")

	require.EqualError(t, err, "threadkeep: RATE_LIMITED: Slow down.")
	require.ErrorIs(t, err, client.ErrRateLimited)
	require.NotErrorIs(t, err, client.ErrNotFound)
	refusal, _ := errors.AsType[*client.Error](err)
	require.Equal(t, 3*time.Second, refusal.RetryAfter)
}

func TestAProxysErrorPageIsStillATypedError(t *testing.T) {
	t.Parallel()
	err := clientOf(t, answering(502, "<html>nginx</html>")).Ready(t.Context())

	require.ErrorIs(t, err, client.ErrUnavailable)
	require.EqualError(t, err, "threadkeep: HTTP 502: Bad Gateway")
}

func TestAnIDCannotNameAnotherRoute(t *testing.T) {
	t.Parallel()
	paths := make(chan string, 4)
	c := clientOf(t, func(_ http.ResponseWriter, r *http.Request) { paths <- r.RequestURI })

	for _, id := range []string{"", ".", ".."} {
		require.ErrorIs(t, c.DeleteMessage(t.Context(), "chat-1", id), client.ErrInvalid)
	}
	require.NoError(t, c.DeleteMessage(t.Context(), "a/{}?b", "#"))
	require.Equal(t, "/v1/chats/a%2F%7B%7D%3Fb/messages/%23", <-paths)
}

func TestIteratorsFetchOnlyThePagesThatAreRead(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Query().Get("cursor") == "" {
			answering(200, `{"items":[{"id":"a"},{"id":"b"}],"nextCursor":"next"}`)(w, r)
			return
		}
		answering(503, `{}`)(w, r)
	})
	chats := c.Chats(t.Context(), client.ChatQuery{})

	for chat := range chats {
		if chat.ID == "b" {
			break
		}
	}
	require.EqualValues(t, 1, requests.Load())

	read, err := client.Collect(chats)
	require.ErrorIs(t, err, client.ErrUnavailable)
	require.Equal(t, []client.Chat{{ID: "a"}, {ID: "b"}}, read)
}

func streamed(t *testing.T, stream string) ([]client.Event, error) {
	t.Helper()
	return client.Collect(clientOf(t, answering(200, stream)).StreamTurn(t.Context(), client.TurnRequest{}))
}

func TestAStreamSkipsCommentsAndUnknownEventsAndTakesLongLines(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", 1<<20)
	events, err := streamed(t, ":ok\n\n"+
		`data: {"type":"thought","content":{"new":"shape"}}`+"\n\n"+
		`data:{"type":"token",`+"\r\n"+`data: "token":"a","extra":1}`+"\r\n\r\n"+
		`data: {"type":"done","content":"`+long+`"}`+"\n\n")

	require.NoError(t, err)
	require.Equal(t, []client.Event{{Type: client.EventToken, Token: "a"}, {Type: client.EventDone, Content: long}}, events)
}

func TestAStreamThatFailsOrBreaksOffEndsInAnError(t *testing.T) {
	t.Parallel()
	const token = `data: {"type":"token","token":"a"}` + "\n\n"

	events, err := streamed(t, token+`data: {"type":"error","error":"It is down.","code":"MODEL_UNAVAILABLE"}`+"\n\n")
	require.Len(t, events, 1)
	require.Equal(t, "MODEL_UNAVAILABLE", client.ErrorCode(err))

	_, err = streamed(t, token)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestAnExportThatBreaksOffIsAnError(t *testing.T) {
	t.Parallel()
	c := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "{}\n")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})

	require.ErrorIs(t, c.Export(t.Context(), client.Owner{}, io.Discard), io.ErrUnexpectedEOF)
}
