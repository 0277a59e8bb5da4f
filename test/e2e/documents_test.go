package e2e_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/honchotest"
	"github.com/threadkeep/threadkeep/test/pdftest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func putDocument(t *testing.T, tk *client.Client, document client.NewDocument) client.Document {
	t.Helper()
	document.AgentID, document.UserID = agent, cmp.Or(document.UserID, user)
	stored, err := tk.PutDocument(t.Context(), document)
	require.NoError(t, err)
	return stored
}

// handbook has more sections than one page of the feed.
func handbook(holidays int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# Holidays\n\nEveryone has %d days of holiday.\n%s\n\n", holidays, strings.Repeat("Ask first. ", 15))
	for i := range 40 {
		fmt.Fprintf(&text, "# Desk %d\n\n%s\n\n", i, strings.Repeat("It is tidy. ", 15))
	}
	return text.String()
}

func TestADocumentIsFoundReplacedAndDeletedOnEachBackend(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"pgvector", "honcho"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			settings := map[string]string{}
			if backend == "honcho" {
				embedder, err := embedding.Open(t.Context(), embedding.Settings{RuntimeLibrary: testenv.ONNXRuntime(t)})
				require.NoError(t, err)
				t.Cleanup(func() { require.NoError(t, embedder.Close()) })
				honcho := honchotest.New(t, embedder)
				settings = map[string]string{"MEMORY_BACKEND": backend, "HONCHO_BASE_URL": honcho.URL, "HONCHO_TOKEN": honcho.Token}
			}
			system := harness.Start(t, harness.WithAll(settings))
			tk := tenantOn(t, system)
			rules := client.NewDocument{Bank: client.BankAgent, ExternalID: "docs/rules.md", Title: "Handbook", Text: handbook(25), Metadata: json.RawMessage(`{"team":"all"}`)}
			stored := putDocument(t, tk, rules)
			putDocument(t, tk, client.NewDocument{ExternalID: "mine", Text: "My holiday is in June."})

			hit := passagesFor(t, tk, "anyone", "days of holiday", true)[0]
			require.Equal(t, []string{stored.ID, "docs/rules.md", "Handbook", "agent"}, []string{hit.DocumentID, hit.ExternalID, hit.Title, string(hit.Bank)})
			require.Equal(t, client.Lines{From: 1, To: 4}, hit.Lines)
			require.True(t, strings.HasPrefix(hit.Text, "# Holidays\n\nEveryone has 25"), hit.Text)
			require.Greater(t, len(passagesFor(t, tk, "anyone", "tidy desk", false)), 1)
			require.Contains(t, blockFor(t, tk, "anyone", "How many days of holiday does everyone have?").Text, "document (docs/rules.md, lines 1-4)")
			require.Contains(t, string(callTool[json.RawMessage](t, tk, "memory_search", `{"query": "days of holiday"}`)), `"lines":{"from":1,"to":4}`)
			for _, found := range searchWith(t, tk, client.SearchRequest{Query: "holiday in June", Metadata: rules.Metadata}).Hits {
				require.Equal(t, stored.ID, found.DocumentID)
			}
			require.Empty(t, searchWith(t, tk, client.SearchRequest{Query: "holiday", Kinds: []client.HitKind{client.HitFact, client.HitMessage}}).Hits)
			status := awaitIndex(t, tk)
			require.Equal(t, []int64{2, 0, 0}, []int64{status.Documents, status.Messages, status.Facts})

			require.Equal(t, stored, putDocument(t, tk, rules), "an unchanged document was written again")
			rules.Text = handbook(30)
			require.Equal(t, stored.ID, putDocument(t, tk, rules).ID)
			require.NotContains(t, fmt.Sprint(passagesFor(t, tk, "anyone", "days of holiday", false)), "25 days")
			require.Contains(t, passagesFor(t, tk, "anyone", "days of holiday", true)[0].Text, "30 days")
			system.Run(t, "doctor")
			system.Run(t, "reindex")
			require.Contains(t, passagesFor(t, tk, "anyone", "days of holiday", true)[0].Text, "30 days")

			chat := newChat(t, tk)
			attached := appendTo(t, tk, chat, holding("The manual.", upload(t, tk, user, "notes.txt", []byte(boilerFact))))[0]
			require.NoError(t, pin(t, tk, chat.ID, stored.ID))
			share(t, tk, chat.ID, client.Viewer, "bo")
			require.Equal(t, boilerFact, passagesFor(t, tk, "bo", "When is the boiler serviced?", true)[0].Text)
			pinned := func() string {
				prompt, err := tk.ChatContext(t.Context(), chat.ID, client.ChatContextRequest{MaxTokens: 8000, Format: client.FormatAnthropic, Query: "thanks!"})
				require.NoError(t, err)
				return prompt.System
			}
			require.Regexp(t, `(?s)<pinned>.*30 days.*Desk 39.*</pinned>`, pinned())
			require.NoError(t, tk.DeleteMessage(t.Context(), chat.ID, attached.ID))

			require.ErrorIs(t, keyOf(t, tk, user).DeleteDocument(t.Context(), stored.ID), client.ErrForbidden)
			require.NoError(t, tk.DeleteDocument(t.Context(), stored.ID))
			require.Empty(t, passagesFor(t, tk, "anyone", "holiday", false))
			require.Empty(t, passagesFor(t, tk, "bo", "boiler", false))
			require.NotContains(t, pinned(), "30 days")
		})
	}
}

