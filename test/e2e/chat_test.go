package e2e_test

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

func TestAChatIsCreatedChangedListedAndDeleted(t *testing.T) {
	t.Parallel()
	tk, ctx := newTenant(t), t.Context()
	wanted := client.NewChat{AgentID: "助手/a b", ExternalID: "ticket?7", Title: "Old", Metadata: json.RawMessage(`{"a":1,"b":2}`)}
	chat, err := tk.CreateChat(ctx, wanted)
	require.NoError(t, err)
	require.Equal(t, "default", chat.UserID)
	again, err := tk.CreateChat(ctx, wanted)
	require.NoError(t, err)
	require.Equal(t, chat.ID, again.ID)

	changed, err := tk.UpdateChat(ctx, chat.ID, client.ChatPatch{Title: new(""), Metadata: json.RawMessage(`{"a":null,"c":3}`)})
	require.NoError(t, err)
	require.Empty(t, changed.Title)
	require.JSONEq(t, `{"b":2,"c":3}`, string(changed.Metadata))

	newChat(t, tk)
	listed, err := client.Collect(tk.Chats(ctx, client.ChatQuery{AgentID: wanted.AgentID, ExternalID: wanted.ExternalID}))
	require.NoError(t, err)
	require.Equal(t, []client.Chat{changed}, listed)
	scopes, err := client.Collect(tk.Scopes(ctx, client.ScopeQuery{Limit: 1}))
	require.NoError(t, err)
	require.Len(t, scopes, 2)

	require.NoError(t, tk.DeleteChat(ctx, chat.ID))
	_, err = tk.GetChat(ctx, chat.ID)
	require.ErrorIs(t, err, client.ErrNotFound)
	require.Equal(t, "CHAT_NOT_FOUND", client.ErrorCode(err))
}

func TestNULIsStoredAsTheReplacementCharacter(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat, err := tk.CreateChat(t.Context(), client.NewChat{
		AgentID: agent, UserID: user, Title: "a\x00b", Metadata: json.RawMessage(`{"k\u0000":"v\u0000"}`),
	})
	require.NoError(t, err)
	say(t, tk, chat, "pasted\x00from a PDF")

	require.Equal(t, "a\uFFFDb", chat.Title)
	require.JSONEq(t, `{"k\ufffd":"v\ufffd"}`, string(chat.Metadata))
	require.Equal(t, "pasted\uFFFDfrom a PDF", messagesOf(t, tk, chat.ID)[0].Content.Text)
	require.Equal(t, "pasted\uFFFDfrom a PDF", bestHit(t, tk, "pasted\x00PDF").Text)
}

func TestALargeAppendIsStoredAndOnePastTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, Memory: new(false)})
	require.NoError(t, err)

	stored := say(t, tk, chat, numbered("line", 101)...)
	_, err = tk.Append(t.Context(), chat.ID, userMessages(numbered("line", 501))...)

	require.ErrorIs(t, err, client.ErrInvalid)
	require.ErrorContains(t, err, "500")
	require.Len(t, stored, 101)
	require.Equal(t, stored, messagesOf(t, tk, chat.ID))
}

func TestMessagesKeepTheOrderSentWhateverTheirTimes(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat, texts := newChat(t, tk), numbered("step", 10)
	messages, noon := userMessages(texts), time.Date(2025, time.May, 1, 12, 0, 0, 0, time.UTC)
	for i := range messages {
		messages[i].CreatedAt = noon.Add(-time.Duration(max(0, i-4)) * time.Hour)
	}
	appendTo(t, tk, chat, messages...)

	read := messagesOf(t, tk, chat.ID)

	require.Len(t, read, len(texts))
	for i, message := range read {
		require.Equal(t, texts[i], message.Content.Text)
		require.EqualValues(t, i+1, message.Seq)
	}
}

func TestARetriedAppendLeavesOneCopy(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	message := client.NewMessage{Role: client.RoleUser, Content: client.Text(choirMessage), ExternalID: "m-1"}

	concurrently(t, 6, func(int) error {
		_, err := tk.Append(t.Context(), chat.ID, message)
		return err
	})
	stored := messagesOf(t, tk, chat.ID)
	require.Len(t, stored, 1)

	altered := message
	altered.Content = client.Text(puppyMessage)
	_, err := tk.Append(t.Context(), chat.ID, altered)
	require.Equal(t, "IDEMPOTENCY_CONFLICT", client.ErrorCode(err))

	require.NoError(t, tk.DeleteMessage(t.Context(), chat.ID, stored[0].ID))
	require.Equal(t, []client.Message{{ID: stored[0].ID, Seq: 1, Deleted: true}}, appendTo(t, tk, chat, message))
	require.Empty(t, search(t, tk, "choir").Hits)
}

