package orchestrator_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/tokens"
	"github.com/threadkeep/threadkeep/pkg/client"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
)

func contextText(prompt client.ChatContext) string {
	return fmt.Sprintf("%s %s", prompt.System, prompt.Messages)
}

func TestAChatsContextFitsAndPairsEveryCallInEveryFormat(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	f.memory.block = memory.ContextResult{Text: "<memory>#recalled</memory>", Tokens: 9}
	id := f.newChat()
	var history []json.RawMessage
	for i := range 30 {
		history = append(history,
			fmt.Appendf(nil, `{"role":"user","content":"#q%d"}`, i),
			fmt.Appendf(nil, `{"id":"msg_1","role":"assistant","usage":{"input_tokens":5},"content":[
				{"type":"thinking","thinking":"Hm.","signature":"signed"},{"type":"tool_use","id":"call%d","name":"look","input":{}}]}`, i),
			fmt.Appendf(nil, `{"role":"user","content":[{"type":"tool_result","tool_use_id":"call%d","content":%q}]}`, i, strings.Repeat("rain ", 50)))
	}
	_, err := f.AppendAs(t.Context(), id, client.FormatAnthropic, client.FormattedMessages{Messages: history[:len(history)-1]})
	require.NoError(t, err)

	for format, markers := range map[client.Format][2]string{
		client.FormatOpenAI:          {`"tool_calls"`, `"tool_call_id"`},
		client.FormatOpenAIResponses: {`"function_call"`, `"function_call_output"`},
		client.FormatAnthropic:       {`"tool_use"`, `"tool_result"`},
		client.FormatAISDK:           {`"toolCallId"`, `"output-`},
	} {
		for limit := 500; limit < 2000; limit += 230 {
			prompt, err := f.ChatContext(t.Context(), id, client.ChatContextRequest{MaxTokens: limit, Format: format})
			require.NoError(t, err)
			text := contextText(prompt)
			require.LessOrEqual(t, tokens.Estimate(text), limit)
			require.Greater(t, tokens.Estimate(text), limit-400, "the room is used")
			require.Positive(t, strings.Count(text, markers[0]))
			require.Equal(t, strings.Count(text, markers[0]), strings.Count(text, markers[1]), text)
			require.Regexp(t, `(?s)#recalled.*#q29`, text)
			require.NotRegexp(t, `msg_1|input_tokens`, text)
			require.Equal(t, []string{"history"}, prompt.Degraded)
			require.Equal(t, format == client.FormatOpenAI, prompt.System == "")
			if format == client.FormatAnthropic {
				require.Contains(t, string(prompt.Messages[0]), `"user"`)
				require.Equal(t, strings.Count(text, markers[0])-1, strings.Count(text, "signed"), "each call that has its result keeps its thinking")
			}
		}
	}
	require.Equal(t, "#q29", f.memory.lastRecall().Query)
	_, err = f.ChatContext(t.Context(), id, client.ChatContextRequest{MaxTokens: 50})
	refusal(t, err, http.StatusUnprocessableEntity, "CONTEXT_OVERFLOW")
}

func TestAChatsContextHoldsOnlyWhatItsCallerMayRead(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	_, err := f.PutAgent(t.Context(), agent, client.AgentDefinition{System: "#agent"})
	require.NoError(t, err)
	id := f.newChat(
		client.NewMessage{Role: "system", Content: client.Text("#rule")}, client.UserMessage("#a"),
		client.NewMessage{Role: "system", Kind: client.KindSummary, Content: client.Text("#summary")},
		client.NewMessage{Role: "system", Kind: "event", Content: client.Text("#event")}, client.UserMessage("#b"),
	)
	f.memory.err = errors.New("down")
	for key, want := range map[string][]string{"tenant": {"#agent", "#rule", "#summary", "#a", "#b"}, "browser": {"#a", "#b"}} {
		prompt, err := f.WithKey(key).ChatContext(t.Context(), id, client.ChatContextRequest{MaxTokens: 1000, Query: "tea"})
		require.NoError(t, err)
		require.Equal(t, want, mark.FindAllString(contextText(prompt), -1))
		require.Equal(t, []string{"memory"}, prompt.Degraded)
	}
	require.Equal(t, "tea", f.memory.lastRecall().Query)
	empty, err := f.ChatContext(t.Context(), f.newChat(), client.ChatContextRequest{MaxTokens: 1000, Format: client.FormatAnthropic})
	require.NoError(t, err)
	require.Empty(t, empty.Messages)
}
