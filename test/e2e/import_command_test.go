package e2e_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// shell runs the client commands for one new tenant.
type shell struct {
	*client.Client

	key string
}

func newShell(t *testing.T) shell {
	t.Helper()
	system := harness.Shared(t)
	key := system.NewTenant(t).Key
	return shell{client.New(system.URL, key), key}
}

func (s shell) command(t *testing.T, stdin string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := harness.Shared(t).Command(t, args...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "THREADKEEP_API_KEY="+s.key), strings.NewReader(stdin)
	return cmd
}

func (s shell) run(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	output, err := s.command(t, stdin, args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func (s shell) imported(t require.TestingT, externalID string) (messages []client.Message) {
	ctx, cancel := withPatience()
	defer cancel()
	chats, err := client.Collect(s.Chats(ctx, client.ChatQuery{ExternalID: externalID}))
	require.NoError(t, err)
	require.Len(t, chats, 1)
	messages, err = client.Collect(s.Messages(ctx, chats[0].ID, client.MessageQuery{Order: "asc"}))
	require.NoError(t, err)
	return messages
}

func withPatience() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), patience)
}

func transcriptLines(texts ...string) (lines string) {
	for _, text := range texts {
		lines += fmt.Sprintf(`{"role":"user","content":%q}`+"\n", text)
	}
	return lines
}

func isTools(m client.Message) bool { return m.Role == client.RoleTool }

func textsIn(messages []client.Message) (texts []string) {
	for _, message := range messages {
		texts = append(texts, message.Content.Text)
	}
	return texts
}

func TestImportingEveryFormatTwiceStoresItOnceAndRevivesNothing(t *testing.T) {
	t.Parallel()
	tk := newShell(t)
	args := []string{"import", filepath.Join(harness.Root(t), "cmd", "threadkeep", "internal", "transcript", "reader", "testdata", "basic"), "--agent", agent, "--user", user}

	require.Contains(t, tk.run(t, "", append(args, "--dry-run")...), "found 33 messages and 3 facts in 6 files")
	first := tk.run(t, "", args...)
	require.Contains(t, first, "Stored 33 messages, 12 new chats and 3 facts from 6 files.")
	require.Contains(t, first, "Skipped 1: hidden")

	plain := tk.imported(t, "plain")
	require.Len(t, plain, 5)
	plain = slices.DeleteFunc(plain, isTools)
	require.Equal(t, []string{"Book the café in Tromsø for 数据 day.", "Booked for ten.", "ok", "ok"}, textsIn(plain))
	require.Equal(t, time.Date(2026, 2, 25, 10, 0, 0, 0, time.UTC), plain[0].CreatedAt.UTC())
	require.JSONEq(t, `{"channel":"sms"}`, string(plain[0].Metadata))
	awaitIndex(t, tk.Client)
	require.Regexp(t, `^ 1\. 2026-03-0\d .*\n +Is the greenhouse warm\?`, tk.run(t, "", "search", "greenhouse", "warm", "--agent", agent, "--user", user))

	decisions, err := client.Collect(tk.Facts(t.Context(), client.FactQuery{Key: "queue"}))
	require.NoError(t, err)
	require.Len(t, decisions, 1)
	require.Equal(t, "Job queue: Use Valkey.", decisions[0].Text)
	require.NoError(t, tk.DeleteFact(t.Context(), decisions[0].ID))
	require.NoError(t, tk.DeleteMessage(t.Context(), plain[1].ChatID, plain[1].ID))

	second := tk.run(t, "", args...)
	require.Contains(t, second, "Stored 0 messages, 0 new chats and 0 facts")
	require.Contains(t, second, "Skipped 34: already stored\nSkipped 2: deleted here earlier\n")

	// The same records, through the other two commands and into another tenant.
	require.Contains(t, newShell(t).run(t, tk.run(t, "", "export"), "import", "-"), "Stored 32 messages, 12 new chats and 2 facts")
}

