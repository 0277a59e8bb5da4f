package main

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/data/pgvector"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// measureCitus fills two systems alike, and spreads one over two workers.
func measureCitus(r *run) {
	if os.Getenv("TEST_CITUS_URL") == "" {
		r.add(row{measure: "`citus`", figure: "not run: it needs TEST_CITUS_URL"}, 0, reported)
		return
	}
	database, size := testenv.NewCitusDatabase(r), r.scaled(100_000)
	single := r.fill(r.task, size, harness.WithMemoryDatabase(testenv.SingleMemoryDatabase(r)))
	spread := r.fill(r.task, size, harness.WithMemoryDatabase(database.Database))
	took := timed(func() { database.Distribute(r, testenv.CitusWorkers()[:2]...) })
	r.add(row{measure: "Moving " + grouped(smallSize+spread.size) + " passages to Citus", figure: fmt.Sprintf("%.1f s", took.Seconds())}, 0, reported)
	r.exec(spread.db, `VACUUM ANALYZE item, passage, page, posting`)

	for _, scope := range []struct {
		user string
		size int
	}{{smallUser, smallSize}, {largeUser, spread.size}} {
		times := interleave(rounds, p50(30, r.searching(spread.tenant, scope.user)), p50(30, r.searching(single.tenant, scope.user)))
		r.addTimes("Search on Citus, p50, "+grouped(scope.size)+" passages in scope", times[0], "one server", times[1], atMost(2, "×"))
	}
	r.measureSpread(spread)
}

// measureSpread gives each of many tenants a chat, and counts their rows on each worker.
func (r *run) measureSpread(f *filledSystem) {
	const (
		tenants   = 500
		sharesSQL = `
			SELECT sum(result::float8)
			FROM run_command_on_shards('item', $$SELECT count(*) FROM %s WHERE tenant LIKE 'spread-%%'$$)
			JOIN pg_dist_shard_placement USING (shardid)
			GROUP BY nodename, nodeport`
	)
	f.system.Stop(r, harness.All)
	pool, err := postgres.Open(f.system.MemoryDB.URL, migrations.Memory)
	require.NoError(r, err)
	defer pool.Close()
	b := &blender{Embedder: r.embedder(), writer: newWriter(5), sentences: r.realSentences(), vectors: new(sync.Map)}
	gateway := pgvector.New(pool, b)
	for i := range tenants {
		_, err := gateway.Apply(r.Context(), access.Tenant(fmt.Sprint("spread-", i)), f.generation, []domain.Change{b.chat(smallUser, 0)})
		require.NoError(r, err)
	}

	rows, _ := f.db.Query(r.Context(), sharesSQL)
	shares, err := pgx.CollectRows(rows, pgx.RowTo[float64])
	require.NoError(r, err)
	require.Len(r, shares, 2)
	require.EqualValues(r, tenants*chatLength, shares[0]+shares[1])
	most, even := slices.Max(shares), float64(tenants*chatLength/2)
	r.addRatio(fmt.Sprintf("Rows on the fuller of two workers, %d tenants", tenants), grouped(int(most)), "half: "+grouped(int(even)), most/even, atMost(1.1, "×"))
}
