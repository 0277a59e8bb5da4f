package orchestrator_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

type fetched struct {
	Message    tools.Recalled
	NextOffset int
}

func TestTheModelAndOutsideCallersAreOfferedTheSameTools(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	f.say(f.newChat(), "Hi")
	tools, err := f.Tools(t.Context())
	require.NoError(t, err)

	var names []string
	for _, tool := range tools {
		if tool.Name == "memory_context" {
			continue // A turn has the block in its prompt.
		}
		names = append(names, tool.Name)
		require.Contains(t, string(f.lastRequest().Body), string(tool.InputSchema))
	}
	require.Equal(t, f.lastRequest().Tools, names)
	require.Subset(t, names, []string{"memory_search", "memory_get"})
}

func TestAnOutsideCallTakesItsScopeFromTheKeyAndNeverFromTheArguments(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	call := func(name, userID, arguments string) (json.RawMessage, error) {
		return f.WithKey("browser").CallTool(t.Context(), name, client.ToolCall{UserID: userID, Arguments: json.RawMessage(arguments)})
	}
	result, err := call("memory_search", "", `{"query": "job", "kinds": "fact", "after": "2024-05-01"}`)
	require.NoError(t, err)
	require.Contains(t, string(result), remembered.Text)

	_, err = call("memory_search", "bob", `{"query": "job"}`)
	refusal(t, err, http.StatusForbidden, "FORBIDDEN")
	_, err = call("memory_wipe", "", `{}`)
	refusal(t, err, http.StatusNotFound, "TOOL_NOT_FOUND")
	for arguments, field := range map[string]string{
		`{"query": "job", "userId": "bob"}`:    "arguments.userId",
		`{"query": "job", "before": "Friday"}`: "arguments.before",
		`{"query": "job", "limit": 51}`:        "arguments.limit",
		`{"now": "soon"}`:                      "arguments.now",
	} {
		_, err = call("memory_search", "", arguments)
		require.Equal(t, field, refusal(t, err, http.StatusUnprocessableEntity, "VALIDATION_FAILED").Fields[0].Field)
	}
	require.Equal(t, []memory.SearchInput{{
		AgentID: agent, UserID: "ana", Query: "job", Wait: new(2 * time.Second),
		Filter: memory.Filter{Kinds: []memory.Kind{memory.KindFact}, After: time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC)},
	}}, f.memory.searched())
}

func TestAnOutsideCallIsTracedUnderItsCallersTraceparent(t *testing.T) {
	t.Parallel()
	const traceID, parentID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	f := start(t, hello, nil)
	for key, shown := range map[string][]string{"tenant": {traceID}, "browser": nil} {
		response := f.send("/v1/tools/memory_search", `{"agentId": "support", "arguments": {"query": "job"}}`,
			"traceparent", "00-"+traceID+"-"+parentID+"-01", "Authorization", "Bearer "+key)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusOK, response.StatusCode)
		require.Equal(t, shown, response.Header.Values("X-Trace-Id"))
	}
	span := f.traces.of(domain.SpanTool)[0]
	require.Equal(t, []string{traceID, parentID}, []string{span.ID, span.ParentSpanID})
}

func TestALongMessageIsReadWholeFromOutsideAndPageByPageInATurn(t *testing.T) {
	t.Parallel()
	pages := func(r modeltest.Request) (text string, next int) {
		for _, result := range r.ToolResults() {
			var page fetched
			if json.Unmarshal([]byte(result), &page) == nil {
				text, next = text+page.Message.Text, page.NextOffset
			}
		}
		return text, next
	}
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		text, next := pages(r)
		if text != "" && next == 0 {
			return modeltest.Say("Read it.")
		}
		return modeltest.Call("memory_get", fmt.Sprintf(`{"chatId": "chat-1", "seq": 3, "offset": %d}`, next))
	}, nil)
	f.memory.text = strings.Repeat("день за днём ", 1000) + "The answer is 42."

	f.say(f.newChat(), "Read it")
	require.Greater(t, len(f.lastRequest().ToolResults()), 1)
	text, _ := pages(f.lastRequest())
	require.Equal(t, f.memory.text, text)

	result, err := f.WithKey("browser").CallTool(t.Context(), "memory_get", client.ToolCall{Arguments: json.RawMessage(`{"chatId": "chat-1", "seq": 3}`)})
	require.NoError(t, err)
	var whole fetched
	require.NoError(t, json.Unmarshal(result, &whole))
	require.Equal(t, f.memory.text, whole.Message.Text)
}
