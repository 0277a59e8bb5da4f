package httpapi_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/logging"
)

const goodKey = "a-key-that-must-stay-out-of-logs"

type oneKeyGuard struct{}

func (oneKeyGuard) Admit(ctx context.Context, key, _ string) (context.Context, error) {
	if key != goodKey {
		return nil, apperr.New(apperr.Unauthorized, "UNAUTHORIZED", "Unknown key.")
	}
	return ctx, nil
}

type Note struct {
	Text  string `json:"text" doc:"<script>"`
	Items []Item `json:"items,omitempty" maxItems:"2"`
}

type Item struct {
	Role string `json:"role" enum:"user,assistant"`
}

// notes echoes a note, after running a test's own step.
type notes struct{ step func() error }

func (n notes) Routes(api huma.API) {
	httpapi.Register(api, huma.Operation{OperationID: "echo", Method: http.MethodPost, Path: "/v1/notes"},
		func(_ context.Context, in *httpapi.Body[Note]) (*httpapi.Body[Note], error) { return in, n.step() })
	type query struct {
		httpapi.PageQuery

		UserID string `query:"userId" minLength:"1"`
	}
	httpapi.Register(api, huma.Operation{OperationID: "list", Method: http.MethodGet, Path: "/v1/notes"},
		func(_ context.Context, in *query) (*httpapi.Body[httpapi.Page[string]], error) {
			after, err := httpapi.Position[int](in.PageQuery)
			next := new(1)
			if after != nil {
				next = nil
			}
			return httpapi.Reply(httpapi.NewPage([]string{in.UserID}, next, strings.ToUpper)), err
		})
}

type fixture struct {
	handler http.Handler
	logs    *bytes.Buffer
}

func newFixture(t *testing.T, step func() error, adjust ...func(*httpapi.Parts)) fixture {
	t.Helper()
	var logs bytes.Buffer
	parts := httpapi.Parts{
		Log: logging.New(&logs, logging.Settings{}), Registry: prometheus.NewRegistry(),
		Guard: oneKeyGuard{}, Controllers: []httpapi.Controller{notes{step}},
	}
	for _, change := range adjust {
		change(&parts)
	}
	router, err := httpapi.NewRouter(parts)
	require.NoError(t, err)
	return fixture{router, &logs}
}

func succeed() error { return nil }

func (f fixture) call(route, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, target, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+goodKey)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply := httptest.NewRecorder()
	f.handler.ServeHTTP(reply, request)
	return reply
}

func decode[T any](t *testing.T, reply *httptest.ResponseRecorder) (body T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(reply.Body.Bytes(), &body), reply.Body.String())
	return body
}

