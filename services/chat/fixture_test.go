package chat_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/migrations"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/archive"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/chat/leases"
	"github.com/threadkeep/threadkeep/test/testenv"
)

var acme = access.TenantCaller("acme")

// callerGuard takes a key to be its caller, written as JSON.
type callerGuard struct{}

func (callerGuard) Admit(ctx context.Context, key, _ string) (context.Context, error) {
	var caller access.Caller
	err := json.Unmarshal([]byte(key), &caller)
	return access.WithCaller(ctx, caller), err
}

// slice is the chat module on a database of its own.
type slice struct {
	database testenv.Database
	db       *postgres.DB
	chats    *chats.Service
	feed     *feed.Feed
	leases   *leases.Service
	removed  *feed.Removals
	internal *rpc.Server
	router   http.Handler
	archiver *archive.Archiver
}

func newSlice(t *testing.T, environment settings.Environment, more ...fx.Option) slice {
	t.Helper()
	s := slice{database: testenv.ChatDatabase(t), internal: rpc.NewServer("internal", "worker")}
	db, err := postgres.Open(s.database.URL, migrations.Chat)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	s.db = db

	app := fxtest.New(t,
		fx.NopLogger,
		fx.Supply(db, s.internal, environment, slog.New(slog.DiscardHandler), httpapi.Settings{}),
		fx.Provide(
			func() httpapi.Guard { return callerGuard{} },
			func() prometheus.Registerer { return prometheus.NewRegistry() },
			fx.Annotate(httpapi.NewRouter, fx.As(new(http.Handler))),
		),
		chat.Module,
		fx.Populate(&s.chats, &s.feed, &s.leases, &s.removed, &s.router, &s.archiver),
		fx.Options(more...),
	)
	t.Cleanup(app.RequireStart().RequireStop)
	return s
}

// reply is an answer of the API.
type reply struct {
	t      require.TestingT
	status int
	body   string
}

// user calls the API as one caller.
type user struct {
	t      require.TestingT
	router http.Handler
	caller access.Caller
}

func (s slice) as(t require.TestingT, caller access.Caller) user { return user{t, s.router, caller} }

func (u user) send(method, path string, body io.Reader) reply {
	key, err := json.Marshal(u.caller)
	require.NoError(u.t, err)
	request := httptest.NewRequestWithContext(context.Background(), method, path, body)
	request.Header.Set("Authorization", "Bearer "+string(key))
	request.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	u.router.ServeHTTP(recorder, request)
	return reply{u.t, recorder.Code, recorder.Body.String()}
}

func (u user) get(path string) reply    { return u.send(http.MethodGet, path, nil) }
func (u user) delete(path string) reply { return u.send(http.MethodDelete, path, nil) }

func (u user) post(path, body string) reply {
	return u.send(http.MethodPost, path, strings.NewReader(body))
}

func (u user) patch(path, body string) reply {
	return u.send(http.MethodPatch, path, strings.NewReader(body))
}

// open creates a chat and returns its path.
func (u user) open(body string) string {
	return "/v1/chats/" + decode[struct{ ID string }](u.post("/v1/chats", body), http.StatusCreated).ID
}

// wireMessage is the part of a message that most tests look at.
type wireMessage struct {
	ID        string
	Seq       int64
	Kind      string
	Content   struct{ Text string }
	CreatedAt string
}

type wirePage struct {
	Items      []wireMessage
	NextCursor string
}

func (u user) append(chat string, messages ...string) []wireMessage {
	return decode[wirePage](u.post(chat+"/messages", `{"messages":[`+strings.Join(messages, ",")+`]}`), http.StatusCreated).Items
}

func (u user) page(chat, query string) wirePage {
	return decode[wirePage](u.get(chat+"/messages?"+query), http.StatusOK)
}

func (p wirePage) texts() []string {
	texts := []string{}
	for _, item := range p.Items {
		texts = append(texts, item.Content.Text)
	}
	return texts
}

// said is a user's message in JSON.
func said(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"role":"user","content":` + string(quoted) + `}`
}

func decode[T any](r reply, status int) (value T) {
	require.Equal(r.t, status, r.status, r.body)
	require.NoError(r.t, json.Unmarshal([]byte(r.body), &value))
	return value
}

func (r reply) is(status int) reply {
	require.Equal(r.t, status, r.status, r.body)
	return r
}

func (r reply) refused(status int, code string) httpapi.Problem {
	problem := decode[httpapi.Problem](r, status)
	require.Equal(r.t, code, problem.Code, r.body)
	return problem
}

func chatID(path string) string { return strings.TrimPrefix(path, "/v1/chats/") }
