package console

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/console/site"
)

// These script the API, for states that test/browser's real one is not in on demand.
func pageOf(t *testing.T, path string, api http.HandlerFunc) *httptest.ResponseRecorder {
	t.Helper()
	upstream := httptest.NewServer(api)
	t.Cleanup(upstream.Close)
	mounted, err := mounts(Settings{APIURL: upstream.URL}, &httpapi.Address{}, site.NewSignInLinks(), nil, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	request, page := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.AddCookie(&http.Cookie{Name: "threadkeep_key", Value: "key"})
	mounted[0].Handler.ServeHTTP(page, request)
	return page
}

// answering replies to one route, and with an empty object to the others.
func answering(route string, status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != route {
			_, _ = io.WriteString(w, "{}")
			return
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestErrorsArePutInPlainWords(t *testing.T) {
	t.Parallel()
	const status, search, healthy = "/v1/memory/status", "/v1/memory/search", `{"backend":"pgvector","searchable":true,"writable":true,`
	for _, c := range []struct {
		page string
		api  http.HandlerFunc
		want string
	}{
		{"status", answering(status, 200, `{"backend":"pgvector","searchable":true}`), "No worker is running"},
		{"status", answering(status, 200, healthy+`"pending":1200,"failed":1200}`), "1,200 failing"},
		{"status", answering(status, 200, healthy+`"pending":3,"oldestPendingSeconds":180}`), "3 min"},
		{"status", answering(status, 200, healthy+`"degraded":["vector"]}`), "Unavailable: vector"},
		{"status", answering(status, 200, healthy+`"messages":200,"rebuild":{"messages":50}}`), `<progress max="100" value="25"`},
		{"status", answering(status, 503, `{"detail":"The database is down."}`), "The database is down."},
		{"search?q=a", answering(search, 200, `{"degraded":["vector"],"fresh":true}`), "Unavailable: vector"},
		{"search?q=a", answering(search, 200, `{"fresh":false}`), "not indexed yet"},
		{"search?q=a", answering(search, 503, `{"detail":"The database is down."}`), "The database is down."},
		{"search?q=a", answering(search, 422, `{"detail":"memory.minRelevance is too high","errors":[{}]}`), "The memory min relevance is too high."},
		{"search?q=a&zone=Etc/Unknown", answering(search, 200, `{"fresh":true}`), "Nothing found"},
		{"status", answering(status, 200, healthy+`"documents":7}`), "7 documents"},
		{"search?q=a&from=soon", answering("", 0, ""), "Write a date as"},
		{"", answering("/v1/identity", 404, `{"code":"ROUTE_NOT_FOUND"}`), "Set CONSOLE_API_URL"},
		{"", answering("/v1/chats", 502, "<html>a proxy's page</html>"), `href="/console/">Try again`},
	} {
		require.Contains(t, pageOf(t, site.Root+"/"+c.page, c.api).Body.String(), c.want)
	}
}

func TestAListThatStopsSaysSo(t *testing.T) {
	t.Parallel()
	many := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	for _, c := range []struct{ page, route, body, want string }{
		{"search?q=a&offset=180", "/v1/memory/search", `{"hits":` + many(`{"text":"a"}`, 20) + `}`, "A search ends here."},
		{"facts/f", "/v1/facts/f", `{"id":"f","sources":` + many(`{"chatId":"c","messageId":"m"}`, 13) + `}`, "Not shown: 3 further sources"},
		{"facts/f", "/v1/facts", `{"items":` + many(`{"id":"f"}`, 60) + `}`, "Only 61 versions are shown"},
		{"chats/c/inspector?reply=m", "/v1/chats/c/messages/m", `{"chatId":"c","recalled":` + many(`{"kind":"fact","id":"f"}`, 102) + `}`, "Not shown: 2 further passages"},
		{"status", "/v1/scopes", `{"nextCursor":"more","items":` + many(`{"messages":1}`, 200) + `}`, "2,000+"},
	} {
		page := pageOf(t, site.Root+"/"+c.page, func(w http.ResponseWriter, r *http.Request) {
			bodies := map[string]string{c.route: c.body, "/v1/memory/status": `{"backend":"pgvector"}`, "/v1/chats/c": `{"agentId":"a"}`}
			_, _ = io.WriteString(w, cmp.Or(bodies[r.URL.Path], "{}"))
		})
		require.Contains(t, page.Body.String(), c.want)
	}
}
