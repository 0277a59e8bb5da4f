package testenv

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
)

// pgBouncerConfig leaves every setting that affects a client at its default.
const pgBouncerConfig = `[databases]
* = host=%s port=%s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = %s
`

// PgBouncer starts a pooler in a mode, "transaction" or "session", and returns the URL that reaches
// the database of target through it.
func PgBouncer(t testing.TB, mode, target string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	require.NoError(t, err, "install PgBouncer")
	address, err := url.Parse(target)
	require.NoError(t, err)
	port, err := devstack.FreePort(t.Context())
	require.NoError(t, err)

	dir := Dir(t)
	password, _ := address.User.Password()
	for name, content := range map[string]string{
		"pgbouncer.ini": fmt.Sprintf(pgBouncerConfig, address.Hostname(), address.Port(), port, mode),
		"users.txt":     fmt.Sprintf("%q %q\n", address.User.Username(), password),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)) //nolint:gosec // It runs as another user.
	}
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), program, "pgbouncer.ini")
	cmd.Dir = dir
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--user", "nobody")
	}
	pooler, err := devstack.StartProcess(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, pooler.Kill()) })

	address.Host = devstack.Loopback(port)
	require.NoError(t, pooler.Await(t.Context(), func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, address.String())
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}))
	return address.String()
}
