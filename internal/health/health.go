// Package health describes the checks that /readyz and `threadkeep doctor` run.
package health

import (
	"context"
	"sync"
	"time"

	"go.uber.org/fx"
)

// Check tests one thing that the product depends on.
type Check struct {
	Name string
	// Remedy tells an operator how to mend a failure.
	Remedy string
	// Ready marks a check without which the role cannot serve. Only those run
	// for /readyz, so they must be cheap.
	Ready bool
	Run   func(ctx context.Context) error
	// Repair, if set, is what `doctor --repair` does about a failure.
	Repair func(ctx context.Context) error
}

// Result is the outcome of a check. Err is nil if it passed.
type Result struct {
	Check
	Err error
}

// Checks collects everything given to [Provide].
type Checks struct {
	fx.In

	All []Check `group:"health"`
}

// Provide registers a constructor that returns []Check.
func Provide(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.ResultTags(`group:"health,flatten"`)))
}

// Run runs the checks at once and returns their results in the same order.
func Run(ctx context.Context, checks []Check, timeout time.Duration) []Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	results := make([]Result, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { results[i] = Result{Check: check, Err: check.Run(ctx)} })
	}
	running.Wait()
	return results
}
