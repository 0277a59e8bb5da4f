package fact_test

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"strings"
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
	chatslice "github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/fact"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/fact/learning"
	"github.com/threadkeep/threadkeep/test/testenv"
)

const (
	agent = "support"
	user  = "ann"
)

var (
	acme  = access.TenantCaller("acme")
	owner = access.Owner{AgentID: agent, UserID: user}
)

// guard admits a key that spells out its caller: "tenant/agent/user".
type guard struct{}

func (guard) Admit(ctx context.Context, key, _ string) (context.Context, error) {
	parts := strings.Split(key+"//", "/")
	return access.WithCaller(ctx, access.Caller{Tenant: access.Tenant(parts[0]), AgentID: parts[1], UserID: parts[2]}), nil
}

// fixture is the chat and fact slices over HTTP, on a database of their own. Its client is the tenant acme's.
type fixture struct {
	*client.Client

	t        *testing.T
	db       *postgres.DB
	ownerURL string
	facts    *facts.Service
	learning *learning.Service
	chats    *chats.Service
	feed     *feed.Feed
}

func start(t *testing.T) *fixture {
	t.Parallel()
	stored := testenv.ChatDatabase(t)
	db, err := postgres.Open(stored.URL, migrations.Chat)
	require.NoError(t, err)
	t.Cleanup(db.Close)

	f := &fixture{t: t, db: db, ownerURL: stored.MigrateURL}
	var router *echo.Echo
	app := fxtest.New(t, fx.NopLogger,
		fx.Supply(settings.Environment{}, db, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
			httpapi.Settings{}, rpc.NewServer("", "")),
		fx.Provide(
			httpapi.NewRouter,
			func() httpapi.Guard { return guard{} },
			func() prometheus.Registerer { return prometheus.NewRegistry() },
		),
		chatslice.Module, fact.Module,
		fx.Provide(func(service *chats.Service) domain.IChatReader { return service }),
		fx.Populate(&router, &f.facts, &f.learning, &f.chats, &f.feed),
		fx.StartTimeout(time.Minute), fx.StopTimeout(time.Minute),
	).RequireStart()
	server := httptest.NewServer(router)
	t.Cleanup(func() {
		server.Close()
		app.RequireStop()
	})
	f.Client = client.New(server.URL, "acme", client.WithHTTPClient(server.Client()))
	return f
}

// as returns the fixture with another key.
func (f *fixture) as(key string) *fixture {
	other := *f
	other.Client = f.WithKey(key)
	return &other
}

// own completes a fact for the usual agent and user.
func own(fact client.NewFact) client.NewFact {
	if fact.AgentID == "" {
		fact.AgentID = agent
	}
	if fact.UserID == "" {
		fact.UserID = user
	}
	return fact
}

func (f *fixture) create(fact client.NewFact) client.Fact {
	f.t.Helper()
	created, err := f.CreateFact(f.t.Context(), own(fact))
	require.NoError(f.t, err)
	return created
}

func (f *fixture) get(id string) client.Fact {
	f.t.Helper()
	found, err := f.GetFact(f.t.Context(), id)
	require.NoError(f.t, err)
	return found
}

func (f *fixture) patch(id string, change client.FactPatch) client.Fact {
	f.t.Helper()
	updated, err := f.UpdateFact(f.t.Context(), id, change)
	require.NoError(f.t, err)
	return updated
}

func (f *fixture) list(query client.FactQuery) []client.Fact {
	f.t.Helper()
	facts, err := client.Collect(f.Facts(f.t.Context(), query))
	require.NoError(f.t, err)
	return facts
}

func (f *fixture) texts(query client.FactQuery) (texts []string) {
	f.t.Helper()
	for _, fact := range f.list(query) {
		texts = append(texts, fact.Text)
	}
	return texts
}

func (f *fixture) active() []string { return f.texts(client.FactQuery{}) }

var everything = client.FactQuery{Status: client.FactAnyStatus}

// say opens a chat with the user's messages, and returns them as sources.
func (f *fixture) say(texts ...string) (sources []client.Source) {
	f.t.Helper()
	opened, err := f.CreateChat(f.t.Context(), client.NewChat{AgentID: agent, UserID: user})
	require.NoError(f.t, err)
	for _, text := range texts {
		stored, err := f.Append(f.t.Context(), opened.ID, client.UserMessage(text))
		require.NoError(f.t, err)
		sources = append(sources, client.Source{ChatID: opened.ID, MessageID: stored[0].ID})
	}
	return sources
}

func (f *fixture) unsay(source client.Source) {
	f.t.Helper()
	require.NoError(f.t, f.DeleteMessage(f.t.Context(), source.ChatID, source.MessageID))
}

func (f *fixture) clear() {
	f.t.Helper()
	err := f.chats.Clear(f.t.Context(), acme, chat.Clearing{AgentID: agent, UserID: user})
	require.NoError(f.t, err)
}

// refused asserts an error's status, and that its message holds some words.
func refused(t *testing.T, err error, status int, words string) {
	t.Helper()
	var problem *client.Error
	require.ErrorAs(t, err, &problem)
	require.Equal(t, status, problem.Status, problem.Detail)
	require.Contains(t, problem.Detail, words)
}

func day(n int) time.Time { return time.Date(2024, time.March, n, 0, 0, 0, 0, time.UTC) }
