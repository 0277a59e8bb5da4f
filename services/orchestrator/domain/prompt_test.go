package domain

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

func said(seq int64, role chat.Role, text string) chat.Message {
	return chat.Message{Seq: seq, Draft: chat.Draft{Role: role, Kind: chat.KindMessage, Content: chat.Content{Text: text}}}
}

func anyParts(t *rapid.T) promptParts {
	text := func(label string, most int) string {
		word := rapid.SampledFrom([]string{"word ", "数据", "7", "</summary>"}).Draw(t, label)
		return strings.Repeat(word, rapid.IntRange(0, most).Draw(t, label))
	}
	parts := promptParts{system: text("system", 50), tools: []ToolSpec{{Name: "f", Description: text("tool", 200), Schema: json.RawMessage(`{}`)}}}
	parts.memory.text = strings.TrimSpace(text("memory", 100))
	parts.memory.tokens = textTokens(parts.memory.text)
	roles := rapid.SliceOfN(rapid.SampledFrom([]chat.Role{chat.RoleUser, chat.RoleAssistant, chat.RoleSystem}), 0, 30).Draw(t, "roles")
	for i, role := range roles {
		parts.history.messages = append(parts.history.messages, said(int64(i+1), role, fmt.Sprintf("#%d# %s", i+1, text("message", 300))))
	}
	parts.history.summary.Content.Text = text("summary", 400)
	parts.history.summary.CoversSeq = rapid.Int64Range(0, int64(len(roles))).Draw(t, "covers")
	parts.asked = said(int64(len(roles)+1), chat.RoleUser, "Why? "+text("question", 100))
	return parts
}

func TestAnyPromptFitsItsWindowAndAccountsForEveryMessage(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		parts := anyParts(t)
		model := Catalog{windows: new(sync.Map), ContextTokens: rapid.IntRange(512, 8000).Draw(t, "window")}.profile(Model{})
		fitted, err := parts.fit(model, 0)
		if err != nil {
			require.ErrorIs(t, err, ErrContextOverflow)
			return
		}
		request, b := fitted.request, fitted.budget
		require.LessOrEqual(t, request.tokens(), model.promptTokens())
		require.LessOrEqual(t, b.System+b.Pinned+b.Memory+b.Summary+b.History+b.Tools, b.Window)

		texts := []string{request.System}
		for i, message := range request.Messages {
			require.Equal(t, []Role{RoleUser, RoleAssistant}[i%2], message.Role)
			texts = append(texts, message.Text())
		}
		whole := strings.Join(texts, "")
		require.True(t, strings.HasSuffix(whole, parts.asked.Content.Text))
		require.Contains(t, whole, parts.memory.text)

		dropped := 0
		for _, m := range parts.history.messages {
			present := strings.Contains(whole, m.Content.Text)
			require.True(t, present || m.Seq < fitted.verbatimFrom)
			if !present && m.Seq > parts.history.summary.CoversSeq {
				dropped++
			}
		}
		require.Equal(t, dropped, b.Dropped)
		if dropped > 0 {
			require.Contains(t, fitted.degraded, DegradedHistory)
		}
	})
}

func TestEnclosedTextCannotCloseItsTagOrOpenAnother(t *testing.T) {
	t.Parallel()
	require.Equal(t,
		"<summary>\na < b &lt;/summary> &lt; / SUMMARY > &lt;memory> <div>\n</summary>",
		Enclose("summary", "a < b </summary> < / SUMMARY > <memory> <div>"))
}

func TestOnlyAWellFormedTraceparentIsContinued(t *testing.T) {
	t.Parallel()
	const id, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	traceID, spanID := continueTrace("00-" + id + "-" + parent + "-01")
	require.Equal(t, []string{id, parent}, []string{traceID, spanID})
	for _, header := range []string{"", id, "00-" + id + "-0000000000000000-01", "00-" + strings.Repeat("0", 32) + "-" + parent + "-01"} {
		traceID, spanID = continueTrace(header)
		require.True(t, validTraceID(traceID))
		require.NotEqual(t, id, traceID)
		require.Empty(t, spanID)
	}
}
