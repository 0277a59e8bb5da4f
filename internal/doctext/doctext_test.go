package doctext_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/test/pdftest"
)

func extract(t *testing.T, format doctext.Format, content string) (string, error) {
	t.Helper()
	return doctext.Extract(t.Context(), format, strings.NewReader(content))
}

func TestAPDFKeepsItsPageNumbersPastAPageWithoutText(t *testing.T) {
	t.Parallel()
	text, err := extract(t, doctext.PDF, string(pdftest.Text("One", "", "Three")))
	require.NoError(t, err)
	require.Equal(t, []doctext.Section{{Text: "One\n", Page: 1}, {Text: "Three\n", Page: 3}}, doctext.Split(doctext.PDF, text))
}

func TestAPDFGivesWhatWasFilledIntoItsForm(t *testing.T) {
	t.Parallel()
	text, err := extract(t, doctext.PDF, string(pdftest.Form("Name:", "Ann Baker")))
	require.NoError(t, err)
	require.Equal(t, "Name:\nAnn Baker", text)
}

func TestAPDFWithoutReadableTextSaysWhy(t *testing.T) {
	t.Parallel()
	for why, content := range map[string][]byte{"scan": pdftest.Text(""), "encrypted": pdftest.Encrypted(), "damaged": []byte("%PDF-1.4 and no more")} {
		_, err := extract(t, doctext.PDF, string(content))
		require.ErrorIs(t, err, doctext.ErrNoText)
		require.ErrorContains(t, err, why)
	}
}

func TestAnEndlessPDFIsStoppedAndOthersAreStillRead(t *testing.T) {
	t.Parallel()
	_, err := extract(t, doctext.PDF, string(pdftest.Endless()))
	require.ErrorIs(t, err, doctext.ErrNoText)
	require.ErrorContains(t, err, "that can be read")

	// More of them than there are readers, so a reader that was not given back would show.
	for range 3 {
		impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err = doctext.Extract(impatient, doctext.PDF, bytes.NewReader(pdftest.Endless()))
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	text, err := extract(t, doctext.PDF, string(pdftest.Text("Fine")))
	require.NoError(t, err)
	require.Equal(t, "Fine", text)
}

func TestHTMLGivesWhatAReaderSees(t *testing.T) {
	t.Parallel()
	text, err := extract(t, doctext.HTML, "<meta charset=latin1><style>p{}</style><script>if (a<b) run()</script><h2>Caf\xe9 <b>men</b>u</h2>"+
		"<p>Tea &amp;\n cake<table><tr><th>Size<th>Price<tr><td>S<td>3</table><pre>a\n  b</pre>")
	require.NoError(t, err)
	require.Equal(t, "## Café menu\n\nTea & cake\n\nSize | Price\nS | 3\n\na\n  b", text)
}

func TestHTMLKeepsWordsApartAndInTheirColumns(t *testing.T) {
	t.Parallel()
	for page, want := range map[string]string{
		"Pay<b>&nbsp;40</b>&thinsp;crowns":                              "Pay 40 crowns",
		"10<sup>2</sup> m<sup></sup>m":                                  "10^2 mm",
		"<table><tr><td><th>Mon<th>Tue<tr><td>Ann<td>&nbsp;<td>off":     "| Mon | Tue\nAnn | | off",
		"<table><tr><td><p>Tea</p></td><td><p>3</p></td><td></table>So": "Tea | 3\n\nSo",
		"<table><tr><td>Menu<td><h1>Title</h1><p>Text":                  "Menu\n\n# Title\n\nText",
	} {
		text, err := extract(t, doctext.HTML, page)
		require.NoError(t, err)
		require.Equal(t, want, text)
	}
}

func TestTextIsReadInUnicodeOrRefused(t *testing.T) {
	t.Parallel()
	for _, saved := range []string{"é", "\xef\xbb\xbfé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9"} {
		text, err := extract(t, doctext.Prose, saved)
		require.NoError(t, err)
		require.Equal(t, "é", text)
	}
	for _, saved := range []string{"caf\xe9", "a\x00b", " \n"} {
		_, err := extract(t, doctext.Prose, saved)
		require.ErrorIs(t, err, doctext.ErrNoText)
	}
	_, err := extract(t, doctext.Prose, strings.Repeat("a", doctext.MaxBytes+1))
	require.ErrorIs(t, err, doctext.ErrTooLarge)
}

func startsOf(format doctext.Format, text string) (starts []string) {
	for _, section := range doctext.Split(format, text) {
		first, _, _ := strings.Cut(section.Text, "\n")
		starts = append(starts, strings.TrimSpace(first))
	}
	return starts
}

func TestCodeIsCutAtDeclarationsAndMarkdownAtHeadings(t *testing.T) {
	t.Parallel()
	body, prose := strings.Repeat("\tstep(one, two, three)\n\n", 9), strings.Repeat("Some words of prose here.\n\n", 8)
	golang := "// A does a.\nfunc A() {\n" + body + "}\n\n// B does b.\nfunc B() {\n" + body + "}\nfunc C() {\n" + body + "}\n"
	require.Equal(t, []string{"// A does a.", "// B does b.", "func C() {"}, startsOf(doctext.Code, golang))
	require.Equal(t, []string{"// A does a.", "// B does b.", "func C() {"}, startsOf(doctext.Code, strings.ReplaceAll(golang, "\n", "\r\n")))

	method := strings.Repeat("        step(one, two, three)\n\n", 25)
	python := "class K:\n    def a(self):\n" + method + "    @cached\n    def b(self):\n" + method
	require.Equal(t, []string{"class K:", "@cached"}, startsOf(doctext.Code, python))
	require.Equal(t, "class K:", doctext.Split(doctext.Code, python)[1].Heading)

	markdown := "# Top\n\n## One\n" + prose + "```sh\n# a comment\n```\n\nTwo\n---\n" + prose + "### Three\n" + prose
	require.Equal(t, []string{"# Top", "Two", "### Three"}, startsOf(doctext.Prose, markdown))
}

func TestSectionsAreSmallAndHoldAllTheTextAtItsLines(t *testing.T) {
	t.Parallel()
	pieces := rapid.SampledFrom([]string{"\n", "\n\n", "# h", "```", "\t", "}", "// c", "word ", "---", strings.Repeat("é", 700), strings.Repeat("ab ", 150)})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 120).Draw(t, "pieces"), "")
		lines, joined := strings.Split(text, "\n"), ""
		for _, section := range doctext.Split(rapid.SampledFrom([]doctext.Format{doctext.Code, doctext.Prose}).Draw(t, "format"), text) {
			require.True(t, len(section.Text) <= 1200 && utf8.ValidString(section.Text))
			require.Contains(t, strings.Join(lines[section.FirstLine-1:section.LastLine], "\n"), strings.TrimSpace(section.Text))
			joined += section.Text
		}
		require.Equal(t, strings.Join(strings.Fields(text), ""), strings.Join(strings.Fields(joined), ""))
	})
}

func TestScrubbingAKeyMovesNoLine(t *testing.T) {
	t.Parallel()
	key := "-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat("MIIEvQIBADAN", 5)+"\n", 30) + "-----END " + "PRIVATE KEY-----\n"
	sections := doctext.Split(doctext.Prose, scrub.CredentialsKeepingLines(key+"last"))
	require.Len(t, sections, 1)
	require.NotContains(t, sections[0].Text, "MIIE")
	require.Equal(t, 33, sections[0].LastLine)
}
