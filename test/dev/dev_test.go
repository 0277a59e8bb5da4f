// Package dev_test runs `threadkeep dev` as a user does.
package dev_test

import (
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const agent = "support"

func remember(t *testing.T, c *client.Client, text string) {
	t.Helper()
	chat, err := c.CreateChat(t.Context(), client.NewChat{AgentID: agent})
	require.NoError(t, err)
	_, err = c.Append(t.Context(), chat.ID, client.UserMessage(text))
	require.NoError(t, err)
}

func recall(t *testing.T, c *client.Client, query string) (texts []string) {
	t.Helper()
	result, err := c.Search(t.Context(), client.SearchRequest{AgentID: agent, Query: query, WaitMs: 30000})
	require.NoError(t, err)
	for _, hit := range result.Hits {
		texts = append(texts, hit.Text)
	}
	return texts
}

func requireServersGone(t *testing.T, dev *harness.Dev) {
	t.Helper()
	for _, setting := range []string{"CHAT_DATABASE_URL", "REDIS_URL"} {
		server, err := url.Parse(dev.Env[setting])
		require.NoError(t, err)
		require.Equal(t, "127.0.0.1", server.Hostname())
		require.Eventually(t, func() bool {
			conn, err := net.Dial("tcp", server.Host)
			return err != nil || conn.Close() != nil
		}, harness.Patience, 50*time.Millisecond, "the server of %s outlived dev", setting)
	}
}

func TestDevKeepsDataAndKeysThroughAKillAndLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t)
	first := harness.StartDev(t, dir)
	remember(t, first.Client, "The spare key is under the blue flowerpot.")
	require.Contains(t, first.Output(), "curl")
	require.Regexp(t, `^([A-Z][^\n\r{]*\.\n){1,8}\nThreadkeep is running`, first.Output(), "only plain lines come before the welcome")
	env, err := os.Stat(filepath.Join(dir, "env"))
	require.NoError(t, err)
	require.EqualValues(t, 0o600, env.Mode().Perm())

	require.NoError(t, first.Kill())
	second := harness.StartDev(t, dir)
	withOldKey := second.Client.WithKey(first.Env["THREADKEEP_API_KEY"])
	require.Equal(t, []string{"The spare key is under the blue flowerpot."}, recall(t, withOldKey, "spare key"))

	require.NoError(t, second.Kill())
	requireServersGone(t, second)
}

func TestABackupIsRestoredWithTheServersAlone(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t)
	steps := func(script string) {
		shell := exec.CommandContext(t.Context(), "sh", "-ec", `set -a; . ./env; set +a; PATH=$POSTGRES_BIN:$PATH; `+script, harness.Binary(t))
		shell.Dir, shell.Env = dir, harness.Environment(nil)
		output, err := shell.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	dev := harness.StartDev(t, dir)
	remember(t, dev.Client, "The parcel came on Monday.")
	steps(`pg_dump --format=custom --schema=threadkeep_chat --file=chat.dump "$CHAT_MIGRATE_URL"`)
	remember(t, dev.Client, "A parcel after the backup.")
	require.Len(t, recall(t, dev.Client, "parcel"), 2)
	require.NoError(t, dev.Stop(t.Context(), syscall.SIGINT))

	servers := harness.StartDev(t, dir, func(cmd *exec.Cmd) { cmd.Args = append(cmd.Args, "--servers-only") })
	steps(`"$0" migrate
		psql "$CHAT_MIGRATE_URL" -c 'DROP SCHEMA threadkeep_chat CASCADE'
		pg_restore --no-owner --single-transaction --dbname="$CHAT_MIGRATE_URL" chat.dump
		"$0" migrate`)
	require.NoError(t, servers.Stop(t.Context(), syscall.SIGINT))
	require.NoError(t, servers.Wait())

	restored := harness.StartDev(t, dir).Client.WithKey(dev.Env["THREADKEEP_API_KEY"])
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		found, err := restored.Search(t.Context(), client.SearchRequest{AgentID: agent, Query: "parcel"})
		require.NoError(c, err)
		require.Len(c, found.Hits, 1)
		require.Equal(c, "The parcel came on Monday.", found.Hits[0].Text)
	}, harness.Patience, 100*time.Millisecond)
}

func TestTwoDevsRunSideBySideButNotInOneFolder(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t)
	left, right := harness.StartDev(t, dir), harness.StartDev(t, testenv.Dir(t))
	remember(t, left.Client, "Left likes oolong.")
	remember(t, right.Client, "Right likes oolong.")

	intruder := exec.CommandContext(t.Context(), harness.Binary(t), "dev", "--dir", dir, "--addr", harness.FreeAddr(t))
	intruder.Env = harness.Environment(nil)
	output, err := intruder.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "another Threadkeep is running in "+dir)
	require.FileExists(t, filepath.Join(dir, "env"))

	require.Equal(t, []string{"Left likes oolong."}, recall(t, left.Client, "oolong"))
	require.Equal(t, []string{"Right likes oolong."}, recall(t, right.Client, "oolong"))

	require.NoError(t, left.Stop(t.Context(), syscall.SIGINT))
	require.NoError(t, left.Wait())
	requireServersGone(t, left)
}

func TestDevStopsAndSaysWhyWhenOneOfItsServersDies(t *testing.T) {
	t.Parallel()
	dev := harness.StartDev(t, testenv.Dir(t))
	options, err := redis.ParseURL(dev.Env["REDIS_URL"])
	require.NoError(t, err)
	valkey := redis.NewClient(options)
	defer valkey.Close()
	_ = valkey.ShutdownNoSave(t.Context()) // The server goes without a reply.

	require.Error(t, dev.Wait())
	require.Contains(t, dev.Output(), "Valkey has stopped")
	requireServersGone(t, dev)
}
