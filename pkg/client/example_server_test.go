package client_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

// exampleReplies answer the examples, which can then run without a database.
var exampleReplies = map[string]string{
	"POST /v1/chats":                 `{"id":"chat-1"}`,
	"POST /v1/chats/chat-1/messages": `{"items":[{"seq":1},{"seq":2}]}`,
	"POST /v1/memory/search":         `{"hits":[{"text":"We'll take the annual subscription.","createdAt":"2026-03-01T09:00:00Z"}]}`,
	"GET /v1/chats":                  `{"items":[{"userId":"u-17","messageCount":2},{"userId":"u-18","messageCount":6}],"nextCursor":null}`,
	"POST /v1/turns/stream": `data: {"type":"token","token":"Every "}

data: {"type":"token","token":"March."}

data: {"type":"done"}

`,
}

func TestMain(m *testing.M) {
	routes := http.NewServeMux()
	for route, reply := range exampleReplies {
		routes.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) })
	}
	server := httptest.NewServer(routes)
	for name, value := range map[string]string{"THREADKEEP_URL": server.URL, "THREADKEEP_API_KEY": "key"} {
		if err := os.Setenv(name, value); err != nil {
			log.Fatal(err)
		}
	}
	defer server.Close()
	m.Run()
}
