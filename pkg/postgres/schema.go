package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Schema is a Postgres schema and the migrations that build it. It keeps its
// own migration table, so it can sit in a database that belongs to others.
type Schema struct {
	// Name is a plain lower-case identifier.
	Name  string
	Files fs.FS
}

// RuntimeRole is the role that the product works as.
func (s Schema) RuntimeRole() string { return s.Name + "_runtime" }

// Version is the number of the newest migration.
func (s Schema) Version() (uint, error) {
	files, err := fs.ReadDir(s.Files, ".")
	if err != nil {
		return 0, err
	}
	var newest uint
	for _, file := range files {
		if migration, err := source.Parse(file.Name()); err == nil {
			newest = max(newest, migration.Version)
		}
	}
	return newest, nil
}

// Migrate brings the schema up to date as the owner that migrateURL logs in as,
// and lets the login of runtimeURL take the runtime role. The two may be the
// same. It is safe to repeat and to run from several processes.
func (s Schema) Migrate(ctx context.Context, migrateURL, runtimeURL string) error {
	owner, err := parseURL(migrateURL, s)
	if err != nil {
		return err
	}
	runtime, err := parseURL(runtimeURL, s)
	if err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, owner.ConnConfig)
	if err != nil {
		return fmt.Errorf("migrate %s: %w", s.Name, err)
	}
	// Closing also releases the lock that prepare takes.
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }()

	if err := s.prepare(ctx, conn, runtime.ConnConfig.User); err != nil {
		return fmt.Errorf("prepare %s: %w", s.Name, err)
	}
	if err := s.applyFiles(owner.ConnConfig); err != nil {
		return fmt.Errorf("migrate %s: %w", s.Name, err)
	}
	_, err = conn.Exec(ctx, "GRANT SELECT ON schema_migrations TO "+s.RuntimeRole())
	return err
}

// prepareSQL makes what every migration takes for granted. Each step is skipped
// if an administrator has done it, so the owner needs no right to create roles.
const prepareSQL = `
	DO $$
	DECLARE
		schema_name text := '%[1]s';
		runtime     text := '%[2]s';
		login       text := current_setting('threadkeep.login');
	BEGIN
		IF to_regrole(runtime) IS NULL THEN
			BEGIN
				CREATE ROLE %[2]s NOLOGIN;
			EXCEPTION WHEN duplicate_object OR unique_violation THEN
				NULL; -- Roles span the server, and another database's migration was first.
			END;
		END IF;

		IF NOT pg_has_role(login, runtime,
				CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END) THEN
			EXECUTE format('GRANT %%I TO %%I', runtime, login);
		END IF;

		IF to_regnamespace(schema_name) IS NULL THEN
			CREATE SCHEMA %[1]s;
		END IF;
		GRANT USAGE ON SCHEMA %[1]s TO %[2]s;

		-- After a transaction the setting is '', not NULL.
		CREATE OR REPLACE FUNCTION %[1]s.current_tenant() RETURNS text
			LANGUAGE sql STABLE PARALLEL SAFE
			RETURN NULLIF(current_setting('threadkeep.tenant', true), '');
	END $$`

func (s Schema) prepare(ctx context.Context, conn *pgx.Conn, runtimeLogin string) error {
	const lockSQL = `SELECT pg_advisory_lock(hashtext($1)), set_config('threadkeep.login', $2, false)`
	if _, err := conn.Exec(ctx, lockSQL, s.Name, runtimeLogin); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, fmt.Sprintf(prepareSQL, s.Name, s.RuntimeRole()))
	return err
}

func (s Schema) applyFiles(owner *pgx.ConnConfig) (err error) {
	files, err := iofs.New(s.Files, ".")
	if err != nil {
		return err
	}
	db := stdlib.OpenDB(*owner)
	defer func() { err = errors.Join(err, db.Close()) }()
	driver, err := migratepgx.WithInstance(db, &migratepgx.Config{SchemaName: s.Name})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, driver.Close()) }()

	migrator, err := migrate.NewWithInstance("embedded", files, "postgres", &atomicDriver{Driver: driver})
	if err != nil {
		return err
	}
	switch err := migrator.Up(); {
	case errors.Is(err, migrate.ErrNoChange):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("the schema is from a newer release than this one")
	default:
		return err
	}
}
