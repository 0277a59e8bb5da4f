// Package doctor runs the slices' health checks for an operator.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/health"
)

// Options describe a visit.
type Options struct {
	// Repair runs the repair of each failed check that has one.
	Repair bool
	// Timeout bounds each check. A repair takes as long as it needs.
	Timeout time.Duration
}

// Run prints each check's outcome as it becomes known, and returns an error if any stays failed.
func Run(ctx context.Context, out io.Writer, checks []health.Check, options Options) error {
	if options.Timeout <= 0 {
		return errors.New("--timeout must be positive")
	}
	checks = slices.SortedFunc(slices.Values(checks), func(a, b health.Check) int { return strings.Compare(a.Name, b.Name) })
	// All start at once, so that several dependencies that hang cost one timeout.
	outcomes := make([]chan error, len(checks))
	for i, check := range checks {
		outcomes[i] = make(chan error, 1)
		go func() { outcomes[i] <- examine(ctx, check, options.Timeout) }()
	}

	failed := 0
	for i, check := range checks {
		if !report(ctx, out, check, <-outcomes[i], options.Repair) {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(checks))
	}
	return nil
}

func examine(ctx context.Context, check health.Check, timeout time.Duration) error {
	err := health.Run(ctx, []health.Check{check}, timeout)[0].Err
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in time (see --timeout): %w", err)
	}
	return err
}

// report prints one outcome, after the repair if one is wanted, and returns whether all is well.
func report(ctx context.Context, out io.Writer, check health.Check, failure error, repair bool) bool {
	if failure == nil {
		fmt.Fprintf(out, "ok      %s\n", check.Name)
		return true
	}
	if repair && check.Repair != nil {
		err := check.Repair(ctx)
		if err == nil {
			fmt.Fprintf(out, "queued  %s: %s\n        The worker is mending it; run doctor again once pending is 0.\n", check.Name, indent(failure))
			return true
		}
		failure = errors.Join(failure, fmt.Errorf("the repair failed: %w", err))
	}
	fmt.Fprintf(out, "FAILED  %s: %s\n        %s\n", check.Name, indent(failure), check.Remedy)
	return false
}

func indent(err error) string { return strings.ReplaceAll(err.Error(), "\n", "\n        ") }