func TestAnArchiveIsImportedFromAFileOrFromStandardInput(t *testing.T) {
	t.Parallel()
	session := func(id, text string) *fstest.MapFile {
		return &fstest.MapFile{Data: fmt.Appendf(nil, `{"type":"session","id":"s"}`+"\n"+
			`{"type":"message","id":%q,"message":{"role":"user","content":%q}}`, id, text)}
	}
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	require.NoError(t, writer.AddFS(fstest.MapFS{
		"logs/s.jsonl":                  session("2", "after the reset"),
		"logs/s.jsonl.reset.2026-01-01": session("1", "before the reset"),
		"logs/s.checkpoint.7.jsonl":     session("3", "a repeat"),
		"__MACOSX/logs/._s.jsonl":       {Data: []byte{0, 5}},
		"user.json":                     {Data: []byte(`{"email":"ann@example.com"}`)},
		"chat.html":                     {Data: []byte("<html>")},
	}))
	require.NoError(t, writer.Close())
	path := filepath.Join(t.TempDir(), "export.zip")
	require.NoError(t, os.WriteFile(path, archive.Bytes(), 0o600))

	for _, source := range []string{path, "-"} {
		tk := newShell(t)
		require.Regexp(t, `Skipped 2 files in no known format: .*chat\.html, .*user\.json`, tk.run(t, archive.String(), "import", source, "--agent", agent))
		require.Equal(t, []string{"before the reset", "after the reset"}, textsIn(tk.imported(t, "s")))
	}
}

func TestABadFileIsNamedWithItsLineAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	tk, folder := newShell(t), t.TempDir()
	tooDeep := `{"role":"user","content":"deep","metadata":` + strings.Repeat(`{"a":`, 20) + "1" + strings.Repeat("}", 21) + "\n"
	require.NoError(t, os.CopyFS(folder, fstest.MapFS{
		"a.jsonl": {Data: []byte(transcriptLines("one") + "oops\n" + transcriptLines("three"))},
		"b.jsonl": {Data: []byte(transcriptLines("one", "two") + "\n" + tooDeep)},
		"c.jsonl": {Data: []byte(transcriptLines("fine"))},
	}))
	output, err := tk.command(t, "", "import", folder, filepath.Join(folder, "missing.jsonl"), "--agent", agent).CombinedOutput()
	require.Error(t, err)
	require.Regexp(t, `a\.jsonl:2: expected a JSON object.*\n.*b\.jsonl:4: .*metadata.*\n.*missing\.jsonl: no such file`, string(output))
	require.Equal(t, []string{"one", "two"}, textsIn(tk.imported(t, "b")))
	require.Equal(t, []string{"fine"}, textsIn(tk.imported(t, "c")))

	repaired := filepath.Join(folder, "a.jsonl")
	require.NoError(t, os.WriteFile(repaired, []byte(transcriptLines("one", "two", "three")), 0o600))
	tk.run(t, "", "import", repaired, "--agent", agent)
	require.Equal(t, []string{"one", "two", "three"}, textsIn(tk.imported(t, "a")))

	output, err = tk.command(t, "", "import", repaired).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "--agent")
}

func TestWatchFollowsAFolderAsItsFilesGrow(t *testing.T) {
	t.Parallel()
	tk, folder := newShell(t), t.TempDir()
	save := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name+".jsonl"), []byte(content), 0o600))
	}
	await := func(name string, texts ...string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) { require.Equal(c, texts, textsIn(tk.imported(c, name))) }, patience, pollEvery)
	}
	grown := transcriptLines("one", "two")
	save("log", grown[:len(grown)-6])
	var output bytes.Buffer
	watch := tk.command(t, "", "import", "--watch", folder, "--agent", agent)
	watch.Stdout = &output
	require.NoError(t, watch.Start())
	await("log", "one")

	file, err := os.OpenFile(filepath.Join(folder, "log.jsonl"), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteString(grown[len(grown)-6:])
	require.NoError(t, errors.Join(err, file.Close()))
	await("log", "one", "two")

	require.NoError(t, os.Chtimes(filepath.Join(folder, "log.jsonl"), time.Time{}, time.Now().Add(time.Hour)))
	save("new", transcriptLines("hello"))
	await("new", "hello")

	require.NoError(t, watch.Process.Signal(syscall.SIGTERM))
	require.NoError(t, watch.Wait())
	require.NotContains(t, output.String(), "already stored", "nothing is sent twice")
}

// chatTexts gives the texts of each of a tenant's chats.
func (s shell) chatTexts(t *testing.T) (texts [][]string) {
	t.Helper()
	for chat, err := range s.Chats(t.Context(), client.ChatQuery{}) {
		require.NoError(t, err)
		texts = append(texts, textsIn(s.imported(t, chat.ExternalID)))
	}
	return texts
}

// importFile saves a file under a folder, and imports it.
func (s shell) importFile(t *testing.T, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return s.run(t, "", "import", path, "--agent", agent)
}

