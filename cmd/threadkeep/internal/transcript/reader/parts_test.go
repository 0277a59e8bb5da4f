package reader_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// outline shows a message as "^parent role: parts". A star marks one that is off the current branch.
func outline(m transcript.Message) string {
	line := string(m.Role) + ":"
	if m.Follows != nil {
		line = "^" + *m.Follows + " " + line
	}
	if m.OffBranch {
		line = "*" + line
	}
	if m.Parts == nil {
		line += " " + m.Text
	}
	for _, part := range m.Parts {
		switch part.Type {
		case msgformat.Reasoning:
			line += " (" + part.Text + ")"
		case msgformat.ToolCall:
			line += fmt.Sprintf(" %s#%s%s", part.Name, part.ID, part.Arguments)
		case msgformat.ToolResult:
			line += fmt.Sprintf(" #%s=%s", part.CallID, part.Result)
		default:
			line += " " + part.Text
		}
	}
	return line
}

// outlineOf numbers the ids that the reader made for calls.
func outlineOf(t *testing.T, content string) string {
	numbers := map[string]int{}
	return regexp.MustCompile(`call_[0-9a-f]{20}`).ReplaceAllStringFunc(strings.Join(mustRead(t, "f", content).outline, " | "), func(id string) string {
		if numbers[id] == 0 {
			numbers[id] = len(numbers) + 1
		}
		return fmt.Sprint(numbers[id])
	})
}

func TestCallsResultsReasoningAndBranchesAreKept(t *testing.T) {
	t.Parallel()
	for _, file := range []struct{ content, want string }{
		{fixture(t, "chatgpt.json"), `^u1 assistant: web#call"search(\"rise\")" | ^call tool: #call="..." | ^result assistant: Twelve hours in Porto. | *^u1 assistant: A regenerated`},
		{fixture(t, "claude.json"), `*^m1 assistant: A first try. | ^m1 assistant: (Short.) Here it is. # Rent: 900 artifacts#1{"content": "# Rent: 900"} #1="OK"`},
		{fixture(t, "openclaw.jsonl"), `assistant: (Ask the sensor.) sensor#t1{} | tool: #t1="19"`},
		{report(t, "deepseek.json"), `*^1 assistant: Weekly. | ^1 assistant: (Assume room temperature.) Once a day.`},
		{report(t, "open-webui-bulk.json"), `^m1 assistant: (It should be dormant.) In late winter. | *^m1 assistant: In June.`},
		{report(t, "librechat.json"), `assistant: (Below boiling.) About 75 degrees.`},
		{report(t, "ai-studio.json"), `assistant: (Mention starch.) | assistant: Its starch sets again.`},
		{report(t, "vercel-ui-messages.json"), `assistant: (Look up the forecast.) forecast#c1{} #c1={"low":-2} Yes, cover the seedlings.`},
		{report(t, "claude-code.jsonl"), `assistant: (Find its uses.) Grep#t1{"pattern":"fast"} | tool: #t1="main.go:12"`},
		{report(t, "codex-rollout.jsonl"), `assistant: shell#c1{"command":["make","fmt"]} | tool: #c1="ok"`},
		{`{"role":"assistant","content":"<think>Hm.</think>Yes."}`, `assistant: (Hm.) Yes.`},
		{`{"messages":[{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]},{"role":"tool","tool_call_id":"a","content":"1"}]}`,
			`assistant: f#a{} | tool: #a="1"`},
		{`{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"1"}]}]}`, `assistant: f#a{} | tool: #a="1"`},
		{`{"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"f"}},{"function":{"name":"g"}}]},
			{"role":"tool","name":"g","content":"G"},{"role":"tool","content":"F"}]}`, `assistant: f#1{} g#2{} | tool: #2="G" | tool: #1="F"`},
		{`{"conversations":[{"from":"function_call","value":"{\"name\":\"f\",\"arguments\":{}}"},{"from":"observation","value":"1"}]}`, `assistant: f#1{} | tool: #1="1"`},
		{`{"conversationId":"c","messagesTree":[{"content":[{"type":"tool_call","tool_call":{"id":"a","name":"f","args":"{}","output":"1"}}]}]}`, `assistant: f#a{} #a="1"`},
		{`{"chat":{"messages":[{"role":"assistant","content":"Wait.<details type=\"tool_calls\" id=\"a\" name=\"f\" arguments=\"&quot;{}&quot;\" ` +
			`result=\"&quot;1&quot;\">\n<summary>Done</summary></details> Yes."}]}}`, `f#a{} #a="1"`},
		{`{"conversation":{},"responses":[{"sender":"grok","message":"Yes.","thinking_trace":"Hm.","web_search_results":[{"url":"u"}]}]}`,
			`assistant: (Hm.) web_search#1{} #1=[{"url":"u"}] Yes.`},
	} {
		require.Contains(t, outlineOf(t, file.content), file.want)
	}
}

func TestARewindInASessionIsABranchButParallelResultsAreNot(t *testing.T) {
	t.Parallel()
	entry := func(id, parent, role, content string) string {
		return fmt.Sprintf(`{"type":%q,"uuid":%q,"parentUuid":%q,"message":{"content":%s}}`+"\n", role, id, parent, content)
	}
	log := entry("1", "", "user", `"Look."`) +
		entry("2", "1", "assistant", `[{"type":"tool_use","id":"a","name":"f"}]`) + entry("3", "2", "assistant", `[{"type":"tool_use","id":"b","name":"f"}]`) +
		entry("4", "3", "user", `[{"type":"tool_result","tool_use_id":"b","content":"B"}]`) + entry("5", "2", "user", `[{"type":"tool_result","tool_use_id":"a","content":"A"}]`) +
		entry("6", "4", "user", `"Delete it."`) + entry("7", "6", "assistant", `"Deleted."`) + entry("8", "5", "system", `""`) + entry("9", "8", "user", `"Keep it."`)
	require.Equal(t, `user: Look. | assistant: f#a{} | assistant: f#b{} | tool: #b="B" | tool: #a="A" | user: Delete it. | assistant: Deleted. | ^5 user: Keep it.`, outlineOf(t, log))
}

func TestAResultPastTheLimitIsCutAndCounted(t *testing.T) {
	t.Parallel()
	got := mustRead(t, "f", `{"role":"tool","tool_call_id":"a","content":"`+strings.Repeat(longestText, 4)+`"}`)
	require.Equal(t, skips{transcript.SkipOversize: 1}, got.skipped)
	require.Equal(t, []string{`tool: #a="` + longestText[:16<<10] + `\n[cut short by the import]"`}, got.outline)
}
