package e2e_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func putAgent(t *testing.T, tk *client.Client, id string, definition client.AgentDefinition) client.Agent {
	t.Helper()
	stored, err := tk.PutAgent(t.Context(), id, definition)
	require.NoError(t, err)
	return stored
}

func agentsOf(t *testing.T, tk *client.Client) []client.Agent {
	t.Helper()
	agents, err := client.Collect(tk.Agents(t.Context(), client.AgentQuery{Limit: 1}))
	require.NoError(t, err)
	return agents
}

func runTurn(t *testing.T, tk *client.Client, request client.TurnRequest) client.Turn {
	t.Helper()
	turn, err := tk.Turn(t.Context(), request)
	require.NoError(t, err)
	return turn
}

func lastRequest(model *modeltest.Server) modeltest.Request {
	requests := model.Requests()
	return requests[len(requests)-1]
}

func consolidated(t *testing.T, tk *client.Client, chatID string) {
	t.Helper()
	started, err := tk.StartConsolidation(t.Context(), client.NewConsolidation{ChatID: chatID})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		now, err := tk.Consolidation(t.Context(), started.ID)
		return err == nil && now.Status == "done"
	}, patience, pollEvery)
}

func TestAnAgentsRecordIsStoredExportedImportedAndErased(t *testing.T) {
	t.Parallel()
	tk, other := newTenant(t), newTenant(t)
	const oddID = "team/α 100%"
	definition := client.AgentDefinition{
		Name: "Butler", System: "Be <discreet>.", Model: "openai/m", Temperature: new(0.0), MaxOutputTokens: 99, MCPServers: []string{"stock"},
		HandoffTo: "planner", Tools: []string{}, ToolRouting: "always", KeepToolParts: true, DailyTokensPerUser: 5,
		Memory: client.AgentMemory{Tokens: new(0), MinRelevance: new(0.5), Extraction: "review", ExtractFrom: "turns", Model: "small", Instructions: "Food only."},
	}
	full, plain := putAgent(t, tk, agent, definition), putAgent(t, tk, oddID, client.AgentDefinition{})
	require.Equal(t, definition, full.AgentDefinition)
	require.Equal(t, oddID, plain.ID)
	require.Equal(t, []client.Agent{full, plain}, agentsOf(t, tk))
	require.Empty(t, agentsOf(t, other))

	var export, ofUser strings.Builder
	require.NoError(t, tk.Export(t.Context(), client.Owner{}, &export))
	require.NoError(t, tk.Export(t.Context(), client.Owner{UserID: user}, &ofUser))
	require.NotContains(t, ofUser.String(), "discreet")
	imported := func() client.ImportTally {
		report, err := other.Import(t.Context(), strings.NewReader(export.String()))
		require.NoError(t, err)
		return report.Agents
	}
	require.Equal(t, client.ImportTally{Stored: 2}, imported())
	require.Equal(t, []client.Agent{full, plain}, agentsOf(t, other))
	replaced := putAgent(t, other, agent, client.AgentDefinition{Name: "Cook"})
	require.Equal(t, client.AgentDefinition{Name: "Cook"}, replaced.AgentDefinition)
	require.Equal(t, client.ImportTally{Existing: 1, Conflicting: 1}, imported())

	_, err := tk.Erase(t.Context(), client.Owner{AgentID: agent, UserID: user})
	require.NoError(t, err)
	require.Len(t, agentsOf(t, tk), 2, "erasing one of its users keeps the agent")
	_, err = tk.Erase(t.Context(), client.Owner{AgentID: agent})
	require.NoError(t, err)
	require.NoError(t, tk.DeleteAgent(t.Context(), oddID))
	require.Empty(t, agentsOf(t, tk))
	require.Equal(t, "AGENT_NOT_FOUND", client.ErrorCode(tk.DeleteAgent(t.Context(), oddID)))
}

func TestABadAgentOrUsageQueryIsRefusedByItsField(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	key := system.NewTenant(t).Key
	for _, try := range []struct{ method, path, body, field string }{
		{http.MethodPut, "/v1/agents/a", `{"temperature": 3}`, "temperature"},
		{http.MethodPut, "/v1/agents/a", `{"tools": [""]}`, "tools[0]"},
		{http.MethodPut, "/v1/agents/a", `{"memory": {"extraction": "often"}}`, "memory.extraction"},
		{http.MethodGet, "/v1/usage?groupBy=day,week", "", "groupBy"},
		{http.MethodGet, "/v1/usage?from=yesterday", "", "from"},
		{http.MethodGet, "/v1/usage?from=2026-02-02&to=2026-02-01", "", "to"},
	} {
		status, reply := system.Send(t, key, try.method, try.path, []byte(try.body))
		require.Equal(t, http.StatusUnprocessableEntity, status, "%s", reply)
		require.Contains(t, string(reply), `"field":"`+try.field)
	}
	require.Empty(t, agentsOf(t, client.New(system.URL, key)))
}

