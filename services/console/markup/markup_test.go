package markup_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/console/markup"
)

func TestMarkdownIsRenderedAndAllElseStaysText(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"**a**\nb":                    "<p><strong>a</strong><br>\nb</p>",
		"```go\na < b\n```":           "<pre><code class=\"language-go\">a &lt; b\n</code></pre>",
		"<script>alert(1)</script>":   "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>",
		"Use List<String> <!-- x -->": "<p>Use List&lt;String&gt; &lt;!-- x --&gt;</p>",
		"[a](javascript:alert(1))":    "<p>a</p>",
		"[a](/console/sign-in)":       "<p>a</p>",
		"![a](data:image/png;base64)": "<p>Image: a</p>",
		"![a](https://x.test/a.png)":  `<p><a href="https://x.test/a.png" rel="noreferrer noopener" target="_blank">Image: a</a></p>`,
	} {
		require.Equal(t, want, strings.TrimSpace(string(markup.Markdown(source))))
	}
}

func TestAReplyTooCostlyToRenderIsShownWholeAsPlainText(t *testing.T) {
	t.Parallel()
	for _, source := range []string{strings.Repeat("*a* ", 20_000), strings.Repeat("[a](", 10_000)} {
		require.Equal(t, `<p class="verbatim">&lt;`+source+"</p>", string(markup.Markdown("<"+source)))
	}
}

func TestAQuerysWordsAreMarkedInAnyFormOrScript(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ query, want string }{
		{"the plan we agreed", "[Agreeing] on the [plans], not the planet."},
		{"数据库迁移", "我们下周做[数据库迁移]。"},
		{"Москва", "Это [москва]!"},
		{"nothing", ""},
	} {
		var got strings.Builder
		for _, piece := range markup.NewMarker(c.query).Mark(strings.NewReplacer("[", "", "]", "").Replace(c.want)) {
			if piece.Marked {
				piece.Text = "[" + piece.Text + "]"
			}
			got.WriteString(piece.Text)
		}
		require.Equal(t, c.want, got.String())
	}
}
