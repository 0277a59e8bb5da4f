package clients_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scriptedModel returns the URL of a server that gives each path the replies in testdata, in order.
// Package modeltest takes only what Threadkeep itself sends, which has no images and always streams.
func scriptedModel(t *testing.T) string {
	t.Helper()
	script, err := os.ReadFile("testdata/replies.json")
	require.NoError(t, err)
	var replies map[string][]json.RawMessage
	require.NoError(t, json.Unmarshal(script, &replies))

	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var request struct{ Stream bool }
		left := replies[r.URL.Path]
		if !assert.NoError(t, json.NewDecoder(r.Body).Decode(&request)) || !assert.NotEmpty(t, left, r.URL.Path) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		if replies[r.URL.Path] = left[1:]; request.Stream {
			w.Header().Set("Content-Type", "text/event-stream")
			assert.NoError(t, streamAnthropic(w, left[0]))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(left[0])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// streamAnthropic sends a whole reply as the events of the Messages API.
func streamAnthropic(w io.Writer, whole json.RawMessage) error {
	var reply struct {
		ID         string
		StopReason string `json:"stop_reason"`
		Content    []struct {
			Type, ID, Name, Text, Thinking, Signature string
			Input                                     json.RawMessage
		}
	}
	if err := json.Unmarshal(whole, &reply); err != nil {
		return err
	}
	send := func(kind, fields string, args ...any) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(fields, args...))
	}
	send("message_start", `,"message":{"id":%q,"role":"assistant","usage":{"input_tokens":100}}`, reply.ID)
	for i, block := range reply.Content {
		delta := func(kind, field, text string) {
			send("content_block_delta", `,"index":%d,"delta":{"type":%q,%q:%q}`, i, kind, field, text)
		}
		switch block.Type {
		case "tool_use":
			send("content_block_start", `,"index":%d,"content_block":{"type":"tool_use","id":%q,"name":%q,"input":{}}`, i, block.ID, block.Name)
			delta("input_json_delta", "partial_json", string(block.Input))
		default:
			send("content_block_start", `,"index":%d,"content_block":{"type":%q,%q:""}`, i, block.Type, block.Type)
			delta(block.Type+"_delta", block.Type, block.Text+block.Thinking)
		}
		if block.Signature != "" {
			delta("signature_delta", "signature", block.Signature)
		}
		send("content_block_stop", `,"index":%d`, i)
	}
	send("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":10}`, reply.StopReason)
	send("message_stop", "")
	return nil
}
