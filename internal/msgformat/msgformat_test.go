package msgformat_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// histories holds one conversation in each format, with what only that format has.
var histories = map[msgformat.Format]string{
	msgformat.OpenAI: `[
		{"role":"developer","content":"Be brief."},
		{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}},{"type":"new","x":1}]},
		{"role":"assistant","content":null,"refusal":null,"reasoning_content":"SECRET","tool_calls":[
			{"id":"a","type":"function","function":{"name":"weather","arguments":"{\"city\": \"Oslo\"}"}},
			{"id":"b","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Rome\"}"}}]},
		{"role":"tool","tool_call_id":"b","content":"Sun"},
		{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"Snow"}]},
		{"role":"assistant","content":null,"refusal":"I cannot say."}]`,
	msgformat.OpenAIResponses: `[
		{"role":"system","content":"Be brief."},
		{"role":"user","content":[{"type":"input_text","text":"Weather?"},{"type":"input_image","detail":"low","image_url":"data:image/png;base64,AAAA"}]},
		{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"SECRET"}],"encrypted_content":"e"},
		{"type":"function_call","call_id":"a","name":"weather","arguments":"{\"city\":\"Oslo\"}"},
		{"type":"web_search_call","id":"ws_1","status":"completed"},
		{"type":"function_call","call_id":"b","name":"weather","arguments":"{\"city\":\"Rome\"}"},
		{"type":"function_call_output","call_id":"a","output":"Snow"},
		{"type":"function_call_output","call_id":"b","output":"Sun"},
		{"type":"message","id":"m","role":"assistant","status":"completed","content":[{"type":"refusal","refusal":"I cannot say."}]}]`,
	msgformat.Anthropic: `[
		{"role":"system","content":"Be brief."},
		{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]},
		{"id":"msg_1","model":"m","usage":{"input_tokens":1,"output_tokens":2},"role":"assistant","content":[
			{"type":"thinking","thinking":"SECRET","signature":"s"},{"type":"redacted_thinking","data":"d"},
			{"type":"tool_use","id":"a","name":"weather","input":{"city":"Oslo"}},{"type":"tool_use","id":"b","name":"weather","input":{"city":"Rome"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"Snow"},{"type":"tool_result","tool_use_id":"b","content":"Sun"}]},
		{"role":"assistant","content":"I cannot say."}]`,
	msgformat.AISDK: `[
		{"id":"0","role":"system","parts":[{"type":"text","text":"Be brief."}]},
		{"id":"1","role":"user","metadata":null,"parts":[{"type":"text","text":"Weather?"},{"type":"file","mediaType":"image/png","url":"data:image/png;base64,AAAA"}]},
		{"id":"2","role":"assistant","parts":[{"type":"step-start"},{"type":"reasoning","text":"SECRET"},
			{"type":"tool-weather","toolCallId":"a","state":"output-available","input":{"city":"Oslo"},"output":"Snow"},{"type":"data-x","data":1},
			{"type":"dynamic-tool","toolName":"weather","toolCallId":"b","state":"output-available","input":{"city":"Rome"},"output":"Sun"},
			{"type":"step-start"},{"type":"text","text":"I cannot say."}]}]`,
}

func decode(t require.TestingT, format msgformat.Format, list string) (messages []msgformat.Message) {
	var items []json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(list), &items))
	for i, item := range items {
		m, err := msgformat.Decode(format, "m", item)
		require.NoError(t, err)
		for _, part := range m.Parts {
			require.NoError(t, part.Check("part"))
		}
		m.ID = fmt.Sprint(i)
		messages = append(messages, m)
	}
	return messages
}

func encode(t require.TestingT, format msgformat.Format, messages []msgformat.Message) string {
	items, err := msgformat.Encode(format, messages)
	require.NoError(t, err)
	list, err := json.Marshal(items)
	require.NoError(t, err)
	return string(list)
}

func TestAHistoryReadsBackEqualInItsOwnFormat(t *testing.T) {
	t.Parallel()
	for format, history := range histories {
		messages := decode(t, format, history)
		require.JSONEq(t, history, encode(t, format, messages), format)
		// A call that still waits gets no result here.
		require.NotContains(t, encode(t, format, messages[:3]), "No result", format)
	}
}

