package rpc_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/rpc"
)

func serve(t *testing.T, server *rpc.Server) string {
	t.Helper()
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	return listener.URL
}

// declare serves a call that ends in err, and returns the function that makes it.
func declare(server *rpc.Server, name string, err error) func(context.Context, *rpc.Client, rpc.None) error {
	var calls rpc.Calls[error]
	call := rpc.SystemCommand(&calls, name, func(err error, _ context.Context, _ rpc.None) error { return err })
	calls.Serve(server, err)
	return call
}

func TestACallCarriesItsCallerInputAndDeadline(t *testing.T) {
	t.Parallel()
	type seen struct {
		Caller string
		Input  json.RawMessage
		Left   time.Duration
	}
	server := rpc.NewServer("internal", "")
	var calls rpc.Calls[rpc.None]
	echo := rpc.Query(&calls, "echo", func(_ rpc.None, ctx context.Context, caller string, in json.RawMessage) (seen, error) {
		deadline, _ := ctx.Deadline()
		return seen{caller, in, time.Until(deadline)}, nil
	})
	calls.Serve(server, rpc.None{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()

	const raw = `{"b":"<i>","a":12345678901234567890}`
	got, err := echo(ctx, rpc.NewClient("chat", serve(t, server), "internal"), "acme", json.RawMessage(raw))
	require.NoError(t, err)
	require.Equal(t, []string{"acme", raw}, []string{got.Caller, string(got.Input)})
	require.InDelta(t, time.Hour, got.Left, float64(time.Minute))
}

func TestErrorsKeepTheirCodesAndLoseTheirCauses(t *testing.T) {
	t.Parallel()
	invalid := apperr.Field("limit", "is too high")
	server := rpc.NewServer("internal", "")
	callInvalid := declare(server, "invalid", invalid.Wrap(errors.New("secret")))
	callBroken := declare(server, "broken", errors.New("secret"))
	client := rpc.NewClient("chat", serve(t, server), "internal")

	require.Equal(t, invalid, callInvalid(t.Context(), client, rpc.None{}))
	require.Equal(t, apperr.ErrInternal, callBroken(t.Context(), client, rpc.None{}))
}

func TestTheWorkerTokenReachesOnlyTheWorkersCalls(t *testing.T) {
	t.Parallel()
	server, noTokens := rpc.NewServer("internal", "worker"), rpc.NewServer("", "")
	calls := map[string]func(context.Context, *rpc.Client, rpc.None) error{
		"any":     declare(server, "any", nil),
		"changes": declare(server.ForWorker(), "changes", nil),
		"unknown": declare(noTokens, "unknown", nil),
	}
	declare(noTokens.ForWorker(), "changes", nil)
	url := serve(t, server)

	for _, try := range []struct {
		url, token, call string
		admitted         bool
	}{
		{url, "internal", "any", true},
		{url, "internal", "changes", true},
		{url, "worker", "changes", true},
		{url, "worker", "any", false},
		{url, "", "changes", false},
		{url, "internal", "unknown", false},
		{serve(t, noTokens), "", "changes", false},
	} {
		err := calls[try.call](t.Context(), rpc.NewClient("chat", try.url, try.token), rpc.None{})
		require.Equal(t, try.admitted, err == nil, try)
		require.Equal(t, !try.admitted, apperr.IsKind(err, apperr.Unavailable), try)
	}
}

func TestACallFromAnotherBuildIsRefused(t *testing.T) {
	t.Parallel()
	server := rpc.NewServer("internal", "")
	call := declare(server, "any", nil)
	// The first release names no version.
	for _, version := range []string{"v0.0.1", ""} {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Threadkeep-Version", version)
			server.ServeHTTP(w, r)
		}))
		t.Cleanup(other.Close)
		err := call(t.Context(), rpc.NewClient("chat", other.URL, "internal"), rpc.None{})
		require.True(t, apperr.IsKind(err, apperr.Unavailable), err)
		require.ErrorContains(t, err, "different versions")
	}
}

func TestAReplicaThatIsDownIsPassedOver(t *testing.T) {
	t.Parallel()
	server := rpc.NewServer("internal", "")
	call := declare(server, "any", nil)
	alive, stopped := serve(t, server), httptest.NewServer(server)
	stopped.Close()

	client := rpc.NewClient("chat", stopped.URL+","+alive, "internal")
	for range 4 {
		require.NoError(t, call(t.Context(), client, rpc.None{}))
	}
}
