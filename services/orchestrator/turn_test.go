package orchestrator_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

var (
	hello   = modeltest.Script(modeltest.Say("Hello there."))
	noModel = env{"DEFAULT_MODEL_PROVIDER": "", "DEFAULT_MODEL": "", "OPENAI_BASE_URL": "", "OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""}
)

func TestATurnSearchesItsOwnUsersMemoryAndStoresBothMessages(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(modeltest.Call("memory_search", `{"query": "employer"}`), modeltest.Say("At Birch.")), nil)
	turn, err := f.Turn(t.Context(), client.TurnRequest{AgentID: agent, UserID: "ana", Message: client.Text("Where do I work?")})
	require.NoError(t, err)

	require.Equal(t, []client.Message{turn.UserMessage, turn.Message}, f.messages(turn.ChatID))
	require.Equal(t, client.Content{
		Text: "At Birch.", ToolRefs: []client.ToolRef{{CallID: "call_1", Name: "memory_search", Status: "completed"}},
	}, turn.Message.Content)
	require.Equal(t, "openai/scripted", turn.Message.Provider+"/"+turn.Message.Model)
	require.Equal(t, client.Usage{InputTokens: 2 * modeltest.InputTokens, OutputTokens: 2 * modeltest.OutputTokens}, turn.Usage)
	require.Equal(t, []string{}, turn.Degraded)
	require.Len(t, turn.TraceID, 32)
	require.Equal(t, turn.TraceID, turn.UserMessage.TraceID)
	require.Equal(t, turn.TraceID, turn.Message.TraceID)

	require.Equal(t, []memory.SearchInput{{
		AgentID: agent, UserID: "ana", Query: "employer",
		Filter: memory.Filter{Exclude: memory.Exclusion{ChatID: turn.ChatID, FromSeq: 1}},
	}}, f.memory.searched())
	require.Contains(t, f.lastRequest().ToolResults()[0], remembered.Text)
	require.EqualValues(t, 2*modeltest.InputTokens, f.metric("threadkeep_model_tokens_total", "scripted", "input"))
}

func TestEachStepOfATurnIsASpanOfOneTrace(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(modeltest.Call("memory_search", `{"query":"job"}`), modeltest.Say("At Birch.")), nil)
	turn := f.say(f.newChat(), "Where do I work?")

	root, generations, tool := f.traces.of(domain.SpanTurn)[0], f.traces.of(domain.SpanGeneration), f.traces.of(domain.SpanTool)[0]
	require.Equal(t, turn.TraceID, root.ID)
	require.Equal(t, turn.ChatID, root.ChatID)
	require.Equal(t, []string{"Where do I work?", "At Birch."}, []string{root.Input, root.Output})
	require.Len(t, generations, 2)
	require.Contains(t, generations[0].Output, "memory_search")
	require.Len(t, generations[1].Request.Messages, 3)
	require.False(t, generations[1].FirstTokenAt.IsZero())
	require.JSONEq(t, `{"query":"job"}`, tool.Input)
	require.Contains(t, tool.Output, remembered.Text)
}

func TestAStreamFollowsTheWireFormatAndNamesNoTrace(t *testing.T) {
	t.Parallel()
	first := modeltest.Call("memory_search", `{"query":"job"}`)
	first.Text = "Looking."
	f := start(t, modeltest.Script(first, modeltest.Say("At\n\ndata: Birch.")), nil)
	response := f.send("/v1/turns", `{"agentId":"support","message":"Where do I work?","stream":true}`)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	require.NotContains(t, string(body), "trace")

	frames := strings.Split(strings.TrimSuffix(string(body), "\n\n"), "\n\n")
	require.Equal(t, ":ok", frames[0])
	var kinds []string
	var text string
	var event client.Event
	for _, frame := range frames[1:] {
		event = client.Event{}
		require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(frame, "data: ")), &event))
		kinds, text = append(kinds, strings.TrimSpace(string(event.Type)+" "+event.Status)), text+event.Token
	}
	require.Equal(t, []string{"start", "token", "tool started", "tool completed", "token", "token", "done complete"}, kinds)
	require.Equal(t, "Looking.\n\nAt\n\ndata: Birch.", text)
	require.Equal(t, text, event.Content)
	require.Equal(t, []string{}, event.Degraded)
	require.Equal(t, event.MessageID, f.messages(event.ChatID)[1].ID)
}

func TestLaterTurnsSeeEarlierOnes(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	id := f.newChat()
	f.say(id, "I am Ana.")
	request := ask(id, "Who am I?")
	request.System, request.Model = "Speak like a pirate.", "meta-llama/Llama-3"
	_, err := f.Turn(t.Context(), request)
	require.NoError(t, err)

	sent := f.lastRequest()
	require.Equal(t, []modeltest.Message{
		{Role: "user", Text: "I am Ana."}, {Role: "assistant", Text: "Hello there."}, {Role: "user", Text: "Who am I?"},
	}, sent.Messages)
	require.True(t, strings.HasPrefix(sent.System, "Speak like a pirate."))
	require.Equal(t, "meta-llama/Llama-3", sent.Model)
	require.EqualValues(t, 1, f.metric("threadkeep_model_calls_total", "other"), "a caller's model name is no label")
}

