package e2e_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// These check the console's guards, and test/browser its pages.

type consoleReply struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

// askConsole posts the form if there is one, and follows no redirect.
func askConsole(t testing.TB, address string, header http.Header, form url.Values) consoleReply {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	maps.Copy(request.Header, header)
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return consoleReply{response.StatusCode, response.Header, response.Cookies(), string(body)}
}

func consoleSession(t testing.TB, system *harness.System, key string) http.Header {
	t.Helper()
	cookies := askConsole(t, system.URL+"/console/sign-in", nil, url.Values{"key": {key}}).cookies
	require.Len(t, cookies, 1)
	return http.Header{"Cookie": {cookies[0].Name + "=" + cookies[0].Value}}
}

func TestSigningInSetsAGuardedCookieAndStaysOnTheSite(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	signIn, key := system.URL+"/console/sign-in", system.NewTenant(t).Key

	for next, want := range map[string]string{
		"/console/search?q=a": "/console/search?q=a", "https://other.test/console/": "/console/", "//other.test": "/console/",
		"/console/../..//other.test": "/console/", `/console/..\..\other.test`: "/console/",
	} {
		reply := askConsole(t, signIn, nil, url.Values{"key": {key}, "next": {next}})
		require.Equal(t, want, reply.header.Get("Location"))
		require.True(t, reply.cookies[0].HttpOnly)
		require.Equal(t, http.SameSiteLaxMode, reply.cookies[0].SameSite)
		require.Contains(t, reply.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
	}
	for _, wrong := range []string{"", "line\nbreak", "ключ", system.AdminKey} {
		reply := askConsole(t, signIn, nil, url.Values{"key": {wrong}})
		require.Empty(t, reply.cookies)
		require.Contains(t, reply.body, `class="problem"`)
	}
}

func TestTheConsoleRefusesRequestsFromOtherSites(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	key := system.NewTenant(t).Key
	tk := client.New(system.URL, key)
	chat := newChat(t, tk)

	for _, from := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.test"}} {
		header := consoleSession(t, system, key)
		header.Set(from[0], from[1])
		require.Equal(t, http.StatusForbidden, askConsole(t, system.URL+"/console/chats/"+chat.ID+"/delete", header, url.Values{}).status)
		require.Equal(t, http.StatusForbidden, askConsole(t, system.URL+"/console/sign-in", header, url.Values{"key": {key}}).status)
	}

	_, err := tk.GetChat(t.Context(), chat.ID)
	require.NoError(t, err)
	require.Equal(t, http.StatusUnauthorized, askConsole(t, system.URL+"/v1/chats", consoleSession(t, system, key), nil).status,
		"the cookie is no key to the API")
}

func TestTheConsoleShowsOnlyWhatItsKeyReaches(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	tk := tenantOn(t, system)
	chat := newChat(t, tk)
	say(t, tk, chat, choirMessage)
	awaitIndex(t, tk)
	key, err := tk.CreateKey(t.Context(), client.NewKey{UserID: "bea"})
	require.NoError(t, err)
	session, pair := consoleSession(t, system, key.Secret), "?agent="+agent+"&user="+user

	require.Equal(t, http.StatusNotFound, askConsole(t, system.URL+"/console/chats/"+chat.ID, session, nil).status)
	for _, page := range []string{pair, "search" + pair + "&q=choir", "memory" + pair, "status" + pair} {
		reply := askConsole(t, system.URL+"/console/"+page, session, nil)
		require.Equal(t, http.StatusOK, reply.status, page)
		require.NotContains(t, reply.body, chat.ID)
	}

	require.NoError(t, tk.RevokeKey(t.Context(), key.ID))
	require.Eventually(t, func() bool {
		return askConsole(t, system.URL+"/console/", session, nil).header.Get("Location") == "/console/sign-in"
	}, patience, pollEvery)
}

func TestDevPrintsALinkThatSignsInOnce(t *testing.T) {
	t.Parallel()
	dev := harness.StartDev(t, testenv.Dir(t))
	link := regexp.MustCompile(`http://\S+/console/enter\S+`)
	require.Eventually(t, func() bool { return link.MatchString(dev.Output()) }, patience, pollEvery)

	first := askConsole(t, link.FindString(dev.Output()), nil, nil)
	second := askConsole(t, link.FindString(dev.Output()), nil, nil)

	require.Len(t, first.cookies, 1)
	require.Equal(t, dev.Env["THREADKEEP_API_KEY"], first.cookies[0].Value)
	require.Empty(t, second.cookies)
	require.Contains(t, second.body, "has been used")
}

func BenchmarkOpeningAChatInTheConsole(b *testing.B) {
	system := harness.Shared(b)
	key := system.NewTenant(b).Key
	tk, session := client.New(system.URL, key), consoleSession(b, system, key)
	for _, length := range []int{50, 10_000} {
		chat, err := tk.CreateChat(b.Context(), client.NewChat{AgentID: agent, Memory: new(false)})
		require.NoError(b, err)
		for texts := range slices.Chunk(numbered(choirMessage, length), 500) {
			_, err := tk.Append(b.Context(), chat.ID, userMessages(texts)...)
			require.NoError(b, err)
		}
		b.Run(fmt.Sprint(length, " messages"), func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, http.StatusOK, askConsole(b, system.URL+"/console/chats/"+chat.ID, session, nil).status)
			}
		})
	}
}
