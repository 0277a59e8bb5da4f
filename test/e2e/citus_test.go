//go:build citus

package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// cluster is an installation on a coordinator, with tenants that each hold one message.
type cluster struct {
	*harness.System

	database testenv.CitusDatabase
	tenants  map[string]*client.Client
}

func newCluster(t *testing.T) cluster {
	t.Helper()
	database := testenv.NewCitusDatabase(t)
	c := cluster{database: database, tenants: map[string]*client.Client{}}
	c.System = harness.Start(t, harness.WithMemoryDatabase(database.Database), harness.With("MEMORY_ADMIN_URL", database.AdminURL))
	for range 24 {
		tenant := c.NewTenant(t)
		tk := client.New(c.URL, tenant.Key)
		c.tenants[tenant.Name] = tk
		say(t, tk, newChat(t, tk), "My puppy chews shoes.")
	}
	for _, tk := range c.tenants {
		awaitIndex(t, tk)
	}
	return c
}

func column(t *testing.T, url, sql string, args ...any) []string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), sql, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return values
}

// workerOf returns the host:port that holds a tenant's rows.
func (c cluster) workerOf(t *testing.T, tenant string) string {
	t.Helper()
	return column(t, c.database.AdminURL, `
		SELECT nodename || ':' || nodeport FROM pg_dist_shard_placement
		WHERE shardid = get_shard_id_for_distribution_column('threadkeep_memory.item', $1::text)`, tenant)[0]
}

// underLoad runs work while every tenant in turn searches and appends, and then finds all that was appended.
func (c cluster) underLoad(t *testing.T, work func()) {
	t.Helper()
	var (
		load     sync.WaitGroup
		searches int
		counts   = map[*client.Client]int64{}
		chats    = map[*client.Client]string{}
	)
	for _, tk := range c.tenants {
		counts[tk], chats[tk] = awaitIndex(t, tk).Messages, newChat(t, tk).ID
	}
	ctx, stop := context.WithCancel(t.Context())
	defer load.Wait()
	defer stop()
	load.Go(func() {
		for ctx.Err() == nil && !t.Failed() {
			for _, tk := range c.tenants {
				found, err := tk.Search(t.Context(), client.SearchRequest{AgentID: agent, UserID: user, Query: "puppy"})
				if searches++; assert.NoError(t, err) && assert.NotEmpty(t, found.Hits) {
					assert.Equal(t, "My puppy chews shoes.", found.Hits[0].Text)
				}
				_, err = tk.Append(t.Context(), chats[tk], client.UserMessage("Thanks."))
				assert.NoError(t, err)
				counts[tk]++
			}
		}
	})
	work()
	stop()
	load.Wait()
	t.Logf("%d searches and as many appends meanwhile", searches)
	for tk, count := range counts {
		require.Equal(t, count, awaitIndex(t, tk).Messages)
	}
}

func TestAnInstallationMovesToCitusAndGrowsWhileSearchesGoOn(t *testing.T) {
	c, workers := newCluster(t), testenv.CitusWorkers()
	require.Len(t, workers, 3, "this test adds a third worker")
	const usedSQL = `
		SELECT DISTINCT nodename || ':' || nodeport FROM pg_dist_shard_placement JOIN pg_dist_shard USING (shardid)
		WHERE logicalrelid = 'threadkeep_memory.item'::regclass`

	c.underLoad(t, func() { c.Run(t, "distribute", workers[0], workers[1]) })
	require.ElementsMatch(t, workers[:2], column(t, c.database.AdminURL, usedSQL))
	c.underLoad(t, func() { c.Run(t, "distribute", workers[2]) })
	require.ElementsMatch(t, workers, column(t, c.database.AdminURL, usedSQL))

	c.Run(t, "migrate")
	require.Contains(t, c.Run(t, "doctor"), "ok      index servers")
	c.underLoad(t, func() { c.Run(t, "reindex") })
}

