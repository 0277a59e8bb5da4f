package reader_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript/reader"
)

// brief shows a chat as "title | U1 text | A2 text", where the digit is the minute after 09:00 on 2 March 2026.
func brief(r *recorder) string {
	short := strings.NewReplacer("2026-03-02T09:0", "", ":00 user:", "U", ":00 assistant:", "A", "user:", "U", "assistant:", "A", "system:", "S")
	parts := []string{r.chats[len(r.chats)-1].Title}
	for _, said := range r.said {
		parts = append(parts, short.Replace(said))
	}
	return strings.Join(parts, " | ")
}

func report(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", "reports", name))
	require.NoError(t, err)
	return string(content)
}

func TestEachProgramsOwnFileGivesWhatWasSaid(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"openclaw-heartbeat.jsonl":         " | 1U Tell me if the kiln cools. | 2A I will watch it. | 8A The kiln fell to 900 degrees.",
		"openclaw-delivery-mirror.jsonl":   " | 1U When is the glaze due? | 2A On Thursday. | 4A Reminder: the glaze arrives today.",
		"openclaw-reply-tags.jsonl":        " | 1U Which shelf is free? | 2A The top one, see [[Shelf plan]]. | 3U Thanks. | 5U Book it. | 6A Booked.",
		"openclaw-recalled-memories.jsonl": " | 1U Order more clay. | 2A Ordered.",
		"openclaw-no-header.jsonl":         " | 1U Is the wheel mended? | 2A Yes, it has a new belt.",
		"openclaw-system-events.jsonl":     " | 1U Print the price list. | 2A Printed. | 3U System: the word on the label is misspelt.",
		"deepseek.json":                    "Rye starter | 1U How often do I feed a rye starter? | 3A Once a day.",
		"vercel-ui-messages.json":          " | U Will it freeze tonight? | A Yes, cover the seedlings.",
		"claude-create-file.json":          "Packing list | 1U Write a packing list. | 2A Tent, stove, two mugs.\n\nThe list is ready.",
		"claude-artifact-update.json":      "Door sign | 1U Draft a door sign. | 2A Open from nine. | 3U Make it later. | 4A from half past ten\n\nChanged.",
		"claude-branches-no-leaf.json":     "Fence paint | 1U Pick a colour for the fence. | 3A Moss green. | 4U Green it is.",
		"chatgpt-markers.json": "Round pond | 1U Which pump, and how big is the pond? | " +
			"2A Buy the Brook 300 and read [the sizing guide](https://example.com/sizing). The area is A = 3.14 r^2.",
		"chatgpt-entity-quotes.json": `Choir piece | 1U What should the choir sing? | 2A Try The "Slow" Ferry first.`,
		"chatgpt-canvas.json": "Hall notice | 1U Draft a notice in canvas. | 2A The hall is shut on Friday. | " +
			"4U Add the reason. | 5A The hall is shut on Friday for painting.",
		"open-webui-single.json": "Chain tension | 1U How tight should a bike chain be? | 2A Leave a finger of slack.",
		"open-webui-bulk.json":   "Pear tree | 1U When do I prune the pear? | 2A In late winter.",
		"claude-code.jsonl":      "Rename the flag | 2U Rename --fast to --quick. | 5A Renamed in one file.",
		"codex-rollout.jsonl":    " | 1U Sort the imports. | 3A They are sorted.",
		"sharegpt.json":          " | U Name a knot for a hammock. | A The becket hitch.",
		"librechat.json":         "Tea water | 1U How hot for green tea? | 2A About 75 degrees.",
		"grok.json":              "Moon photos | 1U Which shutter speed for the moon? | 2A Start at 1/250.",
		"ai-studio.json":         "ai-studio | S Answer briefly. | U Why does bread go stale? | A Its starch sets again.",
	} {
		require.Equal(t, want, brief(mustRead(t, name, report(t, name))), name)
	}
}

