package orchestrator_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func TestASimpleClientChatsListsReadsAndDeletes(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	ctx, simple := t.Context(), f.Simple()
	f.newChat() // Another agent's, and so not listed.
	first, err := simple.Send(ctx, client.SimpleRequest{Message: "Good morning"})
	require.NoError(t, err)
	id := first.ConversationID
	require.Equal(t, "Hello there.", first.Content)
	require.Equal(t, f.messages(id)[1].CreatedAt.UnixMilli(), first.Timestamp)

	events, err := client.Collect(simple.Stream(ctx, client.SimpleRequest{ConversationID: id, Message: "Again"}))
	require.NoError(t, err)
	require.Equal(t, "Hello there.", events[len(events)-1].Content)
	note := client.UserMessage("Noted")
	note.Metadata = json.RawMessage(`{"from":"import"}`)
	_, err = f.Append(ctx, id, note)
	require.NoError(t, err)

	chat, err := f.GetChat(ctx, id)
	require.NoError(t, err)
	require.Equal(t, []string{"default", "default"}, []string{chat.AgentID, chat.UserID})
	listed, err := simple.Conversations(ctx, 0)
	require.NoError(t, err)
	require.Equal(t, []client.SimpleConversation{
		{ID: id, Title: "Good morning", CreatedAt: chat.CreatedAt.UnixMilli(), UpdatedAt: chat.UpdatedAt.UnixMilli()},
	}, listed)
	latest, err := simple.Messages(ctx, id, 3)
	require.NoError(t, err)
	require.Equal(t, []string{"Again", "Hello there.", "Noted"}, []string{latest[0].Content, latest[1].Content, latest[2].Content})
	require.JSONEq(t, string(note.Metadata), latest[2].Metadata)

	refusal(t, f.WithKey("browser").Simple().Delete(ctx, id), http.StatusNotFound, "CHAT_NOT_FOUND")
	require.NoError(t, simple.Delete(ctx, id))
	_, err = simple.Messages(ctx, id, 0)
	refusal(t, err, http.StatusNotFound, "CHAT_NOT_FOUND")
}

func TestANullConversationIDOpensAConversation(t *testing.T) {
	t.Parallel()
	response := start(t, hello, nil).send("/api/chat", `{"conversationId": null, "message": "Hi"}`)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
}

func TestLeavingASimpleTurnCancelsIt(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(stalled), nil)
	id := f.newChat()
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan error)
	go func() {
		_, err := f.Simple().Send(ctx, client.SimpleRequest{ConversationID: id, Message: "Hi"})
		left <- err
	}()
	f.untilStreaming(1)
	leave()
	require.ErrorIs(t, <-left, context.Canceled)
	f.until("the reply is stored", func() bool { return len(f.log(id)) == 2 })
	require.Contains(t, f.log(id)[1], "interrupted")
	f.untilStreaming(0)
}

func TestAHandedOffConversationOpensWithWhatWasSaid(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	first, err := f.Simple().Send(t.Context(), client.SimpleRequest{Message: "I need a refund for order 17"})
	require.NoError(t, err)
	target, err := f.Simple().HandOff(t.Context(), first.ConversationID)
	require.NoError(t, err)
	chat, err := f.GetChat(t.Context(), target)
	require.NoError(t, err)
	require.Equal(t, "pm", chat.AgentID)

	_, err = f.Simple().Send(t.Context(), client.SimpleRequest{ConversationID: target, Message: "Well?"})
	require.NoError(t, err)
	require.Contains(t, f.lastRequest().Last().Text, "refund for order 17")
	require.Contains(t, f.lastRequest().Prompt(), "Hello there.")
}
