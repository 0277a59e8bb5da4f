package loop_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/metrics"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/openai"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/loop"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// fixture is all that a loop needs: its input, and a scripted model behind the real gateway.
type fixture struct {
	loop.Input

	server *modeltest.Server
	shown  string

	mu     sync.Mutex
	events []loop.Call
}

func newFixture(t *testing.T, script modeltest.Responder, tools ...loop.Tool) *fixture {
	t.Helper()
	f := &fixture{server: modeltest.New(t, script)}
	f.Input = loop.Input{
		Models: []domain.Profile{model("first")}, Tools: tools, MaxRounds: 8, Span: domain.NoTraces{},
		Prompt: loop.Messages("Be brief.", domain.TextMessage(domain.RoleUser, "Weather?")),
		OnText: func(text string) { f.shown += text },
		OnCall: func(call loop.Call) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.events = append(f.events, call)
		},
	}
	return f
}

func (f *fixture) run(ctx context.Context) (loop.Result, error) {
	log, gateway := slog.New(slog.DiscardHandler), openai.New(http.DefaultClient, f.server.URL+"/v1", modeltest.APIKey)
	config := llm.Config{Gateways: map[domain.Provider]domain.IModelGateway{domain.ProviderOpenAI: gateway}}
	models := llm.NewModels(config, llm.RetryPolicy{StallTimeout: time.Minute}, metrics.New(prometheus.NewRegistry()), log)
	return loop.Run(ctx, models, log, f.Input)
}

func model(name string) domain.Profile {
	return domain.Profile{Model: domain.Model{Provider: domain.ProviderOpenAI, Name: name}, ContextTokens: 4000, MaxOutputTokens: 500}
}

// weather is a tool that always gives the same result.
func weather(result string, err error, degraded ...string) loop.Tool {
	return loop.Tool{
		ToolSpec: domain.ToolSpec{Name: "weather", Schema: json.RawMessage(`{"type":"object"}`), ReadOnly: true},
		Run: func(context.Context, domain.ISpan, string) (string, domain.Degraded, error) {
			return result, degraded, err
		},
	}
}

func callWeather(text string, ids ...string) modeltest.Reply {
	reply := modeltest.Reply{Text: text}
	for _, id := range ids {
		reply.Calls = append(reply.Calls, modeltest.ToolCall{ID: id, Name: "weather", Arguments: fmt.Sprintf(`{"city": %q}`, id)})
	}
	return reply
}

func TestALoopRunsFromMessagesAndToolsAndReturnsItsSteps(t *testing.T) {
	t.Parallel()
	f := newFixture(t, modeltest.Script(callWeather("One moment.", "oslo"), modeltest.Say("It rains.")), weather("rain", nil))
	result, err := f.run(t.Context())
	require.NoError(t, err)

	require.Len(t, result.Steps, 3)
	require.Equal(t, []domain.Part{
		{Type: domain.PartText, Text: "One moment."},
		{Type: domain.PartToolCall, Call: domain.ToolCall{ID: "oslo", Name: "weather", Arguments: `{"city":"oslo"}`}},
	}, result.Steps[0].Parts)
	require.Equal(t, domain.ResultMessage("oslo", "rain", false), result.Steps[1])
	require.Equal(t, domain.TextMessage(domain.RoleAssistant, "It rains."), result.Steps[2])

	require.Equal(t, "One moment.\n\nIt rains.", result.Text)
	require.Equal(t, result.Text, f.shown)
	ended := loop.Call{ID: "oslo", Name: "weather", Status: domain.ToolCompleted}
	require.Equal(t, []loop.Call{ended}, result.Calls)
	require.Equal(t, []loop.Call{{ID: "oslo", Name: "weather", Status: domain.ToolStarted}, ended}, f.events)
	require.Equal(t, domain.Usage{
		InputTokens: 2 * modeltest.InputTokens, OutputTokens: 2 * modeltest.OutputTokens, CacheReadTokens: 2 * modeltest.CachedTokens,
	}, result.Usage)
	require.Empty(t, result.Degraded)
}

func TestALoopGoesOnFromTheStepsOfAnother(t *testing.T) {
	t.Parallel()
	call := callWeather("", "oslo")
	call.Thinking = "Look it up."
	f := newFixture(t, modeltest.Script(call, modeltest.Say("It rains."), modeltest.Say("It snows.")), weather("rain", nil))
	first, err := f.run(t.Context())
	require.NoError(t, err)

	f.Prompt = loop.Messages("", domain.TextMessage(domain.RoleUser, "Weather?"), first.Steps[0], domain.ResultMessage("oslo", "snow", false))
	second, err := f.run(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"snow"}, f.server.Requests()[2].ToolResults())
	require.Equal(t, []domain.PromptMessage{domain.TextMessage(domain.RoleAssistant, "It snows.")}, second.Steps)
}

