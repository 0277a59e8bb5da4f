package rerank_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/rerank"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func open(t *testing.T, settings rerank.Settings) rerank.Scorer {
	t.Helper()
	scorer, err := rerank.Open(settings)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, scorer.Close()) })
	return scorer
}

// The graph in testdata is ReduceSum(Cast(token_type_ids)): it counts the
// tokens of a pair's second text, with the separator that ends it.
func TestALocalModelReadsEachTextAsTheSecondOfAPair(t *testing.T) {
	t.Parallel()
	scorer := open(t, rerank.Settings{Provider: rerank.ProviderLocal, ModelDir: ".", Model: "testdata", RuntimeLibrary: testenv.ONNXRuntime(t)})
	scores, err := scorer.Score(t.Context(), "a long enough query", []string{"one two", "", strings.Repeat("many ", 1000)})
	require.NoError(t, err)
	require.Equal(t, []float64{3, 1, 190}, scores)

	late, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = scorer.Score(late, "query", []string{"text"})
	require.ErrorIs(t, err, context.Canceled)
}

func TestAnEmbeddingModelIsRefusedAsAReranker(t *testing.T) {
	t.Parallel()
	require.NoError(t, embedding.Fetch(t.Context(), embedding.Settings{Model: embedding.MiniLM, HubURL: os.Getenv("HF_ENDPOINT")}))
	_, err := rerank.Open(rerank.Settings{Provider: rerank.ProviderLocal, Model: embedding.MiniLM, RuntimeLibrary: testenv.ONNXRuntime(t)})
	require.ErrorContains(t, err, "no cross-encoder")
}

func scoreRemotely(t *testing.T, status int, reply string) ([]float64, error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.JSONEq(t, `{"model": "small", "query": "which?", "documents": ["this", "that"], "top_n": 2}`, string(body))
		assert.Equal(t, "Bearer sesame", r.Header.Get("Authorization"))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	scorer := open(t, rerank.Settings{Provider: rerank.ProviderHTTP, URL: server.URL, Model: "small", APIKey: "sesame"})
	return scorer.Score(t.Context(), "which?", []string{"this", "that"})
}

func TestRemoteScoresComeBackInOrderAsLogOdds(t *testing.T) {
	t.Parallel()
	for reply, want := range map[string][]float64{
		`{"results": [{"index": 1, "relevance_score": 4.5}, {"index": 0, "relevance_score": -2}]}`:  {-2, 4.5},
		`{"results": [{"index": 1, "relevance_score": 0.9}, {"index": 0, "relevance_score": 0.5}]}`: {0, 2.197},
	} {
		scores, err := scoreRemotely(t, http.StatusOK, reply)
		require.NoError(t, err)
		require.InDeltaSlice(t, want, scores, 0.001)
	}
}

func TestABadRemoteReplyIsAnError(t *testing.T) {
	t.Parallel()
	for _, reply := range []string{
		`<html>`,
		`{"results": [{"index": 0, "relevance_score": 1}, {"index": 2, "relevance_score": 1}]}`,
		`{"results": [{"index": 0, "score": 1}, {"index": 1, "score": 1}]}`,
	} {
		_, err := scoreRemotely(t, http.StatusOK, reply)
		require.ErrorContains(t, err, "rerank endpoint", reply)
	}
	_, err := scoreRemotely(t, http.StatusTooManyRequests, "cannot score: this")
	require.EqualError(t, err, "the rerank endpoint answered 429 Too Many Requests")
}

func TestEveryWrongSettingIsNamed(t *testing.T) {
	t.Parallel()
	require.Empty(t, rerank.Settings{Provider: rerank.ProviderNone, Candidates: 20, Timeout: time.Second}.Problems())
	for provider, name := range map[string]string{"best": "RERANK_PROVIDER", "local": "RERANK_MODEL", "http": "RERANK_URL"} {
		problems := rerank.Settings{Provider: provider}.Problems()
		require.Len(t, problems, 3)
		require.Contains(t, problems[0], name)
	}
}
