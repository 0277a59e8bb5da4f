package harness_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/harness"
)

func TestNginxHidesInternalRoutesAndAnswersInTheShapeOfTheAPI(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Split())
	key := system.NewTenant(t).Key

	for _, path := range []string{"/internal/ping", "//internal/ping", "/v1/../internal/ping", "/%69nternal/ping"} {
		status, reply := system.Send(t, system.Settings["INTERNAL_TOKEN"], http.MethodPost, path, []byte(`{}`))
		require.Equal(t, http.StatusNotFound, status, path)
		require.Contains(t, string(reply), `"code":"ROUTE_NOT_FOUND"`)
	}

	status, reply := system.Send(t, key, http.MethodPost, "/v1/chats", bytes.Repeat([]byte(" "), 16<<20+1))
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
	require.Contains(t, string(reply), `"code":"BODY_TOO_LARGE"`)

	system.Kill(t, harness.Chat)
	response, err := http.Get(system.URL + "/v1/chats")
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	require.Equal(t, "application/problem+json", response.Header.Get("Content-Type"))
	require.NotEmpty(t, response.Header.Get("Retry-After"))
}