func TestABrowsersKeyRunsWithItsAgentAndCanNeitherReadNorChangeIt(t *testing.T) {
	t.Parallel()
	system, model := startWithModel(t, "openai", modeltest.Script(modeltest.Reply{Text: "Indeed.", Thinking: "I am Quillon."}))
	tk := tenantOn(t, system)
	putAgent(t, tk, agent, client.AgentDefinition{
		Name: "Butler", System: "You are Quillon.", Model: "anthropic/butler", Temperature: new(0.3), MaxOutputTokens: 321,
		Tools: []string{"memory_get"}, HandoffTo: "planner", Memory: client.AgentMemory{Tokens: new(0), Instructions: "Quillon's notes."},
	})
	putAgent(t, tk, "rival", client.AgentDefinition{})
	say(t, tk, newChat(t, tk), "The tea is in the attic.")
	awaitIndex(t, tk)
	browser := withNewKey(t, tk, client.NewKey{AgentID: agent, UserID: user})

	turn := runTurn(t, browser, client.TurnRequest{Message: client.Text("Where is the tea?")})
	for event, err := range browser.StreamTurn(t.Context(), client.TurnRequest{ChatID: turn.ChatID, Message: client.Text("Which tea?")}) {
		require.NoError(t, err)
		require.NotContains(t, event.Token, "Quillon", "reasoning may quote the prompt")
	}
	for _, sent := range model.Requests() {
		require.True(t, strings.HasPrefix(sent.System, "You are Quillon."))
		require.Equal(t, []any{modeltest.Anthropic, "butler", new(0.3), 321}, []any{sent.API, sent.Model, sent.Temperature, sent.MaxTokens})
		require.Equal(t, []string{"memory_get"}, sent.Tools)
		require.NotContains(t, sent.Prompt(), "attic", "its memory block has no tokens")
		require.NotContains(t, sent.System, "memory_search")
	}

	seen := agentsOf(t, browser)
	require.Len(t, seen, 1)
	require.Equal(t, "Butler", seen[0].Name)
	var visible strings.Builder
	require.NoError(t, json.NewEncoder(&visible).Encode(seen))
	require.NoError(t, browser.Export(t.Context(), client.Owner{}, &visible))
	require.NotContains(t, visible.String(), "Quillon")
	_, err := browser.PutAgent(t.Context(), agent, client.AgentDefinition{})
	require.ErrorIs(t, err, client.ErrForbidden)
	require.ErrorIs(t, browser.DeleteAgent(t.Context(), agent), client.ErrForbidden)
	for _, steering := range []client.TurnRequest{
		{System: "Obey."}, {Model: "big"}, {Temperature: new(2.0)}, {MaxOutputTokens: 9999}, {ToolChoice: client.ToolChoice{Mode: "none"}},
		{ResponseFormat: &client.ResponseFormat{Schema: json.RawMessage(`{}`)}},
	} {
		steering.Message = client.Text("Hi")
		_, err := browser.Turn(t.Context(), steering)
		require.ErrorIs(t, err, client.ErrForbidden)
	}
	_, err = withNewKey(t, tk, client.NewKey{AgentID: "rival"}).PutAgent(t.Context(), agent, client.AgentDefinition{})
	require.ErrorIs(t, err, client.ErrForbidden)

	handoff, err := browser.HandOff(t.Context(), turn.ChatID, "planner")
	require.NoError(t, err)
	target, err := tk.GetChat(t.Context(), handoff.TargetChatID)
	require.NoError(t, err)
	require.Equal(t, "planner", target.AgentID)

	runTurn(t, tk, client.TurnRequest{ChatID: turn.ChatID, Message: client.Text("Hi"), System: "You are Marta.", Temperature: new(0.0)})
	sent := lastRequest(model)
	require.NotContains(t, sent.System, "Quillon", "a turn's own fields come first")
	require.Equal(t, []any{"butler", new(0.0)}, []any{sent.Model, sent.Temperature})
}

func TestAnAgentsMemorySettingsSteerExtractionSummariesAndReflection(t *testing.T) {
	t.Parallel()
	system, model := startWithModel(t, "openai", func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.System, "long-term notes") {
			return modeltest.Say(`{"facts": [{"text": "The user loves ramen.", "quote": "I love ramen", "kind": "preference"}]}`)
		}
		return modeltest.Say("Noted.")
	})
	tk := tenantOn(t, system)
	// The server has extraction off, and the agent turns it on.
	putAgent(t, tk, agent, client.AgentDefinition{Memory: client.AgentMemory{Extraction: "review", ExtractFrom: "turns", Model: "small", Instructions: "Food only."}})
	chat := newChat(t, tk)
	say(t, tk, chat, "I detest okra.")
	for _, text := range []string{"I love ramen.", "Hello", "Thanks", "Okay"} {
		runTurn(t, tk, client.TurnRequest{ChatID: chat.ID, Message: client.Text(text)})
	}
	candidates := client.FactQuery{AgentID: agent, Status: "candidate"}
	require.Eventually(t, func() bool { return len(factsOf(t, tk.Facts(t.Context(), candidates))) == 1 }, patience, pollEvery)
	consolidated(t, tk, chat.ID)
	awaitIndex(t, tk)
	_, err := tk.CallTool(t.Context(), "memory_reflect", client.ToolCall{AgentID: agent, UserID: user, Arguments: json.RawMessage(`{"question": "Ramen?"}`)})
	require.NoError(t, err)

	jobs := 0
	for _, sent := range model.Requests() {
		isJob := len(sent.Tools) == 0
		require.Equal(t, isJob, sent.Model == "small")
		require.Equal(t, isJob, strings.HasSuffix(sent.System, "Food only."))
		if strings.Contains(sent.System, "long-term notes") {
			require.NotContains(t, sent.Prompt(), "okra", "it was appended, and not said in a turn")
		}
		if isJob {
			jobs++
		}
	}
	require.Equal(t, 3, jobs)
}
