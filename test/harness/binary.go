package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

var root = sync.OnceValues(func() (string, error) {
	dir, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/threadkeep/threadkeep").Output()
	return strings.TrimSpace(string(dir)), err
})

// Root is the folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	require.NoError(t, err)
	return dir
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("THREADKEEP_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	// At a fixed path, the go command links it again only when the source has changed.
	path := filepath.Join(dir, "bin", "threadkeep-test")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", path, "./cmd/threadkeep")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build threadkeep: %w\n%s", err, output)
	}
	return path, nil
})

// Binary is the path of the program under test: THREADKEEP_BINARY, or else a fresh build.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	require.NoError(t, err)
	return path
}

// inherited are the prefixes of the variables that a process needs to find and fetch its files.
// No others pass, so that a developer's own keys and databases never reach a test.
var inherited = []string{
	"PATH=", "HOME=", "TMPDIR=", "XDG_CACHE_HOME=", "THREADKEEP_CACHE_DIR=", "MODEL_DIR=", "HF_ENDPOINT=",
	"SSL_CERT_", "HTTPS_PROXY=", "NO_PROXY=", "CONDA", "MAMBA", "GOCOVERDIR=",
}

// Environment is the whole environment of a process that has these settings.
func Environment(settings map[string]string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !slices.ContainsFunc(inherited, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(entry), prefix) })
	})
	// The AWS library would otherwise ask the cloud's metadata service for credentials, and the race
	// detector would pause for a second at each exit.
	env = append(env, "AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0")
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	return env
}

// Command prepares a threadkeep command that has the system's settings and THREADKEEP_URL.
func (s *System) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), s.Binary, args...)
	cmd.Env = append(Environment(s.Settings), "THREADKEEP_URL="+s.URL)
	return cmd
}

// Run runs a threadkeep command that must succeed, and returns its standard output, trimmed.
func (s *System) Run(t testing.TB, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := s.Command(t, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "threadkeep %s\n%s%s", strings.Join(args, " "), stdout, stderr.String())
	return strings.TrimSpace(string(stdout))
}