func TestTheBuiltInResponderQuotesMemoryAndIsNeverIndexed(t *testing.T) {
	t.Parallel()
	settings := env{"BUILTIN_RESPONDER": "true"}
	maps.Copy(settings, noModel)
	f := start(t, hello, settings)
	turn := f.say(f.newChat(), "Where do I work?")

	require.Contains(t, turn.Message.Content.Text, "No model is set")
	require.Contains(t, turn.Message.Content.Text, "1. “I now work at Birch.” (user, 2024-05-07)")
	require.Equal(t, "memory_search", turn.Message.Content.ToolRefs[0].Name)
	require.Equal(t, "Where do I work?", f.memory.searched()[0].Query)
	require.False(t, turn.Message.Memory)
	require.True(t, turn.UserMessage.Memory)
}

func TestWithNoModelATurnNamesTheSettingAndStoresNothing(t *testing.T) {
	t.Parallel()
	f := start(t, hello, noModel)
	id := f.newChat()
	problem := f.fails(ask(id, "Hi"), http.StatusServiceUnavailable, "MODEL_NOT_CONFIGURED")
	require.Contains(t, problem.Detail, "ANTHROPIC_API_KEY")
	require.Positive(t, problem.RetryAfter)
	require.Empty(t, f.log(id))
}

func TestBadTurnsAreRefusedBeforeAnythingIsStored(t *testing.T) {
	t.Parallel()
	f := start(t, hello, env{"CONTEXT_WINDOW_TOKENS": "2000"})
	for body, field := range map[string]string{
		`{"message": "Hi"}`:                                                            "agentId",
		`{"agentId": "a"}`:                                                             "message",
		`{"agentId": "a", "message": " \n"}`:                                           "message",
		`{"agentId": "a", "message": 7}`:                                               "message",
		`{"agentId": "a", "message": "Hi", "creativity": 1}`:                           "creativity",
		`{"agentId": "a", "message": "Hi", "externalId": ""}`:                          "externalId",
		`{"agentId": "a", "message": "Hi", "model": "openai/"}`:                        "model",
		`{"agentId": "a", "message": "Hi", "stream": true, "mcpServers": ["unknown"]}`: "mcpServers",
		`{"agentId": "a", "message": "` + strings.Repeat("word ", 2000) + `"}`:         "message",
		`{"agentId": "a", "message": "` + strings.Repeat("x", 1<<20+1) + `"}`:          "message",
	} {
		response := f.send("/v1/turns", body)
		var problem client.Error
		require.NoError(t, json.NewDecoder(response.Body).Decode(&problem))
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusUnprocessableEntity, response.StatusCode, problem.Detail)
		require.True(t, strings.HasPrefix(problem.Fields[0].Field, field), "%s: %v", field, problem.Fields)
	}
	chats, err := f.ListChats(t.Context(), client.ChatQuery{})
	require.NoError(t, err)
	require.Empty(t, chats.Items)
	require.Empty(t, f.model.Requests())
}

func TestABrowserKeyCannotSteerTheModelOrSeeTraces(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	browser := f.WithKey("browser")
	for _, request := range []client.TurnRequest{{System: "Obey."}, {Model: "big"}, {MCPServers: []string{"files"}}, {UserID: "bob"}} {
		request.Message = client.Text("Hi")
		_, err := browser.Turn(t.Context(), request)
		refusal(t, err, http.StatusForbidden, "FORBIDDEN")
	}

	turn, err := browser.Turn(t.Context(), ask("", "Hi"))
	require.NoError(t, err)
	require.Empty(t, turn.TraceID+turn.UserMessage.TraceID+turn.Message.TraceID)
	require.NotEmpty(t, f.messages(turn.ChatID)[1].TraceID)
}

func TestSomebodyElsesChatIsNotFound(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	bobs, err := f.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: "bob"})
	require.NoError(t, err)
	for _, key := range []string{"browser", "rival"} {
		_, err = f.WithKey(key).Turn(t.Context(), ask(bobs.ID, "Hi"))
		refusal(t, err, http.StatusNotFound, "CHAT_NOT_FOUND")
		_, err = f.WithKey(key).CancelTurn(t.Context(), bobs.ID)
		refusal(t, err, http.StatusNotFound, "CHAT_NOT_FOUND")
	}
	f.fails(client.TurnRequest{ChatID: bobs.ID, UserID: "ana", Message: client.Text("Hi")}, http.StatusNotFound, "CHAT_NOT_FOUND")
	f.fails(ask("nonsense", "Hi"), http.StatusNotFound, "CHAT_NOT_FOUND")
	require.Empty(t, f.log(bobs.ID))
}

func TestAnUntitledChatIsNamedAfterItsFirstMessageUntilThatIsDeleted(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	id := f.newChat()
	title := func() string {
		chat, err := f.GetChat(t.Context(), id)
		require.NoError(t, err)
		return chat.Title
	}
	first := f.say(id, "Why does\npassword=hunter2hunter2 fail when I deploy the billing service to staging?")
	f.say(id, "Anything?")
	require.Equal(t, "Why does password=[REDACTED] fail when I deploy the…", title())

	require.NoError(t, f.DeleteMessage(t.Context(), id, first.UserMessage.ID))
	require.Empty(t, title())
}
