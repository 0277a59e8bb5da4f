package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/langfusetest"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// traced is an installation that sends its traces to a stand-in for Langfuse.
type traced struct {
	*harness.System

	langfuse *langfusetest.Server
}

// startTraced scripts a model that searches memory, unless told to "fail" or "stall".
func startTraced(t *testing.T, options ...harness.Option) traced {
	t.Helper()
	langfuse := langfusetest.New(t)
	model := modeltest.New(t, func(request modeltest.Request) modeltest.Reply {
		switch said := request.Last().Text; {
		case strings.HasSuffix(said, "fail"):
			return modeltest.Fail(http.StatusBadRequest)
		case strings.HasSuffix(said, "stall"):
			return modeltest.Reply{Text: "Half a", Fault: modeltest.Stall}
		case len(request.Tools) == 0:
			return modeltest.Say("A title")
		default:
			return modeltest.SearchThenQuote("locker code")(request)
		}
	})
	options = append(options, harness.WithAll(langfuse.Env()), harness.WithAll(model.Env("openai")), harness.With("FACT_EXTRACTION", "off"))
	return traced{harness.Start(t, options...), langfuse}
}

// await returns a trace once its root, which ends last, has arrived.
func (s traced) await(t *testing.T, traceID string) (spans []langfusetest.Span) {
	t.Helper()
	require.Eventually(t, func() bool {
		spans = s.langfuse.Trace(traceID)
		return len(spans) > 0 && spans[0].Attributes["langfuse.internal.is_app_root"] == "true"
	}, patience, pollEvery)
	return spans
}

func (s traced) awaitGone(t *testing.T, traceIDs ...string) {
	t.Helper()
	require.Eventually(t, func() bool {
		return !slices.ContainsFunc(traceIDs, func(id string) bool { return len(s.langfuse.Trace(id)) > 0 })
	}, patience, pollEvery)
}

func (s traced) turn(t *testing.T, tk *client.Client, chatID, text string) client.Turn {
	t.Helper()
	turn, err := tk.Turn(t.Context(), client.TurnRequest{ChatID: chatID, Message: client.Text(text)})
	require.NoError(t, err)
	s.await(t, turn.TraceID)
	return turn
}

// callTool calls memory_search under a trace id of the caller's own.
func (s traced) callTool(t *testing.T, key, userID, traceID string) {
	t.Helper()
	body := fmt.Sprintf(`{"agentId":%q,"userId":%q,"arguments":{"query":"locker"}}`, agent, userID)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/tools/memory_search", strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Traceparent": {"00-" + traceID + "-00f067aa0ba902b7-01"}}
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	require.Equal(t, http.StatusOK, reply.StatusCode)
}

