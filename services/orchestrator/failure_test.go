package orchestrator_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

const unavailable = "failure: The model is unavailable."

// withSpare has the model named "spare" answer, and leaves all others to the script.
func withSpare(replies ...modeltest.Reply) modeltest.Responder {
	script := modeltest.Script(replies...)
	return func(r modeltest.Request) modeltest.Reply {
		if r.Model == "spare" {
			return modeltest.Say("From the spare.")
		}
		return script(r)
	}
}

func TestRateLimitsAndOverloadsAreRetriedAfterTheWaitAskedFor(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		limited := modeltest.Reply{Status: http.StatusTooManyRequests, RetryAfter: "1"}
		f := start(t, modeltest.Script(limited, modeltest.Fail(529), modeltest.Say("At last.")), settings)
		id, began := f.newChat(), time.Now()
		require.Empty(t, f.say(id, "Hi").Degraded)
		require.GreaterOrEqual(t, time.Since(began), time.Second)
		require.Equal(t, []string{"user: Hi", "assistant: At last."}, f.log(id))
		require.Len(t, f.traces.of(domain.SpanGeneration), 3)
	})
}

func TestTheFallbackAnswersOnceAModelIsNotWorthRetrying(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		settings["FALLBACK_MODELS"], settings["MODEL_RETRIES"] = "openai/spare", "1"
		f := start(t, withSpare(
			modeltest.Fail(529), modeltest.Reply{Fault: modeltest.Cut},
			modeltest.Reply{Status: http.StatusTooManyRequests, RetryAfter: "3600"},
			modeltest.Reply{Status: http.StatusTooManyRequests, ErrorType: "insufficient_quota"},
		), settings)
		for _, requests := range []int{3, 5, 7} {
			turn := f.say(f.newChat(), "Hi")
			require.Equal(t, "spare", turn.Message.Model)
			require.Equal(t, []string{"fallback"}, turn.Degraded)
			require.Len(t, f.model.Requests(), requests)
		}
	})
}

func TestAFallbackTakesOverASilentToolLoopWithoutTheFirstModelsThinking(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		settings["FALLBACK_MODELS"] = "openai/spare"
		call := modeltest.Call("memory_search", `{"query":"job"}`)
		call.Thinking = "Search first."
		f := start(t, withSpare(call, modeltest.Fail(http.StatusNotFound)), settings)
		require.Equal(t, "From the spare.", f.say(f.newChat(), "Hi").Message.Content.Text)
		require.Contains(t, f.lastRequest().ToolResults()[0], remembered.Text)
	})
}

func TestNoOtherAttemptFollowsAToken(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		settings["FALLBACK_MODELS"] = "openai/spare"
		preamble := modeltest.Call("memory_search", `{"query":"job"}`)
		preamble.Text = "Half a"
		f := start(t, withSpare(
			modeltest.Reply{Text: "Half a", Fault: modeltest.Cut},
			modeltest.Reply{Text: "Half a", Fault: modeltest.Drop},
			modeltest.Reply{Text: "Half a", Fault: modeltest.ErrorEvent},
			preamble, modeltest.Fail(http.StatusNotFound),
		), settings)
		for range 4 {
			id := f.newChat()
			_, err := client.Collect(f.StreamTurn(t.Context(), ask(id, "Hi")))
			require.Equal(t, "MODEL_UNAVAILABLE", client.ErrorCode(err))
			require.Equal(t, []string{"user: Hi", "interrupted: Half a"}, f.log(id)[:2])
			require.Len(t, f.messages(id, client.KindFailure), 1)
		}
		require.Len(t, f.model.Requests(), 5)
	})
}

func TestAStalledStreamIsAFailure(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		settings["MODEL_STALL_TIMEOUT"] = "300ms"
		f := start(t, modeltest.Script(modeltest.Reply{Fault: modeltest.Stall}), settings)
		id := f.newChat()
		f.fails(ask(id, "Hi"), http.StatusServiceUnavailable, "MODEL_UNAVAILABLE")
		require.Equal(t, []string{"user: Hi", unavailable}, f.log(id))
		require.EqualValues(t, 1, f.metric("threadkeep_model_calls_total", "stalled"))
		f.untilStreaming(0)
	})
}

func TestATurnThatTakesTooLongIsStopped(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(stalled), env{"TURN_TIMEOUT": "300ms"})
	id := f.newChat()
	f.fails(ask(id, "Hi"), http.StatusBadGateway, "TURN_TIMEOUT")
	require.Len(t, f.messages(id, client.KindFailure), 1)
}

