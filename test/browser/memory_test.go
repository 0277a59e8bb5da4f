package browser_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func searchToMessage(t *testing.T, v *visitor) {
	wanted := client.UserMessage("We are planting tulips along the fence.")
	v.newChat("Garden", slices.Concat(filler(1, 59), []client.NewMessage{wanted}, filler(61, 130))...)
	v.awaitIndex()
	v.visit("/")

	v.do(chromedp.KeyEvent("k", chromedp.KeyModifiers(kb.ModifierCtrl)))
	v.see("[name=q]:focus", "")
	v.write("where did we plant the tulip\n")

	v.see(".hits time", "")
	require.Equal(t, []string{"planting", "tulips"}, read[[]string](v, "[...document.querySelectorAll('mark')].map(m => m.textContent)"))
	v.click(".hits a")
	v.see("#m60.found", "tulips")
	v.inView("#m60")
	read[bool](v, "document.querySelector('#transcript').scrollBy(0, 1e6), true")
	v.see("#m130", "Line 130")
	v.inView("#m100")

	v.open("/console/search?q=tulip&to=2020-01-01")
	v.see(".empty", "Nothing found")
}

func (v *visitor) newCandidate(text string, source client.Message) client.Fact {
	v.t.Helper()
	fact, err := v.api.CreateFact(v.t.Context(), client.NewFact{
		AgentID: agent, UserID: user, Text: text, Sources: []client.Source{{ChatID: source.ChatID, MessageID: source.ID}},
	})
	require.NoError(v.t, err)
	fact, err = v.api.UpdateFact(v.t.Context(), fact.ID, client.FactPatch{Status: client.FactCandidate})
	require.NoError(v.t, err)
	return fact
}

func review(t *testing.T, v *visitor) {
	_, said := v.newChat("About me", client.UserMessage("I gave up meat in May, and I might get a cat."))
	right, wrong := v.newCandidate("Is a vegetarian.", said[0]), v.newCandidate("Has a cat.", said[0])
	v.visit("/console/memory")
	v.see(".empty", "No facts yet")
	v.see(".badge", "2")

	v.click(".tabs a:last-child")
	v.see(".quote", "I gave up meat in May")
	v.click("[action$='" + right.ID + "'] [value=active]")
	v.see(".badge", "1")
	v.click("[action$='" + wrong.ID + "'] [value=rejected]")
	v.see(".empty", "Nothing to review")

	active, err := client.Collect(v.api.Facts(t.Context(), client.FactQuery{AgentID: agent, UserID: user}))
	require.NoError(t, err)
	require.Len(t, active, 1)
	require.Equal(t, right.ID, active[0].ID)
}

func factLife(_ *testing.T, v *visitor) {
	v.visit("/console/memory/decisions")
	v.click("[data-open=add]")
	v.do(chromedp.SetValue(chromedp.CSS("#add [name=text]"), strings.Repeat("long ", 1000)))
	v.click("#add .primary")
	v.see("#add .problem", "text")
	v.do(chromedp.SetValue(chromedp.CSS("#add [name=text]"), "Meet in Porto."))
	v.click("#add [name=questions]")
	v.write("Which week?")
	v.click("#add .primary")

	v.click(".facts .pin")
	v.see(".pin[aria-pressed=true]", "Pinned")
	v.click(".tabs a:nth-child(2)")
	v.see(".questions", "Which week?")

	v.click(".facts .statement")
	v.click("[data-open=supersede]")
	v.do(chromedp.SetValue(chromedp.CSS("#supersede [name=text]"), "Meet in Braga."))
	v.click("#supersede [name=state]")
	v.click("#supersede .primary")
	v.see(".timeline .superseded", "Meet in Porto.")
	v.see(".timeline .active", "Meet in Braga.")
	v.see(".fact .tag", "closed")
	v.see(".pin[aria-pressed=true]", "Pinned")

	v.click("[data-open=delete]")
	v.click("#delete .danger")
	v.see(".empty", "No facts yet")
}

func hostileText(t *testing.T, v *visitor) {
	var fetched atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	t.Cleanup(elsewhere.Close)
	markup := `"'></title></textarea><img class="injected" src="` + elsewhere.URL + `"> walrus`
	reply := markup + "\n\n![chart](" + elsewhere.URL + "/chart.png) [click](javascript:alert(1))"

	chat, err := v.api.CreateChat(t.Context(), client.NewChat{AgentID: markup, UserID: markup, Title: markup})
	require.NoError(t, err)
	said, err := v.api.Append(t.Context(), chat.ID, client.NewMessage{Role: client.RoleUser, Name: markup, Content: client.Content{
		Text: markup, Attachments: []client.Attachment{{Name: markup, MediaType: "image/png", URL: "javascript:alert(1)"}},
	}})
	require.NoError(t, err)
	fact, err := v.api.CreateFact(t.Context(), client.NewFact{
		AgentID: markup, UserID: markup, Text: markup, Key: markup, Entities: []string{markup},
		Sources: []client.Source{{ChatID: chat.ID, MessageID: said[0].ID}},
	})
	require.NoError(t, err)
	v.awaitIndex()
	requireInert := func(selector string) {
		t.Helper()
		v.see(selector, markup)
		v.see("#title .scope", markup)
		require.Zero(t, v.count(".injected, .prose img, [href^='javascript:']"))
	}

	finish := make(chan struct{})
	v.visit("/console/chats/" + chat.ID)
	v.send(v.script("Show me a chart", modeltest.Script(modeltest.Reply{Text: reply, Hold: finish})))
	requireInert(".pending .prose")
	close(finish)
	requireInert(".assistant:not(.pending)")
	v.see(".prose a", "Image: chart")
	v.click("#chat-actions [data-inspect]")
	requireInert("#timeline")
	for path, selector := range map[string]string{
		"/console/": "#chat-list", "/console/search?q=walrus": ".hits", "/console/memory": ".facts", "/console/facts/" + fact.ID: ".quote",
	} {
		v.open(path)
		requireInert(selector)
	}
	require.Zero(t, fetched.Load())
}
