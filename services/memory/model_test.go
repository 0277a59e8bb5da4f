package memory_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// The models of a modelServer. The second has twice the dimensions of the first.
const (
	fullModel = "minilm-384"
	wideModel = "minilm-768"
)

var sharedModel struct {
	once     sync.Once
	embedder embedding.Embedder
	err      error
}

// modelServer serves a real model as an OpenAI-compatible endpoint that a test can break.
type modelServer struct {
	url, key string
	embedder embedding.Embedder

	mu       sync.Mutex
	received []string
	fault    *fault
}

// fault hangs or refuses the requests that hold a word.
type fault struct {
	word   string
	refuse bool
	// struck is closed when the fault has met a request, and ended when it is over.
	struck, ended chan struct{}
	strike, end   func()
}

func newModelServer(t *testing.T) *modelServer {
	settings := embedding.Settings{Model: embedding.MiniLMInt8, RuntimeLibrary: testenv.ONNXRuntime(t), Threads: 2}
	sharedModel.once.Do(func() { sharedModel.embedder, sharedModel.err = embedding.Open(context.Background(), settings) })
	require.NoError(t, sharedModel.err)

	m := &modelServer{key: rand.Text(), embedder: sharedModel.embedder}
	server := httptest.NewServer(m)
	t.Cleanup(func() {
		// A test that fails may leave a request hanging.
		server.CloseClientConnections()
		server.Close()
	})
	m.url = server.URL + "/v1"
	return m
}

// hang and refuse break the requests that hold the word; the empty word breaks all.
func (m *modelServer) hang(word string) *fault   { return m.inject(word, false) }
func (m *modelServer) refuse(word string) *fault { return m.inject(word, true) }

func newFault(word string, refuse bool) *fault {
	f := &fault{word: word, refuse: refuse, struck: make(chan struct{}), ended: make(chan struct{})}
	f.strike, f.end = sync.OnceFunc(func() { close(f.struck) }), sync.OnceFunc(func() { close(f.ended) })
	return f
}

func (m *modelServer) inject(word string, refuse bool) *fault {
	f := newFault(word, refuse)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = f
	return f
}

func (f *fault) awaitStrike(t *testing.T) {
	t.Helper()
	select {
	case <-f.struck:
	case <-time.After(patience):
		require.FailNow(t, "no request met the fault")
	}
}

// admits holds a request for as long as the fault hangs it.
func (f *fault) admits(ctx context.Context, texts []string) bool {
	if f == nil || !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, f.word) }) {
		return true
	}
	f.strike()
	if !f.refuse {
		select {
		case <-f.ended:
		case <-ctx.Done():
		}
	}
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

// heard returns all the text that the server has been sent.
func (m *modelServer) heard() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.received, "\n")
}

func (m *modelServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}
	if r.Header.Get("Authorization") != "Bearer "+m.key || json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	m.mu.Lock()
	m.received = append(m.received, request.Input...)
	fault := m.fault
	m.mu.Unlock()
	if !fault.admits(r.Context(), request.Input) {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}

	vectors, err := m.embedder.EmbedDocuments(r.Context(), request.Input)
	if err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	type item struct {
		Index     int       `json:"index"`
		Embedding []float32 `json:"embedding"`
	}
	items := make([]item, len(vectors))
	for i, vector := range vectors {
		if request.Model == wideModel {
			vector = slices.Repeat(vector, 2)
		}
		items[i] = item{Index: i, Embedding: vector}
	}
	_ = json.NewEncoder(w).Encode(map[string][]item{"data": items})
}
