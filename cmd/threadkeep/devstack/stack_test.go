package devstack_test

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func options(dir string, env map[string]string) devstack.Options {
	return devstack.Options{Dir: dir, Getenv: func(name string) string { return env[name] }}
}

func start(t *testing.T, dir string, env map[string]string) *devstack.Stack {
	t.Helper()
	stack, err := devstack.Start(t.Context(), options(dir, env))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, stack.Close()) })
	return stack
}

func execute(t *testing.T, address, sql string) error {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), address)
	if err != nil {
		return err
	}
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql)
	return err
}

func TestStackKeepsItsDataAndAddressesAcrossRestarts(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(testenv.Dir(t), "with space", "and 'quote'")
	first := start(t, dir, nil)
	require.NoError(t, execute(t, first.Settings["MEMORY_MIGRATE_URL"], `CREATE TABLE kept (v halfvec(3))`))
	require.FileExists(t, first.Settings["ONNXRUNTIME_LIBRARY"])

	_, err := devstack.Start(t.Context(), options(dir, nil))
	require.ErrorContains(t, err, "another Threadkeep is running in "+dir)

	require.NoError(t, first.Close())
	second := start(t, dir, nil)
	require.Equal(t, first.Settings, second.Settings)
	require.NoError(t, execute(t, second.Settings["MEMORY_MIGRATE_URL"], `SELECT FROM kept`))
}

func TestStackStartsNothingThatTheEnvironmentNames(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stack := start(t, dir, map[string]string{
		"CHAT_DATABASE_URL": "chat", "MEMORY_DATABASE_URL": "memory", "MEMORY_MIGRATE_URL": "owner",
		"REDIS_URL": "redis", "EMBEDDING_PROVIDER": "openai",
	})

	require.Equal(t, map[string]string{
		"CHAT_DATABASE_URL": "chat", "CHAT_MIGRATE_URL": "chat",
		"MEMORY_DATABASE_URL": "memory", "MEMORY_MIGRATE_URL": "owner", "REDIS_URL": "redis",
	}, stack.Settings)
	require.NoDirExists(t, filepath.Join(dir, "postgres"))
	require.NoDirExists(t, filepath.Join(dir, "valkey"))
}

func TestStackRefusesToMigrateOneDatabaseAndServeAnother(t *testing.T) {
	t.Parallel()
	_, err := devstack.Start(t.Context(), options(t.TempDir(), map[string]string{"CHAT_MIGRATE_URL": "owner"}))
	require.ErrorContains(t, err, "CHAT_MIGRATE_URL is set without CHAT_DATABASE_URL")
}

func TestPostgresRecoversFromACrashThoughItsProcessIDWasReused(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t)
	server, err := devstack.StartPostgres(t.Context(), devstack.ServerOptions{Dir: dir, Disposable: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Crash()) })
	require.NoError(t, execute(t, server.URL(), `CREATE TABLE kept ()`))

	require.NoError(t, server.Crash())
	require.Error(t, execute(t, server.URL(), `SELECT`))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "data", "postmaster.pid"), []byte(strconv.Itoa(os.Getpid())), 0o600))
	require.NoError(t, server.Start(t.Context()))
	require.NoError(t, execute(t, server.URL(), `SELECT FROM kept`))

	stranger, err := url.Parse(server.URL())
	require.NoError(t, err)
	stranger.User = url.UserPassword("postgres", "postgres")
	require.ErrorContains(t, execute(t, stranger.String(), `SELECT`), "password authentication failed")
}

func TestServerMovesWhenItsPortWasTaken(t *testing.T) {
	t.Parallel()
	serverOptions := devstack.ServerOptions{Dir: testenv.Dir(t)}
	first, err := devstack.StartValkey(t.Context(), serverOptions)
	require.NoError(t, err)
	require.NoError(t, first.Stop())
	squatter, err := net.Listen("tcp", first.Addr())
	require.NoError(t, err)
	defer squatter.Close()

	second, err := devstack.StartValkey(t.Context(), serverOptions)
	require.NoError(t, err)
	require.NotEqual(t, first.Addr(), second.Addr())
	require.NoError(t, second.Stop())
}
