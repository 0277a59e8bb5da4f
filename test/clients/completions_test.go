package clients_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// completionsModel is the model that completions.py and completions.ts talk to.
func completionsModel() modeltest.Responder {
	var failed atomic.Bool
	return func(r modeltest.Request) modeltest.Reply {
		last := r.Last()
		asks := func(text string) bool { return strings.HasSuffix(last.Text, text) }
		switch {
		case last.Role == "tool":
			return modeltest.Say(strings.Join(r.ToolResults(), " and "))
		case len(last.Images) > 0:
			return modeltest.Say("One green dot.")
		case asks("weather?"):
			return modeltest.Reply{Calls: []modeltest.ToolCall{{Name: "weather", Arguments: `{"city":"Oslo"}`}, {Name: "weather", Arguments: `{"city":"Rome"}`}}}
		case r.Format != nil:
			return modeltest.Say(`{"city": "Rome", "days": 3}`)
		case asks("Fail once.") && !failed.Swap(true), asks("Fail always."):
			return modeltest.Fail(http.StatusForbidden)
		case asks("Break off."):
			return modeltest.Reply{Text: "This will not", Fault: modeltest.Drop}
		default:
			return modeltest.Say("Noted.")
		}
	}
}

func TestOpenAIsPackagesHoldAConversationThatIsStoredOnceAndRecalled(t *testing.T) {
	t.Parallel()
	for script, setup := range map[string]struct {
		program  func(testing.TB) string
		provider string
		options  []harness.Option
	}{
		"completions.py": {testenv.Python, "anthropic", nil},
		"completions.ts": {testenv.Node, "openai", []harness.Option{harness.Split()}},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			model := modeltest.New(t, completionsModel())
			system := harness.Start(t, append(setup.options, harness.WithAll(model.Env(setup.provider)), harness.With("FACT_EXTRACTION", "off"))...)
			key := system.NewTenant(t).Key
			tk := client.New(system.URL, key)
			_, err := tk.PutAgent(t.Context(), "frugal", client.AgentDefinition{DailyTokensPerUser: 1})
			require.NoError(t, err)

			var seen []string
			run(t, nil, &seen, setup.program(t), script, system.URL+"/v1", key)
			require.Equal(t, []string{
				"frugal", "One green dot.", "110", "Snow and Sun", "Rome 3", "Noted.",
				"AuthenticationError invalid_api_key", "BadRequestError validation_failed", "NotFoundError chat_not_found",
				"no error", "RateLimitError insufficient_quota", "APIError model_unavailable", "InternalServerError model_unavailable",
			}, seen)
			requireStoredOnce(t, tk)

			_, err = tk.Search(t.Context(), client.SearchRequest{AgentID: "helper", UserID: "ines", Query: "ferret", WaitMs: 30_000})
			require.NoError(t, err)
			for user, recalls := range map[string]bool{"ines": true, "other": false} {
				request := fmt.Sprintf(`{"model": "helper", "user": %q, "messages": [{"role": "user", "content": "What is my ferret called?"}]}`, user)
				reply, err := tk.ChatCompletion(t.Context(), json.RawMessage(request))
				require.NoError(t, err)
				requests := model.Requests()
				require.Equal(t, recalls, strings.Contains(requests[len(requests)-1].Prompt(), "Quibble"), user)
				require.True(t, !recalls || strings.Contains(string(reply), `"via":"block"`), "%s", reply)
			}
		})
	}
}

func requireStoredOnce(t *testing.T, tk *client.Client) {
	t.Helper()
	chats, err := client.Collect(tk.Chats(t.Context(), client.ChatQuery{UserID: "ines"}))
	require.NoError(t, err)
	require.Len(t, chats, 1)
	messages, err := client.Collect(tk.Messages(t.Context(), chats[0].ID, client.MessageQuery{Order: client.OldestFirst, AllBranches: true}))
	require.NoError(t, err)
	var traces []string
	turns := map[string][]string{}
	for _, m := range messages {
		if turns[m.TraceID] == nil {
			traces = append(traces, m.TraceID)
		}
		turns[m.TraceID] = append(turns[m.TraceID], strings.Join(strings.Fields(m.Content.Text), " "))
	}
	var byTrace []string
	for _, id := range traces {
		byTrace = append(byTrace, strings.Join(turns[id], "|"))
	}
	require.Equal(t, []string{
		"My ferret is called Quibble.|Noted.", "What is this?|One green dot.", "What is the weather?||Snow|Sun|Snow and Sun",
		`Plan a trip.|{"city": "Rome", "days": 3}`, "Fail once.|Noted.",
	}, byTrace)

	var prompts []history
	for _, format := range formats {
		prompt, err := tk.ChatContext(t.Context(), chats[0].ID, client.ChatContextRequest{MaxTokens: 8000, Format: format})
		require.NoError(t, err)
		prompts = append(prompts, history{Format: format, Messages: prompt.Messages})
	}
	requireValid(t, prompts)
}

func TestARateLimitHasOpenAIsShapeAndAPageMayUseTheHeaders(t *testing.T) {
	t.Parallel()
	const origin, asked = "https://app.example.com", "authorization,x-chat-id,x-user-id,x-stainless-retry-count,x-stainless-os"
	system := harness.Start(t, harness.With("CORS_ORIGINS", origin), harness.With("TENANT_REQUESTS_PER_SECOND", "1"))
	key := system.NewTenant(t).Key
	for sent := 0; ; sent++ {
		require.Less(t, sent, 100)
		if status, reply := system.Send(t, key, http.MethodGet, "/v1/models", nil); status != http.StatusOK {
			require.Equal(t, http.StatusTooManyRequests, status)
			require.Regexp(t, `"error":\{"message":".+","type":"rate_limit_error","param":null,"code":"rate_limit_exceeded"}`, string(reply))
			break
		}
	}
	headers := func(method string) http.Header {
		request, err := http.NewRequestWithContext(t.Context(), method, system.URL+"/v1/chat/completions", nil)
		require.NoError(t, err)
		request.Header = http.Header{"Origin": {origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {asked}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.Header
	}
	require.Equal(t, asked, headers(http.MethodOptions).Get("Access-Control-Allow-Headers"))
	require.Contains(t, headers(http.MethodPost).Get("Access-Control-Expose-Headers"), "X-Chat-Id")
}
