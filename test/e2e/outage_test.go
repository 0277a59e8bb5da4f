package e2e_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestAppendsSucceedThroughAnOutageAndAreIndexedAfterIt(t *testing.T) {
	t.Parallel()
	embedder, valkey := newFlakyEmbedder(t), testenv.PrivateValkey(t)
	system := harness.Start(t, harness.Split(), harness.With("REDIS_URL", valkey.URL()),
		harness.With("EMBEDDING_PROVIDER", "openai"), harness.With("EMBEDDING_BASE_URL", embedder.url))

	// The outages share one installation, so they take turns.
	for _, outage := range []struct {
		name         string
		begin, end   func(*testing.T)
		wantDegraded bool
	}{{
		name:  "the worker is stopped",
		begin: func(t *testing.T) { system.Stop(t, harness.Worker) },
		end:   func(t *testing.T) { system.Start(t, harness.Worker) },
	}, {
		name:  "Valkey is down and comes back empty",
		begin: func(t *testing.T) { require.NoError(t, valkey.Crash()) },
		end:   func(t *testing.T) { require.NoError(t, valkey.Start(t.Context())) },
	}, {
		name:         "the embedder hangs",
		begin:        func(*testing.T) { embedder.hang() },
		end:          func(*testing.T) { embedder.heal() },
		wantDegraded: true,
	}, {
		name:         "the embedder fails",
		begin:        func(*testing.T) { embedder.failing.Store(true) },
		end:          func(*testing.T) { embedder.failing.Store(false) },
		wantDegraded: true,
	}} {
		passed := t.Run(outage.name, func(t *testing.T) {
			tk := tenantOn(t, system)
			before := say(t, tk, newChat(t, tk), choirMessage, "The choir's door code is 4711.")
			awaitIndex(t, tk)
			outage.begin(t)

			say(t, tk, newChat(t, tk), puppyMessage)
			require.NoError(t, tk.DeleteMessage(t.Context(), before[1].ChatID, before[1].ID))
			found, err := tk.Search(t.Context(), client.SearchRequest{
				AgentID: agent, UserID: user, Query: "choir door code while " + outage.name, WaitMs: 300,
			})
			require.NoError(t, err)
			require.False(t, found.Fresh)
			require.Equal(t, []string{before[0].ID}, hitIDs(found), "a delete takes effect without the worker")
			if outage.wantDegraded {
				require.Contains(t, found.Degraded, "vector")
			}
			status, err := tk.MemoryStatus(t.Context(), client.Owner{})
			require.NoError(t, err)
			require.Positive(t, status.Pending)

			outage.end(t)
			require.EqualValues(t, 2, awaitIndex(t, tk).Messages)
			require.Eventually(t, func() bool { return len(searchNow(t, tk, "new pet dog").Degraded) == 0 }, patience, pollEvery)
			require.Equal(t, puppyMessage, bestHit(t, tk, "new pet dog").Text)
		})
		require.True(t, passed, "the installation may still be broken")
	}
}

// A flakyEmbedder serves the real local model as an OpenAI-compatible endpoint
// that can be made to hang or fail.
type flakyEmbedder struct {
	url     string
	model   embedding.Embedder
	failing atomic.Bool
	healed  atomic.Pointer[chan struct{}]
}

func newFlakyEmbedder(t *testing.T) *flakyEmbedder {
	t.Helper()
	model, err := embedding.Open(t.Context(), embedding.Settings{
		RuntimeLibrary: testenv.ONNXRuntime(t), ModelDir: os.Getenv("MODEL_DIR"), HubURL: os.Getenv("HF_ENDPOINT"),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, model.Close()) })
	e := &flakyEmbedder{model: model}
	server := httptest.NewServer(e)
	t.Cleanup(server.Close)
	e.url = server.URL + "/v1"
	return e
}

func (e *flakyEmbedder) hang() { e.healed.Store(new(make(chan struct{}))) }
func (e *flakyEmbedder) heal() { close(*e.healed.Swap(nil)) }

func (e *flakyEmbedder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if healed := e.healed.Load(); healed != nil {
		select {
		case <-*healed:
		case <-r.Context().Done():
			return
		}
	}
	vectors, err := e.model.EmbedDocuments(r.Context(), request.Input)
	if err != nil || e.failing.Load() {
		http.Error(w, "no vectors today", http.StatusInternalServerError)
		return
	}
	data := make([]map[string]any, len(vectors))
	for i, vector := range vectors {
		data[i] = map[string]any{"index": i, "embedding": vector}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}