func TestBadRequestsGetAProblemThatNamesTheCause(t *testing.T) {
	t.Parallel()
	api := newFixture(t, func() error { return errors.New("the handler must not run") })
	for _, bad := range []struct {
		route, body  string
		headers      []string
		status       int
		code, detail string
	}{
		{"POST /v1/notes", `{}`, nil, 422, "VALIDATION_FAILED", "text is required"},
		{"POST /v1/notes", `{"text":"a","Text":"b"}`, nil, 422, "VALIDATION_FAILED", "Text is not a known field"},
		{"POST /v1/notes", `{"text":"a","items":[{"role":"user"},{}]}`, nil, 422, "VALIDATION_FAILED", "items[1].role is required"},
		{"POST /v1/notes", `{"text":"a","items":[{},{},{}]}`, nil, 422, "VALIDATION_FAILED", "items must hold at most 2 items"},
		{"POST /v1/notes", `{"text":`, nil, 400, "MALFORMED_REQUEST", "not valid JSON"},
		{"POST /v1/notes", ``, nil, 400, "MALFORMED_REQUEST", "body is required"},
		{"POST /v1/notes", `text=a`, []string{"Content-Type", "text/plain"}, 415, "UNSUPPORTED_MEDIA_TYPE", "application/json"},
		{"POST /v1/notes", strings.Repeat(" ", httpapi.MaxBodyBytes+1), nil, 413, "BODY_TOO_LARGE", "16 MiB"},
		{"POST /v1/notes", `{}`, []string{"Authorization", ""}, 401, "UNAUTHORIZED", "Bearer <key>"},
		{"POST /v1/notes", `{}`, []string{"Authorization", "Bearer other"}, 401, "UNAUTHORIZED", "Unknown key"},
		{"GET /v1/notes?user_id=u", ``, nil, 422, "VALIDATION_FAILED", "user_id"},
		{"GET /v1/notes?userId=", ``, nil, 422, "VALIDATION_FAILED", "userId must not be empty"},
		{"GET /v1/notes?userId=%zz", ``, nil, 400, "MALFORMED_REQUEST", "query string"},
		{"GET /v1/notes?limit=201", ``, nil, 422, "VALIDATION_FAILED", "limit must be at most 200"},
		{"GET /v1/notes?cursor=nonsense", ``, nil, 422, "VALIDATION_FAILED", "cursor must be"},
		{"GET /v1/nowhere", ``, nil, 404, "ROUTE_NOT_FOUND", "/docs"},
		{"PUT /v1/notes", ``, nil, 405, "METHOD_NOT_ALLOWED", "method"},
	} {
		reply := api.call(bad.route, bad.body, bad.headers...)
		problem := decode[httpapi.Problem](t, reply)
		require.Contains(t, problem.Detail, bad.detail)
		require.Equal(t, []any{bad.status, bad.status, bad.code}, []any{reply.Code, problem.Status, problem.Code}, bad.detail)
		require.Equal(t, "application/problem+json", reply.Header().Get("Content-Type"))
		require.Equal(t, bad.status == 422, len(problem.Errors) > 0, bad.detail)
	}
}

func TestUnstorableTextIsReplacedInBodiesAndQueries(t *testing.T) {
	t.Parallel()
	api := newFixture(t, succeed)
	require.Equal(t, "<a>\ufffd\ufffd", decode[Note](t, api.call("POST /v1/notes", `{"text":"<a>\u0000\ud800"}`)).Text)
	require.Equal(t, []string{"A\ufffd\ufffd"}, decode[httpapi.Page[string]](t, api.call("GET /v1/notes?userId=a%00%ff", "")).Items)
}

func TestACursorLeadsToTheLastPageWhoseCursorIsNull(t *testing.T) {
	t.Parallel()
	api := newFixture(t, succeed)
	first := decode[httpapi.Page[string]](t, api.call("GET /v1/notes", ""))
	require.JSONEq(t, `{"items":[""],"nextCursor":null}`, api.call("GET /v1/notes?cursor="+*first.NextCursor, "").Body.String())
}

func TestInternalErrorsReachTheLogAndTextAndKeysDoNot(t *testing.T) {
	t.Parallel()
	for _, step := range []func() error{
		func() error { return errors.New("disk on fire") },
		func() error { panic("disk on fire") },
	} {
		api := newFixture(t, step)
		reply := api.call("POST /v1/notes", `{"text":"private words"}`, "X-Request-Id", "trace-me")
		require.Equal(t, "INTERNAL", decode[httpapi.Problem](t, reply).Code)
		require.NotContains(t, reply.Body.String(), "fire")
		require.Equal(t, "trace-me", reply.Header().Get("X-Request-Id"))

		api.call("POST /v1/notes", `{"private words":1}`)
		api.call("GET /v1/notes?userId=private", "", "X-Request-Id", "private words")
		require.Regexp(t, `disk on fire.*"requestId":"trace-me"`, api.logs.String())
		require.NotContains(t, api.logs.String(), "private")
		require.NotContains(t, api.logs.String(), goodKey)
	}
}

