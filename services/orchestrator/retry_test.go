package orchestrator_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

var stalled = modeltest.Reply{Text: "Half a", Fault: modeltest.Stall}

func retriable(chatID string) client.TurnRequest {
	return client.TurnRequest{ChatID: chatID, Message: client.Text("Hi"), ExternalID: "turn-1"}
}

// midReply streams a turn until all of stalled's text has come, calls then, and
// returns the stream's last event.
func (f *fixture) midReply(ctx context.Context, request client.TurnRequest, then func()) (last client.Event, err error) {
	var text strings.Builder
	for last, err = range f.StreamTurn(ctx, request) {
		if text.WriteString(last.Token); last.Token != "" && text.String() == stalled.Text {
			then()
		}
	}
	return last, err
}

func TestARetriedTurnGetsTheSameReplyAndOpensNoSecondChat(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(modeltest.Reply{Text: "Hello", Truncated: true}), nil)
	request := retriable("")
	request.AgentID = agent
	first, err := f.Turn(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, []string{"output"}, first.Degraded)
	f.say(first.ChatID, "And now?")

	again, err := f.Turn(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, first, again)
	events, err := client.Collect(f.StreamTurn(t.Context(), request))
	require.NoError(t, err)
	require.Equal(t, "Hello", events[1].Token)
	require.Equal(t, first.Message.ID, events[2].MessageID)
	require.Len(t, f.model.Requests(), 2)

	request.Message = client.Text("Something else")
	f.fails(request, http.StatusConflict, "IDEMPOTENCY_CONFLICT")
	f.say(first.ChatID, "The refusal left the chat free.")
}

func TestRetriesOnAnyReplicaWaitForTheRunningTurnWhileOthersAreRefused(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	f := start(t, modeltest.Script(modeltest.Say("Earlier."), modeltest.Reply{Text: "Hello", Hold: finish}), nil)
	other, id := f.replica(), f.newChat()
	earlier := client.TurnRequest{ChatID: id, Message: client.Text("First"), ExternalID: "turn-0"}
	_, err := f.Turn(t.Context(), earlier)
	require.NoError(t, err)

	var waits []func() (client.Turn, error)
	for _, replica := range []*fixture{f, other, f, other} {
		waits = append(waits, replica.pending(t.Context(), retriable(id)))
	}
	f.until("all four are open", func() bool { return f.metric("threadkeep_turns_open")+other.metric("threadkeep_turns_open") == 4 })
	other.fails(ask(id, "Me too"), http.StatusConflict, "CHAT_BUSY")
	other.fails(client.TurnRequest{ChatID: id, Message: client.Text("Me too"), ExternalID: "turn-2"}, http.StatusConflict, "CHAT_BUSY")
	replayed, err := other.Turn(t.Context(), earlier)
	require.NoError(t, err)
	require.Equal(t, "Earlier.", replayed.Message.Content.Text)

	close(finish)
	for _, wait := range waits {
		turn, err := wait()
		require.NoError(t, err)
		require.EqualValues(t, 4, turn.Message.Seq)
	}
	require.Equal(t, []string{"user: First", "assistant: Earlier.", "user: Hi", "assistant: Hello"}, f.log(id))
	require.Len(t, f.model.Requests(), 2)
}

func TestARetryThatWaitedSharesTheRunningTurnsFailure(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	f := start(t, modeltest.Script(modeltest.Reply{Text: "Hel", Hold: finish, Fault: modeltest.Cut}), nil)
	id := f.newChat()
	first, second := f.pending(t.Context(), retriable(id)), f.pending(t.Context(), retriable(id))
	f.until("both are open", func() bool { return f.metric("threadkeep_turns_open") == 2 })
	close(finish)
	for _, wait := range []func() (client.Turn, error){first, second} {
		_, err := wait()
		refusal(t, err, http.StatusServiceUnavailable, "MODEL_UNAVAILABLE")
	}
	require.Len(t, f.model.Requests(), 1)
}

