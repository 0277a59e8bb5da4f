package doctext

import (
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/shorten"
)

const (
	// A section has at most maxSectionBytes, about what an embedding model reads at once.
	// One below minSectionBytes says too little, and takes the next with it.
	maxSectionBytes, minSectionBytes = 1200, 160
	maxHeadingChars                  = 120
)

// Section is a part of a text. A PDF's has a Page, and any other its lines, counted from 1.
type Section struct {
	// Heading is the last heading, or the first line of the last declaration, at or before its start.
	Heading             string
	Text                string
	FirstLine, LastLine int
	Page                int
}

// The depths at which a line can start a section. Code has more of them, by its indentation.
const (
	atTop = iota
	atParagraph
	atLine    = 1 << 10
	notBefore = 1 << 11
)

// line is a line of the text, or a piece of a very long one.
type line struct {
	text    string
	number  int32
	depth   int32
	heading bool
}

// Split cuts code at its declarations, prose at its headings and a PDF at its pages, and what is still too long
// at the shallowest places within. No section is blank.
func Split(format Format, text string) (sections []Section) {
	if format != PDF {
		return splitLines(format, text)
	}
	page := 0
	for pageText := range strings.SplitSeq(text, PageBreak) {
		page++
		for _, section := range splitLines(PDF, pageText+"\n") {
			sections = append(sections, Section{Text: section.Text, Page: page})
		}
	}
	return sections
}

func splitLines(format Format, text string) (sections []Section) {
	if isBlank(text) {
		return nil
	}
	lines := linesOf(text)
	if format == Code {
		markCode(lines)
	} else {
		markProse(lines)
	}
	heading := ""
	cut(lines, atTop, func(part []line) {
		var body strings.Builder
		section := Section{Heading: heading}
		for _, l := range part {
			if body.WriteString(l.text); isBlank(l.text) {
				continue
			}
			if l.heading {
				heading = shorten.Start(strings.Trim(l.text, "#{ \t\r\n"), maxHeadingChars)
			}
			if section.LastLine = int(l.number); section.FirstLine == 0 {
				section.FirstLine = section.LastLine
			}
		}
		if section.Text = body.String(); section.FirstLine == 0 {
			return
		}
		if part[0].depth == atTop {
			section.Heading = heading
		}
		sections = append(sections, section)
	})
	return sections
}

// cut emits lines in parts that start at a depth, and cuts deeper within those that are too long.
// At the top only a small part takes the next with it. Deeper down, as many go together as fit.
func cut(lines []line, depth int32, emit func([]line)) {
	start, gathered := 0, 0
	flush := func(end int) {
		if end > start {
			emit(lines[start:end])
		}
		start, gathered = end, 0
	}
	for at := 0; at < len(lines); {
		end, size, deeper := at+1, len(lines[at].text), int32(math.MaxInt32)
		for ; end < len(lines) && lines[end].depth > depth; end++ {
			size, deeper = size+len(lines[end].text), min(deeper, lines[end].depth)
		}
		if gathered+size > maxSectionBytes || depth == atTop && gathered >= minSectionBytes {
			flush(at)
		}
		if gathered += size; size > maxSectionBytes {
			cut(lines[at:end], deeper, emit)
			start, gathered = end, 0
		}
		at = end
	}
	flush(len(lines))
}

func linesOf(text string) (lines []line) {
	var number int32
	for rest := range strings.Lines(text) {
		for number++; rest != ""; {
			end := len(rest)
			if end > maxSectionBytes {
				end = breakPoint(rest)
			}
			lines, rest = append(lines, line{text: rest[:end], number: number, depth: notBefore}), rest[end:]
		}
	}
	return lines
}

// breakPoint ends the first piece of a long line after a sentence, a word or a character.
func breakPoint(text string) int {
	for _, gap := range []string{". ", "。", " "} {
		if at := strings.LastIndex(text[:maxSectionBytes], gap); at > maxSectionBytes/2 {
			return at + len(gap)
		}
	}
	end := maxSectionBytes
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

var (
	hashHeading = regexp.MustCompile(`^ {0,3}#{1,6}[ \t]+\S`)
	underline   = regexp.MustCompile(`^(===+|---+)\s*$`)
	fenceMark   = regexp.MustCompile("^\\s*(```+|~~~+)")
	// preamble matches a comment, a decorator or an attribute, which belongs to the declaration after it.
	preamble = regexp.MustCompile(`^(//|/\*|\*|#|--|@|\[|;|template\b)`)
	// closing matches what ends or continues a block.
	closing = regexp.MustCompile(`^([{}\])]|</|(end|else|elif|except|finally|fi|done|esac)\b)`)
)

func markProse(lines []line) {
	fence, afterBlank, afterHeading := "", true, false
	for i := range lines {
		l := &lines[i]
		if isBlank(l.text) {
			afterBlank = true
			continue
		}
		underlined := afterBlank && i+1 < len(lines) && underline.MatchString(lines[i+1].text)
		l.heading = fence == "" && (underlined || hashHeading.MatchString(l.text))
		switch {
		case afterHeading: // It stays with its heading.
		case l.heading:
			l.depth = atTop
		case afterBlank && fence == "":
			l.depth = atParagraph
		default:
			l.depth = atLine
		}
		if mark := strings.TrimSpace(fenceMark.FindString(l.text)); fence == "" {
			fence = mark
		} else if strings.HasPrefix(mark, fence) {
			fence = ""
		}
		afterBlank, afterHeading = false, l.heading || afterHeading && underline.MatchString(l.text)
	}
}

// markCode goes by layout, which languages share: a declaration is not indented, and follows a blank line or a block.
func markCode(lines []line) {
	const maxIndent = 32
	afterBlank, afterBlock, afterPreamble := true, false, false
	for i := range lines {
		l := &lines[i]
		code := strings.TrimSpace(l.text)
		if code == "" {
			afterBlank = true
			continue
		}
		indent := int32(min(len(l.text)-len(strings.TrimLeft(l.text, " \t")), maxIndent))
		closes, isPreamble := closing.MatchString(code), preamble.MatchString(code)
		switch {
		case closes, afterPreamble && !afterBlank:
		case afterBlank, afterBlock && indent == 0:
			l.depth = indent
		default:
			l.depth = atLine + indent
		}
		l.heading = indent == 0 && !closes && !isPreamble && (l.depth == atTop || afterPreamble)
		afterBlank, afterBlock, afterPreamble = false, !isPreamble && (indent > 0 || closes), isPreamble
	}
}
