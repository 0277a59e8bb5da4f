package memory_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/document"
	"github.com/threadkeep/threadkeep/services/document/documents"
	documentdomain "github.com/threadkeep/threadkeep/services/document/domain"
	"github.com/threadkeep/threadkeep/services/fact"
	factdomain "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/entities"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/file"
	"github.com/threadkeep/threadkeep/services/file/files"
	"github.com/threadkeep/threadkeep/services/memory"
	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const (
	internalToken = "internal-token-of-the-tests"
	workerToken   = "worker-token-of-the-tests"
	// patience allows for a busy machine, and for a claim to run out.
	patience = 2 * time.Minute
)

// rig is an installation in this process: the chat and memory roles behind one
// URL, and workers that reach them as they would over a network.
type rig struct {
	*testing.T
	url      string
	model    *modelServer
	chatDB   testenv.Database
	memoryDB testenv.Database
	redisURL string
	// env overrides the settings of the next role to start.
	env settings.Environment
	// api is the tenant acme's client.
	api *client.Client

	router atomic.Pointer[echo.Echo]
	server *role
	// feedFault holds up the workers' reading of changes.
	feedFault atomic.Pointer[fault]
}

// role is a running application.
type role struct {
	start, stop func()
	metrics     *prometheus.Registry
	checks      health.Checks
}

// newRig returns a rig with nothing started.
func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, model: newModelServer(t), chatDB: testenv.ChatDatabase(t), memoryDB: testenv.MemoryDatabase(t), env: settings.Environment{}}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if router := r.router.Load(); router != nil && r.feedAdmits(request) {
			router.ServeHTTP(w, request)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(front.Close)
	r.url = front.URL
	r.api = r.as(access.TenantCaller("acme"))
	return r
}

// hangFeed holds each task of a tenant at its first read, so that the task keeps its slot in the worker.
func (r *rig) hangFeed(tenant string) *fault {
	hang := newFault(tenant, false)
	r.feedFault.Store(hang)
	r.Cleanup(hang.end)
	return hang
}

func (r *rig) feedAdmits(request *http.Request) bool {
	if !strings.HasSuffix(request.URL.Path, "/feed/changes") {
		return true
	}
	body, err := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	return err == nil && r.feedFault.Load().admits(request.Context(), []string{string(body)})
}

// running returns a rig with every role started.
func running(t *testing.T) *rig {
	r := newRig(t)
	r.startServer()
	r.startWorker()
	return r
}

// startServer starts the chat and memory roles, in place of those that run.
func (r *rig) startServer() {
	r.Helper()
	r.buildServer()()
}

// buildServer has new roles answer requests. Their background work waits for start.
func (r *rig) buildServer() (start func()) {
	r.Helper()
	r.stopServer()
	var router *echo.Echo
	r.server = r.build(r.serverSettings(), r.serverModules(), fx.Populate(&router))
	r.router.Store(router)
	r.Cleanup(r.stopServer)
	return r.server.start
}

func (r *rig) stopServer() {
	r.router.Store(nil)
	if r.server != nil {
		r.server.stop()
	}
}

func (r *rig) serverSettings() settings.Environment {
	return settings.Environment{
		"INTERNAL_TOKEN": internalToken, "WORKER_TOKEN": workerToken,
		"EMBEDDING_PROVIDER": "openai", "EMBEDDING_MODEL": fullModel, "EMBEDDING_BASE_URL": r.model.url, "EMBEDDING_API_KEY": r.model.key,
	}
}

func (r *rig) serverModules() fx.Option {
	return fx.Options(
		rpc.Module, chat.Module, fact.Module, file.Module, document.Module, memory.Module,
		fx.Supply(httpapi.Settings{}),
		fx.Provide(
			httpapi.NewRouter,
			func() httpapi.Guard { return callerGuard{} },
			func(feed *feed.Feed) domain.IFeedState { return feed },
			func(chats *chats.Service) domain.IChatStore { return chats },
			func(chats *chats.Service) factdomain.IChatReader { return chats },
			func(facts *facts.Service) domain.IFactReader { return facts },
			func(entities *entities.Service) domain.IEntityReader { return entities },
			func(files *files.Service) documentdomain.IFileReader { return files },
			func(documents *documents.Service) domain.IDocumentReader { return documents },
			func(lifecycle fx.Lifecycle) (*postgres.DB, error) {
				db, err := postgres.Open(r.chatDB.URL, migrations.Chat)
				lifecycle.Append(fx.StopHook(func() { db.Close() }))
				return db, err
			},
		),
	)
}

// startWorker starts a worker that has WORKER_TOKEN and no other secret.
func (r *rig) startWorker() *role {
	r.Helper()
	if r.redisURL == "" {
		r.redisURL = testenv.Redis(r)
	}
	remote := rpc.NewClient("test", r.url, workerToken)
	r.Cleanup(remote.Close)
	return r.start(settings.Environment{"REDIS_URL": r.redisURL}, memory.WorkerModule, fx.Provide(
		func() domain.IFeedWork { return chat.NewRemoteFeed(remote) },
		func() embedders.IHost { return memory.NewRemote(remote) },
	))
}

func (r *rig) start(env settings.Environment, options ...fx.Option) *role {
	r.Helper()
	started := r.build(env, options...)
	started.start()
	return started
}

