package faults_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/langfusetest"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// world is the split shape on servers of its own, with a gate before each outside service.
type world struct {
	*harness.System
	api    *client.Client
	ledger *ledger

	embedder, model, s3, langfuse *gate
}

func newWorld(t *testing.T) *world {
	t.Helper()
	bucket := testenv.S3(t)
	written := &ledger{}
	w := &world{
		ledger:   written,
		embedder: newGate(t, embeddings(t)),
		model:    newGate(t, proxyTo(t, modeltest.New(t, searchThenAnswer(written)).URL)),
		s3:       newGate(t, proxyTo(t, bucket.Endpoint)),
		langfuse: newGate(t, proxyTo(t, langfusetest.New(t).URL)),
	}
	w.System = harness.Start(t, harness.Replicas(2), harness.PrivateServers(), harness.WithAll(bucket.Env), harness.WithAll(map[string]string{
		"ARCHIVE_URL":            strings.Replace(bucket.URL, url.QueryEscape(bucket.Endpoint), url.QueryEscape(w.s3.url), 1),
		"EMBEDDING_PROVIDER":     "openai",
		"EMBEDDING_MODEL":        "all-MiniLM-L6-v2",
		"EMBEDDING_BASE_URL":     w.embedder.url + "/v1",
		"DEFAULT_MODEL_PROVIDER": "openai",
		"DEFAULT_MODEL":          modeltest.Model,
		"OPENAI_BASE_URL":        w.model.url + "/v1",
		"OPENAI_API_KEY":         modeltest.APIKey,
		"FACT_EXTRACTION":        "off",
		"LANGFUSE_BASE_URL":      w.langfuse.url,
		"LANGFUSE_PUBLIC_KEY":    langfusetest.PublicKey,
		"LANGFUSE_SECRET_KEY":    langfusetest.SecretKey,
		"LOG_LEVEL":              "warn",
	}))
	w.api = newClient(t, w.System)
	return w
}

// searchThenAnswer replies with one of the load's sentences. Quoting the hits would make
// every reply new to the embedder, and the run a test of its speed.
func searchThenAnswer(written *ledger) modeltest.Responder {
	return func(request modeltest.Request) modeltest.Reply {
		if len(request.ToolResults()) == 0 {
			return modeltest.Call("memory_search", `{"query": "invoice"}`)
		}
		return modeltest.Say(written.newText(rand.New(rand.NewPCG(*seed, 0))))
	}
}

func newClient(t *testing.T, system *harness.System) *client.Client {
	t.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	return client.New(system.URL, system.NewTenant(t).Key, client.WithHTTPClient(&http.Client{Transport: transport, Timeout: harness.Patience}))
}

// embeddings serves the real default model as an OpenAI-compatible endpoint. It embeds each
// sentence once, without its marker, so that the suite's time goes to the stores and not the model.
func embeddings(t *testing.T) http.Handler {
	t.Helper()
	model, err := embedding.Open(t.Context(), embedding.Settings{
		RuntimeLibrary: testenv.ONNXRuntime(t), ModelDir: os.Getenv("MODEL_DIR"), HubURL: os.Getenv("HF_ENDPOINT"),
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, model.Close()) })

	var known sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		items := make([]string, len(request.Input))
		for i, text := range request.Input {
			text = markerPattern.ReplaceAllString(text, "code")
			if _, found := known.Load(text); !found {
				vector, err := model.EmbedQuery(r.Context(), text)
				if err != nil {
					http.Error(w, err.Error(), http.StatusInternalServerError)
					return
				}
				known.Store(text, strings.ReplaceAll(fmt.Sprint(vector), " ", ","))
			}
			vector, _ := known.Load(text)
			items[i] = fmt.Sprintf(`{"index":%d,"embedding":%s}`, i, vector)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
	})
}
