package anthropic_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/anthropic"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/conformance/modelgateway"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

var claude = domain.Profile{Model: domain.Model{Provider: domain.ProviderAnthropic, Name: "claude-opus-5-5"}}

func open(serverURL, apiKey string) domain.IModelGateway {
	return anthropic.New(modelhttp.NewClient(), serverURL, apiKey)
}

func TestTheGatewayConforms(t *testing.T) {
	t.Parallel()
	modelgateway.Run(t, modelgateway.Subject{Open: open, Profile: claude, API: modeltest.Anthropic})
}

func TestOnlyTheStablePrefixIsMarkedForCaching(t *testing.T) {
	t.Parallel()
	server := modeltest.New(t, modeltest.Script(modeltest.Say("Yes.")))
	request := domain.Ask("Be brief.", "First")
	request.Messages = append(request.Messages,
		domain.TextMessage(domain.RoleAssistant, "Reply"),
		domain.TextMessage(domain.RoleUser, "<memory/>", "Second"),
	)
	request.StableMessages, request.MaxOutputTokens = 2, 100
	_, err := open(server.URL, modeltest.APIKey).Generate(t.Context(), claude, request, func(domain.Delta) {})
	require.NoError(t, err)

	var sent struct{ System, Messages json.RawMessage }
	require.NoError(t, json.Unmarshal(server.Requests()[0].Body, &sent))
	require.JSONEq(t, `[{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]`, string(sent.System))
	require.JSONEq(t, `[
		{"role": "user", "content": [{"type": "text", "text": "First"}]},
		{"role": "assistant", "content": [{"type": "text", "text": "Reply", "cache_control": {"type": "ephemeral"}}]},
		{"role": "user", "content": [{"type": "text", "text": "<memory/>"}, {"type": "text", "text": "Second"}]}
	]`, string(sent.Messages))
}

// Compatible servers know one version of the API, and number their blocks as they please.
func TestTheHabitsOfCompatibleServersAreUnderstood(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != "key" || r.Header.Get("Anthropic-Version") != "2023-06-01" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range [][2]string{
			{"content_block_start", `"index":1,"content_block":{"type":"text","text":""}`},
			{"content_block_delta", `"index":1,"delta":{"type":"text_delta","text":"Hi"}`},
			{"content_block_start", `"index":2,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}`},
			{"content_block_delta", `"index":2,"delta":{"type":"input_json_delta","partial_json":"[1]"}`},
			{"message_delta", `"delta":{"stop_reason":"tool_use"}`},
		} {
			_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q,%s}\n\n", event[0], event[1])
		}
	}))
	defer server.Close()

	var text string
	completion, err := open(server.URL, "key").Generate(t.Context(), claude, domain.Ask("", "Hi"), func(piece domain.Delta) { text += piece.Text })
	require.NoError(t, err)
	require.Equal(t, "Hi", text)
	require.Equal(t, []domain.ToolCall{{ID: "a", Name: "f", Arguments: "[1]"}}, completion.Calls)
}
