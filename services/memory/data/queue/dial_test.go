package queue_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/services/memory/data/queue"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// valkey starts a server with the configuration, and returns its port.
func valkey(t *testing.T, config string, args ...string) int {
	port, err := devstack.FreePort(t.Context())
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "valkey.conf")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, "bind 127.0.0.1\nport %d\n%s\n", port, config), 0o600))
	cmd := exec.Command(testenv.Program(t, devstack.ValkeyTool), append([]string{file}, args...)...)
	cmd.Dir, cmd.Env = filepath.Dir(file), []string{"LC_ALL=C"}
	server, err := devstack.StartProcess(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Kill()) })
	client, err := queue.Dial(fmt.Sprintf("redis://127.0.0.1:%d", port))
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, server.Await(t.Context(), func(ctx context.Context) error {
		if err := client.Ping(ctx).Err(); err != nil && !strings.HasPrefix(err.Error(), "NOAUTH") {
			return err
		}
		return nil
	}))
	return port
}

func TestEveryKindOfURLLogsInAsItsUser(t *testing.T) {
	t.Parallel()
	const ann = "user ann on >p@ss ~* &* +@all\n"
	socket := filepath.Join(testenv.Dir(t), "socket")
	master := valkey(t, ann+"requirepass main\nunixsocket "+socket)
	watch := fmt.Sprintf("sentinel monitor m 127.0.0.1 %d 1\nsentinel auth-pass m main\n", master)
	open, guarded := valkey(t, watch, "--sentinel"), valkey(t, watch+ann+"requirepass guard", "--sentinel")

	for address, session := range map[string]string{
		fmt.Sprintf("redis://ann:p%%40ss@127.0.0.1:%d/2", master):                                    "db=2 .* user=ann",
		"redis-socket://ann:p%40ss@" + socket + "?db=3":                                              "db=3 .* user=ann",
		fmt.Sprintf("redis-sentinel://:main@127.0.0.1:%d?master=m", open):                            "db=0 .* user=default",
		fmt.Sprintf("redis-sentinel://ann:p%%40ss@127.0.0.1:%d,localhost:%[1]d/4?master=m", guarded): "db=4 .* user=ann",
		fmt.Sprintf("redis-sentinel://:guard@127.0.0.1:%d?master=m&password=main", guarded):          "db=0 .* user=default",
	} {
		client, err := queue.Dial(address)
		require.NoError(t, err, address)
		require.NoError(t, queue.New(client).Enqueue(t.Context(), domain.Task{}), address)
		require.Regexp(t, session, client.Do(t.Context(), "CLIENT", "INFO").Val(), address)
		require.NoError(t, client.Close())
	}
}