func TestCancellingFromAnotherReplicaKeepsThePartialReplyAndARetryRunsAgain(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(stalled, modeltest.Say("Whole.")), nil)
	other, id := f.replica(), f.newChat()
	done, err := f.midReply(t.Context(), retriable(id), func() {
		cancelled, err := other.CancelTurn(t.Context(), id)
		require.NoError(t, err)
		require.True(t, cancelled)
	})
	require.NoError(t, err)
	require.Equal(t, []string{"interrupted", "Half a"}, []string{done.Status, done.Content})
	require.True(t, f.traces.of(domain.SpanTurn)[0].Cancelled)
	f.untilStreaming(0)

	turn, err := other.Turn(t.Context(), retriable(id))
	require.NoError(t, err)
	require.Equal(t, []string{"user: Hi", "interrupted: Half a", "assistant: Whole."}, f.log(id))
	require.Equal(t, []modeltest.Message{{Role: "user", Text: "Hi"}}, f.lastRequest().Messages)
	require.Equal(t, turn.UserMessage.TraceID, turn.Message.TraceID)
	cancelled, err := f.CancelTurn(t.Context(), id)
	require.NoError(t, err)
	require.False(t, cancelled, "the chat is idle")
}

func TestATurnOutlivesItsConnectionUnlessAskedNotTo(t *testing.T) {
	t.Parallel()
	for cancelOnDisconnect, want := range map[bool]string{false: "assistant: Half a", true: "interrupted: Half a"} {
		finish := make(chan struct{})
		f := start(t, modeltest.Script(modeltest.Reply{Text: stalled.Text, Hold: finish}), nil)
		request := retriable(f.newChat())
		request.CancelOnDisconnect = cancelOnDisconnect
		ctx, disconnect := context.WithCancel(t.Context())
		_, err := f.midReply(ctx, request, disconnect)
		require.ErrorIs(t, err, context.Canceled)
		if !cancelOnDisconnect {
			f.until("the handler has returned", func() bool { return f.metric("threadkeep_http_requests_total", "/v1/turns/stream") == 1 })
			close(finish)
		}
		f.until("a reply is stored", func() bool { return len(f.log(request.ChatID)) == 2 })
		require.Equal(t, want, f.log(request.ChatID)[1])
	}
}

// leaseWatcher notes that the orchestrator has found a lease taken.
type leaseWatcher struct {
	domain.ILeaseGateway

	refused *atomic.Bool
}

func (w leaseWatcher) AcquireLease(ctx context.Context, caller access.Caller, in chat.ChatLease) (chat.LeaseState, error) {
	state, err := w.ILeaseGateway.AcquireLease(ctx, caller, in)
	if err == nil && !state.Held {
		w.refused.Store(true)
	}
	return state, err
}

func TestARetryTakesOverFromAReplicaThatDied(t *testing.T) {
	t.Parallel()
	var refused atomic.Bool
	f := start(t, hello, nil, fx.Decorate(func(chats domain.ILeaseGateway) domain.ILeaseGateway { return leaseWatcher{chats, &refused} }))
	id := f.newChat(client.NewMessage{Role: client.RoleUser, Content: client.Text("Hi"), ExternalID: "turn-1"})
	// All that a dead replica leaves is the user's message and a lease that nobody renews.
	lease := chat.ChatLease{ChatID: id, Purpose: chat.PurposeTurn, Holder: "dead", ExternalID: "turn-1", TTL: time.Hour}
	_, err := f.leases.AcquireLease(t.Context(), callers["tenant"], lease)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	wait := f.pending(ctx, retriable(id))
	f.until("the retry has met the lease", refused.Load)
	require.Empty(t, f.model.Requests())

	// Only now does the lease run out, however slow the machine is.
	lease.TTL = time.Millisecond
	_, err = f.leases.RenewLease(t.Context(), callers["tenant"], lease)
	require.NoError(t, err)
	_, err = wait()
	require.NoError(t, err)
	require.Equal(t, []string{"user: Hi", "assistant: Hello there."}, f.log(id))
}

func TestATurnWhoseMessageWasDeletedDoesNotBringItBack(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	id := f.newChat()
	turn, err := f.Turn(t.Context(), retriable(id))
	require.NoError(t, err)
	require.NoError(t, f.DeleteMessage(t.Context(), id, turn.UserMessage.ID))
	f.fails(retriable(id), http.StatusConflict, "TURN_DELETED")
	require.Equal(t, []string{"assistant: Hello there."}, f.log(id))
}

func TestDeletingAChatStopsItsTurn(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(stalled), nil)
	id := f.newChat()
	_, err := f.midReply(t.Context(), ask(id, "Hi"), func() { require.NoError(t, f.DeleteChat(t.Context(), id)) })
	require.Equal(t, "CHAT_NOT_FOUND", client.ErrorCode(err))
	f.untilStreaming(0)
}

