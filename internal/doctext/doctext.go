// Package doctext gets the text out of a file, and cuts text into sections that can be searched one by one.
package doctext

import (
	"bytes"
	"context"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
)

// MaxBytes bounds the text of one file or document.
const MaxBytes = 10 << 20

// PageBreak stands between the pages in the text of a PDF.
const PageBreak = "\f"

// Format says how a file is read, and where its text is cut. Its values are stored.
type Format string

// The formats. Prose is Markdown and plain text, and Code is whatever else a file's extension names.
const (
	Prose Format = "prose"
	Code  Format = "code"
	HTML  Format = "html"
	PDF   Format = "pdf"
)

// Reading a file fails with one of these if it would always do so.
var (
	ErrNoText   = apperr.New(apperr.Invalid, "NO_TEXT", "The file has no text.")
	ErrTooLarge = apperr.New(apperr.TooLarge, "TEXT_TOO_LARGE", "The text is longer than 10 MiB.")
	// ErrBinary is an ErrNoText.
	ErrBinary = ErrNoText.Saying("The file has no text: it is neither a PDF nor text in UTF-8 or UTF-16.")
)

// FormatOf goes by a file's extension before its media type, since browsers call TypeScript a video.
func FormatOf(name, mediaType string) Format {
	switch extension := strings.ToLower(path.Ext(name)); {
	case mediaType == "application/pdf":
		return PDF
	case extension == ".html", extension == ".htm", extension == ".xhtml":
		return HTML
	case extension == ".md", extension == ".markdown", extension == ".mdx", extension == ".txt":
		return Prose
	case mediaType == "text/html":
		return HTML
	case extension == "", mediaType == "text/markdown":
		return Prose
	default:
		return Code
	}
}

// HeadBytes is how much of a file IsPDF looks at.
const HeadBytes = 1024

// IsPDF goes by a file's first bytes. As in PDF readers, something may come before the signature, though here only
// if the name says PDF, since a text may quote it.
func IsPDF(name string, start []byte) bool {
	at := bytes.Index(start[:min(len(start), HeadBytes)], []byte("%PDF-"))
	return at == 0 || at > 0 && strings.EqualFold(path.Ext(name), ".pdf")
}

// Extract returns a file's text, which is never blank. The headings of HTML come out as Markdown's.
func Extract(ctx context.Context, format Format, file io.Reader) (text string, err error) {
	switch format {
	case PDF:
		text, err = readPDF(ctx, file)
	case HTML:
		text, err = readHTML(file)
	default:
		text, err = readPlain(file)
	}
	switch text = cleantext.String(text); {
	case err != nil:
		return "", err
	case len(text) > MaxBytes:
		return "", ErrTooLarge
	case strings.TrimSpace(text) != "":
		return text, nil
	case format == PDF:
		return "", ErrNoText.Saying("The PDF has no text. If it is a scan, run OCR on it first.")
	default:
		return "", ErrNoText
	}
}

// asUTF8 decodes a file that starts with a byte-order mark, and leaves any other as it is.
func asUTF8(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

func readPlain(file io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(asUTF8(file), MaxBytes+1))
	switch {
	case err != nil:
		return "", err
	case bytes.IndexByte(text, 0) >= 0:
		return "", ErrBinary
	case len(text) > MaxBytes:
		return "", ErrTooLarge
	case !utf8.Valid(text):
		return "", ErrNoText.Saying("The file's text is not in UTF-8 or UTF-16. Save it as one of those.")
	}
	// A lone CR ends a line too.
	return strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(string(text)), nil
}
