package browser_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
)

func datesInAZone(t *testing.T, v *visitor) {
	at := func(text, moment string) client.NewMessage {
		message := client.UserMessage(text)
		var err error
		message.CreatedAt, err = time.Parse(time.RFC3339, moment)
		require.NoError(t, err)
		return message
	}
	// Whichever offset New York has today, one of these two days has the other.
	v.newChat("Walks", at("A walk on the 15th.", "2025-07-15T00:30:00-04:00"), at("A walk on the 16th.", "2025-07-16T00:30:00-04:00"),
		at("A walk on the 14th.", "2026-01-14T23:30:00-05:00"), at("A walk on the 15th.", "2026-01-15T23:30:00-05:00"))
	v.awaitIndex()
	_, err := chromedp.Call(v.tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "America/New_York"})
	require.NoError(t, err)
	v.visit("/")
	for _, day := range []string{"2025-07-15", "2026-01-15"} {
		v.open("/console/search" + pair + "&from=" + day + "&to=" + day)
		v.fill("[name=q]", "walk\n")
		v.see(".hits", "the 15th")
		require.Equal(t, 1, v.count(".hits li"), day)
	}
}

func hits(t *testing.T, v *visitor) {
	const code = "In Python, 2**10 is 1024 and **kwargs takes `names`."
	var notes []client.NewMessage
	for i := range 30 {
		notes = append(notes, client.UserMessage(fmt.Sprintf("Invoice %d is from supplier %c.", 100+i, 'A'+i)))
	}
	v.newChat("Books", append(notes, client.UserMessage(code))...)
	v.remember(client.NewFact{Bank: client.BankAgent, Text: "The shop shuts on Mondays."})
	// The latest chat is another user's.
	theirs, err := v.api.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: "bo", Title: "Pets"})
	require.NoError(t, err)
	_, err = v.api.Append(t.Context(), theirs.ID, client.UserMessage("My tortoise is called Gus."))
	require.NoError(t, err)
	v.awaitIndex()

	v.visit("/console/search" + pair + "&q=python+kwargs")
	v.see(".hit", code)
	v.open("/console/search" + pair + "&q=xqzvbn+wrtplk")
	v.see(".empty", "Nothing found")
	v.open("/console/search" + pair + "&q=invoice")
	read[bool](v, "document.querySelector('.page').scrollBy(0, 1e6), true")
	v.until("[...document.querySelectorAll('.hit')].filter(hit => hit.textContent.includes('Invoice')).length === 30")

	v.open("/console/search" + pair + "&q=tortoise")
	v.do(chromedp.Focus(chromedp.CSS("[name=reach]")), chromedp.KeyEvent(kb.ArrowDown))
	v.see(".hits .meta", "Pets")
	v.see(".hits .tag", "bo")
	read[bool](v, "history.back(), true")
	v.until("!location.search.includes('reach=agent') && document.querySelector('[name=reach]').value === ''")

	v.open("/console/search" + pair + "&q=shop+shuts+Mondays")
	v.click(".hits a")
	v.see("h1", "Fact")
	v.see(".switcher strong", user)
}

func deepHit(_ *testing.T, v *visitor) {
	padding := strings.Repeat("Nothing much happened on that day at the office.\n\n", 150)
	v.newChat("Diary", client.UserMessage(padding+"The spare key is under the heron statue.\n\n"+padding))
	v.awaitIndex()
	v.visit("/console/search" + pair + "&q=heron+statue")
	v.click(".hits a")
	v.see(".found mark", "heron")
	v.inView(".found mark")
}

func replacedFacts(t *testing.T, v *visitor) {
	v.remember(client.NewFact{Key: "city", Text: "Lives in Leeds."})
	v.visit("/console/memory" + pair)
	v.click("[data-open=add]")
	v.fill("#add [name=text]", "Lives in York.")
	v.fill("#add [name=key]", "city\n")
	v.see("#notice", "replaces “Lives in Leeds.”")

	v.remember(client.NewFact{Key: "pet", Text: "Has a cat."})
	_, err := v.api.Import(t.Context(), strings.NewReader(`{"type":"header","format":"threadkeep","version":2}
		{"type":"fact","agentId":"assistant","userId":"ann","key":"pet","text":"Has a dog.","status":"candidate"}
		{"type":"end"}`))
	require.NoError(t, err)
	v.open("/console/memory/review" + pair)
	v.see(".facts .meta", "Would replaceHas a cat.")
	v.click("[value=active]")
	v.see("#notice", "replaces “Has a cat.”")
}

func longLists(t *testing.T, v *visitor) {
	const longAgent = "customer-support-emea-second-line-escalations"
	file := bytes.NewBufferString(`{"type":"header","format":"threadkeep","version":2}` + "\n")
	for i := range 230 {
		fmt.Fprintf(file, `{"type":"chat","agentId":%q,"userId":"user-%03d","externalId":"c"}`+"\n", longAgent, i)
	}
	for i := range 100 {
		fmt.Fprintf(file, `{"type":"fact","agentId":%q,"userId":%q,"text":"Note %03d."}`+"\n", agent, user, i)
	}
	file.WriteString(`{"type":"end"}`)
	_, err := v.api.Import(t.Context(), file)
	require.NoError(t, err)

	v.visit("/console/memory" + pair)
	read[bool](v, "document.querySelector('.page').scrollBy(0, 1e6), true")
	v.see(".facts .statement", "Note 050.")
	v.click(".facts li:nth-child(50) .pin")
	v.see(".facts li:nth-child(50) .pin:focus", "Pinned")
	v.until("document.querySelector('.page').scrollTop > 2000")
	v.fill("#main [name=filter]", "note 003")
	v.until("document.querySelector('.facts').textContent.includes('Note 003.') && document.querySelectorAll('.facts li').length === 1")
	v.press(".tabs a", "Pinned")
	v.until("location.pathname.endsWith('pinned') && document.querySelectorAll('.facts li').length === 1")

	v.click(".switcher")
	v.write("229")
	v.until("document.querySelectorAll('#scope-list a').length === 1")
	v.press("#scope-list a", "user-229")
	v.see(".switcher strong", "user-229")
	v.see(".tabs [aria-current]", "Pinned")
}

func sentences(_ *testing.T, v *visitor) {
	chat, _ := v.newChat("Short")
	v.visit("/console/memory" + pair)
	v.click("[data-open=add]")
	v.fill("#add [name=text]", "  ")
	v.click("#add .primary")
	v.see("#add .problem", "The text must not be empty.")

	v.open("/console/chats/" + chat.ID)
	v.click("[popovertarget]")
	v.click("[data-open=rename]")
	v.write(strings.Repeat("long ", 300) + "\n")
	v.see("#rename .problem", "The title must have at most 1000 characters.")

	v.open("/console/search" + pair + "&q=a&from=2026-03-02&to=2026-03-01")
	v.see(".problem", "The first date must not be after the second.")
}