func TestARetriedTurnLeavesOneCopy(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	request := client.TurnRequest{AgentID: agent, UserID: user, Message: client.Text("Hello"), ExternalID: "turn-1"}
	var turns sync.Map

	concurrently(t, 4, func(i int) error {
		turn, err := tk.Turn(t.Context(), request)
		turns.Store(i, turn.Message.ID)
		return err
	})
	last, err := tk.Turn(t.Context(), request)

	require.NoError(t, err)
	require.Len(t, messagesOf(t, tk, last.ChatID), 2)
	for _, replyID := range turns.Range {
		require.Equal(t, last.Message.ID, replyID)
	}
}

func TestBadInputIsRefusedByNameAndStoresNothing(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	key := system.NewTenant(t).Key
	tk := client.New(system.URL, key)
	chat := newChat(t, tk)
	messages := "/v1/chats/" + chat.ID + "/messages"
	// A good message comes first, to show that an append is all or nothing.
	second := func(message string) string { return `{"messages":[{"role":"user","content":"fine"},` + message + `]}` }
	long := func(n int) string { return `"` + strings.Repeat("é", n) + `"` }

	for _, c := range []struct{ path, body, field string }{
		{"/v1/chats", `{}`, "agentId"},
		{"/v1/chats", `{"agentId":` + long(257) + `}`, "agentId"},
		{"/v1/chats", `{"agentId":"a","userId":""}`, "userId"},
		{"/v1/chats", `{"agentId":"a","colour":"red"}`, "colour"},
		{"/v1/chats", `{"agentId":"a","createdAt":"yesterday"}`, "createdAt"},
		{"/v1/chats", `{"agentId":"a","metadata":{"k":` + long(9000) + `}}`, "metadata"},
		{"/v1/chats", `{"agentId":"a","metadata":` + strings.Repeat(`{"k":`, 17) + "1" + strings.Repeat("}", 17) + `}`, "metadata"},
		{messages, `{"messages":[]}`, "messages"},
		{messages, second(`{"role":"robot","content":"x"}`), "messages[1].role"},
		{messages, second(`{"role":"user"}`), "content"},
		{messages, second(`{"role":"user","content":7}`), "messages[1].content"},
		{messages, second(`{"role":"user","content":` + long(1<<19+1) + `}`), "messages[1].content"},
		{"/v1/memory/search", `{"agentId":"a","query":""}`, "query"},
		{"/v1/memory/search", `{"agentId":"a","query":` + long(16_001) + `}`, "query"},
		{"/v1/memory/search", `{"agentId":"a","query":"q","limit":51}`, "limit"},
		{"/v1/memory/search", `{"agentId":"a","query":"q","scope":"world"}`, "scope"},
		{"/v1/memory/search", `{"agentId":"a","query":"q","waitMs":30001}`, "waitMs"},
		{"/v1/turns", `{"agentId":"a"}`, "message"},
		{"/v1/turns", `{"message":"hello"}`, "agentId"},
		{"/v1/turns", `{"agentId":"a","message":` + long(1<<19+1) + `}`, "message"},
	} {
		refusal := refusalOf(t, key, c.path, c.body)
		require.Equal(t, 422, refusal.Status, "%.80s: %s", c.body, refusal.Detail)
		require.NotEmpty(t, refusal.Code)
		require.Contains(t, refusal.Detail, c.field)
	}
	require.Equal(t, 400, refusalOf(t, key, messages, `{"messages":`).Status)
	require.Equal(t, 413, refusalOf(t, key, messages, second(`{"role":"user","content":`+long(8<<20)+`}`)).Status)
	for _, query := range []client.ChatQuery{{Limit: 201}, {Cursor: "not a cursor"}} {
		_, err := tk.ListChats(t.Context(), query)
		require.ErrorIs(t, err, client.ErrInvalid)
	}

	chats, err := client.Collect(tk.Chats(t.Context(), client.ChatQuery{}))
	require.NoError(t, err)
	require.Equal(t, []client.Chat{chat}, chats)
}