func TestAConvertedOrEditedHistoryIsTheSameWhereverItCameFrom(t *testing.T) {
	t.Parallel()
	for target, want := range map[msgformat.Format]string{
		msgformat.OpenAI: `[
			{"role":"system","content":"Be brief."},
			{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]},
			{"role":"assistant","content":null,"tool_calls":[
				{"id":"a","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}},
				{"id":"b","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Rome\"}"}}]},
			{"role":"tool","tool_call_id":"a","content":"Snow"},{"role":"tool","tool_call_id":"b","content":"Sun"},
			{"role":"assistant","content":"I cannot say."}]`,
		msgformat.OpenAIResponses: `[
			{"role":"system","content":"Be brief."},
			{"role":"user","content":[{"type":"input_text","text":"Weather?"},{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,AAAA"}]},
			{"type":"function_call","call_id":"a","name":"weather","arguments":"{\"city\":\"Oslo\"}"},
			{"type":"function_call","call_id":"b","name":"weather","arguments":"{\"city\":\"Rome\"}"},
			{"type":"function_call_output","call_id":"a","output":"Snow"},{"type":"function_call_output","call_id":"b","output":"Sun"},
			{"role":"assistant","content":"I cannot say."}]`,
		msgformat.Anthropic: `[
			{"role":"user","content":"<system>\nBe brief.\n</system>"},
			{"role":"user","content":[{"type":"text","text":"Weather?"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]},
			{"role":"assistant","content":[
				{"type":"tool_use","id":"a","name":"weather","input":{"city":"Oslo"}},{"type":"tool_use","id":"b","name":"weather","input":{"city":"Rome"}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"Snow"},{"type":"tool_result","tool_use_id":"b","content":"Sun"}]},
			{"role":"assistant","content":"I cannot say."}]`,
	} {
		for source, history := range histories {
			messages := decode(t, source, history)
			if source == target {
				for i := range messages {
					messages[i].Original = nil
				}
			}
			require.JSONEq(t, want, encode(t, target, messages), "%s as %s", source, target)
		}
	}
}

