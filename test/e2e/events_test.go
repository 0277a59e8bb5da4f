package e2e_test

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// watcher reads a chat's events.
type watcher struct {
	t    *testing.T
	next func() (client.ChatEvent, error)
}

func watchBySSE(t *testing.T, tk *client.Client, chatID string, from client.Watch) watcher {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	next, stop := iter.Pull2(tk.Events(ctx, chatID, from))
	t.Cleanup(func() {
		cancel()
		stop()
	})
	return watcher{t, func() (client.ChatEvent, error) {
		event, err, _ := next()
		return event, err
	}}
}

// watchBySocket connects as a browser does, with its key among the protocols.
func watchBySocket(t *testing.T, url, key, chatID, query string) watcher {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, url+"/v1/chats/"+chatID+"/events?"+query, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it.
		Subprotocols: []string{"threadkeep", "bearer." + key}, HTTPHeader: http.Header{"Origin": {"https://app.example.com"}},
	})
	require.NoError(t, err)
	require.Equal(t, "threadkeep", conn.Subprotocol())
	t.Cleanup(func() { _ = conn.CloseNow() })
	return watcher{t, func() (event client.ChatEvent, err error) {
		err = wsjson.Read(ctx, conn, &event)
		return event, err
	}}
}

// expect reads events, which must be these, each as its type and what it says. It returns the last.
func (w watcher) expect(want ...string) (event client.ChatEvent) {
	w.t.Helper()
	for _, line := range want {
		var err error
		event, err = w.next()
		require.NoError(w.t, err)
		said := event.Content + event.Code
		switch {
		case event.Message != nil:
			said = event.Message.Content.Text
		case event.Chat != nil:
			said = fmt.Sprint(event.Chat.Title, "@", event.Chat.HeadSeq)
		case event.Type == client.EventDeleted:
			said = fmt.Sprint(event.Seq)
		}
		require.Equal(w.t, line, strings.TrimSpace(string(event.Type)+" "+said))
	}
	return event
}

func TestClientsOnDifferentReplicasSeeTheSameEventsAndReconnectWithoutAGap(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Replicas(2))
	key, replicas := system.NewTenant(t).Key, system.Replicas(harness.Chat)
	tk := client.New(replicas[0].URL, key)
	chat := newChat(t, tk)
	said := say(t, tk, chat, "one", "two")

	watchers := []watcher{
		watchBySSE(t, client.New(replicas[1].URL, key), chat.ID, client.Watch{AfterSeq: new(int64(1))}),
		watchBySocket(t, system.URL, key, chat.ID, "afterSeq=1"),
	}
	var last client.ChatEvent
	allSee := func(want ...string) {
		t.Helper()
		for _, w := range watchers {
			last = w.expect(want...)
		}
	}
	allSee("message two")
	say(t, tk, chat, "three")
	allSee("message three")
	edit(t, tk, said[0], client.MessagePatch{Content: new(client.Text("uno"))})
	allSee("edited uno")
	_, err := tk.Rewind(t.Context(), chat.ID, client.Rewind{Count: 1})
	require.NoError(t, err)
	allSee("chat @2")

	// These happen while the client is away, and are more than a page.
	_, err = tk.UpdateChat(t.Context(), chat.ID, client.ChatPatch{Title: new("Counting")})
	require.NoError(t, err)
	require.NoError(t, tk.DeleteMessage(t.Context(), chat.ID, said[1].ID))
	missed := []string{"chat Counting@253", "deleted 2"}
	for _, message := range say(t, tk, chat, numbered("more", 250)...) {
		missed = append(missed, "message "+message.Content.Text)
	}
	watchers = []watcher{
		watchBySSE(t, client.New(system.URL, key), chat.ID, client.Watch{LastEventID: last.EventID}),
		watchBySocket(t, replicas[1].URL, key, chat.ID, "lastEventId="+last.EventID),
	}
	allSee(missed...)

	require.NoError(t, tk.DeleteChat(t.Context(), chat.ID))
	_, err = watchers[0].next()
	require.ErrorContains(t, err, "CHAT_NOT_FOUND")
	watchers[1].expect("error CHAT_NOT_FOUND")
}

func TestAUsersStreamHidesTheOperatorsEntriesAndEndsWithItsKey(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	minted, err := tk.CreateKey(t.Context(), client.NewKey{UserID: user})
	require.NoError(t, err)
	browser := watchBySocket(t, harness.Shared(t).URL, minted.Secret, chat.ID, "")

	hidden := appendTo(t, tk, chat, client.NewMessage{Role: client.RoleSystem, Content: client.Text("Be brief.")}, client.UserMessage("hi"))[0]
	browser.expect("message hi")
	edit(t, tk, hidden, client.MessagePatch{Content: new(client.Text("Be curt."))})
	say(t, tk, chat, "again")
	browser.expect("message again")

	require.NoError(t, tk.RevokeKey(t.Context(), minted.ID))
	say(t, tk, chat, "not for that key")
	browser.expect("error UNAUTHORIZED")

	for _, from := range []client.Watch{{AfterSeq: new(int64(99))}, {LastEventID: "nonsense"}} {
		_, err = watchBySSE(t, tk, chat.ID, from).next()
		require.ErrorContains(t, err, "VALIDATION_FAILED")
	}
}

