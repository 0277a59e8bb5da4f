package prompt

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

func said(seq int64, role chat.Role, text string) chat.Message {
	return chat.Message{Seq: seq, Draft: chat.Draft{Role: role, Kind: chat.KindMessage, Content: chat.Content{Text: text}}}
}

func anySources(t *rapid.T) Sources {
	text := func(label string, most int) string {
		word := rapid.SampledFrom([]string{"word ", "数据", "7", "</summary>"}).Draw(t, label)
		return strings.Repeat(word, rapid.IntRange(0, most).Draw(t, label))
	}
	parts := Sources{System: text("system", 50), Tools: []domain.ToolSpec{{Name: "f", Description: text("tool", 200), Schema: json.RawMessage(`{}`)}}}
	parts.Memory.Text = strings.TrimSpace(text("memory", 100))
	parts.Memory.Tokens = domain.TextTokens(parts.Memory.Text)
	roles := rapid.SliceOfN(rapid.SampledFrom([]chat.Role{chat.RoleUser, chat.RoleAssistant, chat.RoleSystem}), 0, 30).Draw(t, "roles")
	for i, role := range roles {
		parts.History.messages = append(parts.History.messages, said(int64(i+1), role, fmt.Sprintf("#%d# %s", i+1, text("message", 300))))
	}
	parts.History.summary.Content.Text = text("summary", 400)
	parts.History.summary.CoversSeq = rapid.Int64Range(0, int64(len(roles))).Draw(t, "covers")
	parts.Asked = said(int64(len(roles)+1), chat.RoleUser, "Why? "+text("question", 100))
	return parts
}

func TestAnyPromptFitsItsWindowAndAccountsForEveryMessage(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		parts := anySources(t)
		window := rapid.IntRange(512, 8000).Draw(t, "window")
		model := domain.Profile{ContextTokens: window, MaxOutputTokens: window / 4}
		fitted, err := parts.fit(model, 0)
		if err != nil {
			require.ErrorIs(t, err, domain.ErrContextOverflow)
			return
		}
		request, b := fitted.Request, fitted.Budget
		require.LessOrEqual(t, request.Tokens(), model.PromptTokens())
		require.LessOrEqual(t, b.System+b.Pinned+b.Memory+b.Summary+b.History+b.Tools, b.Window)

		texts := []string{request.System}
		for i, message := range request.Messages {
			require.Equal(t, []domain.Role{domain.RoleUser, domain.RoleAssistant}[i%2], message.Role)
			texts = append(texts, message.Text())
		}
		whole := strings.Join(texts, "")
		require.True(t, strings.HasSuffix(whole, parts.Asked.Content.Text))
		require.Contains(t, whole, parts.Memory.Text)

		dropped := 0
		for _, m := range parts.History.messages {
			present := strings.Contains(whole, m.Content.Text)
			require.True(t, present || m.Seq < fitted.verbatimFrom)
			if !present && m.Seq > parts.History.summary.CoversSeq {
				dropped++
			}
		}
		require.Equal(t, dropped, b.Dropped)
		if dropped > 0 {
			require.Contains(t, fitted.Degraded, domain.DegradedHistory)
		}
	})
}

func TestEnclosedTextCannotCloseItsTagOrOpenAnother(t *testing.T) {
	t.Parallel()
	require.Equal(t,
		"<summary>\na < b &lt;/summary> &lt; / SUMMARY > &lt;memory> <div>\n</summary>",
		Enclose("summary", "a < b </summary> < / SUMMARY > <memory> <div>"))
}
