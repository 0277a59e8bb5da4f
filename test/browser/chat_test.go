package browser_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func signInAndOut(t *testing.T, v *visitor) {
	v.open("/console/status")
	v.see("input[name=key]:focus", "")
	v.write("wrong\n")
	v.see(".problem", "unknown, revoked or expired")

	v.see("input[name=key]:focus", "")
	v.write(v.tenant.Key + "\n")
	v.see("h1", "Status")
	v.see(".sidebar footer", v.tenant.Name)
	require.NotContains(t, read[string](v, "document.cookie + document.documentElement.outerHTML"), v.tenant.Key)

	v.click("[aria-label='Sign out']")
	v.see("h1", "Sign in")
	v.open("/")
	v.see("h1", "Sign in")
}

func newcomer(_ *testing.T, v *visitor) {
	v.script("When does the lease on the shop end?", modeltest.SearchThenQuote("when does the lease end"))
	v.visit("/")

	v.click("#load-sample")
	v.see("#chat-list", "Opening a bakery")
	v.click("[data-ask]")

	v.see(".assistant:not(.pending)", "ends on 31 August")
}

func streamedTurn(t *testing.T, v *visitor) {
	finish := make(chan struct{})
	reply := modeltest.Reply{Text: "Run **this**:\n\n```sh\nmake run\n```\n\nThat is all.", Hold: finish}
	v.visit("/")

	v.send(v.script("How do I start it?", afterSearching("start", reply)))

	v.see(".pending .prose", "That is all.")
	v.see(".pending .chip[data-status=completed]", "memory_search")
	v.see("#stop", "")
	close(finish)
	v.see(".assistant:not(.pending) .prose strong", "this")
	v.see(".chip", "memory_search")
	v.see("#send", "")
	v.see("#chat-list [aria-current]", "How do I start it?")
	require.Equal(t, 2, v.count(".entry"))

	// Only a page that has the focus may use the clipboard.
	_, err := chromedp.Call(v.tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	v.click(".code .copy")
	v.see(".code .copy", "Copied")
	v.click("#composer textarea")
	v.do(chromedp.KeyEvent("v", chromedp.KeyModifiers(kb.ModifierCtrl)))
	v.until("document.querySelector('#composer textarea').value === %s", "make run\n")
}

func stoppedTurn(t *testing.T, v *visitor) {
	endless := modeltest.Script(modeltest.Reply{Text: "Once upon a time", Fault: modeltest.Stall})
	v.visit("/")
	v.send(v.script("Tell me a long story", endless))
	v.see(".pending .prose", "Once upon a time")

	v.click("#stop")

	v.see("#m2", "Once upon a time")
	v.see("#m2 .tag", "Interrupted")
	v.see("#send", "")

	v.send(v.script("And another", endless))
	v.see(".pending .prose", "Once upon a time")
	v.do(chromedp.Reload())
	v.see(".pending .prose", "Once upon a time")
	v.do(chromedp.KeyEvent(kb.Escape))
	v.see("#m4 .tag", "Interrupted")
	v.seeNo(".pending")
	require.Equal(t, 4, v.count(".entry"))
}

func failedTurn(t *testing.T, v *visitor) {
	var mended atomic.Bool
	message := v.script("Are you there?", func(modeltest.Request) modeltest.Reply {
		if mended.Load() {
			return modeltest.Say("I am now.")
		}
		return modeltest.Fail(http.StatusUnauthorized)
	})
	v.visit("/")
	v.send(message)
	v.see(".failure p", "key")
	v.see(".user:not(.pending)", message)
	v.see("#send", "")

	mended.Store(true)
	v.click(".failure button")

	v.see(".assistant:not(.pending)", "I am now.")
	v.seeNo("[name=retry]")
	require.Equal(t, 1, v.count(".entry.user"))
}

func refusedMessage(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Shared")
	v.visit("/console/chats/" + chat.ID)
	finish, elsewhere := make(chan struct{}), "From another tab"
	v.script(elsewhere, modeltest.Script(modeltest.Reply{Text: "Busy.", Hold: finish}))
	message := v.script("Me too", modeltest.Script(modeltest.Say("Your turn.")))

	for event, err := range v.api.StreamTurn(t.Context(), client.TurnRequest{ChatID: chat.ID, Message: client.Text(elsewhere)}) {
		require.NoError(t, err)
		if event.Type == client.EventStart {
			v.send(message)
			v.see("#composer .problem", "turn")
			v.until("document.querySelector('#composer textarea').value === %s", message)
			close(finish)
		}
	}
	v.click("#composer .problem button")

	v.see("#m4", "Your turn.")
	v.seeNo("#composer .problem")
}

func chatActions(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Ideas", client.UserMessage("I want to build a garden shed."))
	v.visit("/console/chats/" + chat.ID)

	v.click("[popovertarget]")
	v.click("[data-open=rename]")
	v.write("The shed\n")
	v.seeNo("dialog[open]")
	v.see("#chat-list", "The shed")

	v.click("[action$=handoff] button")
	v.see(".handoff_context", "I want to build a garden shed.")
	v.see("#title .scope", "pm")

	v.click("[popovertarget]")
	v.click("[data-open=delete]")
	v.click("#delete .danger")
	v.see("#chat-list", "No chats yet")
	left, err := client.Collect(v.api.Chats(t.Context(), client.ChatQuery{}))
	require.NoError(t, err)
	require.Len(t, left, 1)
	require.Equal(t, chat.ID, left[0].ID)
}

func longChat(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Long", filler(1, 100)...)
	v.visit("/console/chats/" + chat.ID)
	v.inView("#m100")
	require.Equal(t, 40, v.count(".entry"))

	const scrollUp = "document.querySelector('#transcript').scrollBy(0, -1e6), true"
	read[bool](v, scrollUp)
	v.see("#m21", "Line 21")
	v.inView("#m61")
	read[bool](v, scrollUp)
	v.see("#m1", "Line 1")
	v.seeNo("#entries [data-more]")

	v.click("#composer textarea")
	v.send(v.script("Still with me?", modeltest.Script(modeltest.Say("Yes."))))
	v.inView("#m102")
	require.Equal(t, 102, v.count(".entry"))
}

func inspector(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Inspected",
		client.NewMessage{Role: client.RoleSystem, Kind: client.KindSummary, Content: client.Text("They greeted each other.")},
		client.NewMessage{Role: client.RoleSystem, Kind: client.KindFailure, Content: client.Text("The model timed out.")},
	)
	message := v.script("What now?", modeltest.Script(modeltest.Say("We go on.")))
	turn, err := v.api.Turn(t.Context(), client.TurnRequest{ChatID: chat.ID, Message: client.Text(message)})
	require.NoError(t, err)
	shortcut := chromedp.KeyEvent(".", chromedp.KeyModifiers(kb.ModifierCtrl))
	v.visit("/console/chats/" + chat.ID)
	v.seeNo("#inspector")

	v.do(shortcut)

	v.see("#inspector .budget .part-system", "")
	v.see("#inspector .pairs [href$='"+turn.TraceID+"']", "Open")
	v.see(".assistant [href='"+turn.Message.TraceURL+"']", "Trace")
	v.see("#timeline .summary", "They greeted each other.")
	v.see("#timeline .failure", "The model timed out.")
	v.do(chromedp.KeyEvent(kb.Escape))
	v.seeNo("#inspector")
	v.see("textarea:focus", "")

	v.click("[aria-label='Sign out']")
	v.see("h1", "Sign in")
	v.signIn(v.BoundKey(t, v.tenant, agent, user), "/console/chats/"+chat.ID)
	v.do(shortcut)
	v.see(".assistant", "We go on.")
	require.Zero(t, v.count("#inspector, [data-inspect], [href*=trace]"))
	require.Equal(t, http.StatusForbidden, read[int](v, "fetch(location.pathname + '/inspector').then(r => r.status)"))
}

func keyboardAlone(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Old name", client.UserMessage("Hello"))
	press := func(selector string, modifiers ...kb.Modifier) {
		t.Helper()
		for tabs := 0; v.count(selector+":focus") == 0; tabs++ {
			require.Less(t, tabs, 20, "Tab does not reach %s", selector)
			v.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(modifiers...)))
		}
		v.write("\n")
	}
	v.visit("/console/chats/" + chat.ID)
	v.see("textarea:focus", "")

	press("[popovertarget]", kb.ModifierShift)
	press("[data-open=rename]")
	v.write("New name\n")
	v.see("h1", "New name")

	v.see("textarea:focus", "")
	press("[data-theme-switch]", kb.ModifierShift)
	// Chromium stores a cookie in another process, which a reload this quick can overtake.
	v.until("document.cookie.includes('theme=dark')")
	v.do(chromedp.Reload())
	v.until("getComputedStyle(document.documentElement).colorScheme === 'dark'")
}
