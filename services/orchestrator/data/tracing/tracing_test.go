package tracing_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/tracing"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/langfusetest"
)

type fixture struct {
	*tracing.Gateway

	server  *langfusetest.Server
	buffer  *tracing.Buffer
	metrics *prometheus.Registry
}

func newFixture(t *testing.T, content tracing.Content, secretKey string) fixture {
	t.Helper()
	f := fixture{server: langfusetest.New(t), metrics: prometheus.NewRegistry()}
	sink := tracing.NewLangfuse(f.server.URL+"/", langfusetest.PublicKey, secretKey)
	f.buffer = tracing.NewBuffer(sink, tracing.Encoder{Content: content, Environment: "staging", Release: "v1.2.3"}, f.metrics)
	f.Gateway = tracing.NewGateway(f.buffer)
	return f
}

func (f fixture) sent(t *testing.T, trace domain.Trace) []langfusetest.Span {
	t.Helper()
	require.NoError(t, f.buffer.Flush(t.Context()))
	return f.server.Trace(trace.ID)
}

func newTrace() domain.Trace {
	return domain.Trace{ID: domain.NewTraceID(), Tenant: "acme", Owner: access.Owner{AgentID: "support", UserID: "ana"}, ChatID: "chat-1"}
}

func TestSpansCarryTheAttributesThatLangfuseReads(t *testing.T) {
	t.Parallel()
	f, trace := newFixture(t, tracing.ContentRedacted, langfusetest.SecretKey), newTrace()
	firstToken := time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.UTC)
	root := f.Start(trace, domain.SpanStart{Kind: domain.SpanTurn, Name: "turn", Input: "Which plan?"})
	root.Child(domain.SpanStart{Kind: domain.SpanRecall, Name: "recall"}).End(domain.SpanResult{Degraded: []string{"vector"}})
	root.Child(domain.SpanStart{
		Kind: domain.SpanGeneration, Name: "generation", Model: domain.Model{Provider: "anthropic", Name: "claude-haiku-4-5"},
		Request: &domain.Request{System: "Be brief.", Options: domain.Options{MaxOutputTokens: 64}, Messages: []domain.PromptMessage{
			domain.TextMessage(domain.RoleUser, "Which plan?"),
			{Role: domain.RoleAssistant, Parts: []domain.Part{{Type: domain.PartToolCall, Call: domain.ToolCall{ID: "c1", Name: "memory_search", Arguments: `{"query":"plan"}`}}}},
			domain.ResultMessage("c1", "Gold", false),
		}},
	}).End(domain.SpanResult{
		Output: "Gold.", FirstTokenAt: firstToken,
		Usage: domain.Usage{InputTokens: 100, CacheReadTokens: 60, CacheWriteTokens: 30, OutputTokens: 5},
	})
	root.Child(domain.SpanStart{Kind: domain.SpanTool, Name: "memory_search", Input: "broken \xff"}).End(domain.SpanResult{Err: errors.New("no index")})
	root.End(domain.SpanResult{Output: "Gold."})

	spans := f.sent(t, trace)
	require.Len(t, spans, 4)
	for i, kind := range []string{"agent", "retriever", "generation", "tool"} {
		require.Equal(t, kind, spans[i].Observation("type"))
		require.Subset(t, spans[i].Attributes, map[string]string{
			"langfuse.trace.name": "turn", "langfuse.user.id": "acme:ana", "langfuse.session.id": "chat-1",
			"langfuse.trace.tags": "tenant:acme,agent:support", "langfuse.trace.metadata.agent": "support",
			"langfuse.environment": "staging", "langfuse.release": "v1.2.3",
		})
		require.Equal(t, i > 0, spans[i].ParentSpanID == spans[0].SpanID)
		require.Equal(t, i == 0, spans[i].Attributes["langfuse.internal.is_app_root"] == "true")
	}
	turn, recall, generation, tool := spans[0], spans[1], spans[2], spans[3]
	require.Equal(t, []string{"Which plan?", "Gold.", ""}, []string{turn.Observation("input"), turn.Observation("output"), turn.ParentSpanID})
	require.Equal(t, []string{"WARNING", "degraded: vector"}, []string{recall.Observation("level"), recall.Observation("status_message")})

	require.Equal(t, "claude-haiku-4-5", generation.Observation("model.name"))
	require.Equal(t, "2026-01-02T03:04:05.006Z", generation.Observation("completion_start_time"))
	require.JSONEq(t, `{"max_tokens":64}`, generation.Observation("model.parameters"))
	require.JSONEq(t, `{"input":10,"input_cached_tokens":60,"input_cache_creation":30,"output":5,"total":105}`, generation.Observation("usage_details"))
	require.JSONEq(t, `{"messages":[
		{"role":"system","content":"Be brief."},
		{"role":"user","content":"Which plan?"},
		{"role":"assistant","content":"","tool_calls":[{"id":"c1","type":"function","function":{"name":"memory_search","arguments":"{\"query\":\"plan\"}"}}]},
		{"role":"tool","content":"Gold","tool_call_id":"c1"}]}`, generation.Observation("input"))

	require.True(t, tool.Failed)
	require.Equal(t, []string{"ERROR", "INTERNAL: no index", "broken \ufffd"},
		[]string{tool.Observation("level"), tool.Observation("status_message"), tool.Observation("input")})
}

