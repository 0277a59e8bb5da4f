package orchestrator_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// serve starts a model server that is scripted byte by byte, and returns the settings for it.
func serve(t *testing.T, settings env, handle func(w http.ResponseWriter, body string)) env {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, string(body))
	}))
	t.Cleanup(server.Close)
	settings["OPENAI_BASE_URL"], settings["ANTHROPIC_BASE_URL"] = server.URL, server.URL
	return settings
}

func refuse(w http.ResponseWriter, body string) {
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprint(w, body)
}

func sendDeltas(w http.ResponseWriter, finish string, deltas ...json.RawMessage) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, delta := range deltas {
		line, _ := json.Marshal(delta)
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", line)
	}
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":%q}]}\n\ndata: [DONE]\n\n", finish)
}

// wireCase is a file in testdata: what one kind of OpenAI-compatible server does.
type wireCase struct {
	Message       string
	MaxCharacters int
	Replies       []struct {
		Deltas []json.RawMessage
		Finish string `json:"finish_reason"`
	}
	Refusal struct{ Body json.RawMessage }
}

func readWireCase(t *testing.T, name string) (c wireCase) {
	t.Helper()
	content, err := os.ReadFile("testdata/wire-" + name + ".json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &c))
	return c
}

// server refuses a prompt that is too long, or that has fewer of needed than it has tool results.
func (c wireCase) server(t *testing.T, needed string) env {
	return serve(t, env{}, func(w http.ResponseWriter, body string) {
		var request struct{ Messages json.RawMessage }
		if err := json.Unmarshal([]byte(body), &request); err != nil {
			t.Errorf("the request is not JSON: %v", err)
			return
		}
		rounds := strings.Count(body, `"tool_call_id"`)
		if c.MaxCharacters > 0 && len(request.Messages) > c.MaxCharacters || strings.Count(body, needed) < rounds {
			refuse(w, string(c.Refusal.Body))
			return
		}
		// The first reply is given twice, for a loop of several rounds.
		reply := c.Replies[min(rounds/2, len(c.Replies)-1)]
		sendDeltas(w, reply.Finish, reply.Deltas...)
	})
}

func TestThinkingIsNeverTheReplyAndGoesBackWhereItIsNeeded(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]struct{ needed, reply string }{
		"deepseek-reasoning":       {`"reasoning_content":"The name may be in memory."`, "I have no name for it."},
		"gemini-thought-signature": {`"extra_content":{"google":{"thought_signature":"bWFkZS11cA=="}}`, "I have no name for it."},
		"mistral-chunks":           {"", "Seven minutes."},
		"think-tags":               {"", "Seven minutes."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := readWireCase(t, name)
			f := start(t, hello, c.server(t, want.needed))
			require.Equal(t, want.reply, f.say(f.newChat(), c.Message).Message.Content.Text)
		})
	}
}

func TestEachProvidersWordsForALongPromptShortenIt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gemini-overflow", "xai-overflow"} {
		c := readWireCase(t, name)
		f := start(t, hello, c.server(t, ""))
		var messages []client.NewMessage
		for range 12 {
			messages = append(messages, client.UserMessage(strings.Repeat("long text ", 200)))
		}
		turn := f.say(f.newChat(messages...), c.Message)
		require.Equal(t, "Yes.", turn.Message.Content.Text)
		require.Equal(t, []string{"history"}, turn.Degraded)
	}
}

func TestFactsAreReadFromWhatFollowsALoneClosingTag(t *testing.T) {
	c := readWireCase(t, "lone-think-close")
	f := startWithFacts(t, noted, noted, c.server(t, ""))
	f.consolidate(f.newChat(client.UserMessage(c.Message)))
	facts := f.facts(client.FactAnyStatus)
	require.Len(t, facts, 1)
	require.Equal(t, "The user keeps bees on the roof.", facts[0].Text)
}

func TestACallIDGoesBackUnchangedToItsModelAndPlainToAnother(t *testing.T) {
	t.Parallel()
	const id = "functions.memory_search:0"
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		switch {
		case r.API == modeltest.Anthropic:
			return modeltest.Say("Taken over.")
		case len(r.ToolResults()) < 2:
			return modeltest.Reply{Calls: []modeltest.ToolCall{{ID: id, Name: "memory_search", Arguments: `{"query":"boat"}`}}}
		default:
			return modeltest.Fail(http.StatusNotFound)
		}
	}, env{"FALLBACK_MODELS": "anthropic/other"})
	require.Equal(t, "Taken over.", f.say(f.newChat(), "Hi").Message.Content.Text)
	third := f.model.Requests()[2].Messages
	require.Equal(t, []string{id, id, id, id}, []string{third[1].Calls[0].ID, third[2].CallID, third[3].Calls[0].ID, third[4].CallID})
	require.NotEqual(t, f.lastRequest().Messages[2].CallID, f.lastRequest().Messages[4].CallID)
}

