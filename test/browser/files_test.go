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

	"github.com/threadkeep/threadkeep/test/modeltest"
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
