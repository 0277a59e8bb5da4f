package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// hostPage serves a page on another origin, whose own styles and policy would spoil a careless widget.
func (v *visitor) hostPage(key string) string {
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self' "+v.URL+"; style-src 'nonce-own'")
		fmt.Fprintf(w, `<!doctype html><title>Shop</title><meta name="viewport" content="width=device-width">
			<style nonce="own">* { font-size: 40px; color: red; } section, textarea { display: none; }</style>
			<h1>Rye bread</h1><button id="buy">Buy</button>
			<script src="%s/console/widget.js" defer></script>
			<threadkeep-chat key="%s" context="Rye bread costs 4 crowns."></threadkeep-chat>`, v.URL, key)
	}))
	v.t.Cleanup(host.Close)
	return host.URL
}

func (v *visitor) widgetShows(selector, text string) {
	v.t.Helper()
	v.until("[...document.querySelector('threadkeep-chat').shadowRoot.querySelectorAll(%s)].some(e => e.checkVisibility() && e.textContent.includes(%s))", selector, text)
}

func widget(t *testing.T, v *visitor) {
	shortcut := chromedp.KeyEvent("/", chromedp.KeyModifiers(kb.ModifierCtrl))
	finish, prompts := make(chan struct{}), make(chan string, 1)
	message := v.script("What does this cost?", func(r modeltest.Request) modeltest.Reply {
		prompts <- r.Prompt()
		return modeltest.Reply{Text: "It is **four** <img src=x> crowns\n# More\n2**10 and **kwargs [Prices](https://example.com/p) [x](javascript:x)\n```\na\n# b\n```", Hold: finish}
	})
	v.do(chromedp.Navigate(v.hostPage(v.BoundKey(t, v.tenant, agent, user))))
	v.widgetShows(".toggle[aria-expanded=false]", "Chat")
	v.do(shortcut)
	v.widgetShows("textarea:focus", "")
	v.write(message + "\n")
	v.widgetShows(".pending strong", "four")
	require.Contains(t, <-prompts, "Rye bread costs 4 crowns.")

	v.do(chromedp.Reload())
	v.widgetShows(".pending", "crowns")
	close(finish)
	v.widgetShows(".assistant", "<img src=x>")
	v.widgetShows(".assistant", "\nMore\n2**10 and **kwargs Prices [x](javascript:x)")
	v.widgetShows("a[href='https://example.com/p']", "Prices")
	v.widgetShows("pre", "a\n# b")
	v.widgetShows("form button", "Send")
	require.Equal(t, []string{"14px", "0px"}, read[[]string](v, `[
		getComputedStyle(document.querySelector("threadkeep-chat").shadowRoot.querySelector(".user")).fontSize,
		getComputedStyle(document.querySelector("#buy")).borderRadius]`), "styles have crossed over")
	require.Equal(t, 1, read[int](v, `document.querySelector("threadkeep-chat").shadowRoot.querySelectorAll(".user").length`))
	v.look("widget")
	v.do(shortcut)
	v.widgetShows(".toggle[aria-expanded=false]:focus", "Chat")

	require.Equal(t, []bool{false, true}, read[[]bool](v, `[false, true].map(shiftKey => {
		document.querySelector("threadkeep-chat").setAttribute("shortcut", "ctrl+shift+k");
		return !dispatchEvent(new KeyboardEvent("keydown", {key: "k", ctrlKey: true, shiftKey, cancelable: true}));
	})`), "which of two chords it took")

	found, err := v.api.Search(t.Context(), client.SearchRequest{AgentID: agent, UserID: user, Query: "rye bread", WaitMs: 30_000})
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprint(found.Hits), "Rye", "the page's words are in memory")

	v.do(chromedp.Navigate(v.hostPage(v.tenant.Key)), shortcut)
	v.widgetShows("[role=alert]", "bound to an agent and a user")
}