func TestALineInsertedIntoATranscriptIsAllThatIsAdded(t *testing.T) {
	t.Parallel()
	tk, folder := newShell(t), t.TempDir()
	forget := func(place int) {
		m := tk.imported(t, "log")[place]
		require.NoError(t, tk.DeleteMessage(t.Context(), m.ChatID, m.ID))
	}
	tk.importFile(t, folder, "log.jsonl", transcriptLines("one", "ok", "secret", "ok", "five"))
	forget(2)
	tk.importFile(t, folder, "log.jsonl", transcriptLines("zero", "one", "ok", "private", "secret", "ok", "five", "ok"))
	require.Equal(t, []string{"one", "ok", "ok", "five", "zero", "private", "ok"}, textsIn(tk.imported(t, "log")))
	forget(5)
	tk.importFile(t, folder, "log.jsonl", transcriptLines("ok", "private", "secret", "ok", "5", "ok"))
	require.Equal(t, [][]string{{"one", "ok", "ok", "five", "zero", "ok", "5"}}, tk.chatTexts(t))

	tk = newShell(t)
	inChat := strings.NewReplacer(`{"role"`, `{"chat":"trip","role"`).Replace
	for range 2 {
		tk.importFile(t, folder, "monday.jsonl", inChat(transcriptLines("a", "ok", "b")))
		tk.importFile(t, folder, "tuesday.jsonl", inChat(transcriptLines("c", "d", "ok")))
	}
	require.Equal(t, [][]string{{"a", "ok", "b", "c", "d", "ok"}}, tk.chatTexts(t), "the same word in another file is another message")

	tk = newShell(t)
	conversations := func(texts ...string) string {
		return strings.NewReplacer("{", `{"messages":[{`, "}", "}]}").Replace(transcriptLines(texts...))
	}
	tk.importFile(t, folder, "set.jsonl", conversations("kept", "deleted"))
	chats, err := client.Collect(tk.Chats(t.Context(), client.ChatQuery{}))
	require.NoError(t, err)
	require.NoError(t, tk.DeleteChat(t.Context(), chats[0].ID))
	tk.importFile(t, folder, "set.jsonl", conversations("new", "kept", "deleted"))
	require.ElementsMatch(t, [][]string{{"new"}, {"kept"}}, tk.chatTexts(t))
}

func TestFilesOfOneNameEachKeepTheirOwnChat(t *testing.T) {
	t.Parallel()
	tk, folder := newShell(t), t.TempDir()
	// The first chat is as the release stored it: with no word of its path.
	_, err := tk.Import(t.Context(), strings.NewReader(`{"type":"header","format":"threadkeep","version":1}
		{"type":"chat","agentId":"`+agent+`","externalId":"chat"}
		{"type":"message","role":"user","content":{"text":"Hello"},"externalId":"1-37aa350ef63d5bdfd4b6"}
		{"type":"end"}`))
	require.NoError(t, err)
	for _, step := range [][]string{
		{"a", "Hello", "rent", "is due"},
		{"b", "Hello", "tides", "are high"},
		{"c", "Hello", "tides", "are low"},
		{"b", "first", "Hello", "tides", "are high", "today"},
		{"c", "Hello", "tides", "are gone"},
		{"moved", "Hello", "rent", "is due", "on Monday"},
		{"c", "Another", "download"},
	} {
		tk.importFile(t, folder, step[0]+"/chat.jsonl", transcriptLines(step[1:]...))
	}
	want := [][]string{
		{"Hello", "rent", "is due", "on Monday"}, {"Hello", "tides", "are high", "first", "today"},
		{"Hello", "tides", "are low", "are gone"}, {"Another", "download"},
	}
	require.ElementsMatch(t, want, tk.chatTexts(t))
	require.Contains(t, tk.run(t, "", "import", folder, "--agent", agent), "Stored 0 messages, 0 new chats")

	other := newShell(t)
	require.Contains(t, other.run(t, "", "import", folder, "--agent", agent), "Stored 14 messages, 4 new chats")
	for chat, err := range other.Chats(t.Context(), client.ChatQuery{}) {
		require.NoError(t, err)
		require.NoError(t, other.DeleteChat(t.Context(), chat.ID))
		require.Contains(t, other.run(t, "", "import", folder, "--agent", agent), "Stored 0 messages, 0 new chats")
	}
}

