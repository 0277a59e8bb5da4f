package faults_test

import (
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// addStandby makes commits wait for a replica, and gives the chat role the addresses of both servers.
func addStandby(r *round) {
	r.standby = testenv.Standby(r.t, r.ChatPostgres)
	r.administer(r.ChatPostgres, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	r.administer(r.ChatPostgres, `SELECT pg_reload_conf()`)
	r.await("the standby to be synchronous", func() int64 {
		return r.administer(r.ChatPostgres, `SELECT FROM pg_stat_replication WHERE sync_state = 'sync'`)
	})
	// The standby comes first, so that the role must pass over it while it is read-only.
	both := strings.Replace(r.ChatDB.URL, r.ChatPostgres.Addr(), r.standby.Addr()+","+r.ChatPostgres.Addr(), 1)
	r.Settings["CHAT_DATABASE_URL"] = both + "&target_session_attrs=read-write"
	r.Stop(r.t, harness.Chat)
	r.Start(r.t, harness.Chat)
	r.AwaitReady(r.t)
}

// failOver loses the primary for good.
func failOver(r *round) string {
	require.NoError(r.t, r.ChatPostgres.Crash())
	hit := r.endure(r.load.failedWrites.Load, "writes refused")
	r.administer(r.standby, `SELECT pg_promote()`)
	r.Settings["CHAT_MIGRATE_URL"] = strings.Replace(r.ChatDB.MigrateURL, r.ChatPostgres.Addr(), r.standby.Addr(), 1)
	r.ChatPostgres = r.standby
	return hit
}

// administer runs a statement as the superuser, and returns the number of its rows.
func (r *round) administer(server *devstack.Postgres, sql string) (rows int64) {
	require.NoError(r.t, harness.Cluster(r.t, server).Superuser(r.t.Context(), func(conn *pgx.Conn) error {
		done, err := conn.Exec(r.t.Context(), sql)
		rows = done.RowsAffected()
		return err
	}))
	return rows
}
