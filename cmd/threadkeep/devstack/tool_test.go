package devstack

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var widget = Tool{Name: "Widget 2 or later", File: "bin/widget", Packages: []string{"widget=2"}, Suitable: VersionAtLeast("--version", 2)}

// machineWith leaves nothing on PATH but these shell scripts.
func machineWith(t *testing.T, scripts map[string]string) (bin string) {
	t.Helper()
	bin = t.TempDir()
	for name, script := range scripts {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o700))
	}
	t.Setenv("PATH", bin)
	t.Setenv("MAMBA_EXE", "")
	t.Setenv("CONDA_EXE", "")
	t.Setenv("THREADKEEP_CACHE_DIR", t.TempDir())
	return bin
}

func TestSuitableInstalledProgramIsUsed(t *testing.T) {
	bin := machineWith(t, map[string]string{"widget": "echo widget v10.1"})
	path, err := widget.Find(t.Context(), io.Discard)
	require.NoError(t, err)
	require.Equal(t, filepath.Join(bin, "widget"), path)
}

func TestWithNoInstallerTheErrorSaysWhatToInstall(t *testing.T) {
	machineWith(t, map[string]string{"widget": "echo widget 1.9"})
	_, err := widget.Find(t.Context(), io.Discard)
	require.ErrorContains(t, err, "Widget 2 or later is not installed")
	require.ErrorContains(t, err, "micromamba, mamba or conda")
	require.ErrorContains(t, err, "version 1.9 is too old")
}

func TestInterruptedInstallationIsRedoneAndAFinishedOneIsKept(t *testing.T) {
	// The first run leaves the program behind and fails. Like conda, it refuses a folder that exists.
	machineWith(t, map[string]string{"conda": `
		mkdir "$4" "$4/bin" || exit 1
		echo "$@" > "$4/bin/widget"
		test -e "$0.ran" || { touch "$0.ran"; echo no space left; exit 1; }`})
	var progress strings.Builder

	_, err := widget.Find(t.Context(), &progress)
	require.ErrorContains(t, err, "no space left")
	for range 2 {
		path, err := widget.Find(t.Context(), &progress)
		require.NoError(t, err)
		arguments, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Contains(t, string(arguments), "--override-channels --channel conda-forge widget=2")
	}
	require.Equal(t, 2, strings.Count(progress.String(), "Installing widget=2"))
}

func TestONNXRuntimeIsJudgedByTheVersionInItsName(t *testing.T) {
	t.Parallel()
	for name, suitable := range map[string]bool{
		"libonnxruntime.so.1.24.2": true, "libonnxruntime.1.30.0.dylib": true,
		"libonnxruntime.so.1.9.0": false, "libonnxruntime.so.1": false,
	} {
		dir := t.TempDir()
		library := filepath.Join(dir, "libonnxruntime.so")
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("code"), 0o600))
		require.NoError(t, os.Symlink(name, library))
		require.Equal(t, suitable, suitableONNXRuntime(t.Context(), library) == nil, name)
	}
}

func TestFolderThatPostgresCannotEnterIsNamed(t *testing.T) {
	t.Parallel()
	closed, remove, err := TempDir()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, remove()) })
	inside := filepath.Join(closed, "a", "b")
	require.NoError(t, os.MkdirAll(inside, 0o700))
	require.NoError(t, os.Chmod(closed, 0o700))

	other := account{"postgres", &syscall.Credential{Uid: 54321, Gid: 54321}}
	err = other.reach(inside)
	require.ErrorContains(t, err, "cannot enter the folder ")
	require.NotContains(t, err.Error(), filepath.Join(closed, "a"), "the outermost closed folder is the one to name")
}