func TestAnOutageIs503WithRetryAfter(t *testing.T) {
	t.Parallel()
	reply := newFixture(t, func() error { return context.DeadlineExceeded }).call("POST /v1/notes", `{"text":""}`)
	require.Equal(t, http.StatusServiceUnavailable, reply.Code)
	require.Equal(t, "1", reply.Header().Get("Retry-After"))
}

func TestRequestsPastTheLimitAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	var api fixture
	var second, liveness *httptest.ResponseRecorder
	api = newFixture(t, func() error {
		second, liveness = api.call("GET /v1/notes", ""), api.call("GET /healthz", "")
		return nil
	}, func(parts *httpapi.Parts) { parts.Settings.MaxOpenRequests = 1 })

	require.Equal(t, http.StatusOK, api.call("POST /v1/notes", `{"text":""}`).Code)
	require.Equal(t, "OVERLOADED", decode[httpapi.Problem](t, second).Code)
	require.Equal(t, http.StatusOK, liveness.Code)
	require.Equal(t, http.StatusOK, api.call("GET /v1/notes", "").Code)
}

func TestReadinessNamesTheFailedCheckButNotItsError(t *testing.T) {
	t.Parallel()
	down := func(context.Context) error { return errors.New("password refused") }
	reply := newFixture(t, succeed, func(parts *httpapi.Parts) {
		parts.Checks = []health.Check{{Name: "chat database", Ready: true, Run: down}, {Name: "archive", Run: down}}
	}).call("GET /readyz", "", "Authorization", "")
	require.Equal(t, http.StatusServiceUnavailable, reply.Code)
	require.Equal(t, "Not ready: chat database. Run `threadkeep doctor`.", decode[httpapi.Problem](t, reply).Detail)
}

func TestOnlyListedOriginsMayCallFromABrowser(t *testing.T) {
	t.Parallel()
	api := newFixture(t, succeed, func(parts *httpapi.Parts) { parts.Settings.CORSOrigins = []string{"https://app.example"} })
	for origin, want := range map[string]string{"https://app.example": "https://app.example", "https://other.example": ""} {
		reply := api.call("OPTIONS /v1/notes", "", "Authorization", "", "Origin", origin, "Access-Control-Request-Method", "POST")
		require.Equal(t, want, reply.Header().Get("Access-Control-Allow-Origin"))
	}
}

func TestARoleDescribesRoutesThatItDoesNotServe(t *testing.T) {
	t.Parallel()
	api := newFixture(t, nil, func(parts *httpapi.Parts) { parts.Controllers, parts.Catalog = nil, httpapi.Catalog{notes{}} })
	require.Contains(t, api.call("GET /openapi.json", "", "Authorization", "").Body.String(), `"operationId":"echo"`)

	page := api.call("GET /docs", "", "Authorization", "").Body.String()
	require.Contains(t, page, "Known values: user, assistant.")
	require.Contains(t, page, "&lt;script&gt;")
}

// pipeListener hands a server one end of a pipe, whose deadlines follow a test's fake clock.
type pipeListener struct {
	net.Listener

	conns chan net.Conn
}

func (l pipeListener) Close() error { return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestAHalfSentBodyIsAnsweredInTime(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]struct {
		status string
		after  time.Duration
	}{goodKey: {"408", 30 * time.Second}, "wrong": {"401", 2 * time.Second}} {
		api := newFixture(t, succeed)
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			defer client.Close()
			listener := pipeListener{conns: make(chan net.Conn, 1)}
			listener.conns <- server
			close(listener.conns)
			require.ErrorIs(t, (&http.Server{Handler: api.handler, ReadHeaderTimeout: time.Second}).Serve(listener), net.ErrClosed)

			start := time.Now()
			_, err := io.WriteString(client, "POST /v1/notes HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer "+key+"\r\nContent-Length: 99\r\n\r\n{")
			require.NoError(t, err)
			reply, err := io.ReadAll(client)
			require.NoError(t, err)
			require.Contains(t, string(reply), "HTTP/1.1 "+want.status)
			require.WithinDuration(t, start.Add(want.after), time.Now(), time.Second)
		})
	}
}
