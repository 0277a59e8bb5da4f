// Package postgres runs statements on a Threadkeep schema as its runtime role, which owns nothing
// and so is always subject to row-level security.
//
// Every transaction sets its own role, search path and tenant. Nothing rests on what a connection
// did before, because a pooler may hand each transaction to another connection.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultPoolSize = 16
	connectTimeout  = 5 * time.Second
)

// NoTenant sees no tenant's rows. It is for the tables that have no tenant, and for the SECURITY
// DEFINER functions that work across tenants.
const NoTenant = ""

// DB is a pool of connections to one schema.
type DB struct {
	pool   *pgxpool.Pool
	schema Schema
	// enterSQL starts every transaction. Its argument is the tenant.
	enterSQL string
	// direct is set while the URL is known to lead straight to Postgres, with no pooler between.
	direct atomic.Bool
}

// Open returns a pool that connects on first use, so that a process can start while its database is down.
// The tracers hear of every statement.
func Open(url string, schema Schema, tracers ...pgx.QueryTracer) (*DB, error) {
	config, err := parseURL(url, schema)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	db := &DB{schema: schema, enterSQL: schema.settingsSQL(true) + `, set_config('threadkeep.tenant', $1, true)`}
	config.ConnConfig.Tracer = multitracer.New(append(tracers, &timeouts{server: config.ConnConfig.Config.Copy()})...)
	config.BeforeConnect, config.AfterConnect = db.chooseQueryMode, db.prepareSession
	if db.pool, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		return nil, fmt.Errorf("open %s: %w", schema.Name, err)
	}
	return db, nil
}

// Close waits for the connections in use, and closes them all.
func (db *DB) Close() { db.pool.Close() }

func parseURL(url string, schema Schema) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New("the URL for " + schema.Name + " is not a valid Postgres URL")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	return config, nil
}

// chooseQueryMode keeps prepared statements to direct connections, since a pooler may lose them.
// pgx needs the choice before it connects, so a trial connection finds out.
func (db *DB) chooseQueryMode(ctx context.Context, config *pgx.ConnConfig) error {
	if !db.direct.Load() {
		trial, err := pgconn.ConnectConfig(ctx, &config.Config)
		if err != nil {
			return err
		}
		defer trial.Close(ctx)
		if err := db.detectPooler(ctx, trial); err != nil {
			return err
		}
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	if db.direct.Load() {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheStatement
	}
	return nil
}

// detectPooler goes by the process id that a connection is told at login, which a pooler makes up.
func (db *DB) detectPooler(ctx context.Context, conn *pgconn.PgConn) error {
	result := conn.ExecParams(ctx, `SELECT pg_backend_pid()`, nil, nil, nil, nil).Read()
	if result.Err == nil {
		db.direct.Store(string(result.Rows[0][0]) == fmt.Sprint(conn.PID()))
	}
	return result.Err
}

func isDirect(conn *pgx.Conn) bool {
	_, marked := conn.PgConn().CustomData()[directKey]
	return marked
}

const directKey = "direct"

// prepareSession gives a direct connection our settings for good. pgx prepares a statement before
// the transaction that runs it, and the names in it must resolve then too.
func (db *DB) prepareSession(ctx context.Context, conn *pgx.Conn) error {
	if conn.Config().DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		return nil
	}
	if err := db.detectPooler(ctx, conn.PgConn()); err != nil {
		return err
	}
	if !db.direct.Load() {
		return errPoolerAppeared
	}
	if _, err := conn.Exec(ctx, db.schema.settingsSQL(false)); err != nil {
		return errNoRuntimeRole.Wrap(err)
	}
	conn.PgConn().CustomData()[directKey] = true
	return nil
}

// Listen calls heard with the payload of each notification on a channel, until ctx ends or the
// connection fails. Behind a pooler it returns [ErrNoNotifications].
func (db *DB) Listen(ctx context.Context, channel string, heard func(payload string)) error {
	pooled, err := db.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	if !isDirect(pooled.Conn()) {
		pooled.Release()
		return ErrNoNotifications
	}
	conn := pooled.Hijack()
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx, `LISTEN `+channel); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		heard(notification.Payload)
	}
}

// ErrNoNotifications means that a pooler stands before Postgres, so LISTEN would hear nothing.
var ErrNoNotifications = errors.New("notifications do not pass through a connection pooler")
