package e2e_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func searchWith(t *testing.T, tk *client.Client, request client.SearchRequest) client.SearchResult {
	t.Helper()
	request.AgentID, request.UserID = agent, user
	found, err := tk.Search(t.Context(), request)
	require.NoError(t, err)
	return found
}

func withMetadata(text, metadata string) client.NewMessage {
	message := client.UserMessage(text)
	message.Metadata = json.RawMessage(metadata)
	return message
}

func TestAMetadataFilterFollowsEditsWithNoWorkerRunning(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Split())
	tk := tenantOn(t, system)
	plain := newChat(t, tk)
	say(t, tk, plain, numbered("The invoice is overdue, reminder", 60)...)
	own := appendTo(t, tk, plain,
		withMetadata("A note on lunch.", `{"team": "billing", "tags": ["a", "b"], "level": 2.0, "password": "hunter2-Xk9!"}`),
		withMetadata("A note on parking.", `{"team": "sales", "huge": 1e-999999}`))
	project, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: user, Metadata: json.RawMessage(`{"project": ["x"], "huge": 1e-999999}`)})
	require.NoError(t, err)
	inProject := appendTo(t, tk, project, withMetadata("A note on desks.", `{"team": "billing"}`))[0]
	awaitIndex(t, tk)
	expect := func(filter string, ids ...string) client.SearchResult {
		t.Helper()
		browsed := searchWith(t, tk, client.SearchRequest{Metadata: json.RawMessage(filter), Limit: 3})
		require.ElementsMatch(t, ids, hitIDs(browsed), filter)
		found := searchWith(t, tk, client.SearchRequest{Query: "overdue invoice", Metadata: json.RawMessage(filter), Limit: 3})
		require.ElementsMatch(t, ids, hitIDs(found), filter)
		return found
	}

	expect(`{"team": ["billing", "sales"]}`, own[0].ID, own[1].ID, inProject.ID)
	expect(`{"team": "billing", "project": "x"}`, inProject.ID)
	expect(`{"level": "2"}`)
	require.NotContains(t, string(expect(`{"tags": "b", "level": 2}`, own[0].ID).Hits[0].Metadata), "hunter2")

	system.Stop(t, harness.Worker)
	_, err = tk.UpdateMessage(t.Context(), plain.ID, own[1].ID, client.MessagePatch{Metadata: json.RawMessage(`{"team": "legal", "huge": null}`)})
	require.NoError(t, err)
	_, err = tk.UpdateChat(t.Context(), project.ID, client.ChatPatch{Metadata: json.RawMessage(`{"project": "y", "huge": null}`)})
	require.NoError(t, err)
	check := func() {
		expect(`{"team": "sales"}`)
		expect(`{"team": "legal"}`, own[1].ID)
		expect(`{"project": "x"}`)
		expect(`{"project": "y"}`, inProject.ID)
		require.JSONEq(t, `{"team": "legal"}`, string(searchNow(t, tk, "parking").Hits[0].Metadata))
	}
	check()
	system.Replicas(harness.Worker)[0].Start(t)
	awaitIndex(t, tk)
	check()
}

func TestABadSearchNamesItsField(t *testing.T) {
	t.Parallel()
	key := harness.Shared(t).NewTenant(t).Key
	for body, field := range map[string]string{
		`"metadata": {"a": {"b": 1}}`: "metadata.a", `"metadata": {"a": []}`: "metadata.a", `"offset": 191`: "offset", `"minRelevance": 1.5`: "minRelevance",
	} {
		refusal := refusalOf(t, key, "/v1/memory/search", `{"agentId": "a", `+body+`}`)
		require.Contains(t, refusal.Error(), field)
	}
}

func TestPagesOfASearchNeitherOverlapNorLeaveGaps(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	said := say(t, tk, newChat(t, tk), numbered("Parcel", 100)...)
	said = append(said, say(t, tk, newChat(t, tk), numbered("The parcel came in van", 30)...)...)
	awaitIndex(t, tk)
	for _, query := range []string{"parcel van", ""} {
		var paged []string
		for offset := 0; offset < 200; offset += 40 {
			paged = append(paged, hitIDs(searchWith(t, tk, client.SearchRequest{Query: query, Offset: offset, Limit: 40}))...)
		}
		require.Len(t, paged, len(said))
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(paged))), len(said))
	}
	require.Equal(t, []string{said[129].ID, said[128].ID}, hitIDs(searchWith(t, tk, client.SearchRequest{Limit: 2})))
}

