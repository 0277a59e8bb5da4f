package e2e_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// everyRow is all of a database's tables as text, with binary values in hex.
func everyRow(t *testing.T, database testenv.Database) string {
	t.Helper()
	const sql = `
		SELECT lower(string_agg(query_to_xml(format('SELECT t::text FROM %s t', oid::regclass), false, false, '')::text, ''))
		FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text LIKE 'threadkeep%'`
	owner, err := pgx.Connect(t.Context(), database.MigrateURL)
	require.NoError(t, err)
	var rows string
	require.NoError(t, owner.QueryRow(t.Context(), sql).Scan(&rows))
	require.NoError(t, owner.Close(t.Context()))
	return rows
}

// everyObject is the keys and the decompressed contents of an installation's archive.
func everyObject(t *testing.T, system *harness.System) string {
	t.Helper()
	bucket, err := blob.OpenBucket(t.Context(), system.Settings["ARCHIVE_URL"])
	require.NoError(t, err)
	defer func() { require.NoError(t, bucket.Close()) }()
	decoder, err := zstd.NewReader(nil)
	require.NoError(t, err)
	defer decoder.Close()

	var all []byte
	for objects := bucket.List(nil); ; {
		object, err := objects.Next(t.Context())
		if errors.Is(err, io.EOF) {
			return string(all)
		}
		require.NoError(t, err)
		compressed, err := bucket.ReadAll(t.Context(), object.Key)
		require.NoError(t, err)
		all, err = decoder.DecodeAll(compressed, append(all, object.Key...))
		require.NoError(t, err)
	}
}

func exportOf(t *testing.T, tk *client.Client) string {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, tk.Export(t.Context(), client.Owner{}, &file))
	return file.String()
}

func TestAChatArchivedInS3IsReadFoundRestoredAndErased(t *testing.T) {
	t.Parallel()
	const marker = "zqxwombat"
	ctx, system := t.Context(), harness.Start(t, harness.WithS3())
	tk := tenantOn(t, system)
	kept := newChat(t, tk)
	said := say(t, tk, kept, "The lighthouse keeper is called Ingrid.", "She keeps three goats.")

	leaver, err := tk.CreateChat(ctx, client.NewChat{AgentID: agent, UserID: marker, Title: marker})
	require.NoError(t, err)
	secret := say(t, tk, leaver, "My nickname is "+marker+".")[0]
	_, err = tk.HandOff(ctx, leaver.ID, "pm")
	require.NoError(t, err)
	for _, fact := range []client.NewFact{
		{AgentID: agent, UserID: marker, Text: "Answers to " + marker},
		{AgentID: agent, Bank: client.BankAgent, Text: "One user is called " + marker, Sources: []client.Source{{ChatID: leaver.ID, MessageID: secret.ID}}},
	} {
		_, err = tk.CreateFact(ctx, fact)
		require.NoError(t, err)
	}
	leaverKey := withNewKey(t, tk, client.NewKey{UserID: marker})

	require.Contains(t, system.Run(t, "archive"), "archived 0 chats")
	require.Contains(t, system.Run(t, "archive", "--older-than", "0s"), "archived 3 chats with 4 messages")
	require.NotContains(t, everyRow(t, system.ChatDB), "lighthouse")
	require.Equal(t, said, messagesOf(t, tk, kept.ID))
	system.Run(t, "reindex")
	require.Equal(t, said[0].ID, bestHit(t, tk, "who tends the lighthouse?").ID, "a rebuild reads the archive")

	stores := func() map[string]string {
		return map[string]string{"chat": everyRow(t, system.ChatDB), "memory": everyRow(t, system.MemoryDB), "archive": everyObject(t, system)}
	}
	for name, contents := range stores() {
		require.Positive(t, strings.Count(contents, marker), "the marker never reached the %s store", name)
	}
	erasure, err := tk.Erase(ctx, client.Owner{UserID: marker})
	require.NoError(t, err)
	system.Kill(t, harness.Chat)
	system.Start(t, harness.Chat)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		now, err := tk.GetErasure(ctx, erasure.ID)
		require.NoError(c, err)
		require.Equal(c, client.ErasureDone, now.Status, "%+v", now.Stores)
		_, err = leaverKey.ListChats(ctx, client.ChatQuery{})
		require.Error(c, err, "the user's key is revoked")
	}, patience, pollEvery)
	for name, contents := range stores() {
		require.False(t, strings.Contains(contents, marker) || strings.Contains(contents, hex.EncodeToString([]byte(marker))), "the marker is still in the %s store", name)
	}

	said = append(said, say(t, tk, kept, "One goat is called Bruno.")...)
	require.Equal(t, said, messagesOf(t, tk, kept.ID))
	require.Contains(t, everyRow(t, system.ChatDB), "lighthouse")
}

func TestAnExportMovesChatsFactsAndWhatWasForgottenToAnotherTenant(t *testing.T) {
	t.Parallel()
	ctx, here, there := t.Context(), newTenant(t), newTenant(t)
	chat := newChat(t, here)
	say(t, here, chat, "My locker code is marzipan.")
	require.NoError(t, here.ClearMemory(ctx, client.Owner{AgentID: agent, UserID: user}))
	said := say(t, here, chat, "I work at Alder.", "I now work at Birch.", "Forget this one.")
	require.NoError(t, here.DeleteMessage(ctx, chat.ID, said[2].ID))
	for _, m := range said[:2] {
		_, err := here.CreateFact(ctx, client.NewFact{
			AgentID: agent, UserID: user, Key: "employer", Text: m.Content.Text, Sources: []client.Source{{ChatID: chat.ID, MessageID: m.ID}},
		})
		require.NoError(t, err)
	}

	export := exportOf(t, here)
	for _, want := range []client.ImportResult{
		{Chats: client.ImportTally{Stored: 1}, Messages: client.ImportTally{Stored: 3, Deleted: 1}, Facts: client.ImportTally{Stored: 2}},
		{Chats: client.ImportTally{Existing: 1}, Messages: client.ImportTally{Existing: 3, Deleted: 1}, Facts: client.ImportTally{Existing: 2}},
	} {
		result, err := there.Import(ctx, strings.NewReader(export))
		require.NoError(t, err)
		require.Equal(t, want, result)
	}
	ids := regexp.MustCompile(`-[0-9a-f-]{36}"`)
	require.Equal(t, ids.ReplaceAllString(export, `"`), ids.ReplaceAllString(exportOf(t, there), `"`))

	require.Contains(t, bestHit(t, there, "Birch").Text, "Birch")
	for _, hit := range search(t, there, "locker code marzipan").Hits {
		require.NotContains(t, hit.Text, "marzipan")
	}
}
