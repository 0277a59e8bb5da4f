package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/harness"
)

func TestAPageCanReadTheErrorsThatNginxMakesItself(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Split(), harness.With("CORS_ORIGINS", "https://app.example.com"))
	ask := func(method, path, origin, body string, status int) http.Header {
		request, err := http.NewRequestWithContext(t.Context(), method, system.URL+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Origin", origin)
		request.Header.Set("Expect", "100-continue")
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, status, response.StatusCode)
		return response.Header
	}
	const allowed, app = "Access-Control-Allow-Origin", "https://app.example.com"
	require.Equal(t, []string{app}, ask(http.MethodGet, "/v1/chats", app, "", http.StatusUnauthorized)[allowed])
	require.Empty(t, ask(http.MethodGet, "/v1/chats", "https://other.example.com", "", http.StatusUnauthorized)[allowed])
	require.Equal(t, "*", ask(http.MethodGet, "/internal/x", app, "", http.StatusNotFound).Get(allowed))
	require.Equal(t, "*", ask(http.MethodPost, "/v1/chats", app, strings.Repeat(" ", 17<<20), http.StatusRequestEntityTooLarge).Get(allowed))

	system.Stop(t, harness.Memory)
	require.Contains(t, ask(http.MethodOptions, "/v1/memory/status", app, "", http.StatusNoContent).Get("Access-Control-Allow-Headers"), "Authorization")
	outage := ask(http.MethodGet, "/v1/memory/status", app, "", http.StatusServiceUnavailable)
	require.Equal(t, []string{"*", "1"}, []string{outage.Get(allowed), outage.Get("Retry-After")})
}
