package orchestrator_test

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	agentslice "github.com/threadkeep/threadkeep/services/agent"
	"github.com/threadkeep/threadkeep/services/agent/agents"
	chatslice "github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/chat/jobqueue"
	"github.com/threadkeep/threadkeep/services/chat/leases"
	"github.com/threadkeep/threadkeep/services/chat/live"
	"github.com/threadkeep/threadkeep/services/chat/pins"
	"github.com/threadkeep/threadkeep/services/file"
	"github.com/threadkeep/threadkeep/services/file/files"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const (
	patience = time.Minute
	tick     = 10 * time.Millisecond
	tenant   = "acme"
	agent    = "support"
)

// callers are the keys that a fixture knows.
var callers = map[string]access.Caller{
	"tenant":  {Tenant: tenant},
	"browser": {Tenant: tenant, AgentID: agent, UserID: "ana"},
	"rival":   {Tenant: "zenith"},
}

type guard struct{}

func (guard) Admit(ctx context.Context, key, _ string) (context.Context, error) {
	return access.WithCaller(ctx, callers[key]), nil
}

type env = map[string]string

// fixture is the orchestrator over HTTP, on the real chat store and a scripted
// model. Memory is a recorder here; test/e2e runs turns on the real index.
type fixture struct {
	*client.Client

	t        *testing.T
	url      string
	app      *fxtest.App
	settings settings.Environment
	model    *modeltest.Server
	memory   *memoryRecorder
	traces   *traceRecorder
	registry *prometheus.Registry
	chats    *chats.Service
	leases   *leases.Service
}

// start runs an orchestrator whose default model is the script, behind OpenAI's chat API.
func start(t *testing.T, script modeltest.Responder, overrides env, options ...fx.Option) *fixture {
	t.Helper()
	model := modeltest.New(t, script)
	environment := settings.Environment(model.Env("openai"))
	environment["CHAT_DATABASE_URL"] = testenv.ChatDatabase(t).URL
	maps.Copy(environment, overrides)
	return (&fixture{t: t, settings: environment, model: model, memory: &memoryRecorder{}}).replica(options...)
}

// replica starts another process's worth of orchestrator on the same stores.
func (f *fixture) replica(options ...fx.Option) *fixture {
	f.t.Helper()
	next := *f
	next.traces, next.registry = &traceRecorder{}, prometheus.NewRegistry()
	db, err := postgres.Open(f.settings["CHAT_DATABASE_URL"], migrations.Chat)
	require.NoError(f.t, err)
	f.t.Cleanup(db.Close)

	var router *echo.Echo
	next.app = fxtest.New(f.t, fx.NopLogger,
		fx.Supply(f.settings, db, slog.New(slog.DiscardHandler), httpapi.Settings{}, rpc.NewServer("", "")),
		fx.Provide(
			httpapi.NewRouter,
			func() httpapi.Guard { return guard{} },
			func() prometheus.Registerer { return next.registry },
			func(chats *chats.Service) domain.IChatGateway { return chats },
			func(chats *chats.Service) domain.IConversationGateway { return chats },
			func(chats *chats.Service) domain.IMessageGateway { return chats },
			func(pins *pins.Service) domain.IPinGateway { return pins },
			func(files *files.Service) domain.IFileGateway { return files },
			func(steps *live.Service) domain.IStepGateway { return steps },
			func(leases *leases.Service) domain.ILeaseGateway { return leases },
			func(removals *feed.Removals) domain.IRemovalGateway { return removals },
			func(queue *jobqueue.Queue) domain.IJobGateway { return queue },
			func(queue *jobqueue.Queue) domain.IConsolidationGateway { return queue },
			func(queue *jobqueue.Queue) domain.IUnreadGateway { return queue },
			func(links *chats.TraceLinks) domain.ITraceLinkGateway { return links },
			func(turns *agents.Turns) domain.IAgentGateway { return turns },
			func(turns *agents.Turns) domain.IUsageGateway { return turns },
			func(turns *agents.Turns) domain.IPauseGateway { return turns },
			func(turns *agents.Turns) domain.IEndingGateway { return turns },
			func(scores *feed.Scores) domain.IScoreQueueGateway { return scores },
			func() domain.IMemoryGateway { return f.memory },
			func() domain.IRecallGateway { return f.memory },
		),
		fx.Decorate(func() domain.ITraceGateway { return next.traces }),
		agentslice.Module, chatslice.Module, file.Module, orchestrator.Module, fx.Options(options...),
		fx.Populate(&router, &next.chats, &next.leases),
		fx.StartTimeout(patience), fx.StopTimeout(patience),
	).RequireStart()
	server := httptest.NewServer(router)
	f.t.Cleanup(func() {
		next.app.RequireStop()
		server.Close()
	})
	next.url, next.Client = server.URL, client.New(server.URL, "tenant", client.WithHTTPClient(server.Client()))
	return &next
}

