package browser_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func saying(texts ...string) modeltest.Responder {
	var asked atomic.Int32
	return func(modeltest.Request) modeltest.Reply {
		return modeltest.Say(texts[min(int(asked.Add(1)), len(texts))-1])
	}
}

func branches(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Colours")
	v.visit("/console/chats/" + chat.ID)
	v.send(v.script("Name a colour", saying("Teal.", "Ochre.")))
	v.press("#m2 button", "Regenerate")
	v.see("#m3", "Ochre.")
	v.see("#m3 .steps", "2 / 2")
	v.seeNo("#m2")
	v.see("#send", "")

	v.click("[aria-label='Previous version']")
	v.see("#m2 .steps", "1 / 2")
	v.see("#m2 [aria-label='Next version']:focus", "")
	v.press("#m2 button", "Bad")
	v.see("#m2 [aria-pressed=true]", "Bad")
	v.press("#m2 button", "Pin")
	v.see("#m2 [aria-pressed=true]", "Pinned")
	chat, err := v.api.GetChat(t.Context(), chat.ID)
	require.NoError(t, err)
	rated, err := v.api.GetMessage(t.Context(), chat.ID, chat.Pins[0])
	require.NoError(t, err)
	require.Equal(t, []any{"Teal.", client.RatingDown}, []any{rated.Content.Text, rated.Feedback.Rating})

	v.press("#m1 button", "Edit")
	v.fill("#m1 textarea", v.script("Name a fruit", saying("Quince.")))
	v.press("#m1 button", "Send")
	v.see("#m5", "Quince.")
	v.see("#m4 .steps", "2 / 2")
	require.Equal(t, 2, v.count(".entry"))
}

const richMarkdown = "```go\nfunc main() { print(\"hi\") } // Greets.\n```\n\n```mermaid\ngraph TD\nA[Order] --> B{In stock?}\nB -->|yes| C(Bake)\nB -->|no| D[Buy flour]\nD --> B\n```\n\n" +
	"```mermaid\nsequenceDiagram\nAnn->>Mill: Order flour\nMill-->>Ann: On Wednesday\n```"

func (v *visitor) richChat() client.Chat {
	chat, _ := v.newChat("Ordering", client.UserMessage("How does an order go?"), client.NewMessage{Role: client.RoleAssistant, Content: client.Parts(
		client.ReasoningPart("They want a picture."), client.ToolCallPart("c1", "stock", map[string]string{"item": "<flour>"}),
		client.ToolResultPart("c1", "12 sacks"), client.TextPart(richMarkdown),
	)})
	return chat
}

