package browser_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

const agent, user = "assistant", "ann"

// startChromium starts the browser that CHROMIUM names, or else the one on PATH.
func startChromium(t *testing.T) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU,
		chromedp.StartTimeout(harness.Patience),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Chromium does not start as root with its sandbox on.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	if path := os.Getenv("CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(release)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	require.NoError(t, chromedp.Do(browser), "install Chromium, or set CHROMIUM to its path")
	return browser
}

// A visitor is one person in one tab, and a client of their tenant for setting up and checking.
type visitor struct {
	*site
	t      *testing.T
	tab    context.Context
	tenant harness.Tenant
	api    *client.Client
}

// newVisitor fails the test if a page throws or breaks its Content-Security-Policy.
func (s *site) newVisitor(t *testing.T) *visitor {
	t.Helper()
	var faults sync.Map
	tab, closeTab := chromedp.NewContext(s.browser, chromedp.WithNewBrowserContext(), chromedp.WithListener(func(event any) {
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			faults.Store(event.ExceptionDetails.Text+" "+event.ExceptionDetails.Exception.Description, true)
		case *log.EventEntryAdded:
			if event.Entry.Source == log.EntrySourceSecurity {
				faults.Store(event.Entry.Text, true)
			}
		}
	}))
	t.Cleanup(func() {
		closeTab()
		for fault := range faults.Range {
			t.Errorf("the page reported: %s", fault)
		}
	})
	require.NoError(t, chromedp.Do(tab, chromedp.EmulateViewport(1280, 800)))
	tenant := s.NewTenant(t)
	return &visitor{site: s, t: t, tab: tab, tenant: tenant, api: client.New(s.URL, tenant.Key)}
}

func (v *visitor) do(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.tab, harness.Patience)
	defer cancel()
	require.NoError(v.t, chromedp.Do(ctx, steps...))
}

// until waits for a JavaScript expression to be true, also across a navigation.
// Each %s in it stands for one of the strings.
func (v *visitor) until(expression string, strings ...string) {
	v.t.Helper()
	literals := make([]any, len(strings))
	for i, s := range strings {
		literals[i], _ = json.Marshal(s)
	}
	expression = fmt.Sprintf(expression, literals...)
	met := assert.Eventually(v.t, func() bool {
		met, err := chromedp.Run(v.tab, chromedp.Evaluate[bool]("document.readyState === 'complete' && Boolean("+expression+")"))
		return err == nil && met
	}, harness.Patience/2, 60*time.Millisecond, expression)
	if !met {
		v.t.Fatalf("the page is %s", read[string](v, "location.href + '\\n' + (document.querySelector('main') ?? document.body).innerText.replace(/\\s+/g, ' ').slice(0, 1500)"))
	}
}

