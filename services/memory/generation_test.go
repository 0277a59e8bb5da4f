package memory_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/honchotest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const matchCheck = "index matches the chat store"

// sql runs statements as the superuser, and returns the first column of the last one's rows.
func (r *rig) sql(database testenv.Database, statements ...string) (column []string) {
	r.Helper()
	conn, err := pgx.Connect(r.Context(), testenv.SuperuserURL(r, database))
	require.NoError(r, err)
	defer func() { require.NoError(r, conn.Close(context.Background())) }()
	for _, statement := range statements {
		rows, _ := conn.Query(r.Context(), statement)
		column, err = pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(r, err)
	}
	return column
}

// backUp copies a database, which nothing may be connected to.
func (r *rig) backUp(database testenv.Database) testenv.Database {
	r.Helper()
	backup, aside := testenv.EmptyDatabase(r), testenv.EmptyDatabase(r)
	name := func(of testenv.Database) string { return r.sql(of, `SELECT current_database()::text`)[0] }
	from, to := name(database), name(backup)
	r.sql(aside, `DROP DATABASE `+to, `CREATE DATABASE `+to+` TEMPLATE `+from)
	return backup
}

// awaitDrop waits until the generation store holds one generation, and the index nothing of any other.
func (r *rig) awaitDrop() {
	r.Helper()
	const sql = `
		SELECT 'generation-' || id FROM threadkeep_memory.catalog
		UNION SELECT generation FROM threadkeep_memory.source
		UNION SELECT generation FROM threadkeep_memory.honcho_source`
	for deadline := time.Now().Add(patience); len(r.sql(r.memoryDB, sql)) > 1 || len(r.sql(r.chatDB, `SELECT id FROM threadkeep_chat.index_generation`)) > 1; {
		require.True(r, time.Now().Before(deadline), "an old generation is still there")
		time.Sleep(200 * time.Millisecond)
	}
}

func TestANewModelFillsBesideTheOldWhileSearchStaysUp(t *testing.T) {
	r := running(t)
	old := r.say("My puppy keeps chewing the sofa.", "The locker code is walrus.")
	r.settle()

	// The new model lives on another server, with another key, and has twice the dimensions.
	next := newModelServer(t)
	slow := next.hang("puppy")
	r.env["EMBEDDING_MODEL"], r.env["EMBEDDING_BASE_URL"], r.env["EMBEDDING_API_KEY"] = wideModel, next.url, next.key
	r.env["PREVIOUS_EMBEDDING_API_KEY"] = r.model.key
	r.startServer()
	slow.awaitStrike(t)

	during := r.say("We land in Lisbon at noon.")[0]
	searchable := func() {
		require.Equal(t, old[0].ID, r.find("dog damaging furniture")[0])
		require.Equal(t, during.ID, r.find("Lisbon")[0])
		require.NotContains(t, r.find("locker code"), old[1].ID)
	}
	require.NoError(t, r.api.DeleteMessage(t.Context(), old[1].ChatID, old[1].ID))
	status := r.awaitStatus(func(status client.MemoryStatus) bool {
		return status.Pending == 0 && status.Rebuild.Messages == 2 && status.Rebuild.Pending == 1
	})
	require.Equal(t, fullModel, status.Model)
	require.Equal(t, wideModel, status.Rebuild.Model)
	searchable()

	slow.end()
	status = r.awaitStatus(func(status client.MemoryStatus) bool {
		searchable()
		return status.Model == wideModel
	})
	require.Nil(t, status.Rebuild)
	r.awaitDrop()
	searchable()
	require.Equal(t, []string{"768"}, r.sql(r.memoryDB, `SELECT dimensions::text FROM threadkeep_memory.generation WHERE NOT dropped`))
}

func TestAChangeOfModelCanBeTakenBackAndAMovedServerNeedsNoRebuild(t *testing.T) {
	r := newRig(t)
	r.startServer()
	said := r.say("The parcel is in Oslo.")
	r.env["EMBEDDING_MODEL"] = wideModel
	r.startServer()
	require.NotNil(t, r.status().Rebuild)

	moved := newModelServer(t)
	r.env["EMBEDDING_MODEL"], r.env["EMBEDDING_BASE_URL"], r.env["EMBEDDING_API_KEY"] = fullModel, moved.url, moved.key
	r.startServer()
	require.Nil(t, r.status().Rebuild)
	r.awaitDrop()
	r.startWorker()
	require.Equal(t, fullModel, r.settle().Model)
	require.Equal(t, ids(said...), r.find("parcel"))
	require.Empty(t, r.model.heard())
}

