package embedding_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
)

// mirror returns settings with an empty model folder and a hub that runs serve.
func mirror(t *testing.T, serve http.HandlerFunc) embedding.Settings {
	t.Helper()
	hub := httptest.NewServer(serve)
	t.Cleanup(hub.Close)
	return embedding.Settings{Model: embedding.MiniLM, ModelDir: t.TempDir(), HubURL: hub.URL + "/"}
}

func TestAModelIsDownloadedOnceAndAgainIfDamaged(t *testing.T) {
	t.Parallel()
	const prefix = "/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9"
	files := http.StripPrefix(prefix, http.FileServer(http.Dir(cachedModel(t))))
	var requests atomic.Int32
	settings := mirror(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		files.ServeHTTP(w, r)
	})

	require.NoError(t, embedding.Fetch(t.Context(), settings))
	require.NoError(t, embedding.Fetch(t.Context(), settings))
	require.EqualValues(t, 2, requests.Load())

	require.NoError(t, os.Truncate(filepath.Join(settings.ModelDir, embedding.MiniLM, "tokenizer.json"), 100))
	require.NoError(t, embedding.Fetch(t.Context(), settings))
	require.EqualValues(t, 3, requests.Load())
}

func TestAFailedDownloadNamesItsCauseAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for cause, serve := range map[string]http.HandlerFunc{
		"checksum": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(strings.Repeat("x", 1<<20))) },
		"404":      http.NotFound,
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "711661")
			_, _ = w.Write([]byte("{"))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			settings := mirror(t, serve)
			_, err := embedding.Open(t.Context(), settings)
			require.ErrorContains(t, err, cause)
			require.ErrorContains(t, err, "HF_ENDPOINT")
			left, err := os.ReadDir(filepath.Join(settings.ModelDir, embedding.MiniLM))
			require.NoError(t, err)
			require.Empty(t, left)
		})
	}
}
