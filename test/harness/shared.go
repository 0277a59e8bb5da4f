package harness

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var shared struct {
	once   sync.Once
	system *System
	owner  *lasting
}

// Shared returns the one system that a package's tests share, with the built-in responder as its
// model. Each test makes a tenant of its own there, and stops nothing. TestMain must call Main.
func Shared(t testing.TB) *System {
	t.Helper()
	shared.once.Do(func() {
		shared.owner = &lasting{TB: t}
		shared.system = Start(shared.owner, With("BUILTIN_RESPONDER", "true"))
	})
	require.NotNil(t, shared.system, "the shared system failed to start in an earlier test")
	return shared.system
}

// Main runs a package's tests, stops the shared system, and exits.
func Main(m *testing.M) {
	code := m.Run()
	if shared.owner != nil && !shared.owner.finish(code != 0) {
		code = 1
	}
	os.Exit(code)
}

// lasting lends a test's identity to fixtures that outlive the test.
type lasting struct {
	testing.TB
	cleanups []func()
}

func (l *lasting) Context() context.Context { return context.Background() }
func (l *lasting) Cleanup(fn func())        { l.cleanups = append(l.cleanups, fn) }

// finish runs the cleanups, and reports whether all is still well.
func (l *lasting) finish(failed bool) bool {
	after := &afterTests{TB: l.TB, failed: failed}
	l.TB = after
	for _, cleanup := range slices.Backward(l.cleanups) {
		// FailNow ends the goroutine that calls it.
		var running sync.WaitGroup
		running.Go(cleanup)
		running.Wait()
	}
	return !after.failed
}

// afterTests reports on standard error, as a finished test no longer can.
type afterTests struct {
	testing.TB
	failed bool
}

func (a *afterTests) Failed() bool                    { return a.failed }
func (a *afterTests) FailNow()                        { a.failed = true; runtime.Goexit() }
func (a *afterTests) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (a *afterTests) Errorf(format string, args ...any) {
	a.failed = true
	a.Logf(format, args...)
}
