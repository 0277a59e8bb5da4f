package orchestrator_test

import (
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// The tests' private Postgres is watched until the process ends.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/threadkeep/threadkeep/cmd/threadkeep/devstack.StartProcess.func1"))
}