func TestAFailureNoticeIsInEveryPromptUntilATurnSucceeds(t *testing.T) {
	t.Parallel()
	down := modeltest.Reply{Status: 529, RetryAfter: "120", ErrorMessage: "the provider's own words"}
	f := start(t, modeltest.Script(down, down, modeltest.Say("Back.")), nil)
	id := f.newChat()
	problem := f.fails(retriable(id), http.StatusServiceUnavailable, "MODEL_UNAVAILABLE")
	require.Equal(t, 2*time.Minute, problem.RetryAfter)
	require.Equal(t, id, problem.ChatID)
	require.NotContains(t, problem.Detail, "own words")
	require.ErrorAs(t, f.traces.of(domain.SpanTurn)[0].Err, new(*domain.ModelError))

	f.fails(retriable(id), http.StatusServiceUnavailable, "MODEL_UNAVAILABLE")
	f.say(id, "Hello?")
	f.say(id, "Good.")
	for i, carried := range []int{0, 1, 1, 0} {
		require.Equal(t, carried, strings.Count(f.model.Requests()[i].Prompt(), "<failure_notice>"), "request %d", i)
	}
	require.Equal(t, []string{"user: Hi", unavailable, unavailable, "user: Hello?"}, f.log(id)[:4])
}

func TestAnEmptyReplyIsAskedForAgain(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(modeltest.Reply{}, modeltest.Say(" \n"), modeltest.Say("  Here\x00.")), nil)
	require.Equal(t, "  Here\uFFFD.", f.say(f.newChat(), "Hi").Message.Content.Text)
}

func TestRunawayRepetitionIsStoppedButALongTableIsNot(t *testing.T) {
	t.Parallel()
	var table strings.Builder
	for row := range 300 {
		fmt.Fprintf(&table, "|%d|unchanged|unchanged| \n", row)
	}
	f := start(t, modeltest.Script(modeltest.Say(table.String()), modeltest.Say(strings.Repeat("and-so-on-and-so-forth ", 2000))), nil)
	id := f.newChat()
	require.Equal(t, table.String(), f.say(id, "A table, please").Message.Content.Text)

	f.fails(ask(id, "Go on"), http.StatusBadGateway, "MODEL_RUNAWAY")
	partial := f.messages(id)[3]
	require.Less(t, len(partial.Content.Text), 17<<10)
	require.False(t, partial.Memory)
}

// flakyChats loses one append of a reply before its commit, and the answer to the next after it.
type flakyChats struct {
	domain.IMessageGateway

	replies atomic.Int64
}

func (c *flakyChats) Append(ctx context.Context, caller access.Caller, in chat.Append) ([]chat.Appended, error) {
	if in.Drafts[0].Role != chat.RoleAssistant {
		return c.IMessageGateway.Append(ctx, caller, in)
	}
	if c.replies.Add(1) == 1 {
		return nil, apperr.ErrUnavailable
	}
	_, err := c.IMessageGateway.Append(ctx, caller, in)
	return nil, cmp.Or(err, error(apperr.ErrUnavailable))
}

func TestAReplyOutwaitsABriefOutageOfTheChatStoreAndIsStoredOnce(t *testing.T) {
	t.Parallel()
	f := start(t, hello, nil, fx.Decorate(func(chats domain.IMessageGateway) domain.IMessageGateway { return &flakyChats{IMessageGateway: chats} }))
	id := f.newChat()
	f.say(id, "Hi")
	require.Equal(t, []string{"user: Hi", "assistant: Hello there."}, f.log(id))
}

func TestACancelAlsoEndsAWaitToRetryAndARunningTool(t *testing.T) {
	t.Parallel()
	var toolRuns atomic.Bool
	tools := orchestrator.ProvideTools(func() []domain.Tool {
		return []domain.Tool{extraTool("slow", true, func(ctx context.Context, _ domain.Invocation) (string, error) {
			toolRuns.Store(true)
			<-ctx.Done()
			return "", ctx.Err()
		})}
	})
	limited := modeltest.Reply{Status: http.StatusTooManyRequests, RetryAfter: "30"}
	f := start(t, modeltest.Script(limited, modeltest.Call("slow", "{}")), nil, tools)
	for _, waiting := range []func() bool{func() bool { return len(f.model.Requests()) == 1 }, toolRuns.Load} {
		id := f.newChat()
		wait := f.pending(t.Context(), ask(id, "Hi"))
		f.until("the turn is waiting", waiting)
		_, err := f.CancelTurn(t.Context(), id)
		require.NoError(t, err)
		turn, err := wait()
		require.NoError(t, err)
		require.Empty(t, turn.Degraded)
		require.Equal(t, []string{"user: Hi", "interrupted: "}, f.log(id))
	}
	require.Len(t, f.model.Requests(), 2)
}