func TestAFailedOrUnknownCallIsAnsweredWithItsError(t *testing.T) {
	t.Parallel()
	round := callWeather("", "oslo", "bergen")
	round.Calls[1].Name = "tides"
	f := newFixture(t, modeltest.Script(round, modeltest.Say("Sorry.")), weather("", apperr.ErrUnavailable, domain.DegradedMCP))
	result, err := f.run(t.Context())
	require.NoError(t, err)
	require.Equal(t, []domain.PromptMessage{
		domain.ResultMessage("oslo", "Error: "+apperr.ErrUnavailable.Message, true),
		domain.ResultMessage("bergen", "Error: No such tool.", true),
	}, result.Steps[1:3])
	require.Equal(t, domain.Degraded{domain.DegradedMCP}, result.Degraded)
}

func TestTheModelMustAnswerAfterItsLastRound(t *testing.T) {
	t.Parallel()
	f := newFixture(t, modeltest.Script(callWeather("", "a"), callWeather("", "b"), callWeather("", "c")), weather("rain", nil))
	f.MaxRounds = 2
	result, err := f.run(t.Context())
	require.ErrorIs(t, err, domain.ErrToolLoop)
	require.Len(t, result.Calls, 2)
	require.Equal(t, domain.Degraded{domain.DegradedToolLimit}, result.Degraded)
	for i, request := range f.server.Requests() {
		require.Equal(t, i == 2, request.ToolsClosed)
	}
}

func TestLongResultsShareWhatIsLeftOfTheWindow(t *testing.T) {
	t.Parallel()
	f := newFixture(t, modeltest.Script(callWeather("", "a", "b"), modeltest.Say("Wet.")), weather(strings.Repeat("rain ", 10_000), nil))
	result, err := f.run(t.Context())
	require.NoError(t, err)
	require.Less(t, domain.Request{Messages: result.Steps}.Tokens(), f.Models[0].PromptTokens())
	for _, step := range result.Steps[1:3] {
		require.Greater(t, step.Tokens(), f.Models[0].PromptTokens()/4)
		require.Contains(t, step.Text(), "did not fit")
	}
}

func TestAFallbackModelTakesOverWithCallIDsThatAnyProviderAccepts(t *testing.T) {
	t.Parallel()
	script := modeltest.Script(callWeather("", "a", "b"), modeltest.Fail(http.StatusServiceUnavailable), modeltest.Say("Wet."))
	f := newFixture(t, script, weather("rain", nil))
	f.Models = append(f.Models, model("spare"))
	result, err := f.run(t.Context())
	require.NoError(t, err)
	require.Equal(t, "spare", result.Model.Name)
	require.Equal(t, domain.Degraded{domain.DegradedFallback}, result.Degraded)
	sent := f.server.Requests()[2].Messages
	for i, id := range []string{"call00000", "call00001"} {
		require.Equal(t, id, sent[1].Calls[i].ID)
		require.Equal(t, id, sent[2+i].CallID)
	}
}

func TestACancelledLoopReturnsWhatItDidWithEveryCallAnswered(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	tool := weather("", nil)
	tool.ReadOnly, tool.Run = false, func(context.Context, domain.ISpan, string) (string, domain.Degraded, error) {
		cancel(domain.ErrCancelled)
		return "rain", nil, nil
	}
	result, err := newFixture(t, modeltest.Script(callWeather("One moment.", "a", "b")), tool).run(ctx)
	require.ErrorIs(t, err, domain.ErrCancelled)
	require.Equal(t, "One moment.", result.Text)
	require.Len(t, result.Steps, 3)
	require.Equal(t, []loop.Call{{ID: "a", Name: "weather", Status: domain.ToolCompleted}, {ID: "b", Name: "weather", Status: domain.ToolFailed}}, result.Calls)
}

func TestOnlyAfterAWriteOnlyToolMayTheModelAddNothing(t *testing.T) {
	t.Parallel()
	for writeOnly, want := range map[bool]error{true: nil, false: domain.ErrModelUnavailable} {
		tool := weather("{}", nil)
		tool.WriteOnly = writeOnly
		result, err := newFixture(t, modeltest.Script(callWeather("Noted.", "a"), modeltest.Say("")), tool).run(t.Context())
		require.ErrorIs(t, err, want)
		require.Equal(t, "Noted.", result.Text)
	}
}

func TestMessagesAreSentWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	f := newFixture(t, modeltest.Script(modeltest.Say("Hi.")))
	f.Prompt = loop.Messages("", domain.TextMessage(domain.RoleUser, strings.Repeat("rain ", 10_000)))
	_, err := f.run(t.Context())
	require.ErrorIs(t, err, domain.ErrContextOverflow)
	require.Empty(t, f.server.Requests())
}

func TestAModelThatTakesNoToolsIsOfferedNone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, modeltest.Script(modeltest.Say("Hi.")), weather("rain", nil))
	f.Models[0].NoTools = true
	result, err := f.run(t.Context())
	require.NoError(t, err)
	require.Empty(t, f.server.Requests()[0].Tools)
	require.Equal(t, domain.Degraded{domain.DegradedTools}, result.Degraded)
}
