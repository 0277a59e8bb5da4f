package prompt

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/threadkeep/threadkeep/internal/msgformat"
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

func anyToolMessage(t *rapid.T) chat.Message {
	m := said(0, rapid.SampledFrom([]chat.Role{chat.RoleUser, chat.RoleAssistant, chat.RoleTool}).Draw(t, "role"), "")
	for _, kind := range rapid.SliceOfN(rapid.SampledFrom([]msgformat.PartType{msgformat.Text, msgformat.ToolCall, msgformat.ToolResult}), 1, 4).Draw(t, "parts") {
		id, text := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "id"), strings.Repeat("word ", rapid.IntRange(0, 200).Draw(t, "words"))
		value := json.RawMessage(strconv.Quote(text))
		m.Content.Parts = append(m.Content.Parts, msgformat.Part{Type: kind, Text: text, ID: id, CallID: id, Name: "f", Arguments: value, Result: value})
	}
	m.Content.Text = msgformat.TextOf(m.Content.Parts)
	return m
}

func TestAnyHistoryOfCallsAndResultsFitsWithEveryCallPaired(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		sources := Sources{Tools: []domain.ToolSpec{{Name: "f", Schema: json.RawMessage(`{}`)}}, Asked: said(99, chat.RoleUser, "Why?")}
		sources.History.messages = rapid.SliceOfN(rapid.Custom(anyToolMessage), 0, 20).Draw(t, "history")
		model := domain.Profile{ContextTokens: rapid.IntRange(512, 4000).Draw(t, "window"), MaxOutputTokens: 100, NoTools: rapid.Bool().Draw(t, "no tools")}
		fitted, err := sources.fit(model, 0)
		require.NoError(t, err)
		require.LessOrEqual(t, fitted.Request.Tokens(), model.PromptTokens())

		var waiting []domain.ToolCall
		previous, ids := domain.RoleAssistant, map[string]bool{}
		for _, message := range fitted.Request.Messages {
			if message.Role == domain.RoleTool {
				require.NotEmpty(t, waiting)
				require.Equal(t, waiting[0].ID, message.Parts[0].CallID)
				waiting = waiting[1:]
			} else {
				require.Empty(t, waiting)
				require.Equal(t, previous == domain.RoleAssistant, message.Role == domain.RoleUser)
				waiting = message.Calls()
			}
			for _, call := range message.Calls() {
				require.False(t, ids[call.ID] || model.NoTools)
				ids[call.ID] = true
			}
			previous = message.Role
		}
		require.Equal(t, domain.RoleUser, previous)
	})
}
