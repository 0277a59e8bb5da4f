package browser_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// tour visits every page. If SCREENSHOTS names a folder, it saves pictures of them there.
func tour(t *testing.T, v *visitor) {
	// The pictures show the tenant's name.
	key, err := client.New(v.URL, v.AdminKey).CreateKey(t.Context(), client.NewKey{Tenant: "bakery"})
	require.NoError(t, err)
	v.api = v.api.WithKey(key.Secret)
	v.open("/")
	v.look("sign-in")
	v.signIn(key.Secret, "/console/"+pair)
	v.look("empty")
	v.click("#load-sample")
	v.see(".suggestions", "")
	v.look("new-chat")

	for _, other := range []client.NewChat{{AgentID: "pm", UserID: user}, {AgentID: "support", UserID: "customer-4127"}} {
		_, err := v.api.CreateChat(t.Context(), other)
		require.NoError(t, err)
	}
	chat, _ := v.newChat("Planning the opening week")
	v.open("/console/chats/" + chat.ID)
	v.send(v.script("Remind me, what was still open about the oven?", afterSearching("oven", modeltest.Say(
		"You chose the **second-hand three-deck oven**. Two things were left:\n\n"+
			"1. Ask the landlord about three-phase power.\n2. Check that it fits through the back door."))))
	v.see("#m2", "")
	v.see("#send", "")
	v.send(v.script("Both are sorted. How do I price a loaf again?", afterSearching("price of a loaf", modeltest.Say(
		"You wanted ingredients to be a quarter of the price:\n\n```excel\n=CEILING(B2 / C2 / 0.25, 0.10)\n```\n\n"+
			"Update `B2` first, since you now buy from Tarn Valley Flour."))))
	v.see("#m4", "")
	v.see("#send", "")
	v.look("chat")
	v.click("#chat-actions [data-inspect]")
	v.see(".budget", "")
	v.look("inspector")
	v.click("#inspector [data-inspect]")
	v.click("#composer textarea")
	v.send("The model has no answer to this.")
	v.see(".failure button", "Retry")
	v.look("failure")

	_, said := v.newChat("Early mornings", client.UserMessage("I start at four, so never book calls after two in the afternoon."))
	v.newCandidate("Takes no calls after 14:00.", said[0])
	suppliers, err := v.api.ListFacts(t.Context(), client.FactQuery{AgentID: agent, UserID: user, Key: "flour-supplier"})
	require.NoError(t, err)
	v.relate([3]string{"Ann", "buys flour from", "Tarn Valley Flour"}, [3]string{"Tarn Valley Flour", "is in", "Skipton"},
		[3]string{"Ann", "is the mother of", "Mia"}, [3]string{"Bo", "works for", "Ann"})
	_, err = v.api.PutAgent(t.Context(), agent, client.AgentDefinition{Name: "Bakery helper", System: "Help Ann run her bakery. Be brief."})
	require.NoError(t, err)
	rich := v.richChat()
	v.awaitIndex()
	for name, path := range map[string]string{
		"search-empty": "search" + pair, "search": "search" + pair + "&q=who+delivers+the+flour", "memory": "memory" + pair,
		"decisions": "memory/decisions" + pair, "review": "memory/review" + pair, "fact": "facts/" + suppliers.Items[0].ID,
		"status": "status" + pair, "not-found": "chats/none", "rich": "chats/" + rich.ID, "mentions": "mentions" + pair,
		"entities": "entities" + pair, "entity": "entities" + pair + "&name=Ann", "agents": "agents", "agent": "agents/" + agent, "usage": "usage", "import": "import",
		"documents": "documents" + pair,
	} {
		v.open("/console/" + path)
		v.look(name)
	}
	v.open("/console/memory" + pair)
	v.click("[data-open=add]")
	v.look("add-fact")
	v.open("/console/chats/" + rich.ID)
	v.click("[popovertarget]")
	v.click("[data-open=share]")
	v.look("share")
	v.open("/console/memory" + pair)
	v.click(".switcher")
	v.see("#scope-list a", "customer-4127")
	v.look("switch")

	v.do(chromedp.EmulateViewport(phoneWidth, phoneHeight))
	v.open("/console/" + pair)
	v.click(".drawer-button")
	v.see("#sidebar a:focus", "New chat")
	v.look("drawer")
}

const phoneWidth, phoneHeight = 375, 740

// look checks that nothing scrolls sideways and that every control has a name.
func (v *visitor) look(name string) {
	v.t.Helper()
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"phone", phoneWidth, phoneHeight}, {"desktop", 1280, 800}} {
		v.do(chromedp.EmulateViewport(screen.width, screen.height))
		require.Empty(v.t, read[[]string](v, `[...document.querySelectorAll("html, .app, .page, .transcript, dialog")]
			.filter(e => e.scrollWidth > e.clientWidth).map(e => e.className || e.tagName)`), "%s is wider than a %s", name, screen.name)
		if folder := os.Getenv("SCREENSHOTS"); folder != "" {
			v.photograph(filepath.Join(folder, name+"-"+screen.name))
		}
	}
	require.Empty(v.t, read[[]string](v, `[...document.querySelectorAll("a, button, select, textarea, input:not([type=hidden])")]
		.filter(e => !(e.ariaLabel || e.labels?.length || e.textContent.trim())).map(e => e.outerHTML)`))
}

func (v *visitor) photograph(path string) {
	v.t.Helper()
	require.NoError(v.t, os.MkdirAll(filepath.Dir(path), 0o755))
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(v.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
		}})
		require.NoError(v.t, err)
		picture, err := chromedp.Run(v.tab, chromedp.CaptureScreenshot())
		require.NoError(v.t, err)
		require.NoError(v.t, os.WriteFile(path+"-"+scheme+".png", picture, 0o644))
	}
}