func richReply(t *testing.T, v *visitor) {
	v.visit("/console/chats/" + v.richChat().ID)
	v.see(".code .keyword", "func")
	v.see(".diagram text", "In stock?")
	v.see(".diagram text", "On Wednesday")
	v.seeNo(".chips pre")
	v.press("summary", "Reasoning")
	v.see(".chips pre", "They want a picture.")
	v.press("summary", "stock")
	v.see(".chips pre", `"item": "<flour>"`)
	v.see(".chips pre", "12 sacks")

	_, err := chromedp.Call(v.tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	v.click("footer .copy")
	v.see("footer .copy", "Copied")
	v.click("#composer textarea")
	v.do(chromedp.KeyEvent("v", chromedp.KeyModifiers(kb.ModifierCtrl)))
	v.until("document.querySelector('#composer textarea').value === %s", richMarkdown)
}

func liveChanges(t *testing.T, v *visitor) {
	chat, said := v.newChat("Watched", filler(1, 45)...)
	v.visit("/console/chats/" + chat.ID)
	read[bool](v, "document.querySelector('#transcript').scrollBy(0, -1e6), true")
	v.see("#m1", "Line 1")

	_, err := v.api.UpdateMessage(t.Context(), chat.ID, said[0].ID, client.MessagePatch{Content: new(client.Text("Reworded"))})
	require.NoError(t, err)
	require.NoError(t, v.api.DeleteMessage(t.Context(), chat.ID, said[1].ID))
	_, err = v.api.UpdateChat(t.Context(), chat.ID, client.ChatPatch{Title: new("Renamed elsewhere")})
	require.NoError(t, err)
	v.see("#m1 .verbatim", "Reworded")
	v.seeNo("#m2")
	v.see("h1", "Renamed elsewhere")

	finish := make(chan struct{})
	message := v.script("Asked elsewhere", modeltest.Script(modeltest.Reply{Text: "Half **way**", Hold: finish}))
	for event, err := range v.api.StreamTurn(t.Context(), client.TurnRequest{ChatID: chat.ID, Message: client.Text(message)}) {
		require.NoError(t, err)
		if event.Type == client.EventStart {
			v.see("#m46", message)
			v.see(".pending .prose", "way")
			close(finish)
		}
	}
	v.see("#m47 strong", "way")
	v.seeNo(".pending")
	v.see("#send", "")

	require.NoError(t, v.api.DeleteChat(t.Context(), chat.ID))
	v.see("h1", "Nothing here")
}

func sharedChat(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Sourdough", client.UserMessage("My sourdough loaf is dense."))
	v.newChat("Flat bread", client.UserMessage("Why is the sourdough loaf so dense and flat?"))
	v.awaitIndex()
	v.visit("/console/chats/" + chat.ID)
	v.click("[popovertarget]")
	v.click("[data-open=similar]")
	v.see("#similar a", "Flat bread")
	v.click("#similar [data-close]")

	v.do(chromedp.Reload())
	v.click("[popovertarget]")
	v.click("[data-open=share]")
	v.write("bodil\n")
	v.see("#participants li", "bodil")
	v.click("#share [data-close]")
	v.fill("#composer textarea", "Taste it, @bo")
	v.see("#people button", "@bodil")
	v.do(chromedp.KeyEvent(kb.Tab))
	v.script("Taste it, @bodil ", saying("Noted."))
	v.write("\n")
	v.see("#m2", "@bodil")

	other := v.newVisitor(t)
	other.signIn(v.BoundKey(t, v.tenant, agent, "bodil"), "/console/mentions")
	other.press("#mentions a", "Taste it")
	other.see("#m2.mentioned header", user)
	other.see("#chat-list", "Sourdough")
	other.see("#send", "")
	other.fill("#composer textarea", "Lovely.\n")
	v.see(".entry header", "bodil")

	require.NoError(t, v.api.RemoveParticipant(t.Context(), chat.ID, "bodil"))
	other.see("h1", "Nothing here")
}

func pinList(t *testing.T, v *visitor) {
	chat, said := v.newChat("Pinning", filler(1, 2)...)
	fact := v.remember(client.NewFact{Key: "city", Text: "Lives in York."})
	_, err := v.api.UpdateChat(t.Context(), chat.ID, client.ChatPatch{Pins: []string{said[0].ID, said[1].ID, fact.ID}})
	require.NoError(t, err)
	v.remember(client.NewFact{Key: "city", Text: "Lives in Leeds."})
	require.NoError(t, v.api.DeleteMessage(t.Context(), chat.ID, said[0].ID))
	_, err = v.api.Append(t.Context(), chat.ID, client.NewMessage{
		Role: client.RoleUser, Content: client.Text(strings.Repeat("long ", 7000)), ParentSeq: new(int64(0)), Memory: new(false),
	})
	require.NoError(t, err)
	v.visit("/console/chats/" + chat.ID)
	v.press("#m3 button", "Pin")
	v.see("#toast", "What you pin takes the pins past the 32000 characters")

	v.click("[popovertarget]")
	v.click("[data-open=pins]")
	v.see("#pinned", "Lives in Leeds.")
	v.look("pins")
	for _, first := range []string{"A message that has been deleted", "Line 2"} {
		v.see("#pinned li:first-child", first)
		v.click("#pinned button")
	}
	v.see("#pinned li:only-child", "Lives in Leeds.")
	chat, err = v.api.GetChat(t.Context(), chat.ID)
	require.NoError(t, err)
	require.Equal(t, []string{fact.ID}, chat.Pins)

	v.click("#pins [data-close]")
	v.fill("#composer textarea", v.script("Where do I live now?", saying("In Leeds."))+"\n")
	v.see("#m5", "In Leeds.")
	v.remember(client.NewFact{Key: "city", Text: "Lives in Hull."})
	v.press("#m5 button", "Inspect")
	v.see(".given.part-pinned", "Lives in Leeds.")
	v.see(".given.part-pinned .tag", "changed since")
}

func actingUser(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Sourdough", client.UserMessage("My sourdough loaf is dense."))
	alike, _ := v.newChat("Flat bread", client.UserMessage("Why is the sourdough loaf so dense and flat?"))
	for _, id := range []string{chat.ID, alike.ID} {
		_, err := v.api.SetParticipant(t.Context(), id, "bodil", client.Member)
		require.NoError(t, err)
	}
	v.awaitIndex()
	v.visit("/console/chats/" + chat.ID + "?user=bodil")
	v.press("#m1 button", "Pin")
	v.see("#m1 [aria-pressed=true]", "Pinned")
	require.Zero(t, v.count("#m1 [data-edit]"), "it offers to edit another user's message")

	v.click("#chat-actions [data-inspect]")
	v.click("#timeline a")
	v.see("#m1.found", "")
	v.see(".switcher strong", "bodil")
	v.click("[popovertarget]")
	v.click("[data-open=similar]")
	v.press("#similar a", "Flat bread")
	v.see("h1", "Flat bread")
	v.see(".switcher strong", "bodil")
}

func givenTexts(t *testing.T, v *visitor) {
	_, err := v.api.PutAgent(t.Context(), agent, client.AgentDefinition{System: "Answer like a baker."})
	require.NoError(t, err)
	v.remember(client.NewFact{Text: "Call her Captain.", Pinned: true})
	_, said := v.newChat("Lease", client.UserMessage("The lease on the shop ends on 31 August."))
	chat, _ := v.newChat("Why", client.NewMessage{Role: client.RoleSystem, Content: client.Text("Be brief.")}, client.UserMessage("Hello"),
		client.NewMessage{Role: client.RoleSystem, Kind: client.KindSummary, Content: client.Text("They greeted each other.")})
	v.awaitIndex()
	v.visit("/console/chats/" + chat.ID)
	v.send(v.script("When does my lease on the shop end?", saying("In August.")))
	v.press("#m5 button", "Inspect")

	v.see(".given.part-system", "Answer like a baker.")
	v.see(".given.part-system", "Be brief.")
	v.see(".given.part-pinned", "Call her Captain.")
	v.see(".given.part-summary", "They greeted each other.")
	v.see(".given.part-memory", said[0].Content.Text)
	v.click(".given.part-memory a")
	v.see(".found", said[0].Content.Text)
}

func draft(_ *testing.T, v *visitor) {
	const kept = "document.querySelector('#composer textarea').value === 'Half a thought'"
	chat, _ := v.newChat("Ideas", client.UserMessage("I want to build a shed."))
	v.visit("/console/chats/" + chat.ID)
	v.fill("#composer textarea", "Half a thought")
	v.click("[popovertarget]")
	v.click("[data-open=rename]")
	v.write("Shed\n")
	v.seeNo("dialog[open]")
	v.see("h1", "Shed")
	v.until(kept)
	v.do(chromedp.Reload())
	v.until(kept)
	v.click("[action$=handoff] button")
	v.see("#title .scope", "pm")
	v.until(kept)

	v.open("/console/chats/" + chat.ID)
	v.click("[popovertarget]")
	v.click("[data-open=delete]")
	v.see("#delete", "loses the note")
}

func escapeStops(_ *testing.T, v *visitor) {
	v.visit("/")
	v.send(v.script("Go on and on", modeltest.Script(modeltest.Reply{Text: "And on", Fault: modeltest.Stall})))
	v.see(".pending .prose", "And on")
	v.click(".pending .prose")
	v.do(chromedp.KeyEvent(kb.Escape))
	v.see("#m2 .tag", "Interrupted")

	v.click("[name=retry]")
	v.see(".pending .prose", "And on")
	v.do(chromedp.KeyEvent(kb.Escape))
	v.see("#m3 .tag", "Interrupted")
}

func extractNow(t *testing.T, v *visitor) {
	_, err := v.api.PutAgent(t.Context(), agent, client.AgentDefinition{Memory: client.AgentMemory{Extraction: "auto"}})
	require.NoError(t, err)
	chat, _ := v.newChat("Unread", client.UserMessage("I keep bees, and the model has no answer to that."))
	extract := func() {
		v.click("[popovertarget]")
		v.press("#chat-menu button", "Extract facts now")
	}
	v.visit("/console/chats/" + chat.ID)
	extract()
	v.see("#notice", "could not be read for facts")

	_, err = v.api.UpdateChat(t.Context(), chat.ID, client.ChatPatch{Memory: new(false)})
	require.NoError(t, err)
	v.open("/console/chats/" + chat.ID)
	extract()
	v.see("#toast", "Memory is off")
}
