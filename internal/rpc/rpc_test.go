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

func TestACallCarriesItsCallerInputAndDeadline(t *testing.T) {
	t.Parallel()
	type seen struct {
		Caller string
		Input  json.RawMessage
		Left   time.Duration
	}
	server := rpc.NewServer("internal", "")
	rpc.Handle(server, "echo", func(ctx context.Context, caller string, in json.RawMessage) (seen, error) {
		deadline, _ := ctx.Deadline()
		return seen{caller, in, time.Until(deadline)}, nil
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()

	const raw = `{"b":"<i>","a":12345678901234567890}`
	got, err := rpc.Call[seen](ctx, rpc.NewClient("chat", serve(t, server), "internal"), "echo", "acme", json.RawMessage(raw))
	require.NoError(t, err)
	require.Equal(t, []string{"acme", raw}, []string{got.Caller, string(got.Input)})
	require.InDelta(t, time.Hour, got.Left, float64(time.Minute))
}

func TestErrorsKeepTheirCodesAndLoseTheirCauses(t *testing.T) {
	t.Parallel()
	invalid := apperr.Field("limit", "is too high")
	server := rpc.NewServer("internal", "")
	rpc.HandleSystemCommand(server, "invalid", func(context.Context, rpc.None) error { return invalid.Wrap(errors.New("secret")) })
	rpc.HandleSystemCommand(server, "broken", func(context.Context, rpc.None) error { return errors.New("secret") })
	client := rpc.NewClient("chat", serve(t, server), "internal")

	require.Equal(t, invalid, rpc.SystemCommand(t.Context(), client, "invalid", rpc.None{}))
	require.Equal(t, apperr.ErrInternal, rpc.SystemCommand(t.Context(), client, "broken", rpc.None{}))
}

func TestTheWorkerTokenReachesOnlyTheWorkersCalls(t *testing.T) {
	t.Parallel()
	pass := func(context.Context, rpc.None) error { return nil }
	server, noTokens := rpc.NewServer("internal", "worker"), rpc.NewServer("", "")
	rpc.HandleSystemCommand(server, "any", pass)
	rpc.HandleSystemCommand(server.ForWorker(), "changes", pass)
	rpc.HandleSystemCommand(noTokens.ForWorker(), "changes", pass)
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
		err := rpc.SystemCommand(t.Context(), rpc.NewClient("chat", try.url, try.token), try.call, rpc.None{})
		require.Equal(t, try.admitted, err == nil, try)
		require.Equal(t, !try.admitted, apperr.IsKind(err, apperr.Unavailable), try)
	}
}

func TestACallFromAnotherBuildIsRefused(t *testing.T) {
	t.Parallel()
	server := rpc.NewServer("internal", "")
	rpc.HandleSystemCommand(server, "any", func(context.Context, rpc.None) error { return nil })
	// The first release names no version.
	for _, version := range []string{"v0.0.1", ""} {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Threadkeep-Version", version)
			server.ServeHTTP(w, r)
		}))
		t.Cleanup(other.Close)
		err := rpc.SystemCommand(t.Context(), rpc.NewClient("chat", other.URL, "internal"), "any", rpc.None{})
		require.True(t, apperr.IsKind(err, apperr.Unavailable), err)
		require.ErrorContains(t, err, "different versions")
	}
}

func TestAReplicaThatIsDownIsPassedOver(t *testing.T) {
	t.Parallel()
	server := rpc.NewServer("internal", "")
	rpc.HandleSystemCommand(server, "any", func(context.Context, rpc.None) error { return nil })
	alive, stopped := serve(t, server), httptest.NewServer(server)
	stopped.Close()

	client := rpc.NewClient("chat", stopped.URL+","+alive, "internal")
	for range 4 {
		require.NoError(t, rpc.SystemCommand(t.Context(), client, "any", rpc.None{}))
	}
}
