package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// connected runs work on a connection of its own, with no role or setting of ours.
func connected(ctx context.Context, config *pgx.ConnConfig, work func(*pgx.Conn) error) error {
	// A prepared statement would stay behind in a pooler's connection.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, config)
	if HasState(err, insufficientPrivilege) {
		return askAdministrator(err, config.Database, []string{
			fmt.Sprintf(`GRANT CONNECT ON DATABASE %s TO %s`, pgx.Identifier{config.Database}.Sanitize(), pgx.Identifier{config.User}.Sanitize()),
		})
	} else if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	return work(conn)
}

const insufficientPrivilege = "42501"

func askAdministrator(cause error, database string, statements []string) error {
	return errors.Join(cause, fmt.Errorf("an administrator must run this in the database %s; then try again:\n  %s;",
		database, strings.Join(statements, ";\n  ")))
}

func (s Schema) checkUnicode(ctx context.Context, conn *pgx.Conn) error {
	if !s.Unicode {
		return nil
	}
	var (
		encoding string
		icu      bool
	)
	const sql = `SELECT getdatabaseencoding()::text, to_regcollation('"und-x-icu"') IS NOT NULL`
	switch err := conn.QueryRow(ctx, sql).Scan(&encoding, &icu); {
	case err != nil:
		return err
	case encoding != "UTF8":
		return fmt.Errorf("the database's encoding is %s, and UTF8 is needed: "+
			"make another with CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0, and restore any data into it", encoding)
	case !icu:
		return errors.New(`the database lacks ICU's collation "und-x-icu": use a Postgres that was built with ICU, ` +
			`and have a superuser run SELECT pg_import_system_collations('pg_catalog') in the database`)
	}
	return nil
}

// provide makes the roles, the schema and the extension that the migrations need, or says what an
// administrator must run. It tries each step instead of asking for the right to it, since a managed
// service has rights of its own that the catalogs do not show.
func (s Schema) provide(ctx context.Context, conn *pgx.Conn, runtimeLogin string) error {
	steps, err := s.missingSteps(ctx, conn, runtimeLogin)
	if err != nil || len(steps) == 0 {
		return err
	}
	var refusals []error
	for _, step := range steps {
		_, err := conn.Exec(ctx, step)
		refusals = append(refusals, err)
	}
	// A step also fails when another process has just done it, and a GRANT can be refused with no error.
	if steps, err = s.missingSteps(ctx, conn, runtimeLogin); err != nil || len(steps) == 0 {
		return err
	}
	return askAdministrator(errors.Join(refusals...), conn.Config().Database, steps)
}

// missingSteps returns the statements that have yet to be run, in order.
func (s Schema) missingSteps(ctx context.Context, conn *pgx.Conn, runtimeLogin string) ([]string, error) {
	const (
		// Supabase's pooler takes the user "login.project".
		loginSQL = `SELECT rolname::text FROM pg_roles WHERE rolname IN ($1::text, split_part($1, '.', 1)) ORDER BY rolname DESC LIMIT 1`
		stepsSQL = `
			SELECT step
			FROM (SELECT $1::text AS schema, $2::text AS runtime, $3::text AS login, $4::text AS extension) AS wanted
			LEFT JOIN pg_namespace own ON own.nspname = schema
			LEFT JOIN pg_roles taken ON taken.rolname = runtime
			LEFT JOIN pg_extension ON extname = extension,
			LATERAL (VALUES
				(taken.oid IS NULL, format('CREATE ROLE %I NOLOGIN', runtime)),
				(pg_has_role(login, taken.oid, CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END) IS NOT TRUE,
				 format('GRANT %I TO %I', runtime, login)),
				(NOT has_database_privilege(login, current_database(), 'CONNECT'),
				 format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), login)),
				(own.oid IS NULL, format('CREATE SCHEMA %I AUTHORIZATION %I', schema, current_user)),
				(NOT has_schema_privilege(own.oid, 'CREATE'), format('ALTER SCHEMA %I OWNER TO %I', schema, current_user)),
				(extension <> '' AND extname IS NULL, format('CREATE EXTENSION %s WITH SCHEMA public', quote_ident(extension))),
				(NOT has_schema_privilege(extnamespace, 'USAGE'),
				 format('GRANT USAGE ON SCHEMA %s TO %I', extnamespace::regnamespace, current_user)),
				(NOT coalesce(has_schema_privilege(taken.oid, extnamespace, 'USAGE'), has_schema_privilege('public', extnamespace, 'USAGE')),
				 format('GRANT USAGE ON SCHEMA %s TO %I', extnamespace::regnamespace, runtime))
			) AS steps (missing, step)
			WHERE missing`
	)
	var login string
	if err := conn.QueryRow(ctx, loginSQL, runtimeLogin).Scan(&login); err != nil {
		return nil, OrMissing(err, fmt.Errorf("the server has no login named %s", runtimeLogin))
	}
	rows, _ := conn.Query(ctx, stepsSQL, s.Name, s.RuntimeRole(), login, s.Extension)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