func TestTheContentSettingDecidesWhatLeavesTheProcess(t *testing.T) {
	t.Parallel()
	secrets := []string{"sk-ant-" + strings.Repeat("a1B2", 12), "ana@example.com", "+44 20 7946 0958", "4111 1111 1111 1111"}
	said := "keepsake\n" + strings.Join(secrets, "\n")
	inJSON, err := json.Marshal(map[string]any{"hits": []string{said}, "password": "correct-horse-9"})
	require.NoError(t, err)
	secrets = append(secrets, "correct-horse-9")

	for _, content := range []tracing.Content{tracing.ContentRedacted, tracing.ContentFull, tracing.ContentNone} {
		f, trace := newFixture(t, content, langfusetest.SecretKey), newTrace()
		root := f.Start(trace, domain.SpanStart{Kind: domain.SpanTurn, Name: "turn", Input: said})
		root.Child(domain.SpanStart{Kind: domain.SpanGeneration, Request: &domain.Request{System: said, Messages: []domain.PromptMessage{
			{Role: domain.RoleAssistant, Parts: []domain.Part{{Type: domain.PartToolCall, Call: domain.ToolCall{Arguments: string(inJSON)}}}},
			domain.ResultMessage("", string(inJSON), false),
		}}}).End(domain.SpanResult{Err: &domain.ModelError{Fault: domain.FaultRejected, Reason: "refused", Detail: said}})
		root.End(domain.SpanResult{Output: string(inJSON), Err: errors.New(said)})

		spans := f.sent(t, trace)
		everything, err := json.Marshal(spans)
		require.NoError(t, err)
		for _, secret := range secrets {
			require.Equal(t, content == tracing.ContentFull, strings.Contains(string(everything), secret), "%s in %s", secret, content)
		}
		require.Equal(t, content != tracing.ContentNone, strings.Contains(string(everything), "keepsake"), content)
		require.Equal(t, content != tracing.ContentNone, json.Valid([]byte(spans[0].Observation("output"))), content)
		require.Contains(t, spans[1].Observation("status_message"), "rejected: refused")
	}
}

func TestAHugeFieldKeepsBothEnds(t *testing.T) {
	t.Parallel()
	f, trace := newFixture(t, tracing.ContentFull, langfusetest.SecretKey), newTrace()
	f.Start(trace, domain.SpanStart{Kind: domain.SpanTurn, Input: "first" + strings.Repeat("語", 1<<20) + "last"}).End(domain.SpanResult{})
	input := f.sent(t, trace)[0].Observation("input")
	require.Less(t, len(input), 1<<20)
	require.True(t, strings.HasPrefix(input, "first語") && strings.HasSuffix(input, "語last") && !strings.Contains(input, "\ufffd"))
}

func TestLostSpansAreCountedByCause(t *testing.T) {
	t.Parallel()
	f := newFixture(t, tracing.ContentNone, "a wrong key")
	// Each weighs a little over 1 MiB, so the buffer holds 31 and a batch takes 2.
	large := strings.Repeat("x", 1<<20)
	for range 40 {
		f.Start(newTrace(), domain.SpanStart{Kind: domain.SpanTurn, Input: large}).End(domain.SpanResult{})
	}
	require.ErrorContains(t, f.buffer.Flush(t.Context()), "401")
	require.NoError(t, testutil.GatherAndCompare(f.metrics, strings.NewReader(`
		# HELP threadkeep_spans_dropped_total Spans that were lost, because the buffer was full or the export failed.
		# TYPE threadkeep_spans_dropped_total counter
		threadkeep_spans_dropped_total{reason="buffer_full"} 9
		threadkeep_spans_dropped_total{reason="export_failed"} 2
	`), "threadkeep_spans_dropped_total"))
}
