package compat_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// The release stored only the text of the current branch.
func TestFilesThatTheReleaseImportedAddNothingTwice(t *testing.T) {
	t.Parallel()
	system, folder := harness.Start(t), t.TempDir()
	key := system.NewTenant(t).Key
	api := client.New(system.URL, key)
	require.NoError(t, os.CopyFS(folder, os.DirFS(filepath.Join(harness.Root(t), "cmd/threadkeep/internal/transcript/reader/testdata/basic"))))
	const call = `{"role":"assistant","content":"Looking.","tool_calls":[{"id":"a","function":{"name":"look"}}]}` + "\n" +
		`{"role":"tool","tool_call_id":"a","content":"Found."}` + "\n"
	log, start := filepath.Join(folder, "agent.jsonl"), `{"role":"user","content":"Go."}`+"\n"+call
	require.NoError(t, os.WriteFile(log, []byte(start), 0o600))

	importWith := func(binary string) string {
		cmd := (&harness.System{Binary: binary, URL: system.URL}).Command(t, "import", folder, "--agent", agent)
		cmd.Env = append(cmd.Env, "THREADKEEP_API_KEY="+key)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.NotContains(t, string(output), "conflict")
		return string(output)
	}
	currentBranches := func() map[string]string {
		branches := map[string]string{}
		for _, chat := range must(client.Collect(api.Chats(t.Context(), client.ChatQuery{})))(t) {
			for _, m := range must(client.Collect(api.Messages(t.Context(), chat.ID, client.MessageQuery{Order: client.OldestFirst})))(t) {
				branches[chat.ExternalID] += string(m.Role) + ":" + m.Content.Text + " "
			}
		}
		return branches
	}
	importWith(harness.ReleaseBinary(t))
	before := currentBranches()

	require.Contains(t, importWith(system.Binary), "Stored 3 messages, 0 new chats", "the three regenerated replies")
	require.Equal(t, before, currentBranches())
	require.Contains(t, importWith(system.Binary), "Stored 0 messages")

	require.NoError(t, os.WriteFile(log, []byte(start+strings.NewReplacer(`"a"`, `"b"`, "Looking", "Again").Replace(call)), 0o600))
	require.Contains(t, importWith(system.Binary), "Stored 2 messages")
	require.Equal(t, "user:Go. assistant:Looking. assistant:Again. tool:Found. ", currentBranches()["agent"])
}
