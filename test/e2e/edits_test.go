package e2e_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

func edit(t *testing.T, tk *client.Client, message client.Message, patch client.MessagePatch) {
	t.Helper()
	_, err := tk.UpdateMessage(t.Context(), message.ChatID, message.ID, patch)
	require.NoError(t, err)
}

func switchTo(t *testing.T, tk *client.Client, message client.Message) {
	t.Helper()
	_, err := tk.UpdateChat(t.Context(), message.ChatID, client.ChatPatch{HeadSeq: &message.Seq})
	require.NoError(t, err)
}

func restingOn(message client.Message, text string) client.NewFact {
	return client.NewFact{Text: text, Pinned: true, Sources: []client.Source{{ChatID: message.ChatID, MessageID: message.ID}}}
}

// recalledNow is all that a search and a memory block give at this moment.
func recalledNow(t *testing.T, tk *client.Client, query string) string {
	t.Helper()
	found, err := tk.Search(t.Context(), client.SearchRequest{AgentID: agent, UserID: user, Query: query, Context: 2})
	require.NoError(t, err)
	block, err := tk.MemoryContext(t.Context(), client.ContextRequest{AgentID: agent, UserID: user, Query: query})
	require.NoError(t, err)
	hits, err := json.Marshal(found.Hits)
	require.NoError(t, err)
	return string(hits) + block.Text
}

func TestWithTheWorkerStoppedNothingGivesReplacedTextOrALeftBranch(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Split())
	tk := tenantOn(t, system)
	said := say(t, tk, newChat(t, tk), "I work at Alder.", "My office is on the third floor.", "At work I sit next to Quentin.")
	remember(t, tk, restingOn(said[0], "Ann works at Alder."))
	remember(t, tk, restingOn(said[2], "Ann sits next to Quentin."))
	awaitIndex(t, tk)
	const query = "Where do I work, and next to whom? Alder Birch Quentin"
	require.Regexp(t, `(?s)Alder.*Quentin`, recalledNow(t, tk, query))

	system.Stop(t, harness.Worker)
	edit(t, tk, said[0], client.MessagePatch{Content: new(client.Text("I work at Birch."))})
	_, err := tk.Rewind(t.Context(), said[0].ChatID, client.Rewind{Count: 1})
	require.NoError(t, err)
	require.NotRegexp(t, `Alder|Quentin`, recalledNow(t, tk, query))
	require.NotContains(t, everyChatRow(t, system), "Alder")

	system.Start(t, harness.Worker)
	require.Equal(t, "I work at Birch.", bestHit(t, tk, "Birch").Text)
	require.NotRegexp(t, `Alder|Quentin`, recalledNow(t, tk, query))

	switchTo(t, tk, said[2])
	awaitIndex(t, tk)
	require.Regexp(t, `(?s)I sit next to Quentin.*Ann sits next to Quentin`, recalledNow(t, tk, query), "a switch destroys nothing")
}

func TestAFrameworkClearsAndRefillsItsWindowAndMemoryKeepsEverything(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	said := say(t, tk, chat, "The locker code is walrus.")[0]
	remember(t, tk, restingOn(said, "Ann's locker opens with walrus."))
	_, err := tk.UpdateChat(t.Context(), chat.ID, client.ChatPatch{WindowAfterSeq: &said.Seq})
	require.NoError(t, err)
	refill := say(t, tk, chat, "So far we spoke of lockers.")

	window, err := tk.ListMessages(t.Context(), chat.ID, client.MessageQuery{Window: true})
	require.NoError(t, err)
	require.Equal(t, refill, window.Items)
	popped, err := tk.Rewind(t.Context(), chat.ID, client.Rewind{Count: 5})
	require.NoError(t, err)
	require.Len(t, popped, 1)
	awaitIndex(t, tk)
	require.Regexp(t, `(?s)code is walrus.*opens with walrus`, recalledNow(t, tk, "locker code"))
}

func TestAStreamedReplyIsFoundWholeAndAMessageCanLeaveMemoryAndReturn(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	reply := client.NewMessage{Role: client.RoleAssistant, ExternalID: "reply", Status: client.MessageStreaming}
	var saved []client.Message
	for word := range strings.FieldsSeq("The ferry to Naxos leaves from the eastern pier.") {
		reply.Content.Text += word + " "
		var err error
		saved, err = tk.Save(t.Context(), chat.ID, reply)
		require.NoError(t, err)
	}
	found, err := tk.Search(t.Context(), client.SearchRequest{AgentID: agent, UserID: user, Query: "pier", WaitMs: maxWaitMs})
	require.NoError(t, err)
	require.Len(t, found.Hits, 1)
	require.Equal(t, reply.Content.Text, found.Hits[0].Text)

	remember(t, tk, restingOn(saved[0], "Ann sails to Naxos."))
	edit(t, tk, saved[0], client.MessagePatch{Memory: new(false)})
	require.NotContains(t, recalledNow(t, tk, "ferry"), "Naxos")

	var export bytes.Buffer
	require.NoError(t, tk.Export(t.Context(), client.Owner{}, &export))
	elsewhere := newTenant(t)
	_, err = elsewhere.Import(t.Context(), &export)
	require.NoError(t, err)
	awaitIndex(t, elsewhere)
	require.NotContains(t, recalledNow(t, elsewhere, "ferry"), "Naxos")

	edit(t, tk, saved[0], client.MessagePatch{Memory: new(true)})
	awaitIndex(t, tk)
	require.Regexp(t, `(?s)eastern pier.*sails to Naxos`, recalledNow(t, tk, "ferry"))
}
