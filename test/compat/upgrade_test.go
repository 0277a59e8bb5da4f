package compat_test

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func TestUpgradingFromTheRelease(t *testing.T) {
	t.Parallel()
	old, server := harness.ReleaseBinary(t), testenv.PrivatePostgres(t)
	chatDB := must(harness.Cluster(t, server).Ensure(t.Context(), "chat"))(t)
	memoryDB := must(harness.Cluster(t, server).Ensure(t.Context(), "memory", "vector"))(t)
	settings := map[string]string{
		"CHAT_DATABASE_URL": chatDB.URL, "CHAT_MIGRATE_URL": chatDB.MigrateURL,
		"MEMORY_DATABASE_URL": memoryDB.URL, "MEMORY_MIGRATE_URL": memoryDB.MigrateURL,
		"ARCHIVE_AFTER": "0", "BUILTIN_RESPONDER": "true",
	}
	(&harness.System{Binary: old, Settings: settings}).Run(t, "migrate")
	system := harness.Start(t, harness.WithBinary(old), harness.WithAll(settings))
	process := system.Replicas(harness.All)[0]

	asSuperuser := func(database string) string { return strings.Replace(server.URL(), "/postgres?", "/"+database+"?", 1) }
	// The release's hashes are pinned too, which proves that the file holds its values.
	requirePinnedHashes := func(t *testing.T, chatID string) {
		t.Helper()
		query := `SELECT json_object_agg(m.external_id, encode(k.external_hash, 'hex') || ' ' || encode(k.content_hash, 'hex'))
			FROM threadkeep_chat.message_key k JOIN threadkeep_chat.message m ON m.id = k.message_id
			WHERE 'chat-' || k.chat_id = '` + chatID + `' AND m.seq <= 5`
		hashes, err := exec.CommandContext(t.Context(), server.Program("psql"), asSuperuser("chat"), "-XAtc", query).CombinedOutput()
		require.NoError(t, err, "%s", hashes)
		assert.JSONEq(t, string(must(os.ReadFile("testdata/append_hashes.json"))(t)), string(hashes))
	}

	d := fill(t, system)
	requirePinnedHashes(t, d.mainChat)
	process.Stop(t)
	process.Role = harness.Chat
	process.Start(t)
	d.leaveWork(t)
	requireUnchanged := d.snapshot(t)
	process.Stop(t)
	process.Role = harness.All

	system.Binary = harness.Binary(t)
	system.Run(t, "migrate")

	dump := func() string {
		pgDump := func(name string) string {
			return string(must(exec.CommandContext(t.Context(), server.Program("pg_dump"), "--data-only", asSuperuser(name)).Output())(t))
		}
		// pg_dump marks its output with a random key.
		return regexp.MustCompile(`(?m)^\\(un)?restrict .*`).ReplaceAllString(pgDump("chat")+pgDump("memory"), "")
	}
	migrated := dump()
	system.Binary = old
	system.Start(t, harness.All)
	d.requireOutage(t)
	process.Kill(t)
	assert.Equal(t, migrated, dump(), "the release wrote to a migrated database")

	system.Binary = harness.Binary(t)
	process.Start(t)
	t.Run("everything reads back equal", requireUnchanged)
	t.Run("keys keep their reach", d.requireKeys)
	t.Run("search finds what was indexed and what was waiting", d.requireRecall)
	t.Run("the erasure finishes", d.requireErasure)
	t.Run("the export imports into another tenant", d.requireImport)
	t.Run("repeats add nothing and revive nothing", d.requireRepeats)
	t.Run("files that are imported again add only their other branches", d.requireReimport)
	t.Run("new appends get the release's hashes", func(t *testing.T) {
		id, _ := d.chat(t, client.NewChat{UserID: user}, repeatable...)
		requirePinnedHashes(t, id)
	})
}

func (d *tenant) requireOutage(t *testing.T) {
	t.Helper()
	for path, body := range map[string]string{
		"/v1/keys":                              `{"userId":"late"}`,
		"/v1/chats":                             `{"agentId":"helper"}`,
		"/v1/chats/" + d.mainChat + "/messages": `{"messages":[{"role":"user","content":"Too late."}]}`,
		"/v1/facts":                             `{"agentId":"helper","text":"Too late."}`,
		"/v1/erasures":                          `{"userId":"ines"}`,
		"/v1/memory/search":                     `{"agentId":"helper","userId":"ines","query":"ferry"}`,
	} {
		status, reply := d.system.Send(t, d.key, http.MethodPost, path, []byte(body))
		assert.Equal(t, http.StatusServiceUnavailable, status, "the release on migrated databases, POST %s: %s", path, reply)
	}
}