func read[T any](v *visitor, expression string) T {
	v.t.Helper()
	value, err := chromedp.Run(v.tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(v.t, err)
	return value
}

func (v *visitor) open(path string) {
	v.t.Helper()
	v.do(chromedp.Navigate(v.URL + path))
}

// see waits until something that matches the selector is visible and holds the text.
func (v *visitor) see(selector, text string) {
	v.t.Helper()
	v.until("[...document.querySelectorAll(%s)].some(e => e.checkVisibility({visibilityProperty: true}) && e.textContent.includes(%s))", selector, text)
}

func (v *visitor) seeNo(selector string) {
	v.t.Helper()
	v.until("![...document.querySelectorAll(%s)].some(e => e.checkVisibility())", selector)
}

func (v *visitor) count(selector string) int {
	v.t.Helper()
	return read[int](v, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

// click presses the mouse on the first match, so it fails on a control that is covered.
func (v *visitor) click(selector string) {
	v.t.Helper()
	v.see(selector, "")
	at := read[struct{ X, Y float64 }](v, fmt.Sprintf(`{
		const target = document.querySelector(%q);
		target.scrollIntoView({block: "nearest"});
		const box = target.getClientRects()[0];
		({X: box.x + box.width / 2, Y: box.y + box.height / 2})
	}`, selector))
	v.do(chromedp.MouseClickXY(at.X, at.Y))
}

// write types into whatever has the focus. A newline at the end is Enter.
func (v *visitor) write(text string) {
	v.t.Helper()
	text, enter := strings.CutSuffix(text, "\n")
	_, err := chromedp.Call(v.tab, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(v.t, err)
	if enter {
		// chromedp.KeyEvent sends the character apart from the key, so a page cannot prevent it.
		_, err = chromedp.Call(v.tab, input.DispatchKeyEvent, input.DispatchKeyEventParams{
			Type: "keyDown", Key: "Enter", Text: "\r", WindowsVirtualKeyCode: '\r',
		})
		require.NoError(v.t, err)
	}
}

func (v *visitor) signIn(key, next string) {
	v.t.Helper()
	v.open(next)
	v.see("input[name=key]:focus", "")
	v.write(key + "\n")
	v.see("main .bar", "")
}

// visit signs in with the tenant key and opens a page.
func (v *visitor) visit(path string) {
	v.t.Helper()
	v.signIn(v.tenant.Key, path)
}

func (v *visitor) send(message string) {
	v.t.Helper()
	v.see("textarea:focus", "")
	v.write(message + "\n")
}

func (v *visitor) newChat(title string, messages ...client.NewMessage) (client.Chat, []client.Message) {
	v.t.Helper()
	chat, err := v.api.CreateChat(v.t.Context(), client.NewChat{AgentID: agent, UserID: user, Title: title})
	require.NoError(v.t, err)
	if len(messages) == 0 {
		return chat, nil
	}
	stored, err := v.api.Append(v.t.Context(), chat.ID, messages...)
	require.NoError(v.t, err)
	return chat, stored
}

func (v *visitor) awaitIndex() {
	v.t.Helper()
	require.Eventually(v.t, func() bool {
		status, err := v.api.MemoryStatus(v.t.Context(), client.Owner{})
		return err == nil && status.Pending == 0
	}, harness.Patience, 50*time.Millisecond)
}

// filler is messages that take up room and cost no embedding.
func filler(from, to int) []client.NewMessage {
	var messages []client.NewMessage
	for i := from; i <= to; i++ {
		messages = append(messages, client.NewMessage{Role: client.RoleUser, Content: client.Text(fmt.Sprint("Line ", i)), Memory: new(false)})
	}
	return messages
}

// inView waits until the element is inside the window.
func (v *visitor) inView(selector string) {
	v.t.Helper()
	v.until("(box => box && box.top > 0 && box.bottom < innerHeight)(document.querySelector(%s)?.getBoundingClientRect())", selector)
}

// press clicks the first match that has the text.
func (v *visitor) press(selector, text string) {
	v.t.Helper()
	v.see(selector, text)
	read[bool](v, fmt.Sprintf(`document.querySelector("[data-pressed]")?.removeAttribute("data-pressed"),
		[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q)).toggleAttribute("data-pressed")`, selector, text))
	v.click("[data-pressed]")
}

// fill replaces what a field holds.
func (v *visitor) fill(selector, text string) {
	v.t.Helper()
	v.click(selector)
	read[bool](v, "document.activeElement.select(), true")
	v.write(text)
}

// give drops or pastes a file on the page.
func (v *visitor) give(event, name, mediaType, content string) {
	v.t.Helper()
	read[bool](v, fmt.Sprintf(`{
		const transfer = new DataTransfer();
		transfer.items.add(new File([%q], %q, {type: %q}));
		const Event = %[4]q === "drop" ? DragEvent : ClipboardEvent;
		document.body.dispatchEvent(new Event(%[4]q, {bubbles: true, cancelable: true, dataTransfer: transfer, clipboardData: transfer}));
	}`, content, name, mediaType, event))
}

func (v *visitor) remember(fact client.NewFact) client.Fact {
	v.t.Helper()
	fact.AgentID, fact.UserID = agent, user
	stored, err := v.api.CreateFact(v.t.Context(), fact)
	require.NoError(v.t, err)
	return stored
}

// pair names the agent and the user in an address.
const pair = "?agent=" + agent + "&user=" + user
