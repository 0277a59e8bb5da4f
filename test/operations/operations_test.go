// Package operations_test follows the procedures of docs/operations.md on real processes.
package operations_test

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const agent = "support"

// site is an installation with one tenant.
type site struct {
	*harness.System
	t   *testing.T
	api *client.Client
}

func newSite(t *testing.T, options ...harness.Option) site {
	t.Helper()
	system := harness.Start(t, options...)
	return site{System: system, t: t, api: client.New(system.URL, system.NewTenant(t).Key)}
}

// say appends to the chat of that name.
func (s site) say(chatName, text string) client.Message {
	s.t.Helper()
	chat, err := s.api.CreateChat(s.t.Context(), client.NewChat{AgentID: agent, ExternalID: chatName})
	require.NoError(s.t, err)
	messages, err := s.api.Append(s.t.Context(), chat.ID, client.UserMessage(text))
	require.NoError(s.t, err)
	return messages[0]
}

// awaitMemory returns once a search finds exactly these texts.
func (s site) awaitMemory(texts ...string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		result, err := s.api.Search(s.t.Context(), client.SearchRequest{AgentID: agent, Query: "parcel", WaitMs: 1000})
		require.NoError(c, err)
		require.True(c, result.Fresh)
		var found []string
		for _, hit := range result.Hits {
			found = append(found, hit.Text)
		}
		require.ElementsMatch(c, texts, found)
	}, harness.Patience, 100*time.Millisecond)
}

func (s site) postgresProgram(name string, args ...string) {
	s.t.Helper()
	server, err := filepath.EvalSymlinks(testenv.Program(s.t, devstack.PostgresTool))
	require.NoError(s.t, err)
	output, err := exec.Command(filepath.Join(filepath.Dir(server), name), args...).CombinedOutput()
	require.NoError(s.t, err, "%s: %s", name, output)
}

func (s site) backUp() (file string) {
	s.t.Helper()
	file = filepath.Join(s.t.TempDir(), "chat.dump")
	s.postgresProgram("pg_dump", "--format=custom", "--schema=threadkeep_chat", "--file="+file, s.Settings["CHAT_MIGRATE_URL"])
	return file
}

// restore loads a backup into a database, and starts the stopped roles on that.
func (s site) restore(file string, into testenv.Database) {
	s.t.Helper()
	s.Settings["CHAT_DATABASE_URL"], s.Settings["CHAT_MIGRATE_URL"] = into.URL, into.MigrateURL
	// This makes the runtime role, which a dump names but does not hold.
	s.Run(s.t, "migrate")
	execute(s.t, into.MigrateURL, `DROP SCHEMA threadkeep_chat CASCADE`)
	s.postgresProgram("pg_restore", "--no-owner", "--single-transaction", "--dbname="+into.MigrateURL, file)
	s.Run(s.t, "migrate")
	s.Start(s.t, harness.All)
	s.AwaitReady(s.t)
}

func execute(t *testing.T, url, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func TestRestoringABackupThatIsBehindTheIndex(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const (
		kept     = "The first parcel came on Monday."
		deleted  = "The parcel that was deleted after the backup."
		afterAll = "A parcel after the restore."
	)
	s.say("old", kept)
	doomed := s.say("other", deleted)
	s.awaitMemory(kept, deleted)
	backup := s.backUp()

	s.say("old", "A parcel after the backup.")
	s.say("new", "A parcel in a chat that the backup lacks.")
	require.NoError(t, s.api.DeleteChat(t.Context(), doomed.ChatID))
	s.awaitMemory(kept, "A parcel after the backup.", "A parcel in a chat that the backup lacks.")

	s.Stop(t, harness.All)
	s.restore(backup, s.ChatDB)
	// It takes the very seq and revision that the index has for another message.
	require.EqualValues(t, 2, s.say("old", afterAll).Seq)
	s.awaitMemory(kept, deleted, afterAll)
}

func TestMovingTheChatDatabaseToItsOwnServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.say("chat", "A parcel before the move.")
	s.awaitMemory("A parcel before the move.")
	elsewhere, err := harness.Cluster(t, testenv.PrivatePostgres(t)).Ensure(t.Context(), "chat")
	require.NoError(t, err)

	s.Stop(t, harness.All)
	backup := s.backUp()
	execute(t, s.ChatDB.MigrateURL, `DROP SCHEMA threadkeep_chat CASCADE`)
	s.restore(backup, elsewhere)

	s.say("chat", "A parcel after the move.")
	s.awaitMemory("A parcel before the move.", "A parcel after the move.")
	require.Contains(t, s.Run(t, "doctor", "chat"), "ok      chat row-level security")
}

func TestTheIndexLivesBesideLightRAGInADatabaseThatItDoesNotOwn(t *testing.T) {
	t.Parallel()
	server := testenv.PrivatePostgres(t)
	execute(t, server.URL(), `
		CREATE EXTENSION vector;
		CREATE TABLE lightrag_vdb_chunks (id text PRIMARY KEY, content_vector vector(3));
		CREATE TABLE schema_migrations (version text);
		INSERT INTO lightrag_vdb_chunks VALUES ('chunk', '[1,2,3]');

		CREATE ROLE threadkeep_memory_runtime;
		CREATE ROLE memory_owner LOGIN PASSWORD 'owner';
		CREATE ROLE memory_app LOGIN PASSWORD 'app' IN ROLE threadkeep_memory_runtime;
		CREATE SCHEMA threadkeep_memory AUTHORIZATION memory_owner`)
	s := newSite(t)
	s.Stop(t, harness.All)
	s.Settings["MEMORY_DATABASE_URL"] = "postgres://memory_app:app@" + server.Addr() + "/postgres?sslmode=disable"
	s.Settings["MEMORY_MIGRATE_URL"] = "postgres://memory_owner:owner@" + server.Addr() + "/postgres?sslmode=disable"
	s.Run(t, "migrate")
	s.Start(t, harness.All)
	s.AwaitReady(t)

	s.say("chat", "A parcel next door.")
	s.awaitMemory("A parcel next door.")
	execute(t, server.URL(), `
		DO $$ BEGIN
			ASSERT (SELECT count(*) FROM pg_tables WHERE schemaname = 'public') = 2;
			ASSERT (SELECT count(*) FROM lightrag_vdb_chunks) = 1;
			ASSERT NOT EXISTS (SELECT FROM schema_migrations);
			ASSERT NOT has_table_privilege('memory_app', 'lightrag_vdb_chunks', 'SELECT');
		END $$`)
}
