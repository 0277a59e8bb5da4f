package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const withoutLangfuse = "deploy/compose/without-langfuse.yml"

func TestEachRoleGetsValidSettingsAndOnlyItsOwn(t *testing.T) {
	t.Parallel()
	for _, p := range []project{load(t, nil), load(t, nil, withoutLangfuse)} {
		for _, role := range harness.Roles {
			name := string(role)
			require.Equal(t, []string{"serve", name}, p.Services[name].Command)
			succeed(t, p.command(t, name, "settings", name, "--check"))

			known := "\n" + succeed(t, p.command(t, name, "settings", name))
			for setting := range p.settings(t, name) {
				// The AWS library reads its own.
				assert.True(t, strings.Contains(known, "\n"+setting+"\t") || strings.HasPrefix(setting, "AWS_"), "%s does not read %s", name, setting)
				for _, prefix := range harness.Withheld[role] {
					assert.False(t, strings.HasPrefix(setting, prefix), "%s must not have %s", name, setting)
				}
			}
		}
		succeed(t, p.command(t, "cli", "settings", "all", "--check"))
	}
}

func TestServicesArePinnedWatchedAndOnLoopback(t *testing.T) {
	t.Parallel()
	p := load(t, nil)
	for name, service := range p.Services {
		if service.Image != "" {
			assert.Regexp(t, `:\d+\.\d+`, service.Image, name)
		}
		assert.Equal(t, service.Restart != "", service.Healthcheck.Test != nil, "%s: a server has a health check, and a job has none", name)
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				_, err := os.Stat(volume.Source)
				require.NoError(t, err, name)
			}
			assert.True(t, volume.Source != "secrets" || name == "secrets", "%s mounts every secret", name)
		}
	}
	assert.Equal(t, testenv.PostgresImage, p.Services["postgres"].Image)
	assert.Equal(t, testenv.ValkeyImage, p.Services["valkey"].Image)
	assert.Equal(t, testenv.SeaweedFSImage, p.Services["seaweedfs"].Image)
}

func TestSecretsAreGeneratedOnceAndShared(t *testing.T) {
	t.Parallel()
	p, other := load(t, nil), load(t, nil)
	first := p.settings(t, "cli")
	succeed(t, p.command(t, "secrets"))

	require.Equal(t, first, p.settings(t, "cli"))
	require.NotEqual(t, first["ADMIN_API_KEY"], other.settings(t, "cli")["ADMIN_API_KEY"])
	langfuse := p.settings(t, "langfuse")
	require.Equal(t, langfuse["LANGFUSE_INIT_PROJECT_SECRET_KEY"], p.settings(t, "orchestrator")["LANGFUSE_SECRET_KEY"])
	require.Equal(t, langfuse["CLICKHOUSE_PASSWORD"], p.settings(t, "clickhouse")["CLICKHOUSE_PASSWORD"])
	require.Regexp(t, `^[0-9a-f]{64}$`, langfuse["ENCRYPTION_KEY"])
}

func TestTheSmallVariantHasNoTraceOfLangfuse(t *testing.T) {
	t.Parallel()
	p := load(t, nil, withoutLangfuse)
	for name := range p.Services {
		require.NotRegexp(t, "langfuse|clickhouse", name)
	}
	for _, name := range []string{"chat", "orchestrator", "cli"} {
		for setting, value := range p.settings(t, name) {
			require.False(t, strings.HasPrefix(setting, "LANGFUSE_") && value != "", "%s has %s", name, setting)
		}
	}
}

func TestTheCitusVariantDistributesOverTwoWorkersAndGivesNoRoleTheSuperuser(t *testing.T) {
	t.Parallel()
	plain, p := load(t, nil), load(t, nil, withoutLangfuse, "deploy/compose/citus.yml")
	require.Equal(t, []string{"distribute", "citus-1:5432", "citus-2:5432"}, p.Services["distribute"].Command)
	require.Contains(t, string(read(t, "deploy/compose/citus.Dockerfile")), "FROM "+testenv.PostgresImage+"\n")
	for _, server := range []string{"postgres", "citus-1", "citus-2"} {
		require.Subset(t, p.Services[server].Command, append(plain.Services["postgres"].Command, "--shared_preload_libraries=citus", "--wal_level=logical"))
		require.Contains(t, p.settings(t, "distribute")["MEMORY_ADMIN_URL"], ":"+p.settings(t, server)["POSTGRES_PASSWORD"]+"@postgres:")
	}
	require.NotContains(t, plain.settings(t, "cli"), "MEMORY_ADMIN_URL")
	for _, role := range harness.Roles {
		require.NotContains(t, p.settings(t, string(role)), "MEMORY_ADMIN_URL")
	}
}

func TestTheExampleEnvFileListsExactlyWhatComposeReads(t *testing.T) {
	t.Parallel()
	names := func(pattern, path string) (names []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(read(t, path), -1) {
			names = append(names, string(match[1]))
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	require.Equal(t, names(`\$\{(\w+)`, "docker-compose.yml"), names(`(?m)^#(\w+)=`, ".env.example"))
}

func TestNginxAcceptsTheConfigurationAsComposeMountsIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(harness.Root(t), "deploy", "nginx"))))
	// Testing a configuration binds its port.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "listen.conf"), []byte("listen "+harness.FreeAddr(t)+";"), 0o600))
	succeed(t, exec.Command(testenv.Program(t, harness.Nginx), append(harness.NginxArguments(t, dir), "-t")...))
}

func TestARetentionThatIsNotInHoursIsRefused(t *testing.T) {
	t.Parallel()
	for _, retention := range []string{"30d", "720", "0h", "1h30m", "1 HOUR; DROP TABLE x; --h"} {
		script := exec.Command("sh", filepath.Join(harness.Root(t), "deploy", "compose", "retention.sh"))
		script.Env = []string{"TRACE_RETENTION=" + retention}
		output, err := script.CombinedOutput()
		require.Error(t, err, retention)
		require.Contains(t, string(output), "positive number of hours")
	}
}

func TestNothingWaitsForTheJobThatExpiresTraces(t *testing.T) {
	t.Parallel()
	for name, service := range load(t, nil).Services {
		require.NotContains(t, service.DependsOn, "clickhouse-retention", name)
	}
}