func (d *tenant) requireKeys(t *testing.T) {
	bound := must(d.WithKey(d.boundKey).Identity(t.Context()))(t)
	require.Equal(t, []any{agent, user, true}, []any{bound.AgentID, bound.UserID, bound.Trusted})
	_, err := d.WithKey(d.revokedKey).Identity(t.Context())
	require.Equal(t, "UNAUTHORIZED", client.ErrorCode(err))
}

func (d *tenant) requireRecall(t *testing.T) {
	found := d.search(t, user, "fig fleece ferry bicycle tyre harbour works Birch Alder tea office gate whistle parrot kayak unlisted trombone")
	require.Subset(t, found, []string{
		archivedText, indexedText, pendingText, "Ines cycles to the harbour.", "Ines works at Birch.", "Ines prefers tea.", "The office shuts on Fridays.",
	})
	for _, gone := range []string{"Ines works at Alder.", deletedMessage.Content.Text, "Ines owns a parrot.", "The attic hides a trombone.",
		"The kayak is candidate.", "The kayak is rejected.", "The cellar key is unlisted.", "The safe is unlisted."} {
		require.NotContains(t, found, gone)
	}
	require.Contains(t, d.search(t, user, "protecting plants from frost"), archivedText, "no word is shared, so this needs the old vector")
	require.NotContains(t, d.search(t, "cleared", "piano"), "I play the piano.")
	require.NotContains(t, d.search(t, "erased", "bees"), "I keep bees.")
	block := must(d.MemoryContext(t.Context(), client.ContextRequest{AgentID: agent, UserID: user, MaxTokens: new(0)}))(t)
	require.Contains(t, block.Text, "Answer in metric units.")
}

func (d *tenant) requireErasure(t *testing.T) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		erasure, err := d.GetErasure(t.Context(), d.erasureID)
		require.NoError(c, err)
		require.EqualValues(c, "done", erasure.Status, "%+v", erasure)
	}, harness.Patience, 100*time.Millisecond)
}

func (d *tenant) requireImport(t *testing.T) {
	other := &tenant{Client: d.WithKey(d.system.NewTenant(t).Key)}
	must(other.Import(t.Context(), bytes.NewReader(d.export)))(t)
	requireSameRecords(t, other.Client, d.export, mintedByImport...)
	require.Contains(t, other.search(t, user, "ferry"), indexedText)
}

func (d *tenant) requireRepeats(t *testing.T) {
	ctx := t.Context()
	require.Equal(t, d.appended, must(d.Append(ctx, d.mainChat, repeatable...))(t))
	require.True(t, must(d.Append(ctx, d.mainChat, deletedMessage))(t)[0].Deleted)
	require.EqualValues(t, 1, must(d.Append(ctx, d.archivedChat, archivedMessage))(t)[0].Seq)
	require.Equal(t, d.turn.Message.ID, must(d.Turn(ctx, d.turnRequest()))(t).Message.ID)
	require.Equal(t, d.repeatedFactID, must(d.CreateFact(ctx, repeatedFact))(t).ID)
	changed := repeatable[0]
	changed.Content = client.Text("Something else.")
	_, err := d.Append(ctx, d.mainChat, changed)
	require.Equal(t, "IDEMPOTENCY_CONFLICT", client.ErrorCode(err))

	result := must(d.Import(ctx, bytes.NewReader(d.exportBeforeDeletes)))(t)
	assert.Zero(t, result.Chats.Stored+result.Messages.Stored+result.Messages.Conflicting+result.Facts.Stored, "%+v", result)
	assert.EqualValues(t, 2, result.Facts.Deleted)
	requireSameRecords(t, d.Client, d.export)
}

// requireReimport allows for one thing: the release left out the replies that had been regenerated.
func (d *tenant) requireReimport(t *testing.T) {
	texts := func(query client.MessageQuery) (all []string) {
		for _, chat := range must(client.Collect(d.Chats(t.Context(), client.ChatQuery{UserID: "importer"})))(t) {
			for _, m := range must(client.Collect(d.Messages(t.Context(), chat.ID, query)))(t) {
				all = append(all, m.Content.Text)
			}
		}
		return all
	}
	before, regenerated := texts(client.MessageQuery{AllBranches: true}), []string{"A regenerated answer.", "Rye.", "A first try."}
	for _, text := range regenerated {
		require.NotContains(t, before, text)
	}
	require.Contains(t, d.importTranscripts(t), "Stored 3 messages, 0 new chats and 0 facts")
	require.ElementsMatch(t, before, texts(client.MessageQuery{}), "the current branches")
	require.ElementsMatch(t, append(before, regenerated...), texts(client.MessageQuery{AllBranches: true}))

	export := d.exported(t)
	require.Contains(t, d.importTranscripts(t), "Stored 0 messages, 0 new chats and 0 facts")
	require.Equal(t, records(t, export), records(t, d.exported(t)))
}