func TestTheBackendChangesToHonchoAndBackWithNothingLostOrLeft(t *testing.T) {
	r := newRig(t)
	honcho := honchotest.New(t, r.model.embedder)
	r.env["HONCHO_BASE_URL"], r.env["HONCHO_TOKEN"] = honcho.URL, honcho.Token
	r.startServer()
	r.startWorker()
	said := r.say("The parcel is in Oslo.", "The locker code is walrus.")
	r.settle()

	moveTo := func(backend string, want []string) {
		r.env["MEMORY_BACKEND"] = backend
		r.startServer()
		r.awaitStatus(func(status client.MemoryStatus) bool {
			require.Equal(t, want, r.find("parcel"))
			return status.Backend == backend
		})
		r.awaitDrop()
		require.Equal(t, want, r.find("parcel"))
		require.Empty(t, r.failing(r.server))
	}
	moveTo("honcho", ids(said...))
	require.NoError(t, r.api.DeleteMessage(t.Context(), said[1].ChatID, said[1].ID))
	r.settle()
	require.Equal(t, []string{"The parcel is in Oslo."}, honcho.Purge())

	_, err := r.api.UpdateMessage(t.Context(), said[0].ChatID, said[0].ID, client.MessagePatch{Content: new(client.Text("The parcel is in Bergen."))})
	require.NoError(t, err)
	detour := r.sayIn(said[0].ChatID, "The parcel is lost.")[0]
	r.settle()
	_, err = r.api.Rewind(t.Context(), detour.ChatID, client.Rewind{Count: 1})
	require.NoError(t, err)
	require.Equal(t, ids(said[0]), r.find("parcel"))
	r.settle()
	require.Equal(t, []string{"The parcel is in Bergen."}, honcho.Purge())

	moveTo("pgvector", ids(said[0]))
	require.Empty(t, honcho.Purge())
}

func TestALostMemoryDatabaseIsRebuiltAndClearedMemoryStaysCleared(t *testing.T) {
	r := running(t)
	cleared := r.say("The locker code is walrus.")[0]
	neighbour := r.chat(r.api, "support", "bo", client.UserMessage("My locker is blue."))
	r.settle()
	require.NoError(t, r.api.ClearMemory(t.Context(), client.Owner{AgentID: "support", UserID: "ada"}))
	require.Empty(t, r.find("locker"))
	later := r.sayIn(cleared.ChatID, "The locker squeaks.")
	r.settle()

	r.sql(r.memoryDB, `DROP SCHEMA threadkeep_memory CASCADE`)
	_, err := r.api.MemoryStatus(t.Context(), client.Owner{})
	require.ErrorIs(t, err, client.ErrUnavailable, "unknown is not zero")
	during := r.say("A locker was added.")
	slow := r.model.hang("squeaks")
	require.NoError(t, migrations.Memory.Migrate(t.Context(), r.memoryDB.MigrateURL, r.memoryDB.URL))

	slow.awaitStrike(t)
	status := r.awaitStatus(func(client.MemoryStatus) bool { return true })
	require.False(t, status.Active)
	require.Contains(t, status.Degraded, "index")
	require.Contains(t, r.search(client.SearchRequest{Query: "locker"}).Degraded, "index")
	slow.end()

	r.settle()
	r.awaitDrop()
	require.ElementsMatch(t, ids(later[0], during[0]), r.find("locker"))
	require.Equal(t, ids(neighbour...), hitIDs(r.search(client.SearchRequest{AgentID: "support", UserID: "bo", Query: "locker"})))
	_, err = r.api.GetMessage(t.Context(), cleared.ChatID, cleared.ID)
	require.NoError(t, err, "the chat itself stays")
}

func TestAfterEitherDatabaseIsRestoredTheIndexFollowsTheChatStore(t *testing.T) {
	for name, restored := range map[string]func(*rig) *testenv.Database{
		"chat":   func(r *rig) *testenv.Database { return &r.chatDB },
		"memory": func(r *rig) *testenv.Database { return &r.memoryDB },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.startServer()
			worker := r.startWorker()
			before := r.say("The parcel is in Oslo.", "The parcel is heavy.")
			r.settle()
			worker.stop()
			r.stopServer()
			backup := r.backUp(*restored(r))

			r.startServer()
			worker = r.startWorker()
			after := r.say("The parcel was damaged.")[0]
			require.NoError(t, r.api.DeleteMessage(t.Context(), before[1].ChatID, before[1].ID))
			r.settle()
			worker.stop()
			// A real backup is older than two of the reconciler's steps, and each start takes one.
			r.startServer()
			r.stopServer()

			*restored(r) = backup
			want := map[string][]string{"chat": ids(before...), "memory": ids(before[0], after)}[name]
			start := r.buildServer()
			_, err := r.api.Search(t.Context(), client.SearchRequest{AgentID: "support", UserID: "ada", Query: "parcel"})
			require.ErrorIs(t, err, client.ErrUnavailable, "a search does not wait for the reconciler to notice")
			require.Contains(t, r.failing(r.server), matchCheck)
			start()
			r.startWorker()
			r.awaitStatus(func(status client.MemoryStatus) bool {
				found, err := r.api.Search(t.Context(), client.SearchRequest{AgentID: "support", UserID: "ada", Query: "parcel"})
				require.True(t, err == nil || errors.Is(err, client.ErrUnavailable), err)
				require.Subset(t, want, hitIDs(found), "nothing that the chat store lacks is ever found")
				return status.Active && status.Pending == 0
			})
			require.ElementsMatch(t, want, r.find("parcel"))
		})
	}
}

func TestAChatWhoseCursorIsAheadOfTheStoreForcesARebuild(t *testing.T) {
	r := running(t)
	said := r.say("The parcel is in Oslo.")
	r.settle()
	r.sql(r.memoryDB, `UPDATE threadkeep_memory.source SET revision = revision + 10`)
	require.Contains(t, r.failing(r.server), matchCheck)

	said = append(said, r.sayIn(said[0].ChatID, "The parcel was damaged.")...)
	r.settle()
	require.ElementsMatch(t, ids(said...), r.find("parcel"))
}