func TestADeploymentThatRefusesMaxTokensIsAskedItsWayFromThenOn(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int64
	f := start(t, hello, serve(t, env{}, func(w http.ResponseWriter, body string) {
		if !strings.Contains(body, `"max_completion_tokens"`) {
			refusals.Add(1)
			refuse(w, `{"error":{"message":"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."}}`)
			return
		}
		sendDeltas(w, "stop", json.RawMessage(`{"content":"Yes."}`))
	}))
	f.say(f.say(f.newChat(), "One").ChatID, "Two")
	require.EqualValues(t, 1, refusals.Load())
}

func TestAServerThatDoesNotStreamIsUnderstood(t *testing.T) {
	t.Parallel()
	replies := map[string][2]string{
		"": {
			`{"choices":[{"message":{"content":null,"tool_calls":[{"id":"a","function":{"name":"memory_search","arguments":"{\"query\":\"boat\"}"}}]},"finish_reason":"tool_calls"}]}`,
			`{"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cache_write_tokens":7}}}`,
		},
		"gpt-6-astra": {
			`{"error":null,"output":[{"type":"function_call","call_id":"a","name":"memory_search","arguments":"{\"query\":\"boat\"}"}]}`,
			`{"output":[{"type":"reasoning","content":[{"type":"reasoning_text","text":"Hm."}]},{"type":"message","content":[{"type":"output_text","text":"Yes."}]}],
				"usage":{"input_tokens":9,"output_tokens":2,"input_tokens_details":{"cache_write_tokens":7}}}`,
		},
		"anthropic": {
			`{"content":[{"type":"tool_use","id":"a","name":"memory_search","input":{"query":"boat"}}],"stop_reason":"tool_use"}`,
			`{"content":[{"type":"thinking","thinking":"Hm."},{"type":"text","text":"Yes."}],"stop_reason":"end_turn","usage":{"input_tokens":2,"cache_creation_input_tokens":7}}`,
		},
	}
	eachAPI(t, func(t *testing.T, settings env) {
		script := replies[settings["DEFAULT_MODEL"]+settings["DEFAULT_MODEL_PROVIDER"]]
		var served atomic.Int64
		f := start(t, hello, serve(t, settings, func(w http.ResponseWriter, _ string) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, "\n", script[min(served.Add(1), 2)-1])
		}))
		require.Equal(t, "Yes.", f.say(f.newChat(), "Hi").Message.Content.Text)
		require.Equal(t, "boat", f.memory.searched()[0].Query)
		require.InDelta(t, 7, f.metric("threadkeep_model_tokens_total", "cache_write"), 0)
	})
}

func TestAPermanentErrorInsideAStreamIsNotRetried(t *testing.T) {
	t.Parallel()
	var event atomic.Value
	var calls atomic.Int64
	f := start(t, hello, serve(t, env{"DEFAULT_MODEL": "gpt-6-astra", "MODEL_RETRIES": "1"}, func(w http.ResponseWriter, _ string) {
		calls.Add(1)
		fmt.Fprintf(w, "data: %s\n\n", event.Load())
	}))
	for sent, want := range map[string]struct {
		calls int64
		says  string
	}{
		`{"type":"error","error":{"type":"insufficient_quota","code":"insufficient_quota"}}`:     {1, "no quota is left"},
		`{"type":"error","code":"credit_balance_exhausted"}`:                                     {1, "no quota is left"},
		`{"type":"response.failed","response":{"error":{"code":"invalid_prompt"}}}`:              {1, "refused"},
		`{"type":"response.failed","response":{"error":{"code":"bio_policy"}}}`:                  {1, "refused"},
		`{"type":"error","error":{"type":"invalid_request_error","code":"rate_limit_exceeded"}}`: {2, "unavailable"},
	} {
		event.Store(sent)
		require.Contains(t, f.fails(ask(f.newChat(), "Hi"), http.StatusServiceUnavailable, "MODEL_UNAVAILABLE").Detail, want.says, sent)
		require.Equal(t, want.calls, calls.Swap(0), sent)
	}
}

