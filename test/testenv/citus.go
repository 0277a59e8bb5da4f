package testenv

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/memory/data/citus"
)

var coordinator = sync.OnceValues(func() (*devstack.Cluster, error) {
	if os.Getenv("TEST_CITUS_URL") == "" || len(CitusWorkers()) < 2 {
		return nil, errors.New("set TEST_CITUS_URL and TEST_CITUS_WORKERS; see docs/development.md")
	}
	return openCluster(os.Getenv("TEST_CITUS_URL"))
})

// CitusWorkers are the host:port of each server in TEST_CITUS_WORKERS.
func CitusWorkers() []string { return strings.Split(os.Getenv("TEST_CITUS_WORKERS"), ",") }

// CitusDatabase is a memory database on the coordinator that TEST_CITUS_URL names.
type CitusDatabase struct {
	Database

	Name, AdminURL string
}

// NewCitusDatabase returns a migrated database that is not distributed yet.
func NewCitusDatabase(t testing.TB) CitusDatabase {
	t.Helper()
	server, err := coordinator()
	require.NoError(t, err)
	d := CitusDatabase{Name: databaseName()}
	d.AdminURL = server.SuperuserURL(d.Name)
	t.Cleanup(func() {
		require.NoError(t, server.Drop(context.Background(), d.Name))
		for _, worker := range CitusWorkers() {
			Execute(t, At(t, os.Getenv("TEST_CITUS_URL"), worker), `DROP DATABASE IF EXISTS `+d.Name+` WITH (FORCE)`)
		}
	})
	d.Database, err = server.Ensure(t.Context(), d.Name, "vector")
	require.NoError(t, err)
	require.NoError(t, migrations.Memory.Migrate(t.Context(), d.MigrateURL, d.URL))
	return d
}

// Distribute spreads the database over the workers.
func (d CitusDatabase) Distribute(t testing.TB, workers ...string) {
	t.Helper()
	server, err := coordinator()
	require.NoError(t, err)
	// Roles span a server, and two databases cannot change one at once.
	require.NoError(t, server.Exclusively(t.Context(), func(*pgx.Conn) error {
		return citus.Distribute(t.Context(), citus.Cluster{AdminURL: d.AdminURL, OwnerURL: d.MigrateURL, RuntimeURL: d.URL, Workers: workers}, io.Discard)
	}))
}

// At returns a URL with another host:port.
func At(t testing.TB, address, server string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	parsed.Host = server
	return parsed.String()
}