func TestEveryProgramsFileIsStoredOnceAndNothingIsSkippedInSilence(t *testing.T) {
	t.Parallel()
	tk, reports := newShell(t), filepath.Join(harness.Root(t), "cmd", "threadkeep", "internal", "transcript", "reader", "testdata", "reports")
	require.Contains(t, tk.run(t, "", "import", reports, "--agent", agent), "Stored 65 messages, 22 new chats")
	require.Contains(t, tk.run(t, "", "import", reports, "--agent", agent), "Stored 0 messages, 0 new chats")

	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, fstest.MapFS{
		"Bread v1.5":  {Data: []byte(`{"chunkedPrompt":{"chunks":[{"role":"user","text":"Why?"}]}}`)},
		"notes.csv":   {Data: []byte("role,content")},
		"blank.jsonl": {Data: []byte(`{"role":"user","content":" "}`)},
	}))
	require.Regexp(t, `(?s)Stored 1 message.*no known format: \S*notes.csv\n.*without messages: \S*blank.jsonl`, tk.run(t, "", "import", folder, "--agent", agent))

	for input, cause := range map[string]string{
		`{"role":"user","content":" "}`: "found no message",
		`{"role":"user","content":"a","userId":"ann","chat":"two"} {"role":"user","content":"b","userId":"bo"}`: `both "ann" and "bo"`,
	} {
		output, err := tk.command(t, input, "import", "-", "--agent", agent).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), cause)
		require.Contains(t, string(output), "Stored 0 messages")
	}
}

func TestAnImportKeepsCallsAndBranchesAndEndsOnTheCurrentOne(t *testing.T) {
	t.Parallel()
	tk, folder := newShell(t), t.TempDir()
	export := func(current string, more ...string) string {
		nodes := append([]string{
			`"q":{"message":{"author":{"role":"user"},"content":{"parts":["Tide?"]}}}`,
			`"a":{"parent":"q","message":{"author":{"role":"assistant"},"recipient":"web","content":{"text":"{}"}}}`,
			`"b":{"parent":"a","message":{"author":{"role":"tool"},"content":{"text":"2.1\u0000"}}}`,
			`"c":{"parent":"b","message":{"author":{"role":"assistant"},"content":{"parts":["High."]}}}`,
			`"d":{"parent":"q","message":{"author":{"role":"assistant"},"content":{"parts":["Low."]}}}`,
		}, more...)
		return fmt.Sprintf(`{"id":"tides","current_node":%q,"mapping":{%s}}`, current, strings.Join(nodes, ","))
	}
	reply := func(id, parent string) string {
		return fmt.Sprintf(`%q:{"parent":%q,"message":{"author":{"role":"assistant"},"content":{"parts":[%[1]q]}}}`, id, parent)
	}
	tk.importFile(t, folder, "export.json", export("c"))
	messages := tk.imported(t, "tides")
	require.Equal(t, []string{"Tide?", "", "2.1\ufffd", "High."}, textsIn(messages))
	require.Equal(t, "web", messages[1].Content.ToolRefs[0].Name)
	require.Equal(t, []int64{2, 5}, messages[1].SiblingSeqs)

	_, err := tk.Append(t.Context(), messages[0].ChatID, client.UserMessage("Said here."))
	require.NoError(t, err)
	require.Contains(t, tk.importFile(t, folder, "export.json", export("c", reply("e", "d"))), "Stored 1 message,")
	require.Equal(t, "Said here.", textsIn(tk.imported(t, "tides"))[4], "another branch grew")

	require.NoError(t, tk.DeleteMessage(t.Context(), messages[0].ChatID, messages[3].ID))
	require.Contains(t, tk.importFile(t, folder, "export.json", export("f", reply("e", "d"), reply("f", "c"))), "Stored 1 message,")
	require.Equal(t, []string{"Tide?", "", "2.1\ufffd", "f"}, textsIn(tk.imported(t, "tides")), "the current branch grew")

	entry := func(id, parent string) string {
		return fmt.Sprintf(`{"type":"message","id":%q,"parentId":%q,"message":{"role":"user","content":%[1]q}}`+"\n", id, parent)
	}
	log := entry("one", "") + entry("two", "one")
	tk.importFile(t, folder, "session.jsonl", log)
	tk.importFile(t, folder, "session.jsonl", log+entry("instead", "one")+entry("more", "instead"))
	require.Equal(t, []string{"one", "instead", "more"}, textsIn(tk.imported(t, "session")))
}
