package browser_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
	"github.com/threadkeep/threadkeep/test/pdftest"
)

func attachedFiles(t *testing.T, v *visitor) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	path := filepath.Join(t.TempDir(), "oven.png")
	require.NoError(t, os.WriteFile(path, picture.Bytes(), 0o600))
	prompts := make(chan string, 1)
	message := v.script("What is in these?", func(r modeltest.Request) modeltest.Reply {
		prompts <- r.Prompt()
		return modeltest.Say("An oven.")
	})
	v.visit("/")
	v.do(chromedp.SetUploadFiles(chromedp.CSS("#composer [type=file]"), []string{path}))
	v.give("drop", "prices.txt", "text/plain", "A loaf costs 4 crowns.")
	v.give("paste", "logo.svg", "image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>`)
	v.give("drop", "wrong.txt", "text/plain", "Not this one.")
	v.seeNo("#attached progress")
	v.click("[aria-label='Remove wrong.txt']")
	v.send(message)

	v.see("#m2", "An oven.")
	v.seeNo("#attached li")
	prompt := <-prompts
	require.Contains(t, prompt, "A loaf costs 4 crowns.")
	require.NotContains(t, prompt, "Not this one.")
	v.until("document.querySelector('#m1 img').naturalWidth === 8")
	require.Equal(t, "application/octet-stream attachment; filename=logo.svg", read[string](v, `
		fetch([...document.querySelectorAll("#m1 a")].find(a => a.textContent.includes("logo")).href)
			.then(({headers}) => headers.get("Content-Type") + " " + headers.get("Content-Disposition"))`))
}

func documents(t *testing.T, v *visitor) {
	var handbook strings.Builder
	for i := range 40 {
		fmt.Fprintf(&handbook, "# Rule %d\n\nSweep floor number %d.\n\n", i, i)
	}
	handbook.WriteString("# Refunds\n\nA refund takes nine days.\n")
	chat, _ := v.newChat("Asking")
	v.visit("/console/chats/" + chat.ID)
	v.click("[popovertarget]")
	v.press("#chat-menu a", "Pin a document")
	v.see("h1", "Documents")
	v.give("drop", "handbook.md", "", handbook.String())
	v.give("drop", "blank.txt", "", " ")
	v.see("#uploads .problem", "text")
	v.see("#documents", "handbook.md")
	v.seeNo("#uploads [aria-busy]")
	v.click("#documents .pin")
	v.see("#documents .pin", "Pinned")
	// An upload or the filter may renew the list while a press is on its way.
	read[bool](v, `{
		const list = document.getElementById("documents");
		list.querySelector(".pin").click();
		list.replaceWith(list.cloneNode(true));
		true
	}`)
	v.click("#documents .pin[aria-pressed=false]")
	v.see("#documents .pin", "Pinned")

	v.awaitIndex()
	other, _ := v.newChat("Asking again")
	v.open("/console/chats/" + other.ID)
	v.send(v.script("How long does a refund take?", saying("Nine days.")))
	v.press("#m2 button", "Inspect")
	v.until("[...document.querySelectorAll('.given .verbatim')].some(e => e.textContent.trim() === '# Refunds\\n\\nA refund takes nine days.')")

	v.open("/console/search" + pair + "&kind=document&q=how+long+is+a+refund")
	v.press(".hits a", "nine days")
	v.see("#found", "A refund takes nine days.")
	v.until("document.querySelector('.page').scrollTop > 1000")
	v.look("document")
	v.click("[data-open=delete]")
	v.click("#delete .danger")
	v.see(".empty", "No documents here")
	chat, err := v.api.GetChat(t.Context(), chat.ID)
	require.NoError(t, err)
	require.Len(t, chat.Pins, 1)
}

func draftFiles(t *testing.T, v *visitor) {
	chat, _ := v.newChat("Prices")
	v.visit("/console/chats/" + chat.ID)
	message := v.script("What do these cost?", saying("Four crowns."))
	v.fill("#composer textarea", message)
	v.give("drop", "prices.txt", "text/plain", "A loaf costs 4 crowns.")
	v.until("document.querySelector('#attached input') && Object.values(sessionStorage).join().includes('prices.txt')")
	v.do(chromedp.Reload())
	v.see("#attached", "prices.txt")

	read[bool](v, `{
		const transfer = new DataTransfer();
		transfer.items.add(new File(["text"], "long ".repeat(60)));
		document.body.dispatchEvent(new DragEvent("drop", {bubbles: true, cancelable: true, dataTransfer: transfer}));
		document.querySelector("#composer").requestSubmit(), true
	}`)
	v.see("#toast", "at most 256 characters")
	require.Equal(t, message, read[string](v, "document.querySelector('#composer textarea').value"), "it was sent without its file")
	v.send("")
	v.see("#m1 .chips", "prices.txt")
	v.see("#m2", "Four crowns.")
	v.do(chromedp.Reload())
	v.seeNo("#attached li")
}

func filesByID(t *testing.T, v *visitor) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	message := client.UserMessage("See these.")
	for _, file := range [][2]string{{"gone.txt", "Gone."}, {"oven.png", picture.String()}, {"prices.txt", "Four crowns."}} {
		stored, err := v.api.UploadFile(t.Context(), client.Owner{AgentID: agent, UserID: user}, file[0], strings.NewReader(file[1]))
		require.NoError(t, err)
		message.Content.Attachments = append(message.Content.Attachments, client.Attachment{FileID: stored.ID})
	}
	chat, _ := v.newChat("From a program", message)
	require.NoError(t, v.api.DeleteFile(t.Context(), message.Content.Attachments[0].FileID))
	v.visit("/console/chats/" + chat.ID)
	v.see("#m1 .chips", "prices.txt")
	v.see("#m1 .chips", "A deleted file")
	v.until("document.querySelector('#m1 img').naturalWidth === 8")

	v.press("#m1 button", "Edit")
	v.fill("#m1 textarea", v.script("See those that are left.", saying("Seen.")))
	v.press("#m1 button", "Send")
	v.see("#m3", "Seen.")
	require.Equal(t, 2, v.count("#m2 .chips li"))
}

func pdfPage(t *testing.T, v *visitor) {
	const wanted = "The boiler is serviced in March."
	v.visit("/console/documents" + pair)
	v.give("drop", "manual.pdf", "", string(pdftest.Text("Welcome.", wanted, "Goodbye.")))
	v.see("#documents", "manual.pdf")
	v.awaitIndex()
	v.open("/console/search" + pair + "&q=boiler")
	v.press(".hits a", "page 2")
	v.see("#found", wanted)
	require.Equal(t, wanted, read[string](v, "document.querySelector('#found').textContent.trim()"))
	v.see("pre", "Welcome.\n\n[Page 2]\n")
}