func (r *rig) build(env settings.Environment, options ...fx.Option) *role {
	r.Helper()
	env["MEMORY_DATABASE_URL"] = r.memoryDB.URL
	maps.Copy(env, r.env)
	built := &role{metrics: prometheus.NewRegistry()}
	app := fx.New(
		fx.NopLogger,
		fx.Supply(env, slog.New(slog.NewTextHandler(r.Output(), nil))),
		fx.Provide(func() prometheus.Registerer { return built.metrics }),
		fx.Options(options...),
		fx.Invoke(func(checks health.Checks) { built.checks = checks }),
	)
	require.NoError(r, app.Err())
	built.start = func() { require.NoError(r, app.Start(r.Context())) }
	built.stop = sync.OnceFunc(func() { assert.NoError(r, app.Stop(context.Background())) })
	r.Cleanup(built.stop)
	return built
}

// callerGuard admits a key that spells out its caller.
type callerGuard struct{}

func (callerGuard) Admit(ctx context.Context, key, _ string) (context.Context, error) {
	var caller access.Caller
	spelled, err := base64.RawURLEncoding.DecodeString(key)
	if err == nil {
		err = json.Unmarshal(spelled, &caller)
	}
	return access.WithCaller(ctx, caller), err
}

func (r *rig) keyOf(caller access.Caller) string {
	spelled, err := json.Marshal(caller)
	require.NoError(r, err)
	return base64.RawURLEncoding.EncodeToString(spelled)
}

func (r *rig) as(caller access.Caller) *client.Client { return client.New(r.url, r.keyOf(caller)) }

// remote is the memory role as the orchestrator sees it.
func (r *rig) remote() *memory.Remote {
	remote := rpc.NewClient("memory", r.url, internalToken)
	r.Cleanup(remote.Close)
	return memory.NewRemote(remote)
}

// say opens a chat of ada's with the support agent.
func (r *rig) say(texts ...string) []client.Message {
	r.Helper()
	return r.chat(r.api, "support", "ada", userMessages(texts)...)
}

func (r *rig) chat(api *client.Client, agent, user string, messages ...client.NewMessage) []client.Message {
	r.Helper()
	opened, err := api.CreateChat(r.Context(), client.NewChat{AgentID: agent, UserID: user})
	require.NoError(r, err)
	stored, err := api.Append(r.Context(), opened.ID, messages...)
	require.NoError(r, err)
	return stored
}

func (r *rig) sayIn(chatID string, texts ...string) []client.Message {
	r.Helper()
	stored, err := r.api.Append(r.Context(), chatID, userMessages(texts)...)
	require.NoError(r, err)
	return stored
}

func userMessages(texts []string) []client.NewMessage {
	messages := make([]client.NewMessage, len(texts))
	for i, text := range texts {
		messages[i] = client.UserMessage(text)
	}
	return messages
}

// search asks as ada of the support agent, unless the request names an owner.
func (r *rig) search(request client.SearchRequest) client.SearchResult {
	r.Helper()
	if request.AgentID == "" && request.UserID == "" {
		request.AgentID, request.UserID = "support", "ada"
	}
	result, err := r.api.Search(r.Context(), request)
	require.NoError(r, err)
	return result
}

// find returns the ids of a query's hits.
func (r *rig) find(query string) []string {
	r.Helper()
	return hitIDs(r.search(client.SearchRequest{Query: query, Limit: domain.MaxLimit}))
}

func (r *rig) status() client.MemoryStatus {
	r.Helper()
	status, err := r.api.MemoryStatus(r.Context(), client.Owner{})
	require.NoError(r, err)
	return status
}

// awaitStatus waits until the tenant's status can be read and satisfies a condition.
func (r *rig) awaitStatus(holds func(client.MemoryStatus) bool) (status client.MemoryStatus) {
	r.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		status, err := r.api.MemoryStatus(r.Context(), client.Owner{})
		if err == nil && holds(status) {
			return status
		}
		require.True(r, time.Now().Before(deadline), "last status: %+v, error: %v", status, err)
	}
}

// settle waits until the index has every change.
func (r *rig) settle() client.MemoryStatus {
	r.Helper()
	return r.awaitStatus(func(status client.MemoryStatus) bool { return status.Active && status.Pending == 0 })
}

// failing returns the names of a role's checks that fail.
func (r *rig) failing(of *role) (names []string) {
	for _, result := range health.Run(r.Context(), of.checks.All, patience) {
		if result.Err != nil {
			r.Logf("%s: %v", result.Name, result.Err)
			names = append(names, result.Name)
		}
	}
	return names
}

// metric sums a counter or gauge over its labels.
func (r *rig) metric(of *role, name string) (sum float64) {
	r.Helper()
	families, err := of.metrics.Gather()
	require.NoError(r, err)
	for _, family := range families {
		if family.GetName() == name {
			for _, one := range family.GetMetric() {
				sum += one.GetCounter().GetValue() + one.GetGauge().GetValue()
			}
			return sum
		}
	}
	require.FailNow(r, "no such metric", name)
	return 0
}

func hitIDs(result client.SearchResult) []string {
	ids := make([]string, len(result.Hits))
	for i, hit := range result.Hits {
		ids[i] = hit.ID
	}
	return ids
}

func ids(messages ...client.Message) []string {
	ids := make([]string, len(messages))
	for i, message := range messages {
		ids[i] = message.ID
	}
	return ids
}
