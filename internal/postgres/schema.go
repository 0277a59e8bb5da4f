package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// format is the version of the stored data that this release reads and writes.
const format = "2"

// Schema is a Postgres schema and the migrations that build it. It keeps its
// own migration table, so it can sit in a database that belongs to others.
type Schema struct {
	// Name is a plain lower-case identifier.
	Name string
	// Files are named like 0001_access.up.sql.
	Files fs.FS
	// Extension, if set, is one that the migrations use. It may be in any schema.
	Extension string
	// Unicode is set if the migrations need a UTF8 database and ICU.
	Unicode bool
	// CitusTables are the tables that Citus may manage, which it does only if they have no trigger.
	CitusTables []string
}

// RuntimeRole is the role that the product works as.
func (s Schema) RuntimeRole() string { return s.Name + "_runtime" }

// searchPathSQL is an expression for the search path, which ends with pg_temp so that it cannot shadow
// a table in a SECURITY DEFINER function.
func (s Schema) searchPathSQL() string {
	if s.Extension == "" {
		return fmt.Sprintf(`'%s, public, pg_temp'`, s.Name)
	}
	return fmt.Sprintf(`concat_ws(', ', '%s, public', (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = '%s'), 'pg_temp')`,
		s.Name, s.Extension)
}

// settingsSQL sets what our statements take for granted, for the transaction if local and else for
// the session. Under the role, even a superuser's login is subject to row-level security. JIT is off
// because compiling costs far more than any of our queries takes.
func (s Schema) settingsSQL(local bool) string {
	return fmt.Sprintf(`SELECT set_config('role', '%s', %[4]t), set_config('search_path', %[2]s, %[4]t), `+
		`set_config('threadkeep.format', '%[3]s', %[4]t), set_config('timezone', 'UTC', %[4]t), set_config('jit', 'off', %[4]t)`,
		s.RuntimeRole(), s.searchPathSQL(), format, local)
}

type migration struct {
	version uint
	file    string
}

// migrations lists the files, oldest first.
func (s Schema) migrations() ([]migration, error) {
	files, err := fs.Glob(s.Files, "*.up.sql")
	if err != nil {
		return nil, err
	}
	all := make([]migration, len(files))
	for i, file := range files {
		number, _, _ := strings.Cut(file, "_")
		version, err := strconv.ParseUint(number, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("migration %s: %w", file, err)
		}
		all[i] = migration{uint(version), file}
	}
	slices.SortFunc(all, func(a, b migration) int { return cmp.Compare(a.version, b.version) })
	return all, nil
}

// Version is the number of the newest migration.
func (s Schema) Version() (uint, error) {
	all, err := s.migrations()
	if len(all) == 0 {
		return 0, err
	}
	return all[len(all)-1].version, nil
}

// Migrate brings the schema up to date as the owner that migrateURL logs in as, and lets the login
// of runtimeURL take the runtime role. The two may be the same. It is one transaction, so a failure
// leaves the old release working, and it is safe to repeat and to run from several processes.
func (s Schema) Migrate(ctx context.Context, migrateURL, runtimeURL string) error {
	owner, err := parseURL(migrateURL, s)
	if err != nil {
		return err
	}
	runtime, err := parseURL(runtimeURL, s)
	if err != nil {
		return err
	}
	err = connected(ctx, owner.ConnConfig, func(conn *pgx.Conn) error {
		if err := s.checkUnicode(ctx, conn); err != nil {
			return err
		}
		if err := s.provide(ctx, conn, runtime.ConnConfig.User); err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return s.migrate(ctx, tx) })
	})
	if err != nil {
		return fmt.Errorf("migrate %s: %w", s.Name, err)
	}
	return nil
}