func TestADistributedIndexTakesALaterMigrationAndComesBackAfterALoss(t *testing.T) {
	c, workers := newCluster(t), testenv.CitusWorkers()
	c.Run(t, "distribute", workers[0], workers[1])
	later := migrations.Memory
	later.Files = fstest.MapFS{"9999_later.up.sql": {Data: []byte(`
		-- It's three statements; one has a body.
		ALTER TABLE item ADD later text DEFAULT ';';
		CREATE INDEX item_later ON item (later);
		CREATE FUNCTION later() RETURNS void LANGUAGE plpgsql AS $$ BEGIN NULL; END $$`)}}
	require.NoError(t, later.Migrate(t.Context(), c.database.MigrateURL, c.database.URL))

	c.Stop(t, harness.All)
	testenv.Execute(t, c.database.MigrateURL, `DROP SCHEMA threadkeep_memory CASCADE`)
	c.Run(t, "distribute", workers[0], workers[1])
	c.Start(t, harness.All)
	c.AwaitReady(t)
	for tenant, tk := range c.tenants {
		awaitStatus(t, tk, func(status client.MemoryStatus) bool { return status.Messages == 1 })
		require.Equal(t, "My puppy chews shoes.", bestHit(t, tk, "dog").Text)
		require.Contains(t, workers, c.workerOf(t, tenant))
	}
}

func TestTenantsStayApartOnTheWorkers(t *testing.T) {
	c := newCluster(t)
	c.Run(t, "distribute", testenv.CitusWorkers()[0], testenv.CitusWorkers()[1])
	for tenant := range c.tenants {
		runtime := testenv.At(t, c.database.URL, c.workerOf(t, tenant)) + "&user=" + migrations.Memory.RuntimeRole()
		for _, table := range migrations.Sharded {
			shard := column(t, c.database.AdminURL, `SELECT shard_name($1::text::regclass, get_shard_id_for_distribution_column($1::text::regclass, $2::text))`,
				"threadkeep_memory."+table, tenant)[0]
			sql := `SELECT DISTINCT tenant FROM ` + shard
			require.Empty(t, column(t, runtime, sql))
			require.Equal(t, []string{tenant}, column(t, runtime+"&threadkeep.tenant="+tenant, sql))
		}
	}
}

func TestWithAWorkerDownTheOthersTenantsGoOnAndNoAppendFails(t *testing.T) {
	c, down := newCluster(t), testenv.CitusWorkers()[0]
	c.Run(t, "distribute", down, testenv.CitusWorkers()[1])
	// Other tests share the server, so only this database goes down.
	allow := func(allowed bool) {
		testenv.Execute(t, testenv.At(t, os.Getenv("TEST_CITUS_URL"), down),
			fmt.Sprintf(`ALTER DATABASE %s ALLOW_CONNECTIONS %t`, c.database.Name, allowed),
			fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '%s'`, c.database.Name))
	}
	allow(false)

	states := map[bool]int{}
	for tenant, tk := range c.tenants {
		said, lost := say(t, tk, newChat(t, tk), "The invoice is overdue.")[0], c.workerOf(t, tenant) == down
		if states[lost]++; !lost {
			require.Equal(t, said.ID, bestHit(t, tk, "unpaid bill").ID)
			continue
		}
		_, err := tk.Search(t.Context(), client.SearchRequest{AgentID: agent, UserID: user, Query: "invoice"})
		var refusal *client.Error
		require.ErrorAs(t, err, &refusal)
		require.Equal(t, http.StatusServiceUnavailable, refusal.Status)
	}
	require.Len(t, states, 2, "both workers have tenants")
	diagnosis, err := c.Command(t, "doctor").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(diagnosis), "FAILED  index servers: the coordinator cannot log in to "+down+"\n")

	allow(true)
	for _, tk := range c.tenants {
		require.Equal(t, "The invoice is overdue.", bestHit(t, tk, "unpaid bill").Text)
	}
}