func TestAHitSaysWhoseItIsAndHowRelevant(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	loadHistory(t, tk)
	theirs, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: "coach", UserID: user, Title: "Training"})
	require.NoError(t, err)
	message := say(t, tk, theirs, "I run the marathon in Rotterdam.")[0]
	fact, err := tk.CreateFact(t.Context(), client.NewFact{AgentID: "coach", UserID: user, Key: "goal", Text: "Wants to finish the marathon in four hours."})
	require.NoError(t, err)
	awaitIndex(t, tk)

	found := searchWith(t, tk, client.SearchRequest{Query: "marathon", Scope: client.ScopePeer, MinRelevance: 0.5})
	require.ElementsMatch(t, []string{message.ID, fact.ID}, hitIDs(found))
	for _, hit := range found.Hits {
		want := []string{"coach", user, "Training", "", ""}
		if hit.Kind == client.HitFact {
			want = []string{"coach", user, "", "own", "goal"}
		}
		require.Equal(t, want, []string{hit.AgentID, hit.UserID, hit.ChatTitle, string(hit.Bank), hit.Key})
	}
	require.Less(t, bestHit(t, tk, "What is the capital of Australia?").Relevance, 0.5)

	block, err := tk.MemoryContext(t.Context(), client.ContextRequest{AgentID: agent, UserID: user, Query: "marathon", Scope: client.ScopePeer})
	require.NoError(t, err)
	require.Contains(t, block.Text, "Rotterdam")
	require.Contains(t, block.Text, "four hours")
	_, err = withNewKey(t, tk, client.NewKey{AgentID: agent}).MemoryContext(t.Context(), client.ContextRequest{Query: "marathon", Scope: client.ScopePeer})
	require.ErrorContains(t, err, "FORBIDDEN")
}

func TestEventsAreFoundOnlyOnRequestAndNeverByAnUntrustedKey(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	event := client.UserMessage("Refund approved by the fraud desk.")
	event.Kind = client.KindEvent
	stored := appendTo(t, tk, newChat(t, tk), client.UserMessage("Where is my refund?"), event)

	require.Equal(t, []string{stored[0].ID}, hitIDs(search(t, tk, "refund")))
	require.Empty(t, searchWith(t, tk, client.SearchRequest{Query: "refund", Context: 2}).Hits[0].Context)
	events := client.SearchRequest{AgentID: agent, Query: "refund", Kinds: []client.HitKind{client.HitEvent}, Context: 1}
	found := searchWith(t, tk, events)
	require.Equal(t, []string{stored[1].ID}, hitIDs(found))
	require.Equal(t, stored[0].ID, found.Hits[0].Context[0].ID)
	_, err := withNewKey(t, tk, client.NewKey{UserID: user}).Search(t.Context(), events)
	require.ErrorContains(t, err, "FORBIDDEN")

	require.NoError(t, tk.DeleteMessage(t.Context(), stored[1].ChatID, stored[1].ID))
	require.Empty(t, searchWith(t, tk, events).Hits)
}

func TestAnAgentsMinRelevanceDecidesWhatItsTurnsRecall(t *testing.T) {
	t.Parallel()
	system, _ := startWithModel(t, "anthropic", func(modeltest.Request) modeltest.Reply { return modeltest.Say("Noted.") })
	tk := tenantOn(t, system)
	say(t, tk, newChat(t, tk), puppyMessage)
	awaitIndex(t, tk)
	for _, least := range []float64{1, 0} {
		_, err := tk.PutAgent(t.Context(), agent, client.AgentDefinition{Memory: client.AgentMemory{MinRelevance: &least}})
		require.NoError(t, err)
		turn := runTurn(t, tk, client.TurnRequest{AgentID: agent, UserID: user, Message: client.Text("Name a prime.")})
		require.Equal(t, least == 0, len(turn.Recalled) > 0)
	}
}

func TestToolsOutsideATurnTakeNowAndFindWhatWasJustRetained(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	tenant := system.NewTenant(t)
	tk := client.New(system.URL, tenant.Key)
	day := time.Date(2021, time.March, 3, 12, 0, 0, 0, time.UTC)
	for i, text := range []string{"I had soup for lunch.", "I had pasta for lunch."} {
		message := client.UserMessage(text)
		message.CreatedAt = day.AddDate(0, i, 0)
		appendTo(t, tk, newChat(t, tk), message)
	}
	awaitIndex(t, tk)
	call := func(name, arguments string, now time.Time) string {
		result, err := tk.CallTool(t.Context(), name, client.ToolCall{AgentID: agent, UserID: user, Arguments: json.RawMessage(arguments), Now: now})
		require.NoError(t, err)
		return string(result)
	}
	const lunch = `{"query": "What did I have for lunch yesterday?", "limit": 1}`
	require.Contains(t, call("memory_search", lunch, day.AddDate(0, 0, 1)), "soup")
	require.Contains(t, call("memory_search", lunch, day.AddDate(0, 1, 1)), "pasta")
	require.Contains(t, call("memory_search", `{"limit": 1}`, time.Time{}), "pasta")
	call("memory_retain", `{"text": "The user's locker number is 4471."}`, time.Time{})
	require.Contains(t, call("memory_search", `{"query": "locker number"}`, time.Time{}), "4471")

	session := connectMCP(t, system.BoundKey(t, tenant, agent, user), mcpHeaders{})
	require.Contains(t, session.InitializeResult().Instructions, "memory_context first")
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "memory_context", Arguments: json.RawMessage(`{"query": "What is my locker number?"}`)})
	require.NoError(t, err)
	require.Regexp(t, `<memory>.*4471`, result.Content[0].(*mcp.TextContent).Text)
}