func TestADocumentWithoutTextIsRefusedAndLeavesTheOldOne(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	stored := putDocument(t, tk, client.NewDocument{ExternalID: "manual", FileID: upload(t, tk, user, "manual.pdf", manualPDF).ID})
	for why, document := range map[string]client.NewDocument{
		"scan":               {FileID: upload(t, tk, user, "scan.pdf", pdftest.Text("")).ID},
		"encrypted":          {FileID: upload(t, tk, user, "locked.pdf", pdftest.Encrypted()).ID},
		"neither a PDF":      {FileID: upload(t, tk, user, "program", []byte{1, 0, 2}).ID},
		"no text":            {Text: "<script>run()</script>", MediaType: "text/html"},
		"fileId names no":    {FileID: "file-1"},
		"text or fileId":     {},
		"longer than 10 MiB": {Text: strings.Repeat("a", 10<<20+1)},
	} {
		document.AgentID, document.UserID, document.ExternalID = agent, user, "manual"
		_, err := tk.PutDocument(t.Context(), document)
		require.ErrorContains(t, err, why)
	}
	hit := passagesFor(t, tk, user, "boiler", true)[0]
	require.Equal(t, stored.ID, hit.DocumentID)
	require.Equal(t, 2, hit.Page)
}

func TestIndexKeepsAFolderInStep(t *testing.T) {
	t.Parallel()
	system, dir := harness.Shared(t), t.TempDir()
	key := system.NewTenant(t).Key
	tk := client.New(system.URL, key)
	write := func(path, content string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, path), []byte(content), 0o600))
	}
	command := func(more ...string) *exec.Cmd {
		cmd := system.Command(t, append([]string{"index", dir, "--agent", agent}, more...)...)
		cmd.Env = append(cmd.Env, "THREADKEEP_URL="+system.URL, "THREADKEEP_API_KEY="+key)
		return cmd
	}
	index := func() string {
		out, err := command().CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	paths := func() (paths []string) {
		documents, _ := client.Collect(tk.Documents(t.Context(), client.DocumentQuery{Limit: 2}))
		for _, document := range documents {
			paths = append(paths, document.ExternalID)
		}
		return paths
	}
	for path, content := range map[string]string{
		".gitignore": "*.log\r\n/build/\r\n", ".git/config": "private", "run.log": "ignored", "build/out.txt": "ignored", "logo.png": "\x89PNG\x00",
		"src/.gitignore": "!keep.log\n", "src/keep.log": "kept", "src/build/pay.go": "package pay\n\nfunc Refund() {}\n",
		"page.html": "<p>Hello", "notes.txt": "\xff\xfeH\x00i\x00",
	} {
		write(path, content)
	}
	putDocument(t, tk, client.NewDocument{Bank: client.BankAgent, ExternalID: "by hand", Text: "Not from the folder."})

	require.Equal(t, "6 sent, 0 unchanged, 0 removed, 1 skipped, 0 failed.\n", index())
	require.ElementsMatch(t, []string{"by hand", ".gitignore", "src/.gitignore", "src/keep.log", "src/build/pay.go", "page.html", "notes.txt"}, paths())
	require.Equal(t, "src/build/pay.go", passagesFor(t, tk, user, "refund", true)[0].ExternalID)
	require.Equal(t, "0 sent, 6 unchanged, 0 removed, 1 skipped, 0 failed.\n", index())
	write("notes.txt", "Changed.")
	require.NoError(t, os.Remove(filepath.Join(dir, "page.html")))
	require.Equal(t, "1 sent, 4 unchanged, 1 removed, 1 skipped, 0 failed.\n", index())

	write("latin\xe9.txt", "Its name is not Unicode.")
	require.Equal(t, `"latin\xe9.txt": its name is not in UTF-8`+"\n0 sent, 5 unchanged, 0 removed, 2 skipped, 0 failed.\n", index())

	watcher := command("--watch")
	out, err := watcher.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, watcher.Start())
	require.True(t, bufio.NewScanner(out).Scan())
	require.NoError(t, os.Rename(filepath.Join(dir, "notes.txt"), filepath.Join(dir, "renamed.txt")))
	require.Eventually(t, func() bool {
		now := paths()
		return slices.Contains(now, "renamed.txt") && !slices.Contains(now, "notes.txt") && slices.Contains(now, "by hand")
	}, harness.Patience, 50*time.Millisecond)
	require.NoError(t, watcher.Process.Signal(os.Interrupt))
	require.NoError(t, watcher.Wait())
}
