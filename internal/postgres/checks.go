package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/health"
)

var (
	errNoRuntimeRole  = apperr.ErrUnavailable.Saying("The database is not set up. Run `threadkeep migrate`.")
	errPoolerAppeared = apperr.ErrUnavailable.Saying("The database's address now leads to a connection pooler. Try again.")
)

// orNoRuntimeRole explains why Postgres refused to set the role: it is missing, or not granted to the login.
func orNoRuntimeRole(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && (refusal.Code == "22023" || refusal.Code == insufficientPrivilege) {
		return errNoRuntimeRole.Wrap(err)
	}
	return err
}

// Checks returns the health checks for this database. The label is "chat" or
// "memory", as in the names of its settings.
func (db *DB) Checks(label string) []health.Check {
	setting := strings.ToUpper(label) + "_DATABASE_URL"
	checks := []health.Check{
		{
			Name:   label + " database",
			Remedy: "Check that Postgres is up at " + setting + ", then run `threadkeep migrate`.",
			Ready:  true,
			Run:    db.CheckVersion,
		},
		{
			Name: label + " row-level security",
			Remedy: "Run ALTER TABLE ... ENABLE ROW LEVEL SECURITY on the tables named, and make sure that the role " +
				db.schema.RuntimeRole() + " owns no table and has neither SUPERUSER nor BYPASSRLS.",
			Run: db.CheckRowSecurity,
		},
	}
	if db.schema.Unicode {
		checks = append(checks, health.Check{
			Name:   label + " encoding",
			Remedy: "Mend that, point " + setting + " at the result, and run `threadkeep migrate`.",
			Run:    db.CheckUnicode,
		})
	}
	return checks
}

// CheckUnicode fails if the database cannot hold or compare text as the schema must. It takes no
// role, since a database that `migrate` has refused has none.
func (db *DB) CheckUnicode(ctx context.Context) error {
	return connected(ctx, db.pool.Config().ConnConfig, func(conn *pgx.Conn) error { return db.schema.checkUnicode(ctx, conn) })
}

// CheckVersion fails if the database is down or lacks a migration of this
// release. A newer schema passes, unless it has stopped serving this format.
func (db *DB) CheckVersion(ctx context.Context) error {
	needed, err := db.schema.Version()
	if err != nil {
		return err
	}
	var found uint
	if err := db.QueryRow(ctx, `SELECT coalesce(max(version), 0), current_tenant() FROM schema_migrations`).Scan(&found, nil); err != nil {
		return err
	}
	if found < needed {
		return fmt.Errorf("the schema is at version %d, and this release needs %d", found, needed)
	}
	return nil
}

// CheckRowSecurity fails if the runtime role can reach a table of tenants' rows
// without passing a policy. That includes a grant on a partition.
func (db *DB) CheckRowSecurity(ctx context.Context) error {
	const sql = `
		SELECT c.relname::text
		FROM pg_class c
		JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'tenant'
		WHERE c.relnamespace = $1::text::regnamespace
		  AND c.relkind IN ('r', 'p')
		  AND has_table_privilege(c.oid, 'SELECT, INSERT, UPDATE, DELETE')
		  AND NOT row_security_active(c.oid)
		ORDER BY 1`
	exposed, err := Collect(ctx, db, NoTenant, pgx.RowTo[string], sql, db.schema.Name)
	if err != nil {
		return err
	}
	if len(exposed) > 0 {
		return fmt.Errorf("not in force on %s", strings.Join(exposed, ", "))
	}
	return nil
}