func TestTheOtherShapesOfThoseFormatsAreRead(t *testing.T) {
	t.Parallel()
	const codexTurn = `{"type":"event_msg","payload":{"type":"user_message","message":"go on"}}
		{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"go on"}]}}`
	for content, want := range map[string]string{
		`[{"id":"1","role":"assistant","parts":[{"type":"reasoning","text":"Hm."},{"type":"text","text":"Yes."}]}]`:              "f | A Yes.",
		`{"role":"assistant","content":"<think>Hm.</think>\nYes, <think> is a tag."}`:                                            "f | A Yes, <think> is a tag.",
		`{"conversations":[]}` + "\n" + `{"conversations":[{"from":"system","value":"Be brief."},{"from":"GPT","value":"Hi."}]}`: " | S Be brief. | A Hi.",
		`{"conversationId":"c","messagesTree":[{"messageId":"1","isCreatedByUser":true,"text":"Q","children":[
			{"messageId":"2","text":"Old"},{"messageId":"3","text":"New"}]}]}`: " | U Q | A New",
		`{"conversations":[{"conversation":{},"responses":[{"sender":"HUMAN","message":"Q"},{"sender":"grok-4","message":"A"}]}]}`:                " | U Q | A A",
		`{"type":"model_change"}` + "\n" + `{"type":"message","message":{"role":"user","content":"<relevant-memories>x</relevant-memories>\nQ"}}`: " | U Q",
		`{"type":"file-history-snapshot","snapshot":{}}` + "\n" +
			`{"type":"user","message":{"content":"<command-message>x</command-message>\n<command-name>/fix</command-name>\n<command-args>it</command-args>"}}`: " | U /fix it",
		codexTurn + codexTurn: " | U go on | U go on",
		`{"chunkedPrompt":{"chunks":[{"role":"user","driveImage":{"id":"1"}},{"role":"model","parts":[{"text":"A "},{"text":"cat."}]}]}}`: "f | A A cat.",
	} {
		require.Equal(t, want, brief(mustRead(t, "f", content)))
	}
}

func TestOnlyWhatOpenClawDeliveredOfAReplyIsKept(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("All is well. ", 30) + "Done."
	for reply, want := range map[string][]string{
		"<b>HEARTBEAT_OK</b>":              nil,
		"`HEARTBEAT_OK` Nothing new.":      nil,
		"Quiet night. _HEARTBEAT_OK_":      nil,
		"**NO_REPLY**":                     nil,
		long + " HEARTBEAT_OK":             {"assistant: " + long},
		"Say HEARTBEAT_OK when it is idle": {"assistant: Say HEARTBEAT_OK when it is idle"},
		"To stay silent, answer NO_REPLY":  {"assistant: To stay silent, answer NO_REPLY"},
		"Sent. NO_REPLY":                   {"assistant: Sent."},
	} {
		require.Equal(t, want, mustRead(t, "f", fmt.Sprintf(`{"type":"message","message":{"role":"assistant","content":%q}}`, reply)).said, reply)
	}
}

func TestAPlainLineMayNameItsTimeAndChatInAnyUsualWay(t *testing.T) {
	t.Parallel()
	day := time.Date(2024, time.March, 2, 0, 0, 0, 0, time.UTC)
	evening := day.Add(21*time.Hour + 5*time.Minute)
	for field, want := range map[string]time.Time{
		`"createdAt":"2024-03-02T22:05:00+01:00"`: evening, `"created_at":1709413500`: evening, `"ts":"1709413500.000"`: evening,
		`"time":"Sat, 02 Mar 2024 21:05:00 GMT"`: evening, `"date":"2024-03-02","time":"21:05"`: evening, `"Timestamp":20240302210500`: evening,
		`"date":"March 2, 2024 at 9:05 pm"`: evening, `"time":"Sat Mar 02 2024 22:05:00 GMT+0100 (CET)"`: evening, `"ts":"2024/03/02 21:05 UTC"`: evening,
		`"timestamp":20240302`: day, `"date":"2 March 2024"`: day, `"date":"2024-03-02"`: day, `"ts":{"$date":"2024-03-02T00:00:00Z"}`: day,
	} {
		require.Equal(t, []string{when(want) + " user: a"}, mustRead(t, "f", `{"role":"user","content":"a",`+field+`}`).said, field)
	}
	for _, name := range []string{"chatId", "conversation_id", "session_id", "Thread-Id"} {
		chats := mustRead(t, "f", strings.ReplaceAll(`{"role":"user","content":"a","?":"x"} {"role":"user","content":"a","?":7}`, "?", name)).chats
		require.Equal(t, []string{"x", "7"}, []string{chats[0].ID, chats[1].ID}, name)
	}
}

func TestAFileOfTwoUsersOrOfAnUnknownConversationIsRefused(t *testing.T) {
	t.Parallel()
	for _, content := range []string{
		`{"role":"user","content":"a","userId":"ann"} {"role":"user","content":"b","user_id":"bo"}`,
		`[{"id":"1","user_id":"ann","chat":{"messages":[{"role":"user","content":"a"}]}},{"id":"2","user_id":"bo","chat":{"messages":[{"role":"user","content":"b"}]}}]`,
	} {
		_, err := read("f", content)
		require.ErrorIs(t, err, reader.ErrSeveralUsers)
	}
	_, err := read("f", `{"log":[{"speaker":"ann","said":"a"}]}`)
	require.ErrorIs(t, err, reader.ErrUnknownConversation)
	_, err = read("f", "{\x00\"\x00r\x00\"\x00:\x001\x00}\x00")
	require.ErrorContains(t, err, "save the file as UTF-8")
}
