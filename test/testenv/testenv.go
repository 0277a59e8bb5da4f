// Package testenv gives each test databases and queues of its own, on real servers.
//
// A server comes from the environment if it is named there (TEST_POSTGRES_URL, TEST_REDIS_URL,
// TEST_S3_URL), else from testcontainers if a Docker engine answers, else from devstack. It is shared
// by the tests of one process and ends with that process. No test is skipped for lack of a server.
package testenv

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
)

var onnxRuntime = sync.OnceValues(func() (string, error) {
	if library := os.Getenv("ONNXRUNTIME_LIBRARY"); library != "" {
		return library, nil
	}
	return devstack.ONNXRuntimeTool.Find(context.Background(), os.Stderr)
})

// ONNXRuntime returns the path of the ONNX Runtime library.
func ONNXRuntime(t testing.TB) string {
	t.Helper()
	library, err := onnxRuntime()
	require.NoError(t, err)
	return library
}

// Program returns the path of a tool, installing it if need be.
func Program(t testing.TB, tool devstack.Tool) string {
	t.Helper()
	path, err := tool.Find(t.Context(), os.Stderr)
	require.NoError(t, err)
	return path
}

// Dir is t.TempDir for servers: under root, Postgres's user can pass through it.
func Dir(t testing.TB) string {
	t.Helper()
	dir, remove, err := devstack.TempDir()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, remove()) })
	return dir
}

// PrivatePostgres starts a server for this test alone, which may stop or crash it.
func PrivatePostgres(t testing.TB) *devstack.Postgres {
	t.Helper()
	server, err := devstack.StartPostgres(t.Context(), disposable(Dir(t)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Crash()) })
	return server
}

// Standby starts a streaming replica of a private server.
func Standby(t testing.TB, primary *devstack.Postgres) *devstack.Postgres {
	t.Helper()
	server, err := primary.StartStandby(t.Context(), disposable(Dir(t)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Crash()) })
	return server
}

// PrivateValkey starts a server for this test alone, which may stop or crash it.
func PrivateValkey(t testing.TB) *devstack.Valkey {
	t.Helper()
	server, err := devstack.StartValkey(t.Context(), disposable(Dir(t)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Crash()) })
	return server
}

func disposable(dir string) devstack.ServerOptions {
	return devstack.ServerOptions{Dir: dir, Disposable: true, Progress: os.Stderr}
}

// sharedServer returns the URL of this process's server of one kind.
func sharedServer[S interface{ URL() string }](
	variable string,
	inDocker func(context.Context) (string, error),
	private func(context.Context, devstack.ServerOptions) (S, error),
) (string, error) {
	ctx := context.Background()
	if url := os.Getenv(variable); url != "" {
		return url, nil
	}
	if dockerAnswers() {
		return inDocker(ctx)
	}
	dir, _, err := devstack.TempDir()
	if err != nil {
		return "", err
	}
	server, err := private(ctx, disposable(dir))
	if err != nil {
		return "", err
	}
	return server.URL(), nil
}
