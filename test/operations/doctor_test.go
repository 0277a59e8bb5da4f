package operations_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/langfusetest"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// failedChecks runs doctor, and returns the names of the checks that failed.
func (s site) failedChecks(c require.TestingT, settings ...string) (names []string) {
	cmd := s.Command(s.t, "doctor")
	cmd.Env = append(cmd.Env, settings...)
	output, err := cmd.CombinedOutput()
	for line := range strings.Lines(string(output)) {
		if failure, failed := strings.CutPrefix(line, "FAILED  "); failed {
			name, _, _ := strings.Cut(failure, ":")
			names = append(names, strings.ToLower(name))
		}
	}
	require.Equal(c, len(names) > 0, err != nil, "the exit status must tell: %v\n%s", err, output)
	for _, secret := range []string{s.AdminKey, s.ChatDB.URL, modeltest.APIKey} {
		require.NotContains(c, string(output), secret)
	}
	return names
}

func TestDoctorFindsEachFaultAndRepairsTheIndex(t *testing.T) {
	t.Parallel()
	langfuse, model := langfusetest.New(t), modeltest.New(t, modeltest.SearchThenQuote("parcel"))
	s := newSite(t, harness.Split(), harness.WithAll(langfuse.Env()), harness.WithAll(model.Env("openai")))
	s.say("chat", "A parcel.")
	s.awaitMemory("A parcel.")
	// A worker that starts before the chat role may index before its first heartbeat arrives.
	require.EventuallyWithT(t, func(c *assert.CollectT) { require.Empty(c, s.failedChecks(c)) }, harness.Patience, time.Second)

	execute(t, s.MemoryDB.MigrateURL, `DELETE FROM threadkeep_memory.item`)
	require.Equal(t, []string{"index matches the chat store"}, s.failedChecks(t))
	require.Contains(t, s.Run(t, "doctor", "--repair"), "queued  index matches the chat store")
	s.awaitMemory("A parcel.")
	require.Empty(t, s.failedChecks(t))

	s.Stop(t, harness.Worker)
	langfuse.SetMode(langfusetest.Failing)
	execute(t, s.ChatDB.MigrateURL, `ALTER TABLE threadkeep_chat.chat DISABLE ROW LEVEL SECURITY`)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		failed := s.failedChecks(c, "REDIS_URL=redis://"+harness.FreeAddr(t), "OPENAI_API_KEY=wrong",
			"ARCHIVE_URL=s3://absent?region=us-east-1&use_path_style=true&endpoint=http://"+harness.FreeAddr(t),
			"AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret", "AWS_MAX_ATTEMPTS=1")
		for _, expected := range []string{"worker", "langfuse", "chat row-level security", "redis", "model", "archive"} {
			assert.Contains(c, strings.Join(failed, "\n"), expected)
		}
	}, harness.Patience, 2*time.Second)
}

func TestS3CredentialsMayBeInAnEnvFileAndTheSDKPrintsNothing(t *testing.T) {
	t.Parallel()
	s, bucket := newSite(t), testenv.S3(t)
	s.say("chat", "A parcel.")
	file := filepath.Join(t.TempDir(), "env")
	require.NoError(t, os.WriteFile(file, settings.Environment(bucket.Env).Format(), 0o600))

	cmd := s.Command(t, "--env-file", file, "archive", "--older-than", "1ms")
	cmd.Env = append(cmd.Env, "ARCHIVE_URL="+bucket.URL)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "archived 1 chats")
	require.NotContains(t, string(output), "SDK")
}