func (s Schema) migrate(ctx context.Context, tx pgx.Tx) error {
	const lockSQL = `SELECT pg_advisory_xact_lock(hashtext($1)), set_config('search_path', %s, true), set_config('timezone', 'UTC', true)`
	all, err := s.migrations()
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, fmt.Sprintf(lockSQL, s.searchPathSQL()), s.Name); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, fmt.Sprintf(prepareSQL, s.Name, s.RuntimeRole(), format)); err != nil {
		return err
	}
	var reached uint
	if err := tx.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM schema_migrations`).Scan(&reached); err != nil {
		return err
	}
	if reached > all[len(all)-1].version {
		return errors.New("the schema is from a newer release than this one")
	}
	if reached == 0 {
		// A new schema has nothing on Citus's workers yet, and Citus would refuse to repeat CREATE EXTENSION there.
		if _, err := tx.Exec(ctx, `SET LOCAL citus.enable_ddl_propagation = off`); err != nil {
			return err
		}
	}
	for _, next := range all {
		if next.version > reached {
			if err := s.apply(ctx, tx, next); err != nil {
				return err
			}
		}
	}
	_, err = tx.Exec(ctx, fmt.Sprintf(guardWritesSQL, s.Name, format, strings.Join(s.CitusTables, ",")))
	return err
}

func (s Schema) apply(ctx context.Context, tx pgx.Tx, m migration) error {
	sql, err := fs.ReadFile(s.Files, m.file)
	if err != nil {
		return err
	}
	parts := []string{string(sql)}
	if len(s.CitusTables) > 0 {
		// Citus passes an ALTER TABLE on to its workers together with all the text that came with it.
		parts = splitStatements(parts[0])
	}
	line := 1
	for _, part := range parts {
		_, err := tx.Exec(ctx, part)
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Position > 0 {
			text := []rune(part)
			line += strings.Count(string(text[:min(int(failure.Position), len(text))]), "\n")
			return fmt.Errorf("migration %d, line %d: %w", m.version, line, err)
		} else if err != nil {
			return fmt.Errorf("migration %d: %w", m.version, err)
		}
		line += strings.Count(part, "\n")
	}
	_, err = tx.Exec(ctx, fmt.Sprintf(`DELETE FROM schema_migrations; INSERT INTO schema_migrations VALUES (%d, false)`, m.version))
	return err
}

// semicolons matches a semicolon, or a comment, string or $$ body in which one would not end a statement.
var semicolons = regexp.MustCompile(`(?s);|--[^\n]*|'[^']*'|\$\$.*?\$\$`)

// splitStatements cuts one of our own migrations after each statement.
func splitStatements(sql string) (statements []string) {
	start := 0
	for _, match := range semicolons.FindAllStringIndex(sql, -1) {
		if sql[match[0]] == ';' {
			statements, start = append(statements, sql[start:match[1]]), match[1]
		}
	}
	return append(statements, sql[start:])
}

// prepareSQL makes what every migration takes for granted.
const prepareSQL = `
	GRANT USAGE ON SCHEMA %[1]s TO %[2]s;

	CREATE TABLE IF NOT EXISTS %[1]s.schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL);
	GRANT SELECT ON %[1]s.schema_migrations TO %[2]s;

	-- A replica of another format would drop the fields that it does not know, so it gets an outage.
	CREATE OR REPLACE FUNCTION %[1]s.refuse_format() RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $refuse$
	BEGIN
		-- Citus calls this whichever branch of a CASE it stands in.
		IF current_setting('threadkeep.format', true) = '%[3]s' THEN
			RETURN NULL;
		END IF;
		RAISE cannot_connect_now USING MESSAGE = 'this database is at format %[3]s: upgrade this replica';
	END $refuse$;

	-- After a transaction a setting is '', not NULL. An operator's own session names no format, and is not the runtime role.
	CREATE OR REPLACE FUNCTION %[1]s.current_tenant() RETURNS text
		LANGUAGE sql STABLE PARALLEL SAFE
		RETURN CASE
			WHEN current_setting('threadkeep.format', true) = '%[3]s' OR current_setting('role') <> '%[2]s'
			THEN NULLIF(current_setting('threadkeep.tenant', true), '')
			ELSE %[1]s.refuse_format()
		END`

// guardWritesSQL makes every table refuse writes from a replica of another format. The check in
// current_tenant misses SECURITY DEFINER functions, and tables that belong to no tenant. CitusTables,
// and their numbered shards, have that check alone.
const guardWritesSQL = `
	CREATE OR REPLACE FUNCTION %[1]s.refuse_write() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM %[1]s.current_tenant();
		RETURN NULL;
	END $$;

	DO $$
	DECLARE
		unguarded regclass;
	BEGIN
		FOR unguarded IN
			SELECT c.oid FROM pg_class c
			WHERE c.relnamespace = '%[1]s'::regnamespace AND c.relkind IN ('r', 'p') AND NOT c.relispartition
			  AND NOT c.relname ~ ANY (SELECT '^' || name || '(_[0-9]+)?$' FROM unnest('{%[3]s}'::text[]) AS name)
			  AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'require_format_%[2]s')
		LOOP
			EXECUTE format($trigger$
				CREATE TRIGGER require_format_%[2]s BEFORE INSERT OR UPDATE OR DELETE ON %%s FOR EACH STATEMENT
				WHEN (current_setting('threadkeep.format', true) IS DISTINCT FROM '%[2]s')
				EXECUTE FUNCTION %[1]s.refuse_write()$trigger$, unguarded);
		END LOOP;
	END $$`
