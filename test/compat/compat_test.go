// Package compat_test keeps the promise that data stored by a release opens
// whole in every later one. The files in v1 were written by version 1, and must
// never be changed or written again: a later format gets a folder of its own.
package compat_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/devstack"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

func fixture(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("v1/" + name)
	require.NoError(t, err)
	return content
}

// restore loads a dump as the manual says to, and then migrates it.
func restore(t *testing.T, server *devstack.Postgres, name string, schema postgres.Schema, extensions ...string) string {
	t.Helper()
	database, err := harness.Cluster(t, server).Ensure(t.Context(), name, extensions...)
	require.NoError(t, err)
	// This first run only makes the runtime role, which the dump's grants name.
	require.NoError(t, schema.Migrate(t.Context(), database.MigrateURL, database.URL))

	psql := exec.Command(server.Program("psql"), database.MigrateURL, "--set", "ON_ERROR_STOP=1",
		"--command", "DROP SCHEMA "+schema.Name+" CASCADE", "--file", "-")
	psql.Stdin, err = gzip.NewReader(bytes.NewReader(fixture(t, name+".sql.gz")))
	require.NoError(t, err)
	output, err := psql.CombinedOutput()
	require.NoError(t, err, "%s", output)

	require.NoError(t, schema.Migrate(t.Context(), database.MigrateURL, database.URL))
	return database.URL
}

func TestWhatVersion1StoredOpensWhole(t *testing.T) {
	server, archive := testenv.PrivatePostgres(t), t.TempDir()
	require.NoError(t, os.CopyFS(archive, os.DirFS("v1/archive")))
	system := harness.Start(t, harness.WithAll(map[string]string{
		"CHAT_DATABASE_URL":   restore(t, server, "chat", migrations.Chat),
		"MEMORY_DATABASE_URL": restore(t, server, "memory", migrations.Memory, "vector"),
		"ARCHIVE_URL":         "file://" + archive,
		"ARCHIVE_AFTER":       "0",
	}))
	// The key is of no use outside this dump. That it still works is part of the promise.
	tk := client.New(system.URL, strings.TrimSpace(string(fixture(t, "key.txt"))))

	t.Run("the databases and the archive", func(t *testing.T) {
		requireSameRecords(t, tk, fixture(t, "export.jsonl"))
		requireRecall(t, tk)
	})

	t.Run("the export", func(t *testing.T) {
		other := tk.WithKey(system.NewTenant(t).Key)
		_, err := other.Import(t.Context(), bytes.NewReader(fixture(t, "export.jsonl")))
		require.NoError(t, err)
		requireSameRecords(t, other, fixture(t, "export.jsonl"), mintedByImport...)
		requireRecall(t, other)
	})

	t.Run("appends go on where they left off", func(t *testing.T) {
		chat, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: "helper", UserID: "ines", ExternalID: "garden"})
		require.NoError(t, err)
		require.False(t, chat.ArchivedAt.IsZero())
		retried := client.NewMessage{Role: client.RoleUser, Content: client.Text("The fig tree needs a fleece below five degrees."), ExternalID: "g1"}
		stored, err := tk.Append(t.Context(), chat.ID, retried, client.UserMessage("It survived."))
		require.NoError(t, err)
		require.Equal(t, []int64{1, 3}, []int64{stored[0].Seq, stored[1].Seq})
	})
}

// mintedByImport are the fields of a record that hold ids.
var mintedByImport = []string{"id", "chatId", "sources", "supersededBy", "supersedes", "handoff"}

// requireKept allows a later version to add fields to a JSON object at any depth, and nothing else.
func requireKept(t *testing.T, want, got any, path string) {
	t.Helper()
	require.IsType(t, want, got, path)
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			requireKept(t, value, fields[name], path+"."+name)
		}
	case []any:
		items, _ := got.([]any)
		require.Len(t, items, len(want), path)
		for i, value := range want {
			requireKept(t, value, items[i], fmt.Sprintf("%s[%d]", path, i))
		}
	default:
		require.Equal(t, want, got, path)
	}
}

// requireSameRecords allows a later version to add fields to a record, and nothing else.
func requireSameRecords(t *testing.T, tk *client.Client, export []byte, mintedAnew ...string) {
	t.Helper()
	var now bytes.Buffer
	require.NoError(t, tk.Export(t.Context(), client.Owner{}, &now))
	want, got := records(t, export), records(t, now.Bytes())
	// The release kept deleted facts too, but did not export them.
	got = slices.DeleteFunc(got, func(record map[string]any) bool { return record["type"] == "deletedFact" })
	require.Len(t, got, len(want))
	for i, record := range want {
		for _, field := range mintedAnew {
			if _, had := record[field]; had {
				require.Contains(t, got[i], field)
				delete(record, field)
			}
		}
		requireKept(t, record, got[i], fmt.Sprintf("record %d", i+1))
	}
}

// records leaves out the header, whose version may rise.
func records(t *testing.T, export []byte) (all []map[string]any) {
	t.Helper()
	for line := range bytes.Lines(export) {
		var record map[string]any
		require.NoError(t, json.Unmarshal(line, &record))
		all = append(all, record)
	}
	return all[1:]
}

func requireRecall(t *testing.T, tk *client.Client) {
	t.Helper()
	recall := func(user, query string) (texts []string) {
		found, err := tk.Search(t.Context(), client.SearchRequest{AgentID: "helper", UserID: user, Query: query, WaitMs: 30_000})
		require.NoError(t, err)
		require.True(t, found.Fresh)
		require.Empty(t, found.Degraded)
		for _, hit := range found.Hits {
			texts = append(texts, hit.Text)
		}
		return texts
	}
	everything := recall("ines", "fig fleece ferry Tromsø 数据库 works Birch Alder passcode")
	require.Subset(t, everything, []string{
		"The fig tree needs a fleece below five degrees.", "The ferry to Tromsø leaves at ten.", "我们下周做数据库迁移。", "Ines works at Birch.",
	})
	require.NotContains(t, everything, "Ines works at Alder.", "superseded")
	require.NotContains(t, everything, "The gate's passcode is a secret.", "deleted")
	require.Equal(t, []string{"Answer in metric units."}, recall("cleared", "piano"), "only the shared bank outlives a clear")
}
