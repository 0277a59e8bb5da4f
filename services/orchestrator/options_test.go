package orchestrator_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

var scoreFormat = &client.ResponseFormat{Name: "score", Schema: json.RawMessage(`{
	"$schema": "http://json-schema.org/draft-07/schema#",
	"type": "object", "properties": {"score": {"$ref": "#/definitions/stars"}, "parts": {"type": "array", "items": {"$ref": "#"}}}, "required": ["score"],
	"definitions": {"stars": {"type": "integer", "maximum": 5}}}`)}

// events returns the tokens of a streamed turn, joined by the type of their events.
func (f *fixture) events(request client.TurnRequest) map[client.EventType]string {
	f.t.Helper()
	joined := map[client.EventType]string{}
	for event, err := range f.StreamTurn(f.t.Context(), request) {
		require.NoError(f.t, err)
		joined[event.Type] += event.Token
	}
	return joined
}

func TestATurnsOptionsReachEveryProviderAndOnlyTheFirstStepIsForced(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		f := start(t, modeltest.SearchThenQuote("work"), settings)
		for forced, choice := range map[string]client.ToolChoice{"any": {Mode: "required"}, "memory_search": {Name: "memory_search"}, "": {Mode: "auto"}} {
			request := ask(f.newChat(), "Where do I work?")
			request.Temperature, request.MaxOutputTokens, request.ToolChoice = new(0.0), 40_000, choice
			turn, err := f.Turn(t.Context(), request)
			require.NoError(t, err)
			require.Empty(t, turn.Degraded)
			sent := f.model.Requests()
			first, second := sent[len(sent)-2], sent[len(sent)-1]
			require.Equal(t, []string{forced, ""}, []string{first.MustCall, second.MustCall})
			require.Equal(t, []any{new(0.0), 40_000}, []any{second.Temperature, second.MaxTokens})
		}
		request := ask(f.newChat(), "Hi")
		request.ToolChoice.Mode = "none"
		f.fails(request, http.StatusBadGateway, "TOOL_LOOP")
		require.True(t, f.lastRequest().ToolsClosed)
		require.Len(t, f.memory.searches, 3, "a call that was forbidden does not run")
	})
}

func TestAnOptionThatAModelRefusesIsLeftOutAndReported(t *testing.T) {
	t.Parallel()
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Temperature != nil {
			return modeltest.Reply{Status: http.StatusBadRequest, ErrorMessage: "Unsupported parameter: 'temperature' is not supported with this model."}
		}
		return modeltest.Say("Hello.")
	}, nil)
	// Claude is known to refuse both, and the other model says so once.
	for _, try := range []struct {
		model string
		calls int
	}{{"anthropic/claude-sonnet-5-5", 1}, {"openai/thinker", 3}, {"openai/thinker", 4}} {
		request := ask(f.newChat(), "Hi")
		request.Model, request.Temperature, request.ToolChoice.Name = try.model, new(0.5), "memory_get"
		turn, err := f.Turn(t.Context(), request)
		require.NoError(t, err)
		require.Equal(t, []string{"temperature", "tool_choice"}, turn.Degraded)
		require.Len(t, f.model.Requests(), try.calls)
		require.Contains(t, f.lastRequest().System, "Begin by calling the tool memory_get.")
	}
}

func TestAFormattedReplyIsCheckedAndCorrectedBeforeAnyoneSeesIt(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		searching := modeltest.Call("memory_search", `{"query": "film"}`)
		searching.Text = "Let me look."
		f := start(t, modeltest.Script(searching, modeltest.Say(`{"score": 9}`), modeltest.Say("```json\n{\"score\": 4}\n```"), modeltest.Say("Four.")), settings)
		request := ask(f.newChat(), "Rate the film.")
		request.ResponseFormat = scoreFormat
		require.JSONEq(t, `{"score": 4}`, f.events(request)[client.EventToken])
		require.Contains(t, string(f.lastRequest().Format), `"score"`)
		require.Contains(t, f.lastRequest().Last().Text, "maximum")

		f.fails(request, http.StatusBadGateway, "RESPONSE_FORMAT_UNMET")
		require.Equal(t, []string{
			"user: Rate the film.", `assistant: {"score": 4}`, "user: Rate the film.", "failure: The model's answer did not satisfy responseFormat.",
		}, f.log(request.ChatID))
	})
}

