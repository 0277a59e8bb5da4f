package harness

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
)

// Patience is how long to wait for something that must happen. It allows for a loaded machine.
const Patience = 2 * time.Minute

// Role is an argument of `threadkeep serve`.
type Role string

// The roles. Unless the system is split, each of them stands for the one process.
const (
	All          Role = "all"
	Chat         Role = "chat"
	Memory       Role = "memory"
	Worker       Role = "worker"
	Orchestrator Role = "orchestrator"
)

// Replica is one process of a role. It keeps its addresses and its log across restarts.
type Replica struct {
	Role Role
	// URL reaches this process directly.
	URL        string
	MetricsURL string

	system  *System
	log     string
	process *devstack.Process
}

func (s *System) addReplica(t testing.TB, role Role) *Replica {
	t.Helper()
	r := &Replica{
		Role: role, URL: "http://" + FreeAddr(t), MetricsURL: "http://" + FreeAddr(t), system: s,
		log: filepath.Join(s.dir, fmt.Sprintf("%s-%d.log", role, len(s.replicas))),
	}
	s.replicas = append(s.replicas, r)
	return r
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr(t testing.TB) string {
	t.Helper()
	port, err := devstack.FreePort(t.Context())
	require.NoError(t, err)
	return devstack.Loopback(port)
}

// Replicas lists the processes that play a role.
func (s *System) Replicas(role Role) []*Replica {
	return slices.DeleteFunc(slices.Clone(s.replicas), func(r *Replica) bool {
		return s.split && role != All && r.Role != role
	})
}

// Start starts a role's stopped replicas, and returns once they listen.
func (s *System) Start(t testing.TB, role Role) {
	t.Helper()
	for _, r := range s.Replicas(role) {
		r.launch(t)
	}
	for _, r := range s.Replicas(role) {
		r.await(t, "/healthz")
	}
}

// Stop shuts a role down with SIGTERM, and fails the test unless it exits cleanly.
func (s *System) Stop(t testing.TB, role Role) {
	t.Helper()
	for _, r := range s.Replicas(role) {
		r.Stop(t)
	}
}

// Kill ends a role as kill -9 does.
func (s *System) Kill(t testing.TB, role Role) {
	t.Helper()
	for _, r := range s.Replicas(role) {
		r.Kill(t)
	}
}

// AwaitReady returns once every running replica passes /readyz.
func (s *System) AwaitReady(t testing.TB) {
	t.Helper()
	for _, r := range s.replicas {
		if r.process != nil {
			r.await(t, "/readyz")
		}
	}
}

// Logs is all that the system's processes have written so far.
func (s *System) Logs() string {
	var logs strings.Builder
	for _, r := range s.replicas {
		logs.WriteString(r.Log())
	}
	return logs.String()
}

// Metrics is the Prometheus text of every running replica, one after another.
func (s *System) Metrics(t testing.TB) string {
	t.Helper()
	var metrics strings.Builder
	for _, r := range s.replicas {
		if r.process != nil {
			text, err := get(t.Context(), r.MetricsURL+"/metrics")
			require.NoError(t, err)
			metrics.WriteString(text)
		}
	}
	return metrics.String()
}

func (s *System) shutDown(t testing.TB) {
	t.Helper()
	for _, r := range s.replicas {
		if r.process != nil {
			select {
			case <-r.process.Exited():
				t.Errorf("%s ended by itself: %v", r.Role, r.process.Wait())
			default:
				if err := r.process.Kill(); err != nil {
					t.Errorf("kill %s: %v", r.Role, err)
				}
			}
		}
		reportLog(t, string(r.Role), r.Log())
	}
}

// reportLog fails the test if a process had a data race, and shows its log if the test has failed.
func reportLog(t testing.TB, name, log string) {
	t.Helper()
	if _, report, raced := strings.Cut(log, "WARNING: DATA RACE"); raced {
		t.Errorf("%s had a data race:%.8000s", name, report)
	}
	if t.Failed() {
		t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-4000):])
	}
}

// Start starts the replica if it is stopped, and returns once it is ready.
func (r *Replica) Start(t testing.TB) {
	t.Helper()
	r.launch(t)
	r.await(t, "/readyz")
}

// Stop sends SIGTERM, and fails the test unless the process exits cleanly.
func (r *Replica) Stop(t testing.TB) {
	t.Helper()
	require.NotNil(t, r.process, "%s is not running", r.Role)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	process := r.process
	r.process = nil
	require.NoError(t, process.Stop(ctx, syscall.SIGTERM))
	require.NoError(t, process.Wait(), "%s did not exit cleanly", r.Role)
}

// Kill ends the process as kill -9 does.
func (r *Replica) Kill(t testing.TB) {
	t.Helper()
	require.NotNil(t, r.process, "%s is not running", r.Role)
	require.NoError(t, r.process.Kill())
	r.process = nil
}

// Log is all that the replica has written so far.
func (r *Replica) Log() string {
	log, _ := os.ReadFile(r.log) // absent until the first start
	return string(log)
}

func (r *Replica) launch(t testing.TB) {
	t.Helper()
	if r.process != nil {
		return
	}
	settings := maps.Clone(r.system.Settings)
	maps.DeleteFunc(settings, func(name, _ string) bool {
		return slices.ContainsFunc(Withheld[r.Role], func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	settings["HTTP_ADDR"] = strings.TrimPrefix(r.URL, "http://")
	settings["METRICS_ADDR"] = strings.TrimPrefix(r.MetricsURL, "http://")

	log, err := os.OpenFile(r.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), r.system.Binary, "serve", string(r.Role))
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.system.dir, Environment(settings), log, log
	r.process, err = devstack.StartProcess(cmd, syscall.SIGKILL)
	require.NoError(t, err)
}

func (r *Replica) await(t testing.TB, path string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	err := r.process.Await(ctx, func(ctx context.Context) error {
		_, err := get(ctx, r.URL+path)
		return err
	})
	if err != nil {
		require.NoError(t, err, "%s did not pass %s; its log:\n%.4000s", r.Role, path, r.Log())
	}
}

func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
