package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/langfusetest"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func TestAPausedTurnGoesOnAfterARestartInOneTraceAndLeavesNoPromptBehind(t *testing.T) {
	t.Parallel()
	langfuse := langfusetest.New(t)
	system, model := startWithModel(t, "anthropic", modeltest.Script(
		modeltest.Reply{Thinking: "Pondering privately.", Calls: []modeltest.ToolCall{
			{Name: "memory_search", Arguments: `{"query": "locker whereabouts"}`}, {Name: "unlock", Arguments: `{"locker": 12}`},
		}},
		modeltest.Say("It is open."),
	), harness.Replicas(2), harness.WithAll(langfuse.Env()))
	key := system.NewTenant(t).Key
	tk := client.New(system.URL, key)
	known := say(t, tk, newChat(t, tk), "My locker is number 12.")[0]
	awaitIndex(t, tk)
	replicas := system.Replicas(harness.Orchestrator)

	paused := runTurn(t, client.New(replicas[0].URL, key), client.TurnRequest{
		AgentID: agent, UserID: user, Message: client.Text("Open my locker."), System: "You are Quillon.",
		Tools: []client.CallerTool{{Name: "unlock", Parameters: json.RawMessage(`{"type": "object"}`)}},
	})
	inBlock := client.Recalled{Kind: "message", ID: known.ID, ChatID: known.ChatID, Seq: known.Seq, Via: "block"}
	inTool := inBlock
	inTool.Via = "tool"
	require.Equal(t, []client.Recalled{inBlock, inTool}, paused.Recalled)
	require.Equal(t, paused.Recalled, messagesOf(t, tk, paused.ChatID)[1].Recalled)

	system.Stop(t, harness.Orchestrator)
	replicas[1].Start(t)
	done := runTurn(t, client.New(replicas[1].URL, key), client.TurnRequest{
		ChatID: paused.ChatID, ToolResults: []client.CallResult{{CallID: paused.ToolCalls[0].ID, Result: json.RawMessage(`"click"`)}},
	})
	require.Equal(t, "It is open.", done.Message.Content.Text)
	require.Empty(t, done.Degraded)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var names []string
		for _, span := range langfuse.Trace(paused.TraceID) {
			names = append(names, span.Name)
		}
		require.ElementsMatch(c, strings.Fields("turn recall generation memory_search turn unlock recall generation"), names)
	}, patience, pollEvery)
	require.Equal(t, []client.UsageTotal{cost(1, 2)}, usageOf(t, tk, client.UsageQuery{}))

	dump := everyChatRow(t, system)
	require.NotContains(t, dump, "paused_at")
	for _, private := range []string{"Quillon", "Pondering", "whereabouts"} {
		require.Contains(t, string(lastRequest(model).Body), private)
		require.NotContains(t, dump, private)
	}
}

func TestARegeneratedReplyTakesTheOldOneOutOfRecall(t *testing.T) {
	t.Parallel()
	stalled := modeltest.Reply{Text: "Half", Fault: modeltest.Stall}
	system, _ := startWithModel(t, "openai", modeltest.Script(modeltest.Say("Call it Biscuit."), stalled, modeltest.Say("Call it Pepper.")), harness.Split())
	tk := tenantOn(t, system)
	first := runTurn(t, tk, client.TurnRequest{AgentID: agent, UserID: user, Message: client.Text("Name my puppy.")})
	again := client.TurnRequest{ChatID: first.ChatID, Regenerate: true, ExternalID: "again"}
	for event := range tk.StreamTurn(t.Context(), again) {
		if event.Token != "" {
			system.Kill(t, harness.Orchestrator)
			break
		}
	}
	system.Start(t, harness.Orchestrator)
	second := runTurn(t, tk, again)
	log := messagesOf(t, tk, first.ChatID)
	require.Len(t, log, 3)
	require.Contains(t, string(log[1].Metadata), "TURN_LOST")
	require.ElementsMatch(t, []string{first.UserMessage.ID, second.Message.ID}, hitIDs(search(t, tk, "Call it Biscuit or Pepper, puppy")))
}

func TestFeedbackBecomesAScoreOnItsTraceDespiteAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	system := startTraced(t, harness.Split())
	tk := tenantOn(t, system.System)
	turn := runTurn(t, tk, client.TurnRequest{AgentID: agent, UserID: user, Message: client.Text("Hi")})
	system.await(t, turn.TraceID)
	browser := withNewKey(t, tk, client.NewKey{AgentID: agent, UserID: user})
	rate := func(m client.Message, rating client.Rating, comment string) {
		_, err := browser.SetFeedback(t.Context(), m.ChatID, m.ID, client.Feedback{Rating: rating, Comment: comment})
		require.NoError(t, err)
	}
	awaitScores := func(want ...string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var scores []string
			for _, score := range system.langfuse.Scores() {
				scores = append(scores, score.TraceID+" "+string(score.Value)+" "+score.Comment)
			}
			require.Equal(c, want, scores)
		}, patience, pollEvery)
	}

	system.langfuse.SetMode(langfusetest.Failing)
	rate(turn.Message, client.RatingUp, "Good.")
	system.Kill(t, harness.Orchestrator)
	system.langfuse.SetMode(langfusetest.Healthy)
	system.Start(t, harness.Orchestrator)
	awaitScores(turn.TraceID + " 1 Good.")

	require.NoError(t, browser.DeleteFeedback(t.Context(), turn.ChatID, turn.Message.ID))
	rate(turn.Message, client.RatingDown, "Ask ann@example.com")
	awaitScores(turn.TraceID + " 0 Ask [EMAIL]")
	require.NoError(t, browser.DeleteFeedback(t.Context(), turn.ChatID, turn.Message.ID))
	awaitScores()

	foreign := appendTo(t, tk, newChat(t, tk), client.NewMessage{Role: "assistant", Content: client.Text("Hello."), TraceID: "their-own"})[0]
	rate(foreign, client.RatingUp, "No erasure could reach these words.")
	awaitScores("their-own 1 ")
}
