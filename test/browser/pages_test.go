package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
)

func staleStatus(t *testing.T, v *visitor) {
	target, err := url.Parse(v.URL)
	require.NoError(t, err)
	var fault atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch fault.Load() {
		case "down":
			http.Error(w, "The database does not answer.", http.StatusServiceUnavailable)
		case "hung":
			<-r.Context().Done()
		default:
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	key, err := v.api.CreateKey(t.Context(), client.NewKey{UserID: user})
	require.NoError(t, err)
	v.do(chromedp.Navigate(proxy.URL + "/console/status"))
	v.fill("input[name=key]", key.Secret+"\n")

	for _, kind := range []string{"down", "hung"} {
		v.see(".health.good", "Up to date")
		fault.Store(kind)
		v.see(".health.bad", "No answer")
		fault.Store("")
	}
	require.NoError(t, v.api.RevokeKey(t.Context(), key.ID))
	v.see("h1", "Sign in")
}

func agentsAndUsage(t *testing.T, v *visitor) {
	v.visit("/console/agents")
	v.click("[data-open=add]")
	v.write("team/baker\n")
	v.see("h1", "team/baker")
	_, err := v.api.PutAgent(t.Context(), "team/baker", client.AgentDefinition{HandoffTo: "manager"})
	require.NoError(t, err)
	v.fill("[name=system]", "Be warm.\nBe brief.")
	v.fill("[name=tokens]", "0")
	v.fill("[name=name]", "Baker\n")
	v.see("h1", "Baker")
	record, err := v.api.GetAgent(t.Context(), "team/baker")
	require.NoError(t, err)
	require.Equal(t, client.AgentDefinition{Name: "Baker", System: "Be warm.\nBe brief.", HandoffTo: "manager", Memory: client.AgentMemory{Tokens: new(0)}}, record.AgentDefinition)

	v.press("a", "Chat with it")
	v.send(v.script("Spend some tokens", saying("Spent.")))
	v.see("#m2", "Spent.")
	v.see("#send", "")
	v.press("#sidebar a", "Usage")
	v.see(".totals tbody", "team/baker")
	v.until("document.querySelector('.chart rect').getBoundingClientRect().height > 200")
	v.do(chromedp.Focus(chromedp.CSS("[name=by]")), chromedp.KeyEvent(kb.ArrowDown))
	v.see(".totals tbody", "openai")
}

func manyAgents(t *testing.T, v *visitor) {
	const agents = 520
	for i := range agents {
		_, err := v.api.PutAgent(t.Context(), fmt.Sprintf("agent-%03d", i), client.AgentDefinition{})
		require.NoError(t, err)
	}
	v.visit("/console/agents" + pair)
	v.until("(document.querySelector('.page').scrollBy(0, 1e6), document.querySelector('#agent-list').textContent.includes('agent-519'))")
	require.Equal(t, agents, v.count("#agent-list li"))
	v.fill("#main [name=filter]", "nobody")
	v.see("#filtered", "None matches")
	v.fill("#main [name=filter]", "t-512")
	v.press("#agent-list li:only-child a", "agent-512")
	v.see("h1", "agent-512")
	v.see(".switcher strong", user)
}

func (v *visitor) relate(triples ...[3]string) {
	for _, r := range triples {
		v.remember(client.NewFact{Text: strings.Join(r[:], " ") + ".", Relations: []client.Relation{{Subject: r[0], Predicate: r[1], Object: r[2]}}})
	}
}

func entities(_ *testing.T, v *visitor) {
	v.relate([3]string{"Ann", "buys from", "<b>Tarn</b> Mill"}, [3]string{"<b>Tarn</b> Mill", "is in", "Leeds"}, [3]string{"Leeds", "is in", "Yorkshire"})
	v.visit("/console/entities" + pair)
	v.fill("#main [name=filter]", "an")
	v.until("document.querySelectorAll('#entity-list li').length === 1")
	v.click("#entity-list a")
	v.see(".diagram .marked", "Ann")
	v.see(".diagram text", "buys from")
	v.see(".choices", "<b>Tarn</b> Mill is in Leeds.")
	v.press(".diagram a", "Leeds")
	v.see(".diagram", "Yorkshire")
}

func droppedImport(_ *testing.T, v *visitor) {
	const history = `{"role": "user", "content": "I keep bees."}` + "\n" + `{"role": "assistant", "content": "Lovely."}` + "\n"
	v.visit("/console/import" + pair)
	v.give("drop", "bees.jsonl", "", history)
	v.see("#uploads", "Stored 2 messages, 1 new chat")
	v.give("drop", "../broken.jsonl", "", history+"nonsense\n")
	v.see("#uploads p", "broken.jsonl:3")
	v.see("#uploads .problem", "1 problem")

	v.press("a", "Status shows")
	v.see(".figures", "Stored4messages")
	v.see(".figures", "Indexed4messages")
	v.until(`/Left to index0\s*messages/.test(document.querySelector(".figures").textContent)`)
}
