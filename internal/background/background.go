// Package background runs work for as long as the application does.
package background

import (
	"context"
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/wait"
)

// Go calls run when the application starts. Stopping cancels its context and
// waits for it to return.
func Go(lifecycle fx.Lifecycle, run func(ctx context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	lifecycle.Append(fx.StartStopHook(
		func() {
			go func() {
				defer close(done)
				run(ctx)
			}()
		},
		func(deadline context.Context) error {
			cancel()
			select {
			case <-done:
				return nil
			case <-deadline.Done():
				return deadline.Err()
			}
		},
	))
}

// Loop calls step at start, and again after each pause. A failure is logged and
// left to the next round. So that an outage does not flood the log, a failure
// that repeats the previous one is not logged again.
func Loop(lifecycle fx.Lifecycle, log *slog.Logger, name string, pause time.Duration, step func(ctx context.Context) error) {
	Go(lifecycle, func(ctx context.Context) {
		var lastFailure string
		for {
			switch err := step(ctx); {
			case err == nil:
				lastFailure = ""
			case ctx.Err() == nil && err.Error() != lastFailure:
				lastFailure = err.Error()
				log.WarnContext(ctx, "background job failed", "job", name, "error", err)
			}
			if wait.For(ctx, pause) != nil {
				return
			}
		}
	})
}
