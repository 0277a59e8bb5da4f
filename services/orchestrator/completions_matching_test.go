package orchestrator_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
)

func TestAConversationStaysInOneChatHoweverItsHistoryIsTrimmedOrEchoed(t *testing.T) {
	t.Parallel()
	f := start(t, parrot, nil)
	f.memory.block = memory.ContextResult{Text: "<memory>#recalled</memory>", Tokens: 9}
	complete := f.completer()
	id := complete("system: #one", "user: #a").chatID
	for _, history := range [][]string{
		{"system: #two", "user: #a", "assistant: re #a", "user: #b"},
		{"user: #b", `{"role":"assistant","content":[{"type":"text","text":" re\n#b "}],"refusal":null,"annotations":[],"parsed":null,"tool_calls":null}`, "user: #c"},
		{"assistant: re #c", "user: #d", "user: #e"},
		{"developer: #three", "user: #e", "assistant: re #e", "user: #f"},
	} {
		f.bury()
		require.Equal(t, id, complete(history...).chatID, history)
	}
	require.Equal(t, "#three #e #e #recalled #f", marksOf(f.lastRequest()), "the caller's messages are the prompt")
	require.Equal(t, int64(10), f.memory.lastRecall().Exclude.FromSeq+2, "what was trimmed can be recalled")
	require.Equal(t, []string{
		"user: #a", "assistant: re #a", "user: #b", "assistant: re #b", "user: #c", "assistant: re #c",
		"user: #d", "user: #e", "assistant: re #e", "user: #f", "assistant: re #f",
	}, f.log(id))
}

func TestConversationsThatLookAlikeKeepTheirOwnChats(t *testing.T) {
	t.Parallel()
	f := start(t, parrot, nil)
	complete := f.completer()
	var histories [][]string
	chats := map[string]string{}
	for _, name := range []string{"ann", "bob", "cy"} {
		complete("user: hi")
		histories = append(histories, []string{"user: hi", "assistant: re hi", "user: " + name})
	}
	require.Equal(t, 3, f.chatCount())

	var mu sync.Mutex
	var sending sync.WaitGroup
	for _, history := range histories {
		sending.Go(func() {
			reply := f.tryCompletion(body{"messages": said(history...)})
			assert.Equal(t, http.StatusOK, reply.status, reply.raw)
			mu.Lock()
			defer mu.Unlock()
			chats[history[2]] = reply.chatID
		})
	}
	sending.Wait()
	for _, next := range [][]string{{"user: thanks"}, {"user: thanks", "assistant: re thanks", "user: bye"}} {
		for _, history := range histories {
			reply := "assistant: re " + strings.TrimPrefix(history[2], "user: ")
			require.Equal(t, chats[history[2]], complete(slices.Concat(history, []string{reply}, next)...).chatID)
		}
	}
	require.Equal(t, 3, f.chatCount())

	same := body{"messages": said("user: bye", "assistant: re bye", "user: again")}
	for _, other := range [][]string{{"X-User-Id", "ben"}, {auth, "Bearer rival"}} {
		require.NotContains(t, slices.Collect(maps.Values(chats)), f.tryCompletion(same, other...).chatID)
	}
	same["user"], same["safety_identifier"] = nil, "dee"
	opened, err := f.GetChat(t.Context(), f.tryCompletion(same).chatID)
	require.NoError(t, err)
	require.Equal(t, "dee", opened.UserID)
}

func TestOnlyANamedChatGetsBranches(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), nil)
	guessed := f.completer()
	first := guessed("user: #a").chatID
	guessed("user: #a", "assistant: #r1", "user: #b")
	again := guessed("user: #a", "assistant: #r1", "user: #b").chatID
	require.Equal(t, []string{"user: #a", "assistant: #r1", "user: #b", "assistant: #r2"}, f.log(first))
	require.Equal(t, []string{"user: #a", "assistant: #r1", "user: #b", "assistant: #r3"}, f.log(again))

	named := f.completer("X-Chat-Id", "ticket")
	id := named("user: #a").chatID
	named("user: #a", "assistant: #r4", "user: #b")
	named("user: #a", "assistant: #r4", "user: #b")
	require.Equal(t, []string{"user: #a", "assistant: #r4", "user: #b", "assistant: #r6"}, f.log(id))
	named("user: #a", "assistant: #r4", "user: #c")
	require.Equal(t, []string{"user: #a", "assistant: #r4", "user: #c", "assistant: #r7"}, f.log(id))
	f.completer("X-Chat-Id", id)("user: #a", "assistant: #r4", "user: #b", "assistant: #r5", "user: #d")
	named("user: #alone")
	require.Equal(t, []string{
		"user: #a", "assistant: #r4", "user: #b", "assistant: #r5", "user: #d", "assistant: #r8", "user: #alone", "assistant: #r9",
	}, f.log(id), "a return to an old branch, and then a message that says nothing of its place")
	require.EqualValues(t, 11, f.messages(id)[7].Seq, "nothing was stored twice")

	require.Equal(t, http.StatusNotFound, f.tryCompletion(body{"user": "ben", "messages": said("user: #x")}, "X-Chat-Id", id).status)
}

