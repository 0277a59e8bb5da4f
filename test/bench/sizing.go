package main

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// measureSizing finds what one message costs each store, in bytes and in processor time.
func measureSizing(r *run) {
	t := r.withPausedWorker(harness.WithMemoryDatabase(testenv.SingleMemoryDatabase(r)))
	system, texts := t.system, r.writer.messages(r.scaled(10_000))
	chatDB, memoryDB := r.connect(r.task, system.ChatDB), r.connect(r.task, system.MemoryDB)
	each := func(measure, unit string, total float64) {
		r.add(row{measure: "For each message: " + measure, figure: fmt.Sprintf("%.4g %s", total/float64(len(texts)), unit)}, 0, reported)
	}
	cost := func(step string, role harness.Role, database *pgx.Conn, work func()) {
		ours := func() float64 { return r.gauge(system.Replicas(role)[0], "process_cpu_seconds_total") }
		oursBefore, theirsBefore := ours(), r.backendSeconds(database)
		work()
		each(fmt.Sprintf("%s, in the role %s", step, role), "ms", 1000*(ours()-oursBefore))
		var theirs float64
		for pid, seconds := range r.backendSeconds(database) {
			theirs += seconds - theirsBefore[pid]
		}
		each(step+", in Postgres", "ms", 1000*theirs)
	}
	emptyChat, emptyIndex := r.schemaBytes(chatDB), r.schemaBytes(memoryDB)
	each("text", "bytes", float64(len(strings.Join(texts, ""))))

	cost("appending it alone", harness.Chat, chatDB, func() {
		for i, chat := range slices.Collect(slices.Chunk(texts, chatLength)) {
			// Each user has a thousand messages.
			id := r.newChat(t, fmt.Sprint("user-", i*chatLength/smallSize), nil)
			for _, text := range chat {
				_, err := t.api.Append(r.Context(), id, client.UserMessage(text))
				require.NoError(r, err)
			}
		}
	})
	system.Start(r, harness.Worker)
	t.api = client.New(system.URL, t.Key)
	cost("indexing", harness.Worker, memoryDB, func() { require.EqualValues(r, len(texts), r.awaitIndex(t).Messages) })
	each("the chat database", "bytes", r.schemaBytes(chatDB)-emptyChat)
	each("the index", "bytes", r.schemaBytes(memoryDB)-emptyIndex)

	system.Run(r, "archive", "--older-than", "1ms")
	each("the archive", "bytes", r.folderBytes(strings.TrimPrefix(system.Settings["ARCHIVE_URL"], "file://")))
	r.exec(chatDB, `VACUUM FULL`)
	each("the chat database, once archived", "bytes", r.schemaBytes(chatDB)-emptyChat)
}

// schemaBytes is the size of our tables with their indexes, and with the room that dead rows have left.
func (r *run) schemaBytes(database *pgx.Conn) (bytes float64) {
	const sql = `SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text LIKE 'threadkeep%'`
	require.NoError(r, database.QueryRow(r.Context(), sql).Scan(&bytes))
	return bytes
}

// backendSeconds is the processor time of each server process that is connected to a database.
func (r *run) backendSeconds(database *pgx.Conn) map[int]float64 {
	rows, _ := database.Query(r.Context(), `SELECT pid FROM pg_stat_activity WHERE datname = current_database()`)
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
	require.NoError(r, err)
	seconds := map[int]float64{}
	for _, pid := range pids {
		// A process may have ended since.
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", pid)); err == nil {
			var nanoseconds float64
			_, err = fmt.Sscan(string(stat), &nanoseconds)
			require.NoError(r, err)
			seconds[pid] = nanoseconds / 1e9
		}
	}
	require.NotEmpty(r, seconds)
	return seconds
}

func (r *run) folderBytes(dir string) (bytes float64) {
	require.NoError(r, fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += float64(info.Size())
		}
		return err
	}))
	return bytes
}
