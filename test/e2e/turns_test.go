package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// startWithModel runs an installation whose default model is the script.
func startWithModel(t *testing.T, provider string, script modeltest.Responder, options ...harness.Option) (*harness.System, *modeltest.Server) {
	t.Helper()
	model := modeltest.New(t, script)
	for name, value := range model.Env(provider) {
		options = append(options, harness.With(name, value))
	}
	return harness.Start(t, append(options, harness.With("FACT_EXTRACTION", "off"))...), model
}

// everyChatRow returns all the rows of the chat database as text, read past row-level security.
func everyChatRow(t *testing.T, system *harness.System) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), testenv.SuperuserURL(t, system.ChatDB))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	var dump string
	require.NoError(t, conn.QueryRow(t.Context(), `
		SELECT string_agg(query_to_xml(format('TABLE ONLY %I.%I', schemaname, tablename), false, true, '')::text, '')
		FROM pg_tables
		WHERE schemaname NOT IN ('pg_catalog', 'information_schema')`).Scan(&dump))
	return dump
}

func TestATurnLeavesNoPromptOrToolResultInTheChatDatabase(t *testing.T) {
	t.Parallel()
	const remembered = "The spare key is under the blue flowerpot."
	system, model := startWithModel(t, "anthropic", func(r modeltest.Request) modeltest.Reply {
		var found struct{ Hits []client.Hit }
		switch results := r.ToolResults(); {
		case len(results) == 0:
			reply := modeltest.Call("memory_search", `{"query": "spare key whereabouts"}`)
			reply.Thinking = "Pondering privately."
			return reply
		case len(results) == 1 && json.Unmarshal([]byte(results[0]), &found) == nil && len(found.Hits) > 0:
			return modeltest.Call("memory_get", fmt.Sprintf(`{"chatId": %q, "seq": %d}`, found.Hits[0].ChatID, found.Hits[0].Seq))
		default:
			return modeltest.Say("Look in the garden.")
		}
	})
	tk := tenantOn(t, system)
	say(t, tk, newChat(t, tk), remembered)
	awaitIndex(t, tk)

	turn, err := tk.Turn(t.Context(), client.TurnRequest{
		AgentID: agent, UserID: user, System: "You are Quillon, a discreet butler.", Message: client.Text("Where is the spare key?"),
	})
	require.NoError(t, err)
	require.Empty(t, turn.Degraded)
	require.Positive(t, turn.Budget.Memory)
	sent := model.Requests()[2]
	require.Equal(t, 3, strings.Count(sent.Prompt(), remembered), "it is in the memory block and in both results")

	dump := everyChatRow(t, system)
	require.Contains(t, dump, "Look in the garden.")
	require.Contains(t, dump, "memory_get")
	require.Equal(t, 1, strings.Count(dump, remembered), "only the message itself holds its text")
	for _, private := range []string{"Quillon", "Today is", "whereabouts", "Pondering", "truncated"} {
		require.Contains(t, string(sent.Body), private)
		require.NotContains(t, dump, private)
		require.NotContains(t, system.Logs(), private)
	}
}

func TestATurnIsCancelledFromAnotherReplicaAndSurvivesTheDeathOfItsOwn(t *testing.T) {
	t.Parallel()
	stalled := modeltest.Reply{Text: "Half", Fault: modeltest.Stall}
	system, _ := startWithModel(t, "openai", modeltest.Script(stalled, stalled, modeltest.Say("Whole.")), harness.Replicas(2))
	key, replicas := system.NewTenant(t).Key, system.Replicas(harness.Orchestrator)
	tk, first, second := client.New(system.URL, key), client.New(replicas[0].URL, key), client.New(replicas[1].URL, key)
	request := client.TurnRequest{ChatID: newChat(t, tk).ID, Message: client.Text("Hi"), ExternalID: "turn-1"}
	atFirstToken := func(act func()) (last client.Event, err error) {
		for last, err = range first.StreamTurn(t.Context(), request) {
			if last.Type == client.EventToken {
				act()
			}
		}
		return last, err
	}

	done, err := atFirstToken(func() {
		cancelled, err := second.CancelTurn(t.Context(), request.ChatID)
		require.NoError(t, err)
		require.True(t, cancelled)
	})
	require.NoError(t, err)
	require.Equal(t, "interrupted", done.Status)

	_, err = atFirstToken(func() { replicas[0].Kill(t) })
	require.Error(t, err)
	turn, err := second.Turn(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, "Whole.", turn.Message.Content.Text)
	log := messagesOf(t, tk, request.ChatID)
	require.Len(t, log, 4)
	require.Contains(t, string(log[2].Metadata), "TURN_LOST")

	system.Stop(t, harness.Memory)
	turn, err = second.Turn(t.Context(), client.TurnRequest{ChatID: request.ChatID, Message: client.Text("Still there?")})
	require.NoError(t, err)
	require.Equal(t, []string{"memory"}, turn.Degraded)
}

func TestATurnAndAConsolidationOutliveAKilledOrchestrator(t *testing.T) {
	t.Parallel()
	stalled := modeltest.Reply{Text: "Half a", Fault: modeltest.Stall}
	system, model := startWithModel(t, "openai", modeltest.Script(stalled, stalled, modeltest.Say("Whole.")), harness.Split())
	tk := tenantOn(t, system)
	talk, old := newChat(t, tk), newChat(t, tk)
	say(t, tk, old, "Always answer in French.")
	consolidation, err := tk.StartConsolidation(t.Context(), client.NewConsolidation{ChatID: old.ID})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return model.Open() == 1 }, time.Minute, 10*time.Millisecond)

	request := client.TurnRequest{ChatID: talk.ID, Message: client.Text("Hi")}
	for event := range tk.StreamTurn(t.Context(), request) {
		if event.Token != "" {
			system.Kill(t, harness.Orchestrator)
			break
		}
	}
	kinds := func() (kinds []client.MessageKind) {
		log, _ := client.Collect(tk.Messages(t.Context(), talk.ID, client.MessageQuery{Order: "asc", Kinds: []client.MessageKind{client.KindAll}}))
		for _, message := range log {
			kinds = append(kinds, message.Kind)
		}
		return kinds
	}
	require.Eventually(t, func() bool { return len(kinds()) == 2 }, time.Minute, 100*time.Millisecond, "the notice needs no orchestrator")

	system.Start(t, harness.Orchestrator)
	require.Eventually(t, func() bool {
		now, err := tk.Consolidation(t.Context(), consolidation.ID)
		return err == nil && now.Status == "done" && now.Summaries == 1
	}, time.Minute, 100*time.Millisecond)
	_, err = tk.Turn(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, []client.MessageKind{client.KindMessage, client.KindFailure, client.KindMessage}, kinds())
}