func TestShuttingDownStoresThePartialReplyAndFreesTheChat(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(stalled, modeltest.Say("Whole.")), nil)
	other, id := f.replica(), f.newChat()
	_, err := f.midReply(t.Context(), retriable(id), f.app.RequireStop)
	require.Equal(t, "UNAVAILABLE", client.ErrorCode(err))
	require.Equal(t, "interrupted: Half a", other.log(id)[1])
	other.say(id, "Still there?")
}

func TestATenantsOpenTurnsAreLimitedWithoutHinderingOthers(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	f := start(t, modeltest.Script(modeltest.Reply{Text: "Hello", Hold: finish}, modeltest.Say("Hi.")), env{"MAX_OPEN_TURNS": "1"})
	wait := f.pending(t.Context(), ask(f.newChat(), "Hi"))
	f.untilStreaming(1)

	id := f.newChat()
	require.Positive(t, f.fails(ask(id, "Hi"), http.StatusTooManyRequests, "TOO_MANY_TURNS").RetryAfter)
	require.Empty(t, f.log(id))
	_, err := f.WithKey("rival").Turn(t.Context(), client.TurnRequest{AgentID: agent, Message: client.Text("Hi")})
	require.NoError(t, err)

	close(finish)
	_, err = wait()
	require.NoError(t, err)
	f.say(id, "Hi")
}

func TestAUsersKeyHasAShareOfTheOpenTurns(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	f := start(t, modeltest.Script(modeltest.Reply{Text: "Hello", Hold: finish}, modeltest.Say("Hi.")), env{"MAX_OPEN_TURNS": "10"})
	browser, request := *f, client.TurnRequest{Message: client.Text("Hi")}
	browser.Client = f.WithKey("browser")
	wait := browser.pending(t.Context(), request)
	f.untilStreaming(1)
	browser.fails(request, http.StatusTooManyRequests, "TOO_MANY_TURNS")
	f.say(f.newChat(), "Hi")

	close(finish)
	_, err := wait()
	require.NoError(t, err)
}

// die leaves what a killed replica leaves: the user's message, and a lease that nobody renews.
func (f *fixture) die(chatID, externalID string) {
	f.t.Helper()
	ctx, lease := f.t.Context(), chat.ChatLease{
		ChatID: chatID, Purpose: chat.PurposeTurn, Holder: "dead", ExternalID: externalID, TraceID: domain.NewTraceID(), TTL: time.Hour,
	}
	_, err := f.leases.AcquireLease(ctx, callers["tenant"], lease)
	require.NoError(f.t, err)
	asked := chat.Draft{Role: chat.RoleUser, Content: chat.Content{Text: "Hi"}, ExternalID: externalID, TraceID: lease.TraceID}
	_, err = f.chats.Append(ctx, callers["tenant"], chat.Append{ChatID: chatID, Drafts: []chat.Draft{asked}})
	require.NoError(f.t, err)
	lease.TTL = 0
	_, err = f.leases.RenewLease(ctx, callers["tenant"], lease)
	require.NoError(f.t, err)
}

func TestALostTurnGetsANoticeAndIsRetriedWithoutStoringItsMessageAgain(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	notice := "failure: " + chat.ErrTurnLost.Message
	for _, externalID := range []string{"", "turn-1"} {
		for _, noticed := range []bool{false, true} {
			id := f.newChat()
			f.die(id, externalID)
			f.until("the notice is stored", func() bool { return !noticed || len(f.log(id)) == 2 })
			_, err := f.Turn(t.Context(), client.TurnRequest{ChatID: id, Message: client.Text("Hi"), ExternalID: externalID})
			require.NoError(t, err)
			require.Equal(t, []string{"user: Hi", notice, "assistant: Hello there."}, f.log(id))

			f.say(id, "Hi")
			require.Len(t, f.log(id), 5, "once answered, the same words are a new message")
		}
	}
}

func TestARequestThatGotNoReplyIsNotMergedWithTheNext(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil)
	id := f.newChat()
	f.die(id, "")
	f.say(id, "Something else")
	sent := f.lastRequest().Messages
	require.Equal(t, []modeltest.Message{{Role: "user", Text: "Hi"}, {Role: "assistant", Text: "[This message got no reply.]"}}, sent[:2])
	require.Regexp(t, `(?s)^<failure_notice>.*Something else$`, sent[2].Text)
}