// expectTokens reads tokens until they amount to the text.
func (w watcher) expectTokens(want string) (last client.ChatEvent) {
	w.t.Helper()
	got := ""
	for len(got) < len(want) {
		last = w.expect("token")
		got += last.Token
	}
	require.Equal(w.t, want, got)
	return last
}

func TestReadersAndARetryThatJoinARunningTurnGetItsTokensAsTheyCome(t *testing.T) {
	t.Parallel()
	const first, rest = "Let me look.", "\n\nNothing is planned."
	looked, answered := make(chan struct{}), make(chan struct{})
	system, model := startWithModel(t, "anthropic", func(r modeltest.Request) modeltest.Reply {
		if len(r.ToolResults()) > 0 {
			return modeltest.Reply{Text: strings.TrimSpace(rest), Hold: answered}
		}
		reply := modeltest.Call("memory_search", `{"query": "plans"}`)
		reply.Thinking, reply.Text, reply.Hold = "Pondering.", first, looked
		return reply
	}, harness.Replicas(2))
	tenant := system.NewTenant(t)
	key, browser := tenant.Key, system.BoundKey(t, tenant, "", user)
	tk := client.New(system.URL, key)
	chat := newChat(t, tk)
	_, err := tk.UpdateChat(t.Context(), chat.ID, client.ChatPatch{Title: new("Plans")})
	require.NoError(t, err)
	request := client.TurnRequest{ChatID: chat.ID, ExternalID: "turn", Message: client.Text("Any plans?")}
	stream := func(replica int) watcher {
		next, stop := iter.Pull2(client.New(system.Replicas(harness.Orchestrator)[replica].URL, key).StreamTurn(t.Context(), request))
		t.Cleanup(stop)
		return watcher{t, func() (client.ChatEvent, error) {
			event, err, _ := next()
			return client.ChatEvent{Event: event}, err
		}}
	}

	early, original := watchBySocket(t, system.Replicas(harness.Chat)[0].URL, browser, chat.ID, ""), stream(0)
	original.expect("start")
	early.expect("message Any plans?")
	late, retry := watchBySSE(t, client.New(system.Replicas(harness.Chat)[1].URL, key), chat.ID, client.Watch{}), stream(1)
	var at client.ChatEvent
	early.expect("start")
	retry.expect("start", "reasoning")
	late.expect("start", "reasoning")
	for _, w := range []watcher{retry, early, late} {
		at = w.expectTokens(first)
	}

	close(looked)
	returning := watchBySSE(t, tk, chat.ID, client.Watch{LastEventID: at.EventID})
	for _, w := range []watcher{retry, early, late, returning} {
		w.expect("tool", "tool")
		w.expectTokens(rest)
	}
	close(answered)
	retry.expect("done " + first + rest)
	for _, w := range []watcher{early, late, returning} {
		w.expect("done "+first+rest, "message "+first+rest)
	}
	require.Len(t, model.Requests(), 2)

	afterwards := watchBySocket(t, system.URL, key, chat.ID, "")
	say(t, tk, chat, "Thanks.")
	afterwards.expect("message Thanks.")
}

func TestAReaderLearnsThatATurnFailedHalfWayAndThatThePinsChanged(t *testing.T) {
	t.Parallel()
	system, _ := startWithModel(t, "anthropic", modeltest.Script(modeltest.Reply{Text: "Half", Fault: modeltest.Drop}))
	key := system.NewTenant(t).Key
	tk := client.New(system.URL, key)
	chat, err := tk.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: user, Title: "Plans"})
	require.NoError(t, err)
	reader := watchBySocket(t, system.URL, key, chat.ID, "")

	_, err = tk.Turn(t.Context(), client.TurnRequest{ChatID: chat.ID, Message: client.Text("Any plans?")})
	require.ErrorContains(t, err, "MODEL_UNAVAILABLE")
	asked := reader.expect("message Any plans?")
	reader.expect("start", "token", "message Half", "error MODEL_UNAVAILABLE", "message The model is unavailable.")

	_, err = tk.UpdateChat(t.Context(), chat.ID, client.ChatPatch{Pins: []string{asked.Message.ID}})
	require.NoError(t, err)
	require.Equal(t, []string{asked.Message.ID}, reader.expect("chat Plans@2").Chat.Pins)
}
