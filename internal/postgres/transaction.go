package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Batch is several statements that are sent together and run as one transaction.
type Batch struct {
	pgx.Batch

	db     *DB
	tenant string
	// begin is empty for a plain transaction, which a direct connection starts by itself.
	begin string
}

// Batch starts a batch that sees only the tenant's rows. Each statement has a fresh snapshot.
func (db *DB) Batch(tenant string) *Batch { return &Batch{db: db, tenant: tenant} }

// Block is Batch between BEGIN and COMMIT, without which Citus would not pass its settings on to a worker.
func (db *DB) Block(tenant string) *Batch { return &Batch{db: db, tenant: tenant, begin: `BEGIN`} }

// Snapshot starts a batch of reads that all see the tenant's rows as of one moment.
func (db *DB) Snapshot(tenant string) *Batch {
	return &Batch{db: db, tenant: tenant, begin: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`}
}

// Send runs the batch and the callbacks of its queries. An error from a callback does not roll the
// batch back; only one from Postgres does.
func (b *Batch) Send(ctx context.Context) error {
	conn, err := b.db.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	statements := b.Statements()
	if !isDirect(conn.Conn()) {
		// pgx asks Postgres about new statements before it runs any. Behind a pooler, their names
		// resolve only inside a transaction that has set the search path.
		if err := b.db.enter(ctx, conn.Conn(), b.begin, b.tenant); err != nil {
			return err
		}
		statements = append(slices.Clip(b.QueuedQueries), &pgx.QueuedQuery{SQL: `COMMIT`})
	}
	defer rollBack(ctx, conn.Conn())
	return conn.SendBatch(ctx, &pgx.Batch{QueuedQueries: statements}).Close()
}

// Statements returns all that Send sends on a direct connection, in its one round trip.
func (b *Batch) Statements() []*pgx.QueuedQuery {
	enter := &pgx.QueuedQuery{SQL: b.db.enterSQL, Arguments: []any{b.tenant}}
	if b.begin == "" {
		return slices.Concat([]*pgx.QueuedQuery{enter}, b.QueuedQueries)
	}
	return slices.Concat([]*pgx.QueuedQuery{{SQL: b.begin}, enter}, b.QueuedQueries, []*pgx.QueuedQuery{{SQL: `COMMIT`}})
}

// enter opens a transaction for a tenant.
func (db *DB) enter(ctx context.Context, conn *pgx.Conn, begin, tenant string) error {
	if begin == "" {
		begin = `BEGIN`
	}
	var opening pgx.Batch
	opening.Queue(begin)
	opening.Queue(db.enterSQL, tenant)
	err := conn.SendBatch(ctx, &opening).Close()
	if err != nil {
		rollBack(ctx, conn)
	}
	return orNoRuntimeRole(err)
}

// rollBack ends a transaction that an error has left open. If that fails, the pool drops the connection.
func rollBack(ctx context.Context, conn *pgx.Conn) {
	if conn.PgConn().TxStatus() != 'I' {
		_, _ = conn.Exec(ctx, `ROLLBACK`)
	}
}

// InTx runs work in a transaction that sees only the tenant's rows. Use it when Go must decide
// between statements; otherwise a [Batch] is faster.
func (db *DB) InTx(ctx context.Context, tenant string, work func(tx pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, db.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, db.enterSQL, tenant); err != nil {
			return orNoRuntimeRole(err)
		}
		return work(tx)
	})
}

// Collect runs one query for the tenant, and maps its rows.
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

// Exec runs one statement for [NoTenant].
func (db *DB) Exec(ctx context.Context, sql string, args ...any) (done pgconn.CommandTag, err error) {
	batch := db.Batch(NoTenant)
	batch.Queue(sql, args...).Exec(func(tag pgconn.CommandTag) error {
		done = tag
		return nil
	})
	err = batch.Send(ctx)
	return done, err
}

// QueryRow returns the first row of a query for [NoTenant]. The query runs when the row is scanned.
func (db *DB) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanFunc(func(targets ...any) error {
		// A callback that fails makes pgx prepare the statement again, so no row is reported afterwards.
		var missing error
		batch := db.Batch(NoTenant)
		batch.Queue(sql, args...).QueryRow(func(row pgx.Row) error {
			err := row.Scan(targets...)
			if errors.Is(err, pgx.ErrNoRows) {
				missing, err = err, nil
			}
			return err
		})
		if err := batch.Send(ctx); err != nil {
			return err
		}
		return missing
	})
}

type scanFunc func(targets ...any) error

func (f scanFunc) Scan(targets ...any) error { return f(targets...) }
