package postgres_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestAnOwnerWithoutRightsIsToldWhatAnAdministratorMustRun(t *testing.T) {
	t.Parallel()
	server := testenv.PrivatePostgres(t)
	as := func(login string) string {
		return "postgres://" + login + ":secret@" + server.Addr() + "/postgres?sslmode=disable"
	}
	testenv.Execute(t, server.URL(), `CREATE ROLE keeper LOGIN PASSWORD 'secret'`, `CREATE ROLE "web-app" LOGIN PASSWORD 'secret'`,
		`REVOKE CONNECT ON DATABASE postgres FROM PUBLIC`)
	obey := func(expected ...string) {
		t.Helper()
		err := migrations.Memory.Migrate(t.Context(), as("keeper"), as("web-app"))
		require.Error(t, err)
		_, statements, _ := strings.Cut(err.Error(), "an administrator must run this in the database postgres; then try again:\n  ")
		require.Equal(t, expected, strings.Split(statements, "\n  "), "%v", err)
		testenv.Execute(t, server.URL(), statements)
	}

	obey(`GRANT CONNECT ON DATABASE "postgres" TO "keeper";`)
	obey(`CREATE ROLE threadkeep_memory_runtime NOLOGIN;`, `GRANT threadkeep_memory_runtime TO "web-app";`,
		`GRANT CONNECT ON DATABASE postgres TO "web-app";`, `CREATE SCHEMA threadkeep_memory AUTHORIZATION keeper;`,
		`CREATE EXTENSION vector WITH SCHEMA public;`)
	testenv.Execute(t, server.URL(), `CREATE SCHEMA "Add-ons"`, `ALTER EXTENSION vector SET SCHEMA "Add-ons"`, `ALTER SCHEMA threadkeep_memory OWNER TO postgres`)
	obey(`ALTER SCHEMA threadkeep_memory OWNER TO keeper;`,
		`GRANT USAGE ON SCHEMA "Add-ons" TO keeper;`, `GRANT USAGE ON SCHEMA "Add-ons" TO threadkeep_memory_runtime;`)

	require.NoError(t, migrations.Memory.Migrate(t.Context(), as("keeper"), as("web-app.project")))
	require.NoError(t, open(t, as("web-app"), migrations.Memory).CheckVersion(t.Context()))
	require.ErrorContains(t, migrations.Memory.Migrate(t.Context(), as("keeper"), as("nobody")), "no login named nobody")
}

func TestADatabaseWithoutUTF8OrICUIsRefusedInPlainWords(t *testing.T) {
	t.Parallel()
	server := testenv.PrivatePostgres(t)
	testenv.Execute(t, server.URL(), `CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0`)
	require.NoError(t, open(t, server.URL(), migrations.Chat).CheckUnicode(t.Context()))
	testenv.Execute(t, server.URL(), `DROP COLLATION pg_catalog."und-x-icu"`)

	for url, expected := range map[string]string{
		strings.Replace(server.URL(), "/postgres?", "/latin?", 1): "encoding is LATIN1, and UTF8 is needed",
		server.URL(): `lacks ICU's collation "und-x-icu"`,
	} {
		require.ErrorContains(t, migrations.Chat.Migrate(t.Context(), url, url), expected)
		require.ErrorContains(t, open(t, url, migrations.Chat).CheckUnicode(t.Context()), expected)
	}

	testenv.Execute(t, server.URL(), `SELECT pg_import_system_collations('pg_catalog')`)
	require.NoError(t, migrations.Chat.Migrate(t.Context(), server.URL(), server.URL()))
}
