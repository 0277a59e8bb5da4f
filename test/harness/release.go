package harness

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/testenv"
)

// Release is the last release, whose data this build must open and whose speed it must keep.
const Release = "8d6821e"

// WithRelease starts the release, on databases that it has migrated itself. It refuses those of this build.
func WithRelease(t testing.TB) Option {
	t.Helper()
	chat, memory := testenv.EmptyDatabase(t), testenv.EmptyDatabase(t)
	release := &System{Binary: ReleaseBinary(t), Settings: map[string]string{
		"CHAT_DATABASE_URL": chat.URL, "CHAT_MIGRATE_URL": chat.MigrateURL,
		"MEMORY_DATABASE_URL": memory.URL, "MEMORY_MIGRATE_URL": memory.MigrateURL,
	}}
	release.Run(t, "migrate")
	return func(c *config) {
		WithBinary(release.Binary)(c)
		WithAll(release.Settings)(c)
	}
}

// ReleaseBinary builds the release from the repository's history, unless bin/ has it already.
func ReleaseBinary(t testing.TB) string {
	t.Helper()
	root := Root(t)
	path := filepath.Join(root, "bin", "threadkeep-"+Release)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	source := testenv.Dir(t)
	run := func(dir, program string, args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s\nBuilding the release needs its commit. In a shallow clone, run `git fetch --unshallow`.", cmd, output)
	}
	// The binary gets its name only when it is whole, so an interrupted build is not taken for one.
	partial := path + "." + rand.Text()
	run(root, "git", "archive", "--output", filepath.Join(source, "source.tar"), Release)
	run(source, "tar", "-xf", "source.tar")
	run(source, "go", "build", "-buildvcs=false", "-o", partial, "./cmd/threadkeep")
	require.NoError(t, os.Rename(partial, path))
	return path
}
