package testenv

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
)

// Database is one test's database: URL for the product, MigrateURL for its owner.
type Database = devstack.Database

var (
	cluster = sync.OnceValues(func() (*devstack.Cluster, error) {
		url, err := sharedServer("TEST_POSTGRES_URL", postgresInDocker, devstack.StartPostgres)
		if err != nil {
			return nil, err
		}
		return openCluster(url)
	})
	chatTemplate   = sync.OnceValues(func() (string, error) { return template(migrations.Chat) })
	memoryTemplate = sync.OnceValues(func() (string, error) { return template(migrations.Memory, "vector") })
)

// openCluster gives every URL a query, so that a test can add a setting with "&".
func openCluster(superuserURL string) (*devstack.Cluster, error) {
	if !strings.Contains(superuserURL, "?") {
		superuserURL += "?sslmode=prefer"
	}
	return devstack.OpenCluster(context.Background(), superuserURL, "threadkeep_test")
}

// ChatDatabase returns a new database with the chat schema.
func ChatDatabase(t testing.TB) Database {
	t.Helper()
	return copyOf(t, chatTemplate)
}

// MemoryDatabase returns a new database with the memory schema. With TEST_CITUS_URL set, it is spread over two workers.
func MemoryDatabase(t testing.TB) Database {
	t.Helper()
	if os.Getenv("TEST_CITUS_URL") == "" {
		return SingleMemoryDatabase(t)
	}
	database := NewCitusDatabase(t)
	database.Distribute(t, CitusWorkers()[:2]...)
	return database.Database
}

// SingleMemoryDatabase is MemoryDatabase on one server, whatever the environment says.
func SingleMemoryDatabase(t testing.TB) Database {
	t.Helper()
	return copyOf(t, memoryTemplate)
}

// EmptyDatabase returns a new database that has pgvector and no schema of ours.
func EmptyDatabase(t testing.TB) Database {
	t.Helper()
	server, name := reserve(t)
	database, err := server.Ensure(t.Context(), name, "vector")
	require.NoError(t, err)
	return database
}

// SuperuserURL connects to one of this package's databases as the server's superuser.
func SuperuserURL(t testing.TB, database Database) string {
	t.Helper()
	config, err := pgx.ParseConfig(database.URL)
	require.NoError(t, err)
	if server, err := coordinator(); err == nil && server.Database(config.Database) == database {
		return server.SuperuserURL(config.Database)
	}
	server, err := cluster()
	require.NoError(t, err)
	return server.SuperuserURL(config.Database)
}

// Execute runs each statement on one new connection. It works in a cleanup too.
func Execute(t testing.TB, url string, statements ...string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	defer conn.Close(ctx)
	for _, sql := range statements {
		_, err := conn.Exec(ctx, sql)
		require.NoError(t, err, sql)
	}
}

func copyOf(t testing.TB, template func() (string, error)) Database {
	t.Helper()
	source, err := template()
	require.NoError(t, err)
	server, name := reserve(t)
	require.NoError(t, server.Copy(t.Context(), source, name))
	return server.Database(name)
}

// reserve picks the name of a database that is dropped after the test.
func reserve(t testing.TB) (*devstack.Cluster, string) {
	t.Helper()
	server, err := cluster()
	require.NoError(t, err)
	name := databaseName()
	t.Cleanup(func() { require.NoError(t, server.Drop(context.Background(), name)) })
	return server, name
}

func databaseName() string { return "threadkeep_test_" + strings.ToLower(rand.Text()) }

// template returns the name of a migrated database, making it if need be. The name holds a hash of
// the migrations, so checkouts that differ can share a server.
func template(schema postgres.Schema, extensions ...string) (string, error) {
	ctx := context.Background()
	server, err := cluster()
	if err != nil {
		return "", err
	}
	sum, err := hashFiles(schema.Files)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("threadkeep_template_%x", sum[:8])
	return name, server.Exclusively(ctx, func(conn *pgx.Conn) error {
		// Refusing connections both marks a template as finished and keeps it free to be copied.
		var finished bool
		err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1 AND NOT datallowconn)`, name).Scan(&finished)
		if err != nil || finished {
			return err
		}
		if err := server.Drop(ctx, name); err != nil {
			return err
		}
		database, err := server.Ensure(ctx, name, extensions...)
		if err != nil {
			return err
		}
		if err := schema.Migrate(ctx, database.MigrateURL, database.URL); err != nil {
			return fmt.Errorf("migrate the template: %w", err)
		}
		_, err = conn.Exec(ctx, `ALTER DATABASE `+name+` ALLOW_CONNECTIONS false`)
		return err
	})
}

func hashFiles(files fs.FS) ([]byte, error) {
	hash := sha256.New()
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		fmt.Fprintf(hash, "%s %d %s", path, len(content), content)
		return err
	})
	return hash.Sum(nil), err
}