func TestTracing(t *testing.T) {
	t.Parallel()
	system := startTraced(t, harness.With("TRACE_RETENTION", "1h"))

	t.Run("a turn is one trace, which both of its messages name", func(t *testing.T) {
		t.Parallel()
		tenant := system.NewTenant(t)
		tk := client.New(system.URL, tenant.Key)
		say(t, tk, newChat(t, tk), "My locker code is 4711.")
		awaitIndex(t, tk)
		chat := newChat(t, tk)
		turn := system.turn(t, tk, chat.ID, "What is my locker code? Mail it to ann@example.com")

		var kinds []string
		spans := system.await(t, turn.TraceID)
		for _, span := range spans {
			kinds = append(kinds, span.Observation("type"))
			require.Subset(t, span.Attributes, map[string]string{"langfuse.user.id": tenant.Name + ":" + user, "langfuse.session.id": chat.ID})
		}
		require.Equal(t, []string{"agent", "retriever", "generation", "tool", "generation"}, kinds)
		require.Equal(t, turn.Message.Content.Text, spans[0].Observation("output"))
		require.Contains(t, spans[2].Observation("input"), "What is my locker code?")
		require.JSONEq(t, `{"query":"locker code"}`, spans[3].Observation("input"))
		require.Contains(t, spans[3].Observation("output"), "4711")
		require.NotEmpty(t, spans[4].Observation("completion_start_time"))
		require.Contains(t, spans[4].Observation("usage_details"), `"output":`)
		require.NotContains(t, fmt.Sprint(spans), "ann@example.com")

		for _, message := range messagesOf(t, tk, chat.ID) {
			require.Equal(t, []string{turn.TraceID, system.langfuse.URL + "/project/" + langfusetest.ProjectID + "/traces/" + turn.TraceID}, []string{message.TraceID, message.TraceURL})
		}
		bound := withNewKey(t, tk, client.NewKey{AgentID: agent, UserID: user})
		boundTurn, err := bound.Turn(t.Context(), client.TurnRequest{ChatID: chat.ID, Message: client.Text("Again?")})
		require.NoError(t, err)
		seen, err := json.Marshal([]any{boundTurn, messagesOf(t, bound, chat.ID)})
		require.NoError(t, err)
		require.NotContains(t, string(seen), `"trace`)
	})

	t.Run("failed and cancelled turns are traced", func(t *testing.T) {
		t.Parallel()
		tk := tenantOn(t, system.System)
		for text, level := range map[string]string{"fail": "ERROR", "stall": "WARNING"} {
			chat := newChat(t, tk)
			for event := range tk.StreamTurn(t.Context(), client.TurnRequest{ChatID: chat.ID, Message: client.Text(text)}) {
				if event.Token != "" {
					_, err := tk.CancelTurn(t.Context(), chat.ID)
					require.NoError(t, err)
				}
			}
			require.Equal(t, level, system.await(t, messagesOf(t, tk, chat.ID)[0].TraceID)[0].Observation("level"), text)
		}
	})

	t.Run("deleting a message deletes its chat's traces from that turn on", func(t *testing.T) {
		t.Parallel()
		tk := tenantOn(t, system.System)
		chat, other := newChat(t, tk), newChat(t, tk)
		before, target, after := system.turn(t, tk, chat.ID, "One"), system.turn(t, tk, chat.ID, "Two"), system.turn(t, tk, chat.ID, "Three")
		elsewhere := system.turn(t, tk, other.ID, "Four")
		// Any caller can put any trace id on a message, which must not let them delete that trace.
		planted := appendTo(t, tk, chat, client.NewMessage{Role: client.RoleUser, Content: client.Text("Five"), TraceID: elsewhere.TraceID})[0]

		require.NoError(t, tk.DeleteMessage(t.Context(), chat.ID, planted.ID))
		require.NoError(t, tk.DeleteMessage(t.Context(), chat.ID, target.Message.ID))
		system.awaitGone(t, target.TraceID, after.TraceID)
		require.NotEmpty(t, system.langfuse.Trace(before.TraceID))

		require.NoError(t, tk.DeleteChat(t.Context(), chat.ID))
		system.awaitGone(t, before.TraceID)
		require.NotEmpty(t, system.langfuse.Trace(elsewhere.TraceID))
	})

	t.Run("an erasure is done only when the user's turns and tool calls are gone", func(t *testing.T) {
		t.Parallel()
		tenant := system.NewTenant(t)
		tk := client.New(system.URL, tenant.Key)
		turn := system.turn(t, tk, newChat(t, tk).ID, "Hello")
		ownCall, othersCall := strings.Repeat("a1", 16), strings.Repeat("b2", 16)
		system.callTool(t, tenant.Key, user, ownCall)
		system.callTool(t, tenant.Key, "bob", othersCall)
		require.Equal(t, "00f067aa0ba902b7", system.await(t, ownCall)[0].ParentSpanID)
		system.await(t, othersCall)

		erasure, err := tk.Erase(t.Context(), client.Owner{UserID: user})
		require.NoError(t, err)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			erasure, err = tk.GetErasure(t.Context(), erasure.ID)
			require.NoError(c, err)
			require.Equal(c, client.ErasureDone, erasure.Status)
		}, 2*patience, 5*pollEvery)
		require.Empty(t, slices.Concat(system.langfuse.Trace(turn.TraceID), system.langfuse.Trace(ownCall)))
		require.NotEmpty(t, system.langfuse.Trace(othersCall))
		require.True(t, slices.ContainsFunc(erasure.Stores, func(store client.ErasureStore) bool { return store.Name == "langfuse" }))
	})
}

func TestTurnsGoOnWhileLangfuseHangsAndOldTracesExpireAfterwards(t *testing.T) {
	t.Parallel()
	system := startTraced(t, harness.With("TRACE_RETENTION", "2s"))
	system.langfuse.SetMode(langfusetest.Hanging)
	recent := langfusetest.Span{TraceID: "recent", SpanID: "1", Start: time.Now().Add(time.Hour)}
	system.langfuse.Add(recent, langfusetest.Span{TraceID: "old", SpanID: "2", Start: time.Now().Add(-time.Hour)})

	tk := tenantOn(t, system.System)
	for range 3 {
		turn, err := tk.Turn(t.Context(), client.TurnRequest{AgentID: agent, Message: client.Text("Hello")})
		require.NoError(t, err)
		require.Empty(t, system.langfuse.Trace(turn.TraceID))
	}
	system.langfuse.SetMode(langfusetest.Healthy)
	system.awaitGone(t, "old")
	require.NotEmpty(t, system.langfuse.Trace(recent.TraceID))
}
