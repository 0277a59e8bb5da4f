package compat_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/test/harness"
)

// release is the commit whose data the build under test must open.
const release = "8d6821e"

// releaseBinary builds the release from the repository's history, unless bin/ has it already.
func releaseBinary(t *testing.T) string {
	t.Helper()
	root := harness.Root(t)
	path := filepath.Join(root, "bin", "threadkeep-"+release)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	source := t.TempDir()
	run := func(dir, program string, args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s\nBuilding the release needs its commit. In a shallow clone, run `git fetch --unshallow`.", cmd, output)
	}
	// The binary gets its name only when it is whole, so an interrupted build is not taken for one.
	partial := path + "." + filepath.Base(filepath.Dir(source))
	run(root, "git", "archive", "--output", filepath.Join(source, "source.tar"), release)
	run(source, "tar", "-xf", "source.tar")
	run(source, "go", "build", "-buildvcs=false", "-o", partial, "./cmd/threadkeep")
	require.NoError(t, os.Rename(partial, path))
	return path
}
