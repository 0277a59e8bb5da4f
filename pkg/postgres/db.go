// Package postgres connects to a Threadkeep schema as its runtime role, which
// owns nothing and so is always subject to row-level security.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultPoolSize = 16
	connectTimeout  = 5 * time.Second
	// acquireTimeout turns an exhausted pool into a 503 instead of a growing queue.
	acquireTimeout = 5 * time.Second
)

// SetTenantSQL names the tenant until the end of the transaction.
const SetTenantSQL = `SELECT set_config('threadkeep.tenant', $1, true)`

// DB is a pool of runtime connections. A query made directly on it has no
// tenant and sees no rows; that is for the SECURITY DEFINER functions.
type DB struct {
	*pgxpool.Pool

	schema Schema
}

// Open returns a pool that connects on first use, so that a process can start
// while its database is down. Each setup function runs on every new connection.
func Open(url string, schema Schema, setup ...func(context.Context, *pgx.Conn) error) (*DB, error) {
	config, err := parseURL(url, schema)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	// Compiling costs far more than any of our queries takes.
	config.ConnConfig.RuntimeParams["jit"] = "off"
	config.ConnConfig.Tracer = acquireLimit{}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		// Even a superuser's login is under row-level security from here on.
		if _, err := conn.Exec(ctx, "SET ROLE "+schema.RuntimeRole()); err != nil {
			return errNoRuntimeRole.Wrap(err)
		}
		for _, step := range setup {
			if err := step(ctx, conn); err != nil {
				return err
			}
		}
		return nil
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", schema.Name, err)
	}
	return &DB{Pool: pool, schema: schema}, nil
}

func parseURL(url string, schema Schema) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New("the URL for " + schema.Name + " is not a valid Postgres URL")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	// pg_temp comes last so that it cannot shadow a table in a SECURITY DEFINER function.
	config.ConnConfig.RuntimeParams["search_path"] = schema.Name + ", public, pg_temp"
	config.ConnConfig.RuntimeParams["timezone"] = "UTC"
	return config, nil
}

// Batch is several statements sent in one round trip and run as one
// transaction, each on a fresh snapshot.
type Batch struct {
	pgx.Batch

	pool *pgxpool.Pool
}

// Batch starts a batch that sees only the tenant's rows.
func (db *DB) Batch(tenant string) *Batch {
	batch := &Batch{pool: db.Pool}
	batch.Queue(SetTenantSQL, tenant)
	return batch
}

// Send runs the batch and the callbacks of its queries. An error from a
// callback does not roll the batch back; only one from Postgres does.
func (b *Batch) Send(ctx context.Context) error {
	return b.pool.SendBatch(ctx, &b.Batch).Close()
}

// InTx runs work in a transaction that sees only the tenant's rows. Use it when
// Go must decide between statements; otherwise a [Batch] is faster.
func (db *DB) InTx(ctx context.Context, tenant string, work func(tx pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, db.Pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, SetTenantSQL, tenant); err != nil {
			return err
		}
		return work(tx)
	})
}

// Collect runs one query for the tenant, in one round trip, and maps its rows.
func Collect[T any](ctx context.Context, db *DB, tenant string, mapRow pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	var collected []T
	batch := db.Batch(tenant)
	batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		collected, err = pgx.CollectRows(rows, mapRow)
		return err
	})
	if err := batch.Send(ctx); err != nil {
		return nil, err
	}
	return collected, nil
}

// acquireLimit bounds the wait for a connection, but not the query that follows.
// pgxpool offers no option for that, only this hook.
type acquireLimit struct{}

type cancelKey struct{}

func (acquireLimit) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	ctx, cancel := context.WithTimeout(ctx, acquireTimeout)
	return context.WithValue(ctx, cancelKey{}, cancel)
}

func (acquireLimit) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireEndData) {
	if cancel, ok := ctx.Value(cancelKey{}).(context.CancelFunc); ok {
		cancel()
	}
}

func (acquireLimit) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (acquireLimit) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
