package openai_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/openai"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/conformance/modelgateway"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func open(serverURL, apiKey string) domain.IModelGateway {
	return openai.New(modelhttp.NewClient(), serverURL+"/v1", apiKey)
}

func named(name string) domain.Profile {
	return domain.Profile{Model: domain.Model{Provider: domain.ProviderOpenAI, Name: name}}
}

func TestChatCompletionsConform(t *testing.T) {
	t.Parallel()
	modelgateway.Run(t, modelgateway.Subject{Open: open, Profile: named("llama3"), API: modeltest.Chat})
}

func TestResponsesConform(t *testing.T) {
	t.Parallel()
	profile := named("llama3")
	profile.API = domain.APIResponses
	modelgateway.Run(t, modelgateway.Subject{Open: open, Profile: profile, API: modeltest.Responses})
}

func TestOpenAIsOwnModelsWorkWithToolsAndNoProfile(t *testing.T) {
	t.Parallel()
	server := modeltest.New(t, modeltest.Script(modeltest.Say("Yes.")))
	request := domain.Ask("", "Hi")
	request.MaxOutputTokens = 100
	request.Tools = []domain.ToolSpec{{Name: "f", Schema: json.RawMessage(`{"type":"object"}`)}}
	for name, api := range map[string]modeltest.API{
		"gpt-5.5": modeltest.Chat, "gpt-5.6-terra": modeltest.Chat, "gpt-6-luna": modeltest.Chat, "gpt-oss:20b": modeltest.Chat,
		"gpt-6-astra": modeltest.Responses, "gpt-6.1-sol": modeltest.Responses, "gpt-6.2-sol": modeltest.Responses,
	} {
		_, err := open(server.URL, modeltest.APIKey).Generate(t.Context(), named(name), request, func(domain.Delta) {})
		require.NoError(t, err, name)
		requests := server.Requests()
		require.Equal(t, api, requests[len(requests)-1].API, name)
	}
}

// Compatible servers send pings, whole calls under one index or none, and finish reasons of their own.
func TestTheHabitsOfCompatibleServersAreUnderstood(t *testing.T) {
	t.Parallel()
	generate := func(stream ...string) (domain.Completion, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, strings.Join(stream, "\n\n")+"\n\n")
		}))
		defer server.Close()
		return open(server.URL, "").Generate(t.Context(), named("llama3"), domain.Ask("", "Hi"), func(domain.Delta) {})
	}
	const whole = `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"%s","function":{"name":"f","arguments":"{}"}}]}}]}`
	completion, err := generate(":", fmt.Sprintf(whole, "a"), ": ping", fmt.Sprintf(whole, "b"), `data: {"choices":[{"finish_reason":"stop"}]}`)
	require.NoError(t, err)
	require.Equal(t, []domain.ToolCall{{ID: "a", Name: "f", Arguments: "{}"}, {ID: "b", Name: "f", Arguments: "{}"}}, completion.Calls)

	const unnumbered = `data: {"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":%s}}]}}]}`
	var stream []string
	for _, arguments := range []string{`"{\"n\":1}"`, `"{\"n\":"`, `"2}"`, `""`, `{"n":3}`} {
		stream = append(stream, fmt.Sprintf(unnumbered, arguments))
	}
	completion, err = generate(append(stream, `data: {"choices":[{"finish_reason":"stop"}]}`)...)
	require.NoError(t, err)
	require.Equal(t, []domain.ToolCall{
		{Name: "f", Arguments: `{"n":1}`}, {Name: "f", Arguments: `{"n":2}`}, {Name: "f", Arguments: `{"n":3}`},
	}, completion.Calls)

	_, err = generate(`data: {"choices":[{"delta":{"content":"Ha"},"finish_reason":"abort"}]}`, "data: [DONE]")
	require.ErrorIs(t, err, modelhttp.ErrCut)
	_, err = generate("data: <html>")
	require.ErrorAs(t, err, new(*domain.ModelError))
}
