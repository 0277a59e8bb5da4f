package modeltest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/modeltest"
)

// complaints takes the place of the test that a rejection would fail.
type complaints struct {
	*testing.T

	heard chan string
}

func (c complaints) Errorf(format string, args ...any) { c.heard <- fmt.Sprintf(format, args...) }

func TestRequestsThatTheRealAPIsRefuseAreRejected(t *testing.T) {
	t.Parallel()
	const (
		chat, messages, responses = "/v1/chat/completions", "/v1/messages", "/v1/responses"

		user     = `{"role":"user","content":"Hi"}`
		call     = `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]}`
		chatTool = `"tools":[{"function":{"name":"f"}}]`
		claude   = `"model":"claude-opus-5-5","max_tokens":9,"tools":[{"name":"f","input_schema":{"type":"object"}}]`
		text     = `{"role":"user","content":[{"type":"text","text":"Hi"}]}`
		use      = `{"type":"tool_use","id":"c","name":"f","input":{}}`
		result   = `{"type":"tool_result","tool_use_id":"c"}`
	)
	for _, c := range []struct{ path, fields, complaint string }{
		{chat, `"model":"m","messages":[` + user + `,` + call + `,` + user + `]`, "no results"},
		{chat, `"model":"m","messages":[` + user + `,{"role":"tool","tool_call_id":"c","content":""}]`, "answers no call"},
		{chat, `"model":"m","tool_choice":"none","messages":[` + user + `]`, "needs tools"},
		{chat, `"model":"gpt-5.5","max_tokens":9,"messages":[` + user + `]`, "max_completion_tokens"},
		{chat, `"model":"gpt-6-sol",` + chatTool + `,"messages":[` + user + `]`, "reasoning_effort"},
		{chat, `"model":"gpt-6-astra",` + chatTool + `,"messages":[` + user + `]`, "/v1/responses"},
		{responses, `"model":"m","input":[` + user + `,{"type":"function_call","call_id":"c","name":"f"}]`, "no results"},
		{responses, `"model":"m","input":[` + user + `,{"type":"reasoning","id":"rs_1"}]`, "encrypted_content"},
		{messages, `"model":"m","messages":[` + text + `]`, "max_tokens"},
		{messages, claude + `,"temperature":0,"messages":[` + text + `]`, "temperature"},
		{messages, claude + `,"tool_choice":{"type":"any"},"messages":[` + text + `]`, "forced"},
		{messages, claude + `,"messages":[{"role":"user","content":[{"type":"text","text":" "}]}]`, "blank"},
		{messages, claude + `,"messages":[` + text + `,{"role":"assistant","content":[{"type":"text","text":"A"}]}]`, "prefill"},
		{messages, claude + `,"messages":[` + text + `,{"role":"assistant","content":[` + use + `]},` + text + `]`, "no results"},
		{messages, claude + `,"messages":[` + text + `,{"role":"assistant","content":[{"type":"thinking","signature":"old"},` + use +
			`]},{"role":"user","content":[` + result + `]}]`, "another prefix"},
	} {
		listener := complaints{t, make(chan string, 1)}
		server := modeltest.New(listener, modeltest.Script(modeltest.Say("Accepted.")))
		request, err := http.NewRequest(http.MethodPost, server.URL+c.path, strings.NewReader(`{"stream":true,`+c.fields+`}`))
		require.NoError(t, err)
		request.Header = http.Header{
			"Authorization": {"Bearer " + modeltest.APIKey}, "X-Api-Key": {modeltest.APIKey}, "Anthropic-Version": {"2023-06-01"},
		}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusBadRequest, response.StatusCode, c.fields)
		require.Contains(t, <-listener.heard, c.complaint)
		require.Empty(t, server.Requests())
	}
}
