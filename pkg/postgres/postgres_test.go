package postgres_test

import (
	"sync"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/pkg/apperr"
	"github.com/threadkeep/threadkeep/pkg/postgres"
	"github.com/threadkeep/threadkeep/pkg/testenv"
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
