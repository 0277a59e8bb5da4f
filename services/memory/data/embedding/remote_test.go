package embedding_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
)

func openRemote(t *testing.T, serve http.HandlerFunc) embedding.Embedder {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("POST /v1/embeddings", serve)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return open(t, embedding.Settings{Provider: embedding.ProviderOpenAI, Model: "acme/small", BaseURL: server.URL + "/v1/", APIKey: "sesame"})
}

func TestRemoteVectorsComeBackInOrderWithUnitLength(t *testing.T) {
	t.Parallel()
	// It answers the text "n" with the vector (n, 1), last text first.
	embedder := openRemote(t, func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Model string
			Input []string
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil || request.Model != "acme/small" || len(request.Input) > 32 ||
			slices.Contains(request.Input, "") || r.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		var items []string
		for i, text := range slices.Backward(request.Input) {
			n, _ := strconv.Atoi(text)
			items = append(items, fmt.Sprintf(`{"index": %d, "embedding": [%d, 1]}`, i, n))
		}
		_, _ = fmt.Fprintf(w, `{"data": [%s]}`, strings.Join(items, ","))
	})
	require.Equal(t, "openai/acme/small", embedder.Model())
	sample, err := embedder.EmbedQuery(t.Context(), "dimensions")
	require.NoError(t, err)
	dimensions := len(sample)
	require.Equal(t, 2, dimensions)

	texts := []string{""}
	for n := 1; n < 70; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	for n, vector := range embedDocuments(t, embedder, texts...) {
		require.InDelta(t, n, vector[0]/vector[1], 1e-3)
		require.InDelta(t, 1, dot(vector, vector), 1e-5)
	}
}

func TestABadRemoteReplyIsAnErrorThatNamesTheFault(t *testing.T) {
	t.Parallel()
	for fault, reply := range map[string]string{
		"1 vectors for 2 texts":    `{"data": [{"embedding": [1]}]}`,
		"repeated index":           `{"data": [{"index": 1, "embedding": [1]}, {"index": 1, "embedding": [1]}]}`,
		"index, 7":                 `{"data": [{"index": 0, "embedding": [1]}, {"index": 7, "embedding": [1]}]}`,
		"2 dimensions, and 1":      `{"data": [{"embedding": [1]}, {"embedding": [1, 2]}]}`,
		"zero":                     `{"data": [{"embedding": [0]}, {"embedding": [1]}]}`,
		"not a list of embeddings": `<html>`,
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			embedder := openRemote(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) })
			_, err := embedder.EmbedDocuments(t.Context(), []string{"one", "two"})
			require.ErrorContains(t, err, fault)
		})
	}
}

func TestARefusalNamesTheSettingAndQuotesNeitherTextNorKey(t *testing.T) {
	t.Parallel()
	embedder := openRemote(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": {"message": "sesame may not embed: my diary"}}`, http.StatusUnauthorized)
	})
	_, err := embedder.EmbedQuery(t.Context(), "my diary")
	require.EqualError(t, err, "embed with openai/acme/small: the endpoint answered 401 Unauthorized; check EMBEDDING_API_KEY")
}

func TestAHangingEndpointEndsWithTheCallersContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	embedder := openRemote(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	_, err := embedder.EmbedQuery(ctx, "anyone there?")
	require.ErrorIs(t, err, context.Canceled)
}

func TestAModelIDLeadsBackToItsModel(t *testing.T) {
	t.Parallel()
	old := embedding.Settings{}
	current := embedding.Settings{Provider: embedding.ProviderOpenAI, APIKey: "sesame"}
	require.Equal(t, "openai/text-embedding-3-small", current.ModelID())
	require.Equal(t, "local/Xenova/all-MiniLM-L6-v2:int8", current.WithModel(old.ModelID()).ModelID())
}

func TestEveryWrongSettingIsNamed(t *testing.T) {
	t.Parallel()
	require.Empty(t, embedding.Settings{}.Problems())
	require.Len(t, embedding.Settings{Provider: embedding.ProviderOpenAI}.Problems(), 1)
	problems := strings.Join(embedding.Settings{Provider: "hash", BaseURL: "ollama:11434", HubURL: "mirror", Threads: -1}.Problems(), "\n")
	for _, name := range []string{"EMBEDDING_PROVIDER", "EMBEDDING_BASE_URL", "HF_ENDPOINT", "EMBEDDING_THREADS"} {
		require.Contains(t, problems, name)
	}
}

func TestAServerThatRefusesABatchGetsSmallerOnes(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity} {
		var refusals atomic.Int64
		// Like Voyage, it also refuses encoding_format. It answers each text with the vector (its length, 1).
		embedder := openRemote(t, func(w http.ResponseWriter, r *http.Request) {
			var request struct {
				Model string
				Input []string
			}
			body := json.NewDecoder(r.Body)
			body.DisallowUnknownFields()
			if body.Decode(&request) != nil || len(request.Input) > 10 || len(strings.Join(request.Input, "")) > 300 {
				refusals.Add(1)
				w.WriteHeader(status)
				return
			}
			var items []string
			for _, text := range request.Input {
				items = append(items, fmt.Sprintf(`{"embedding": [%d, 1]}`, len(text)))
			}
			_, _ = fmt.Fprintf(w, `{"data": [%s]}`, strings.Join(items, ","))
		})
		var texts []string
		for n := range 25 {
			texts = append(texts, strings.Repeat("a", n+1))
		}
		for range 2 {
			for n, vector := range embedDocuments(t, embedder, texts...) {
				require.InDelta(t, n+1, vector[0]/vector[1], 1e-3)
			}
			require.EqualValues(t, 2, refusals.Load(), "the size that worked is remembered")
		}
		long := embedDocuments(t, embedder, "a", strings.Repeat("a", 1000))[1]
		require.InDelta(t, 250, long[0]/long[1], 0.1, "a text that is too long alone is embedded by its start")
	}
}
