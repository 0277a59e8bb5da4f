// Package wait pauses for as long as a context allows.
package wait

import (
	"context"
	"time"
)

// For returns after the pause, or with the context's cause if that ends first.
func For(ctx context.Context, pause time.Duration) error { return ForSignal(ctx, nil, pause) }

// ForSignal is [For] that also returns once the signal is closed or sent to.
func ForSignal(ctx context.Context, signal <-chan struct{}, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-signal:
		return nil
	case <-time.After(pause):
		return nil
	}
}
