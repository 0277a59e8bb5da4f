package e2e_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func usageOf(t *testing.T, tk *client.Client, query client.UsageQuery) []client.UsageTotal {
	t.Helper()
	rows, err := client.Collect(tk.Usage(t.Context(), query))
	require.NoError(t, err)
	return rows
}

// cost is what the scripted model reports for so many calls.
func cost(turns, calls int64) client.UsageTotal {
	return client.UsageTotal{
		Turns: turns, InputTokens: calls * modeltest.InputTokens, OutputTokens: calls * modeltest.OutputTokens, CacheReadTokens: calls * modeltest.CachedTokens,
	}
}

func TestUsageAddsUpToTheProvidersCountsWithRetriesFallbacksFailuresAndJobs(t *testing.T) {
	t.Parallel()
	var billed atomic.Int64
	system, _ := startWithModel(t, "openai", func(r modeltest.Request) modeltest.Reply {
		said := r.Last().Text
		if strings.HasSuffix(said, "refused") {
			return modeltest.Fail(http.StatusForbidden)
		}
		billed.Add(1)
		switch {
		case strings.HasSuffix(said, "silent"), strings.HasSuffix(said, "shy") && r.Model != "spare":
			return modeltest.Say("")
		case strings.HasSuffix(said, "search"):
			return modeltest.Call("memory_search", `{"query": "tea"}`)
		default:
			return modeltest.Say("Tea.")
		}
	}, harness.With("FALLBACK_MODELS", "anthropic/spare"), harness.With("MODEL_RETRIES", "1"))
	tk := tenantOn(t, system)
	turn := func(userID, text string) (client.Turn, error) {
		return tk.Turn(t.Context(), client.TurnRequest{AgentID: agent, UserID: userID, Message: client.Text(text), ExternalID: text})
	}
	first, err := turn(user, "Tea, and search")
	require.NoError(t, err)
	_, err = turn(user, "Tea, and search") // A repeat costs nothing.
	require.NoError(t, err)
	_, err = turn("bob", "Be shy")
	require.NoError(t, err)
	for _, text := range []string{"Stay silent", "Be refused"} {
		_, err = turn("bob", text)
		require.ErrorIs(t, err, client.ErrUnavailable)
	}
	consolidated(t, tk, first.ChatID)
	awaitIndex(t, tk)
	_, err = tk.CallTool(t.Context(), "memory_reflect", client.ToolCall{AgentID: agent, UserID: user, Arguments: json.RawMessage(`{"question": "Tea?"}`)})
	require.NoError(t, err)
	require.NoError(t, tk.DeleteChat(t.Context(), first.ChatID))

	require.EqualValues(t, 11, billed.Load())
	require.Equal(t, []client.UsageTotal{cost(4, 11)}, usageOf(t, tk, client.UsageQuery{}))
	today := time.Now().UTC().Format(time.DateOnly)
	row := func(userID, model string, total client.UsageTotal) client.UsageTotal {
		total.Day, total.AgentID, total.UserID, total.Model = today, agent, userID, model
		return total
	}
	require.Equal(t,
		[]client.UsageTotal{row(user, "openai/scripted", cost(1, 4)), row("bob", "anthropic/spare", cost(3, 3)), row("bob", "openai/scripted", cost(0, 4))},
		usageOf(t, tk, client.UsageQuery{GroupBy: []string{"day", "agent", "user", "model"}, From: today, To: today, Limit: 2}))
	require.Empty(t, usageOf(t, tk, client.UsageQuery{To: "2020-01-01"}))
	require.Equal(t, []client.UsageTotal{cost(1, 4)}, usageOf(t, withNewKey(t, tk, client.NewKey{UserID: user}), client.UsageQuery{}))
	require.Empty(t, usageOf(t, tenantOn(t, system), client.UsageQuery{}))
}

func TestADailyQuotaStopsOneUsersTurnsAndAnErasureRemovesTheirUsage(t *testing.T) {
	t.Parallel()
	system, model := startWithModel(t, "anthropic", func(r modeltest.Request) modeltest.Reply {
		if strings.HasSuffix(r.Last().Text, "stall") {
			return modeltest.Reply{Text: "Half a", Fault: modeltest.Stall}
		}
		return modeltest.Say("Yes.")
	})
	tk := tenantOn(t, system)
	putAgent(t, tk, agent, client.AgentDefinition{DailyTokensPerUser: modeltest.InputTokens + modeltest.OutputTokens + 1})
	browser := withNewKey(t, tk, client.NewKey{AgentID: agent, UserID: user})
	opening := client.TurnRequest{Message: client.Text("One"), ExternalID: "one"}
	first := runTurn(t, browser, opening)
	runTurn(t, browser, client.TurnRequest{ChatID: first.ChatID, Message: client.Text("Two")})

	for _, request := range []client.TurnRequest{{ChatID: first.ChatID}, {}, {ExternalID: "three"}} {
		request.Message = client.Text("Three")
		_, err := browser.Turn(t.Context(), request)
		require.ErrorIs(t, err, client.ErrRateLimited)
		require.Equal(t, "QUOTA_EXCEEDED", client.ErrorCode(err))
	}
	_, err := browser.CallTool(t.Context(), "memory_reflect", client.ToolCall{Arguments: json.RawMessage(`{"question": "One?"}`)})
	require.Equal(t, "QUOTA_EXCEEDED", client.ErrorCode(err))
	chats, err := client.Collect(browser.Chats(t.Context(), client.ChatQuery{}))
	require.NoError(t, err)
	require.Len(t, chats, 1, "a refused turn stores nothing")
	require.Len(t, messagesOf(t, tk, first.ChatID), 4)
	require.Equal(t, first.Message.ID, runTurn(t, browser, opening).Message.ID, "a reply that was paid for can still be fetched")

	// Another user is let in, and is erased while the model is still writing.
	const leaver = "bob-the-leaver"
	runTurn(t, tk, client.TurnRequest{AgentID: agent, UserID: leaver, Message: client.Text("One")})
	var erasure client.Erasure
	for event := range tk.StreamTurn(t.Context(), client.TurnRequest{AgentID: agent, UserID: leaver, Message: client.Text("Now stall")}) {
		if event.Token != "" && erasure.ID == "" {
			erasure, err = tk.Erase(t.Context(), client.Owner{UserID: leaver})
			require.NoError(t, err)
		}
	}
	require.Eventually(t, func() bool {
		now, err := tk.GetErasure(t.Context(), erasure.ID)
		return err == nil && now.Status == client.ErasureDone
	}, patience, pollEvery)
	require.Len(t, model.Requests(), 4)
	require.Equal(t, []client.UsageTotal{cost(2, 2)}, usageOf(t, tk, client.UsageQuery{}))
}