func TestAChatThatARegenerateOpensBringsNothingBackIntoMemory(t *testing.T) {
	t.Parallel()
	f := start(t, parrot, nil)
	history := []string{"user: a", "assistant: re a", "user: b"}
	f.completer()(history...)
	second := f.completer()(history...).chatID
	var remembered []bool
	for _, m := range f.messages(second) {
		remembered = append(remembered, m.Memory)
	}
	require.Equal(t, []bool{false, false, true, true}, remembered)

	f.patch(second, client.ChatPatch{Memory: new(false)})
	third, err := f.GetChat(t.Context(), f.completer()(history...).chatID)
	require.NoError(t, err)
	require.False(t, third.Memory)
}

func TestASharedChatIsNeverGuessedAndLendsItsContextNobodysOwnMemory(t *testing.T) {
	t.Parallel()
	f := start(t, parrot, nil)
	id := f.completer()("user: a").chatID
	_, err := f.SetParticipant(t.Context(), id, "ben", "member")
	require.NoError(t, err)
	require.NotEqual(t, id, f.completer()("user: a", "assistant: re a", "user: private").chatID)

	reply := f.tryCompletion(body{"user": "ben", "messages": said("user: a", "assistant: re a", "user: b")}, "X-Chat-Id", id)
	require.Equal(t, id, reply.chatID, reply.raw)
	require.Equal(t, "ben", f.messages(id)[2].AuthorID)
	_, err = f.ChatContext(t.Context(), id, client.ChatContextRequest{MaxTokens: 1000})
	require.NoError(t, err)
	require.NotContains(t, []string{"ana", "ben"}, f.memory.lastRecall().UserID)
}

func TestALongHistoryIsStoredOnceAndCanBeEditedFarBack(t *testing.T) {
	t.Parallel()
	f := start(t, parrot, nil)
	var history []string
	for i := range 300 {
		history = append(history, fmt.Sprint("user: ", i), fmt.Sprint("assistant: re ", i))
	}
	id := f.completer()(append(history, "user: x")...).chatID
	require.Equal(t, id, f.completer()(append(history, "user: x", "assistant: re x", "user: y")...).chatID)
	require.Len(t, f.lastRequest().Messages, 603)
	require.Len(t, f.log(id), 604)
	f.completer("X-Chat-Id", id)(append(history[:4:4], "user: z")...)
	require.Equal(t, append(history[:4:4], "user: z", "assistant: re z"), f.log(id))
}

func TestAMessageThatWasDeletedIsNotStoredAgain(t *testing.T) {
	t.Parallel()
	f := start(t, parrot, nil)
	complete := f.completer()
	history := []string{"user: a", "assistant: re a", "user: secret"}
	id := complete(history...).chatID
	for _, m := range f.messages(id)[2:] {
		require.NoError(t, f.DeleteMessage(t.Context(), id, m.ID))
	}
	f.bury()
	history = append(history, "assistant: re secret", "user: b")
	require.Equal(t, id, complete(history...).chatID)
	require.Equal(t, id, complete(append(history, "assistant: re b", "user: c")...).chatID)
	require.Equal(t, []string{"user: a", "assistant: re a", "user: b", "assistant: re b", "user: c", "assistant: re c"}, f.log(id))
}

func TestAChatWhoseMessagesWereAllDeletedDoesNotGetThemAgain(t *testing.T) {
	t.Parallel()
	for _, header := range [][]string{nil, {"X-Chat-Id", "named"}} {
		f := start(t, parrot, nil)
		complete := f.completer(header...)
		id := complete("user: secret").chatID
		for _, m := range f.messages(id) {
			require.NoError(t, f.DeleteMessage(t.Context(), id, m.ID))
		}
		require.NotEqual(t, id, f.completer()("user: other", "assistant: talk", "user: more").chatID)
		history := []string{"user: secret", "assistant: re secret", "user: b"}
		require.Equal(t, id, complete(history...).chatID)
		require.Equal(t, id, complete(append(history, "assistant: re b", "user: c")...).chatID)
		require.Equal(t, []string{"user: b", "assistant: re b", "user: c", "assistant: re c"}, f.log(id))
	}
}