func TestWhatClaudeSaysBeforeACallIsStoredAndItsReasoningIsNot(t *testing.T) {
	t.Parallel()
	first := modeltest.Call("memory_search", `{"query":"boat"}`)
	first.Thinking, first.Text = "Private.", "I will look that up."
	f := start(t, modeltest.Script(first, modeltest.Reply{Thinking: "Private.", Text: "Found."}),
		env{"DEFAULT_MODEL_PROVIDER": "anthropic", "DEFAULT_MODEL": "claude-sonnet-5-5"})
	require.Equal(t, "I will look that up.\n\nFound.", f.say(f.newChat(), "Hi").Message.Content.Text)
	require.Equal(t, 32_000, f.lastRequest().MaxTokens)
}

func TestPingsKeepHiddenThinkingAliveBehindAProxyThatLacksTheBeta(t *testing.T) {
	t.Parallel()
	settings := env{"DEFAULT_MODEL_PROVIDER": "anthropic", "DEFAULT_MODEL": "claude-sonnet-5-5", "MODEL_STALL_TIMEOUT": "3s"}
	f := start(t, hello, serve(t, settings, func(w http.ResponseWriter, body string) {
		if strings.Contains(body, `"display"`) {
			refuse(w, `{"error":{"message":"thinking.adaptive.display: Input should be 'summarized', 'omitted'"}}`)
			return
		}
		for range 40 {
			fmt.Fprint(w, "event: ping\ndata: {\"type\":\"ping\"}\n\n")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(100 * time.Millisecond)
		}
		fmt.Fprint(w, "event: content_block_start\n", `data: {"type":"content_block_start","content_block":{"type":"text","text":"Yes."}}`, "\n\n",
			"event: message_delta\n", `data: {"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, "\n\n")
	}))
	require.Equal(t, "Yes.", f.say(f.newChat(), "Hi").Message.Content.Text)
}

func TestOpenAIIsToldWhichEarlierMessagesWereFinal(t *testing.T) {
	t.Parallel()
	f := start(t, hello, env{"DEFAULT_MODEL": "gpt-6.1-sol"})
	f.say(f.say(f.newChat(), "One").ChatID, "Two")
	require.Equal(t, 1, strings.Count(string(f.lastRequest().Body), `"phase":"final_answer"`))
}

func TestRepetitionThatEndsIsDeliveredAndOneThatMeetsTheOutputLimitIsNot(t *testing.T) {
	t.Parallel()
	const line = "I will not talk in class, and I will hand in my homework on time.\n"
	replies := map[string]modeltest.Reply{
		"A blank table":            modeltest.Say(strings.Repeat("|"+strings.Repeat("__________|", 8)+"\n", 50)),
		"Write it a hundred times": modeltest.Say(strings.Repeat(line, 100)),
		"Write it 400 times":       modeltest.Say(strings.Repeat(line, 400)),
		"Hi":                       {Text: strings.Repeat(line, 100), Truncated: true},
	}
	f := start(t, func(r modeltest.Request) modeltest.Reply { return replies[r.Last().Text] }, nil)
	for question, reply := range replies {
		if reply.Truncated {
			f.fails(ask(f.newChat(), question), http.StatusBadGateway, "MODEL_RUNAWAY")
		} else {
			require.Equal(t, reply.Text, f.say(f.newChat(), question).Message.Content.Text)
		}
	}
}

func TestOllamaIsNeverLeftToCutAPrompt(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/ps", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		fmt.Fprint(w, `{"models":[{"name":"other:latest","context_length":600},{"name":"scripted:latest","context_length":4096}]}`)
	})
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		reply := "Whole."
		if size, _ := io.Copy(io.Discard, r.Body); size > 4*4096 {
			reply = "Cut."
		}
		fmt.Fprintf(w, `data: {"system_fingerprint":"fp_ollama","choices":[{"delta":{"content":%q},"finish_reason":"stop"}]}`+"\n\n", reply)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	f := start(t, hello, env{"OPENAI_BASE_URL": server.URL + "/v1"})
	f.say(f.newChat(), "One")
	f.say(f.newChat(), "Two")
	require.EqualValues(t, 3, calls.Load(), "the window is learnt once")

	messages, _ := exchanges(9, strings.Repeat("a long reply ", 300))
	turn := f.replica().say(f.newChat(messages...), "Hi")
	require.Equal(t, "Whole.", turn.Message.Content.Text)
	require.Equal(t, 4096, turn.Budget.Window)
	require.Equal(t, []string{"history"}, turn.Degraded)
}
