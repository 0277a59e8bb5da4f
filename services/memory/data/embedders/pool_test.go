package embedders_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

var (
	small = domain.Model{Provider: "local", Name: "small"}
	large = domain.Model{Provider: "local", Name: "large"}
)

type closeable struct {
	embedding.Embedder
	closed bool
}

func (c *closeable) Close() error {
	c.closed = true
	return nil
}

func TestALoadOutlastsItsCallerAndAFailureIsRetriedAfterAPause(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var attempts atomic.Int32
		offline := errors.New("offline")
		pool := embedders.NewPool(func(context.Context, domain.Model) (embedding.Embedder, error) {
			time.Sleep(time.Minute)
			if attempts.Add(1) == 1 {
				return nil, offline
			}
			return &closeable{}, nil
		})
		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := pool.For(hurried, small)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		for range 2 {
			_, err = pool.For(t.Context(), small)
			require.ErrorIs(t, err, offline)
		}

		time.Sleep(time.Minute)
		for range 2 {
			_, err = pool.For(t.Context(), small)
			require.NoError(t, err)
		}
		require.EqualValues(t, 2, attempts.Load())
	})
}

func TestAModelIsFreedWhenNoGenerationUsesIt(t *testing.T) {
	t.Parallel()
	loaded := map[domain.Model]*closeable{small: {}, large: {}}
	pool := embedders.NewPool(func(_ context.Context, model domain.Model) (embedding.Embedder, error) { return loaded[model], nil })
	for model := range loaded {
		_, err := pool.For(t.Context(), model)
		require.NoError(t, err)
	}

	require.NoError(t, pool.Keep(domain.Generations{{Model: large, State: domain.Active}}))
	require.True(t, loaded[small].closed)
	require.False(t, loaded[large].closed)
	require.NoError(t, pool.Close())
	require.True(t, loaded[large].closed)
}

func TestAKeyGoesOnlyToItsOwnServer(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 1)
	serve := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			heard <- name + " got " + r.Header.Get("Authorization")
			_, _ = w.Write([]byte(`{"data": [{"embedding": [1]}]}`))
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	old, present := serve("old"), serve("present")
	settings := embedding.Settings{Provider: "openai", Model: "new", BaseURL: present, APIKey: "present-key"}
	open := embedders.Direct(settings, "old-key")

	for model, want := range map[domain.Model]string{
		{Provider: "openai", Name: "new", BaseURL: present}:     "present got Bearer present-key",
		{Provider: "openai", Name: "new", BaseURL: old}:         "present got Bearer present-key",
		{Provider: "openai", Name: "earlier", BaseURL: present}: "present got Bearer present-key",
		{Provider: "openai", Name: "earlier", BaseURL: old}:     "old got Bearer old-key",
	} {
		embedder, err := open(t.Context(), model)
		require.NoError(t, err)
		_, err = embedder.EmbedQuery(t.Context(), "hello")
		require.NoError(t, err)
		require.Equal(t, want, <-heard, "%+v", model)
	}

	settings.BaseURL = strings.Replace(present, "//", "//user:hunter2@", 1)
	require.Equal(t, present, embedders.ModelOf(settings).BaseURL, "the catalog stores no password")
}
