package harness

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/pkg/client"
)

// Dev is one run of `threadkeep dev`.
type Dev struct {
	*devstack.Process
	// Env is what it wrote to the file env in its folder.
	Env map[string]string
	// Client has its tenant key.
	Client *client.Client

	log string
}

// StartDev runs `threadkeep dev` on a folder from testenv.Dir, away from the checkout, and returns
// once it is ready. The edits see the command before it starts. It is stopped after the test.
func StartDev(t testing.TB, dir string, edits ...func(*exec.Cmd)) *Dev {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "dev.log"))
	require.NoError(t, err)
	defer log.Close()
	addr := FreeAddr(t)
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), Binary(t), "dev", "--dir", dir, "--addr", addr)
	cmd.Dir, cmd.Stdout, cmd.Stderr = os.TempDir(), log, log
	cmd.Env = Environment(map[string]string{"ONNXRUNTIME_LIBRARY": os.Getenv("ONNXRUNTIME_LIBRARY")})
	for _, edit := range edits {
		edit(cmd)
	}

	d := &Dev{log: log.Name()}
	d.Process, err = devstack.StartProcess(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		assert.NoError(t, d.Stop(ctx, syscall.SIGTERM))
		reportLog(t, "dev", d.Output())
	})

	// The first run on a machine installs the servers and fetches the model.
	ctx, cancel := context.WithTimeout(t.Context(), 5*Patience)
	defer cancel()
	require.NoError(t, d.Await(ctx, func(context.Context) error {
		if d.Env, err = ReadEnv(filepath.Join(dir, "env")); err == nil && d.Env["THREADKEEP_URL"] != "http://"+addr {
			return errors.New("the file env is from an earlier run")
		}
		return err
	}))
	d.Client = client.New(d.Env["THREADKEEP_URL"], d.Env["THREADKEEP_API_KEY"])
	return d
}

// Output is all that the command has printed so far.
func (d *Dev) Output() string {
	log, _ := os.ReadFile(d.log) // made by StartDev
	return string(log)
}

// ReadEnv reads a file of NAME=value lines.
func ReadEnv(path string) (map[string]string, error) {
	content, err := os.ReadFile(path)
	env := map[string]string{}
	for line := range strings.SplitSeq(string(content), "\n") {
		if name, value, found := strings.Cut(line, "="); found && !strings.HasPrefix(line, "#") {
			env[name] = strings.Trim(value, "'")
		}
	}
	return env, err
}
