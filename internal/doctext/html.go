package doctext

import (
	"bytes"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"
)

// readHTML goes token by token. A tree can take far more time and memory than the size of its source.
func readHTML(file io.Reader) (string, error) {
	source, err := io.ReadAll(asUTF8(file))
	if err != nil {
		return "", err
	}
	if bytes.IndexByte(source, 0) >= 0 {
		return "", ErrBinary
	}
	var decoded io.Reader = bytes.NewReader(source)
	if !utf8.Valid(source) {
		encoding, _, _ := charset.DetermineEncoding(source, "")
		decoded = encoding.NewDecoder().Reader(decoded)
	}
	var page htmlText
	for tokens := html.NewTokenizer(decoded); page.Len() <= MaxBytes; {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			return page.String(), nil
		case html.TextToken:
			page.addText(string(tokens.Text()))
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			if kind == html.SelfClosingTagToken {
				tokens.NextIsNotRawText()
			}
			page.addTag(atom.Lookup(name), kind == html.StartTagToken)
		}
	}
	return "", ErrTooLarge
}

// htmlText is the text of a page as it is being written.
type htmlText struct {
	strings.Builder
	// gap and marker are what comes before the next word.
	gap, marker          string
	unseen, preformatted bool
	row                  tableRow
}

// tableRow keeps each word of a row in its column, past empty cells and the paragraphs that editors put into cells.
type tableRow struct {
	hasCell, hasWord bool
	// borders counts those between the last word and the next.
	borders int
}

func (t *htmlText) addText(text string) {
	switch {
	case t.unseen:
	case t.preformatted:
		t.addWord(text)
	default:
		if strings.TrimLeftFunc(text, unicode.IsSpace) != text {
			t.widenGap(" ")
		}
		t.addWord(strings.Join(strings.Fields(text), " "))
		if strings.TrimRightFunc(text, unicode.IsSpace) != text {
			t.widenGap(" ")
		}
	}
}

func (t *htmlText) addWord(word string) {
	if word == "" {
		return
	}
	// A heading in a cell is that of a page which is laid out as a table.
	if t.row.borders > 0 && !strings.HasPrefix(t.marker, "#") {
		if t.marker = strings.Repeat("| ", t.row.borders) + t.marker; t.row.hasWord {
			t.gap = " "
		}
	}
	if t.Len() > 0 {
		t.WriteString(t.gap)
	}
	t.WriteString(t.marker + word)
	t.gap, t.marker, t.row.borders, t.row.hasWord = "", "", 0, true
}

func (t *htmlText) widenGap(gap string) {
	if lines, before := strings.Count(gap, "\n"), strings.Count(t.gap, "\n"); lines > before || lines == before && len(gap) > len(t.gap) {
		t.gap = gap
	}
}

func (t *htmlText) addTag(tag atom.Atom, opens bool) {
	if tag == atom.Tr || tag == atom.Table {
		t.row = tableRow{}
	}
	switch tag {
	case atom.Script, atom.Style, atom.Noscript, atom.Iframe, atom.Noembed, atom.Noframes:
		t.unseen = opens
	case atom.Sup:
		// Without a mark, ten squared would read as 102.
		if t.marker = strings.TrimSuffix(t.marker, "^"); opens {
			t.marker += "^"
		}
	case atom.Pre:
		t.preformatted = opens
		t.widenGap("\n\n")
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		if t.marker = ""; opens {
			t.marker = strings.Repeat("#", int(tag.String()[1]-'0')) + " "
		}
		t.widenGap("\n\n")
	case atom.P, atom.Title, atom.Table, atom.Ul, atom.Ol, atom.Dl, atom.Blockquote, atom.Section, atom.Article, atom.Hr:
		t.widenGap("\n\n")
	case atom.Br, atom.Div, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Caption, atom.Figcaption, atom.Summary, atom.Option,
		atom.Header, atom.Footer, atom.Nav, atom.Aside, atom.Main, atom.Address, atom.Form, atom.Button, atom.Textarea:
		t.widenGap("\n")
	case atom.Td, atom.Th:
		if opens && t.row.hasCell {
			t.row.borders++
		}
		t.row.hasCell = true
	}
}
