package tracing_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/tracing"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/langfusetest"
)

type store interface {
	tracing.Sink
	domain.ITraceStoreGateway
}

// opener returns an empty store, and a way to tell whether it holds a trace.
type opener func(t *testing.T) (_ store, holds func(traceID string) bool)

func openLangfuse(t *testing.T) (store, func(string) bool) {
	server := langfusetest.New(t)
	return tracing.NewLangfuse(server.URL, langfusetest.PublicKey, langfusetest.SecretKey),
		func(id string) bool { return len(server.Trace(id)) > 0 }
}

func openFile(t *testing.T) (store, func(string) bool) {
	path := filepath.Join(t.TempDir(), "traces.jsonl")
	return tracing.NewFile(path, 8<<20), func(id string) bool {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.Contains(string(content), id)
	}
}

func write(t *testing.T, sink tracing.Sink, traces ...domain.Trace) {
	t.Helper()
	buffer := tracing.NewBuffer(sink, tracing.Encoder{}, prometheus.NewRegistry())
	for _, trace := range traces {
		root := tracing.NewGateway(buffer).Start(trace, domain.SpanStart{Kind: domain.SpanTurn})
		root.Child(domain.SpanStart{Kind: domain.SpanTool}).End(domain.SpanResult{})
		root.End(domain.SpanResult{})
	}
	require.NoError(t, buffer.Flush(t.Context()))
}

// purge repeats Purge as the contract asks, and reports whether the first one found anything.
func purge(t *testing.T, traces store, selection domain.SpanSelection) bool {
	t.Helper()
	for round := range 5 {
		found, err := traces.Purge(t.Context(), []domain.SpanSelection{selection})
		require.NoError(t, err)
		if !found[0] {
			return round > 0
		}
	}
	require.Fail(t, "the traces are still there")
	return true
}

func TestEveryStoreDeletesExactlyWhatIsSelected(t *testing.T) {
	t.Parallel()
	traceOf := func(tenant access.Tenant, agent, user, chat string) domain.Trace {
		return domain.Trace{ID: domain.NewTraceID(), Tenant: tenant, Owner: access.Owner{AgentID: agent, UserID: user}, ChatID: chat}
	}
	traces := map[string]domain.Trace{
		"ana's turn": traceOf("acme", "support", "ana", "chat-1"), "ana's call": traceOf("acme", "support", "ana", ""),
		"bo's turn": traceOf("acme", "support", "bo", "chat-2"), "bo's call": traceOf("acme", "sales", "bo", ""),
		"their turn": traceOf("zenith", "support", "ana", "chat-3"), "their call": traceOf("zenith", "support", "ana", ""),
	}
	earlier, later := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for name, open := range map[string]opener{"Langfuse": openLangfuse, "file": openFile} {
		for i, try := range []struct {
			selection domain.SpanSelection
			gone      []string
		}{
			{domain.SpanSelection{Tenant: "acme", ChatID: "chat-1", From: earlier, Before: later}, []string{"ana's turn"}},
			{domain.SpanSelection{Tenant: "acme", UserID: "ana"}, []string{"ana's turn", "ana's call"}},
			{domain.SpanSelection{Tenant: "acme", AgentID: "support"}, []string{"ana's call"}},
			{domain.SpanSelection{Tenant: "acme", AgentID: "sales", UserID: "ana"}, nil},
			{domain.SpanSelection{Tenant: "acme", ChatID: "chat-1", TraceID: traces["their turn"].ID}, nil},
			{domain.SpanSelection{Tenant: "acme", ChatID: "chat-1", From: later}, nil},
			{domain.SpanSelection{Before: earlier}, nil},
			{domain.SpanSelection{Before: later}, slices.Collect(maps.Keys(traces))},
		} {
			t.Run(fmt.Sprint(name, i), func(t *testing.T) {
				kept, holds := open(t)
				write(t, kept, slices.Collect(maps.Values(traces))...)
				require.Equal(t, try.gone != nil, purge(t, kept, try.selection))
				for label, trace := range traces {
					require.Equal(t, !slices.Contains(try.gone, label), holds(trace.ID), label)
				}
			})
		}
	}
}

func TestLangfuseIsPurgedPastItsPageSize(t *testing.T) {
	t.Parallel()
	server := langfusetest.New(t)
	for i := range 1500 {
		server.Add(langfusetest.Span{TraceID: fmt.Sprint(i), SpanID: fmt.Sprint(i)})
	}
	require.True(t, purge(t, tracing.NewLangfuse(server.URL, langfusetest.PublicKey, langfusetest.SecretKey), domain.SpanSelection{Before: time.Now()}))
	require.Empty(t, server.Spans())
}

func TestAServerThatIsNotLangfuseIsNeverTakenForAnEmptyOne(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer server.Close()
	_, err := tracing.NewLangfuse(server.URL, "public", "secret").Purge(t.Context(), []domain.SpanSelection{{ChatID: "chat-1"}})
	require.ErrorContains(t, err, "LANGFUSE_BASE_URL")
}

func TestTheFilesStayWithinTheirCapAndKeepTheNewest(t *testing.T) {
	t.Parallel()
	const limit = 16 << 10
	path := filepath.Join(t.TempDir(), "traces.jsonl")
	file := tracing.NewFile(path, limit)
	var last domain.Trace
	for range 100 {
		last = newTrace()
		write(t, file, last)
	}
	current, err := os.ReadFile(path)
	require.NoError(t, err)
	previous, err := os.ReadFile(path + ".1")
	require.NoError(t, err)
	require.LessOrEqual(t, len(current)+len(previous), limit)
	require.Contains(t, string(current), last.ID)
}

func TestLangfuseIsAskedOnceToDeleteATraceAndAgainOnlyForALateSpan(t *testing.T) {
	t.Parallel()
	server := langfusetest.New(t)
	server.SetMode(langfusetest.Backlogged)
	langfuse := tracing.NewLangfuse(server.URL, langfusetest.PublicKey, langfusetest.SecretKey)
	for span := range 2 {
		server.Add(langfusetest.Span{TraceID: "trace", SpanID: fmt.Sprint(span)})
		for range 3 {
			found, err := langfuse.Purge(t.Context(), []domain.SpanSelection{{TraceID: "trace"}})
			require.NoError(t, err)
			require.True(t, found[0])
		}
		require.Equal(t, span+1, server.Deletions())
	}
}

func TestACallOfADefaultModelHasItsCost(t *testing.T) {
	t.Parallel()
	server := langfusetest.New(t)
	buffer := tracing.NewBuffer(tracing.NewLangfuse(server.URL, langfusetest.PublicKey, langfusetest.SecretKey), tracing.Encoder{}, prometheus.NewRegistry())
	for _, name := range []string{"claude-sonnet-5-5", "gpt-6.1-sol", "llama3"} {
		tracing.NewGateway(buffer).Start(newTrace(), domain.SpanStart{Kind: domain.SpanGeneration, Model: domain.Model{Name: name}, Request: &domain.Request{}}).
			End(domain.SpanResult{Usage: domain.Usage{InputTokens: 3000, CacheReadTokens: 1000, CacheWriteTokens: 1000, OutputTokens: 100}})
	}
	require.NoError(t, buffer.Flush(t.Context()))
	spans := server.Spans()
	require.JSONEq(t, `{"input":0.002,"input_cached_tokens":0.0002,"input_cache_creation":0.0025,"output":0.001,"total":0.0057}`, spans[0].Observation("cost_details"))
	require.Contains(t, spans[1].Observation("cost_details"), `"total":0.0056`)
	require.Empty(t, spans[2].Observation("cost_details"))
}