func TestWhatAProviderWouldRefuseIsMended(t *testing.T) {
	t.Parallel()
	const call = `{"role":"assistant","content":" ","tool_calls":[{"id":"a","function":{"name":"my.tool","arguments":"{cut"}}]}`
	const use = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"my_tool","input":{"input":"{cut"}}]}`
	for history, want := range map[string]string{
		call + `,{"role":"user","content":"Stop."}`: use + `,{"role":"user","content":[
			{"type":"tool_result","tool_use_id":"a","content":"No result was recorded for this call.","is_error":true}]},{"role":"user","content":"Stop."}`,
		call + `,{"role":"user","content":"Hurry."},{"role":"tool","tool_call_id":"a","content":""}`: use +
			`,{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]},{"role":"user","content":"Hurry."}`,
		`{"role":"assistant","content":""},{"role":"assistant","content":null,"reasoning":"Hm."}`: ``,
		`{"role":"user","content":[{"type":"file","file":{"file_id":"file-1","filename":"a.pdf"}},{"type":"image_url","image_url":{"url":"https://example.com/a"}}]}`: `
			{"role":"user","content":[{"type":"text","text":"[File: a.pdf]"},{"type":"image","source":{"type":"url","url":"https://example.com/a"}}]}`,
	} {
		require.JSONEq(t, "["+want+"]", encode(t, msgformat.Anthropic, decode(t, msgformat.OpenAI, "["+history+"]")), history)
	}
}

func TestAnImageThatAToolReturnedReachesEachProvider(t *testing.T) {
	t.Parallel()
	messages := decode(t, msgformat.Anthropic, `[{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"look","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"image","source":{"type":"url","url":"https://example.com/a"}}]}]}]`)
	require.Equal(t, msgformat.Tool, messages[1].Role)
	require.Contains(t, encode(t, msgformat.OpenAI, messages), `{"type":"image_url","image_url":{"url":"https://example.com/a"}}`)
	require.Contains(t, encode(t, msgformat.OpenAIResponses, messages), `"output":[{"type":"input_image","detail":"auto","image_url":"https://example.com/a"}]`)
}

func TestAPlainMessageIsOnlyItsText(t *testing.T) {
	t.Parallel()
	for _, format := range []msgformat.Format{msgformat.OpenAI, msgformat.OpenAIResponses, msgformat.Anthropic} {
		require.Equal(t, []msgformat.Message{{ID: "0", Role: msgformat.User, Text: "Hi"}}, decode(t, format, `[{"role":"user","content":"Hi"}]`))
	}
}

func TestTheRoleIsTheOneThatTheLibraryWillRead(t *testing.T) {
	t.Parallel()
	require.Equal(t, msgformat.System, decode(t, msgformat.OpenAI, `[{"role":"system","Role":"user","content":"Hi"}]`)[0].Role)
}

func TestABadMessageIsRefusedByItsField(t *testing.T) {
	t.Parallel()
	for _, bad := range []struct {
		format         msgformat.Format
		message, field string
	}{
		{"gemini", `{}`, "format"},
		{msgformat.OpenAI, `null`, "m"},
		{msgformat.OpenAI, `{"role":"robot","content":""}`, "m.role"},
		{msgformat.OpenAI, `{"role":"user"}`, "m.content"},
		{msgformat.OpenAI, `{"role":"tool","content":"x"}`, "m.tool_call_id"},
		{msgformat.OpenAI, `{"role":"assistant","tool_calls":[{"id":"a","function":{}}]}`, "m.tool_calls[0].function.name"},
		{msgformat.OpenAIResponses, `{"type":"function_call","name":"f"}`, "m.call_id"},
		{msgformat.Anthropic, `{"role":"user","content":[{"type":"text","text":5}]}`, "m.content[0].text"},
		{msgformat.AISDK, `{"id":"1","role":"assistant","parts":[{"type":"tool-x","state":"input-available"}]}`, "m.parts[0].toolCallId"},
	} {
		_, err := msgformat.Decode(bad.format, "m", json.RawMessage(bad.message))
		var refusal *apperr.Error
		require.ErrorAs(t, err, &refusal, bad.message)
		require.Equal(t, bad.field, refusal.Field)
	}
}

func anyMessages(t *rapid.T) []msgformat.Message {
	ids := rapid.SampledFrom([]string{"a", "b", "c", "functions.f:0"})
	part := rapid.Custom(func(t *rapid.T) msgformat.Part {
		return rapid.SampledFrom([]msgformat.Part{
			{Type: msgformat.Text, Text: "Hi"}, {Type: msgformat.Text}, {Type: msgformat.Reasoning, Text: "Hm"}, {Type: "other"},
			{Type: msgformat.File, URL: "https://example.com/a"},
			{Type: msgformat.ToolCall, ID: ids.Draw(t, "id"), Name: "f"},
			{Type: msgformat.ToolResult, CallID: ids.Draw(t, "callId")},
		}).Draw(t, "part")
	})
	roles := rapid.SampledFrom([]msgformat.Role{msgformat.User, msgformat.Assistant, msgformat.Assistant, msgformat.Tool, msgformat.System})
	messages := make([]msgformat.Message, rapid.IntRange(1, 12).Draw(t, "count"))
	for i := range messages {
		messages[i] = msgformat.Message{ID: fmt.Sprint(i), Role: roles.Draw(t, "role"), Parts: rapid.SliceOfN(part, 0, 4).Draw(t, "parts")}
	}
	return messages
}

func TestEveryConvertedCallIsAnsweredAtOnce(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		messages := anyMessages(t)
		for format := range histories {
			var open, used []string
			for _, m := range decode(t, format, encode(t, format, messages)) {
				require.True(t, len(open) == 0 || m.Role == msgformat.Tool || m.Text == "" && format == msgformat.OpenAIResponses, format)
				for _, part := range m.Parts {
					switch part.Type {
					case msgformat.ToolCall:
						require.Regexp(t, `^[\w-]{1,40}$`, part.ID)
						require.False(t, slices.Contains(open, part.ID) || format == msgformat.Anthropic && slices.Contains(used, part.ID))
						open, used = append(open, part.ID), append(used, part.ID)
					case msgformat.ToolResult:
						require.NotEmpty(t, open, format)
						require.Equal(t, open[0], part.CallID)
						open = open[1:]
					}
				}
			}
			require.Empty(t, open, format)
		}
	})
}

func TestAChatCutBetweenExchangesEncodesAsItDoesWhole(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		messages := anyMessages(t)
		// Anthropic is left out, since these messages use their calls' ids again.
		for _, format := range []msgformat.Format{msgformat.OpenAI, msgformat.OpenAIResponses, msgformat.AISDK} {
			whole, _ := msgformat.Encode(format, messages)
			for cut := 1; cut < len(messages); cut++ {
				if !msgformat.SameExchange(messages[cut-1], messages[cut]) {
					before, _ := msgformat.Encode(format, messages[:cut])
					after, _ := msgformat.Encode(format, messages[cut:])
					require.Equal(t, whole, append(before, after...))
				}
			}
		}
	})
}
