package postgres_test

import (
	"errors"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const notesSQL = `
	CREATE TABLE note (tenant text NOT NULL, body text NOT NULL);
	ALTER TABLE note ENABLE ROW LEVEL SECURITY;
	CREATE POLICY tenant_rows ON note USING (tenant = current_tenant());
	GRANT SELECT, INSERT ON note TO threadkeep_chat_runtime;
	INSERT INTO note VALUES ('acme', 'ours'), ('zenith', 'theirs');`

func schemaOf(files ...string) postgres.Schema {
	folder := fstest.MapFS{}
	for i, sql := range files {
		folder[string(rune('1'+i))+"_step.up.sql"] = &fstest.MapFile{Data: []byte(sql)}
	}
	return postgres.Schema{Name: migrations.Chat.Name, Files: folder}
}

func open(t *testing.T, url string, schema postgres.Schema) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(url, schema)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

func TestEveryLoginIsSubjectToRowSecurity(t *testing.T) {
	t.Parallel()
	database, schema := testenv.EmptyDatabase(t), schemaOf(notesSQL)
	require.NoError(t, schema.Migrate(t.Context(), database.MigrateURL, database.URL))
	require.NoError(t, schema.Migrate(t.Context(), database.MigrateURL, database.MigrateURL))

	for _, url := range []string{database.URL, database.MigrateURL, testenv.SuperuserURL(t, database)} {
		db := open(t, url, schema)
		require.NoError(t, db.CheckRowSecurity(t.Context()))

		bodies, err := postgres.Collect(t.Context(), db, "acme", pgx.RowTo[string], `SELECT body FROM note`)
		require.NoError(t, err)
		require.Equal(t, []string{"ours"}, bodies)

		var visible int
		require.NoError(t, db.QueryRow(t.Context(), `SELECT count(*) FROM note`).Scan(&visible))
		require.Zero(t, visible, "the tenant outlived its transaction")

		require.ErrorContains(t, db.InTx(t.Context(), "acme", func(tx pgx.Tx) error {
			_, err := tx.Exec(t.Context(), `INSERT INTO note VALUES ('zenith', 'planted')`)
			return err
		}), "row-level security")
	}
}

func TestTheRowSecurityCheckNamesAnUnguardedTable(t *testing.T) {
	t.Parallel()
	database, schema := testenv.EmptyDatabase(t), schemaOf(notesSQL, `ALTER TABLE note DISABLE ROW LEVEL SECURITY`)
	require.NoError(t, schema.Migrate(t.Context(), database.MigrateURL, database.URL))
	require.EqualError(t, open(t, database.URL, schema).CheckRowSecurity(t.Context()), "not in force on note")
}

func TestAFailedMigrationLeavesNothingToCleanUp(t *testing.T) {
	t.Parallel()
	database := testenv.EmptyDatabase(t)
	broken := schemaOf(notesSQL, "CREATE TABLE later ();\nSELECT no_such_column")
	require.ErrorContains(t, broken.Migrate(t.Context(), database.MigrateURL, database.URL), `migration 2, line 2: ERROR: column "no_such_column"`)

	mended := schemaOf(notesSQL, "CREATE TABLE later () -- ends in a comment")
	var migrating sync.WaitGroup
	failures := make([]error, 3)
	for i := range failures {
		migrating.Go(func() { failures[i] = mended.Migrate(t.Context(), database.MigrateURL, database.URL) })
	}
	migrating.Wait()
	require.Equal(t, []error{nil, nil, nil}, failures)
	require.NoError(t, open(t, database.URL, mended).CheckVersion(t.Context()))
}

func TestAnOlderSchemaIsNotReadyAndANewerOneIs(t *testing.T) {
	t.Parallel()
	database, current := testenv.EmptyDatabase(t), schemaOf(notesSQL, `SELECT`)
	require.True(t, apperr.IsKind(open(t, database.URL, current).CheckVersion(t.Context()), apperr.Unavailable))
	require.NoError(t, current.Migrate(t.Context(), database.MigrateURL, database.URL))

	next, previous := schemaOf(notesSQL, `SELECT`, `SELECT`), schemaOf(notesSQL)
	require.ErrorContains(t, open(t, database.URL, next).CheckVersion(t.Context()), "at version 2, and this release needs 3")
	require.NoError(t, open(t, database.URL, previous).CheckVersion(t.Context()))
	require.ErrorContains(t, previous.Migrate(t.Context(), database.MigrateURL, database.URL), "newer release")
}

func TestABadURLIsNotQuoted(t *testing.T) {
	t.Parallel()
	_, err := postgres.Open("postgres://user:hunter2@host:port/db", migrations.Chat)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "hunter2")
}

func TestTenantsStayApartBehindAPooler(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"transaction", "session"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			owner, schema := testenv.PgBouncer(t, mode, testenv.EmptyDatabase(t).MigrateURL), schemaOf(notesSQL)
			require.NoError(t, schema.Migrate(t.Context(), owner, owner))
			db := open(t, owner, schema)
			require.NoError(t, db.CheckRowSecurity(t.Context()))

			var readers sync.WaitGroup
			for range 4 {
				for tenant, expected := range map[string][]string{"acme": {"ours"}, "zenith": {"theirs"}, "empty": {}} {
					readers.Go(func() {
						for range 25 {
							bodies, err := postgres.Collect(t.Context(), db, tenant, pgx.RowTo[string], `SELECT body FROM note`)
							if assert.NoError(t, err) {
								assert.Equal(t, expected, bodies)
							}
						}
					})
				}
			}
			readers.Wait()
		})
	}
}

func TestAReplicaOfTheLastFormatGetsAnOutage(t *testing.T) {
	t.Parallel()
	database := testenv.EmptyDatabase(t)
	require.NoError(t, schemaOf(notesSQL).Migrate(t.Context(), database.MigrateURL, database.URL))

	// Format 1 took the role and named the tenant, but named no format.
	old, err := pgx.Connect(t.Context(), database.URL+"&role=threadkeep_chat_runtime&search_path=threadkeep_chat&threadkeep.tenant=acme")
	require.NoError(t, err)
	defer old.Close(t.Context())
	_, err = old.Exec(t.Context(), `INSERT INTO note VALUES ('acme', 'late')`)
	require.ErrorContains(t, err, "upgrade this replica (SQLSTATE 57P03)")
}

func TestAStatementEndsWhenTheServerFallsSilentButNotWhenItIsSlow(t *testing.T) {
	t.Parallel()
	server, schema := testenv.PrivatePostgres(t), schemaOf(notesSQL)
	require.NoError(t, schema.Migrate(t.Context(), server.URL(), server.URL()))
	db := open(t, server.URL()+"&pool_max_conns=1", schema)
	var backend int
	require.NoError(t, db.QueryRow(t.Context(), `SELECT pg_backend_pid() FROM pg_sleep(6)`).Scan(&backend))

	require.NoError(t, errors.Join(server.Signal(syscall.SIGSTOP), syscall.Kill(backend, syscall.SIGSTOP)))
	_, err := db.Exec(t.Context(), `SELECT`)
	require.NoError(t, errors.Join(server.Signal(syscall.SIGCONT), syscall.Kill(backend, syscall.SIGCONT)))
	require.True(t, apperr.IsKind(err, apperr.Unavailable), err)
}
