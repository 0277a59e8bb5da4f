package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/threadkeep/threadkeep/internal/wait"
)

const (
	// acquireTimeout turns an exhausted pool into a 503 instead of a growing queue.
	acquireTimeout = 5 * time.Second
	// While a statement is slow, the server is asked every probeInterval whether it is alive.
	probeInterval = time.Second
	probeTimeout  = 4 * time.Second
)

// timeouts bounds the wait for a connection, and ends the statements of a server that has stopped
// answering. A statement has no time limit of its own, since an erasure may rightly take minutes.
// pgx offers no option for either, only its tracing hooks.
type timeouts struct {
	server *pgconn.Config

	mu       sync.Mutex
	probedAt time.Time
	silent   bool
}

type cancelKey struct{}

func (*timeouts) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	ctx, cancel := context.WithTimeout(ctx, acquireTimeout)
	return context.WithValue(ctx, cancelKey{}, cancel)
}

func (t *timeouts) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return t.watch(ctx)
}

func (t *timeouts) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return t.watch(ctx)
}

func (*timeouts) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireEndData) {
	release(ctx)
}

func (*timeouts) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryEndData) {
	release(ctx)
}

func (*timeouts) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchEndData) {
	release(ctx)
}

func (*timeouts) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func release(ctx context.Context) {
	if cancel, ok := ctx.Value(cancelKey{}).(context.CancelFunc); ok {
		cancel()
	}
}

// watch returns a context that ends if the server falls silent before the context is released.
func (t *timeouts) watch(ctx context.Context) context.Context {
	watched, abort := context.WithCancel(ctx)
	timer := time.AfterFunc(probeInterval, func() {
		for !t.isSilent() {
			if wait.For(watched, probeInterval) != nil {
				return
			}
		}
		abort()
	})
	return context.WithValue(watched, cancelKey{}, context.CancelFunc(func() {
		timer.Stop()
		abort()
	}))
}

// isSilent tries a new connection. Any answer shows that the server is alive, a refusal too.
// Statements that are slow together share one try.
func (t *timeouts) isSilent() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.probedAt) < probeInterval {
		return t.silent
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	if conn, err := pgconn.ConnectConfig(ctx, t.server); err == nil {
		// A pooler accepts the login by itself, so only a statement reaches Postgres.
		_ = conn.Ping(ctx)
		_ = conn.Close(ctx)
	}
	t.probedAt, t.silent = time.Now(), ctx.Err() != nil
	return t.silent
}