func TestReasoningIsStreamedAndNotStored(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		f := start(t, modeltest.Script(modeltest.Reply{Thinking: "A greeting.", Text: "Hello."}), settings)
		chatID := f.newChat()
		events := f.events(ask(chatID, "Hi"))
		require.Equal(t, []string{"A greeting.", "Hello."}, []string{events[client.EventReasoning], events[client.EventToken]})
		require.Equal(t, []string{"user: Hi", "assistant: Hello."}, f.log(chatID))
	})
}

func TestATurnsMessageHasItsNameMetadataAndTimeZone(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.SearchThenQuote("yesterday"), nil)
	request := ask(f.newChat(), "What did I say yesterday?")
	request.Name, request.Metadata = "Ana", json.RawMessage(`{"channel":"sms"}`)
	request.Now = time.Date(2026, 3, 2, 1, 0, 0, 0, time.FixedZone("", 9*60*60))
	turn, err := f.Turn(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, "Ana", turn.UserMessage.Name)
	require.JSONEq(t, `{"channel":"sms"}`, string(turn.UserMessage.Metadata))
	require.True(t, request.Now.Equal(turn.UserMessage.CreatedAt))
	require.Contains(t, f.lastRequest().System, "Today is Monday, 2026-03-02 (UTC+09:00).")
	for _, now := range []time.Time{f.memory.lastRecall().Now, f.memory.searches[0].Now} {
		require.Equal(t, "2026-03-02T01:00:00+09:00", now.Format(time.RFC3339))
	}
}

func TestBadOptionsAreRefusedByTheirFieldAndStoreNothing(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(modeltest.Say("Hello.")), nil)
	format := func(schema string) *client.ResponseFormat {
		return &client.ResponseFormat{Schema: json.RawMessage(schema)}
	}
	for _, try := range []struct {
		field   string
		request client.TurnRequest
	}{
		{"temperature", client.TurnRequest{Temperature: new(2.5)}},
		{"toolChoice", client.TurnRequest{ToolChoice: client.ToolChoice{Mode: "often"}}},
		{"toolChoice", client.TurnRequest{ToolChoice: client.ToolChoice{Name: "absent"}}},
		{"responseFormat.name", client.TurnRequest{ResponseFormat: &client.ResponseFormat{Name: "a b", Schema: scoreFormat.Schema}}},
		{"responseFormat.schema", client.TurnRequest{ResponseFormat: format(`{"type": 7}`)}},
		{"responseFormat.schema", client.TurnRequest{ResponseFormat: format(`{"$ref": "other.json"}`)}},
		{"responseFormat.schema", client.TurnRequest{ResponseFormat: format(`{"$ref": "#"}`)}},
		{"responseFormat.schema", client.TurnRequest{ResponseFormat: format(`{"AllOf": [{"$Ref": "#"}]}`)}},
		{"responseFormat.schema", client.TurnRequest{ResponseFormat: format(`{"properties": {"a": {"anyOf": [{"$ref": "#/properties/a"}]}}}`)}},
	} {
		try.request.AgentID, try.request.Message = agent, client.Text("Hi")
		require.Equal(t, try.field, f.fails(try.request, http.StatusUnprocessableEntity, "VALIDATION_FAILED").Fields[0].Field)
	}
	chats, err := client.Collect(f.Chats(t.Context(), client.ChatQuery{}))
	require.NoError(t, err)
	require.Empty(t, chats)
}