func (f *fixture) newChat(messages ...client.NewMessage) string {
	f.t.Helper()
	created, err := f.CreateChat(f.t.Context(), client.NewChat{AgentID: agent, UserID: "ana"})
	require.NoError(f.t, err)
	if len(messages) > 0 {
		_, err = f.Append(f.t.Context(), created.ID, messages...)
		require.NoError(f.t, err)
	}
	return created.ID
}

func ask(chatID, text string) client.TurnRequest {
	return client.TurnRequest{ChatID: chatID, Message: client.Text(text)}
}

// say runs a turn that must succeed.
func (f *fixture) say(chatID, text string) client.Turn {
	f.t.Helper()
	turn, err := f.Turn(f.t.Context(), ask(chatID, text))
	require.NoError(f.t, err)
	return turn
}

// fails runs a turn that must fail with the given status and code.
func (f *fixture) fails(request client.TurnRequest, status int, code string) client.Error {
	f.t.Helper()
	_, err := f.Turn(f.t.Context(), request)
	return refusal(f.t, err, status, code)
}

func refusal(t *testing.T, err error, status int, code string) client.Error {
	t.Helper()
	var problem *client.Error
	require.ErrorAs(t, err, &problem)
	require.Equal(t, code, problem.Code, problem.Detail)
	require.Equal(t, status, problem.Status)
	return *problem
}

// pending runs a turn in the background. The function that it returns waits for the outcome.
func (f *fixture) pending(ctx context.Context, request client.TurnRequest) func() (client.Turn, error) {
	var turn client.Turn
	var err error
	var running sync.WaitGroup
	running.Go(func() { turn, err = f.Turn(ctx, request) })
	return func() (client.Turn, error) {
		running.Wait()
		return turn, err
	}
}

func (f *fixture) messages(chatID string, kinds ...client.MessageKind) []client.Message {
	f.t.Helper()
	messages, err := client.Collect(f.Messages(f.t.Context(), chatID, client.MessageQuery{Order: "asc", Kinds: kinds, Limit: 200}))
	require.NoError(f.t, err)
	return messages
}

// log returns a line for each entry of a chat.
func (f *fixture) log(chatID string) []string {
	f.t.Helper()
	var lines []string
	for _, m := range f.messages(chatID, client.KindAll) {
		label := string(m.Role)
		if m.Kind != client.KindMessage {
			label = string(m.Kind)
		} else if m.Status != "complete" {
			label = string(m.Status)
		}
		lines = append(lines, label+": "+m.Content.Text)
	}
	return lines
}

// until waits for a condition on the test's own goroutine, where it may fail the test.
func (f *fixture) until(what string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(tick) {
		require.True(f.t, time.Now().Before(deadline), "still waiting until %s", what)
	}
}

func (f *fixture) untilStreaming(replies int) {
	f.t.Helper()
	f.until("the model's open replies are as expected", func() bool { return f.model.Open() == replies })
}

func (f *fixture) lastRequest() modeltest.Request {
	requests := f.model.Requests()
	return requests[len(requests)-1]
}

// send makes a request that pkg/client would not.
func (f *fixture) send(path, body string, header ...string) *http.Response {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.url+path, strings.NewReader(body))
	require.NoError(f.t, err)
	request.Header.Set("Authorization", "Bearer tenant")
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(f.t, err)
	return response
}

// metric sums the samples of a counter or gauge that carry all the given label values.
func (f *fixture) metric(name string, labels ...string) (sum float64) {
	families, err := f.registry.Gather()
	require.NoError(f.t, err)
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			matched := 0
			for _, label := range sample.GetLabel() {
				if slices.Contains(labels, label.GetValue()) {
					matched++
				}
			}
			if family.GetName() == name && matched == len(labels) {
				sum += sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
			}
		}
	}
	return sum
}

// eachAPI runs a test on every wire protocol, with the settings that choose it.
func eachAPI(t *testing.T, test func(t *testing.T, settings env)) {
	t.Helper()
	for api, settings := range map[modeltest.API]env{
		modeltest.Chat:      {},
		modeltest.Responses: {"DEFAULT_MODEL": "gpt-6-astra"},
		modeltest.Anthropic: {"DEFAULT_MODEL_PROVIDER": "anthropic"},
	} {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			test(t, settings)
		})
	}
}
