package reader

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// maxRecordBytes bounds one conversation, which must be held whole.
const maxRecordBytes = 64 << 20

var (
	errUnfinishedLine = errors.New("the file ends in the middle of a record")
	errUnfinished     = errors.New("the file ends in the middle of the JSON that starts here")
	errTooLarge       = errors.New("this record is larger than 64 MiB")
	errNotUTF8        = errors.New("the text is not valid UTF-8; save the file as UTF-8")

	// listStart matches what comes before the first record of a list. A wrapper
	// may have plain fields, such as a version, before its conversations.
	listStart = regexp.MustCompile(`^\s*(\{\s*("[^"]*"\s*:\s*("[^"]*"|[\w.+-]+)\s*,\s*)*"conversations"\s*:\s*)?\[`)
	// turnStart matches what follows that in a ShareGPT record, whose conversations are messages.
	turnStart = regexp.MustCompile(`^\s*(\]|\{\s*("[^"]*"\s*:\s*("[^"]*"|[\w.+-]+)\s*,\s*)*"(from|value|role|content)"\s*:)`)
)

// record is one JSON object, and the line on which it starts.
type record struct {
	json []byte
	line int
}

// records yields the objects of JSON lines, of a JSON array, or of
// {"conversations": [...]}. An error is the last thing that it yields.
func records(text *bufio.Reader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		s := &splitter{text: text, line: 1}
		inList, wrapped := false, false
		for first := true; ; first = false {
			next, err := s.skipSpace()
			if errors.Is(err, io.EOF) && !inList {
				return
			}
			if err == nil && !inList && (first || wrapped || next == '[') {
				if inList, wrapped = s.enterList(); inList {
					continue
				}
			}
			if err == nil && inList && next == ']' {
				if _, _ = s.readByte(); wrapped {
					_, err = s.readObject(1)
				}
				if inList = err != nil; !inList {
					continue
				}
			}
			found := record{line: s.line}
			if err == nil {
				found.json, err = s.readObject(0)
			}
			// A wrapper whose other fields come first shows itself only once it has been read whole.
			if first && err == nil {
				if list := transcript.AsObject(found.json)["conversations"]; len(transcript.AsObject(list)) > 0 && !transcript.AsObject(list).Has("from", "role") {
					s.text, s.line = bufio.NewReader(io.MultiReader(bytes.NewReader(list), s.text)), found.line
					continue
				}
			}
			if errors.Is(err, io.EOF) {
				if err = errUnfinished; !inList && s.line == found.line {
					err = errUnfinishedLine
				}
			}
			if !yield(found, err) || err != nil {
				return
			}
		}
	}
}

// splitter finds where objects end and counts lines; encoding/json checks the rest.
// Its own decoder can do neither without holding on to the input.
type splitter struct {
	text     *bufio.Reader
	line     int
	previous byte
}

func (s *splitter) readByte() (byte, error) {
	b, err := s.text.ReadByte()
	if b == '\r' || (b == '\n' && s.previous != '\r') {
		s.line++
	}
	s.previous = b
	return b, err
}

// enterList consumes the start of a list, if one starts here, and reports whether an object wraps it.
func (s *splitter) enterList() (entered, wrapped bool) {
	ahead := peek(s.text, 1024)
	opening := listStart.Find(ahead)
	if wrapped = bytes.HasPrefix(opening, []byte("{")); opening == nil || wrapped && turnStart.Match(ahead[len(opening):]) {
		return false, false
	}
	for range opening {
		_, _ = s.readByte() // They are in the buffer.
	}
	return true, wrapped
}

// skipSpace returns the next byte that matters, without consuming it.
func (s *splitter) skipSpace() (byte, error) {
	for {
		ahead, err := s.text.Peek(len(byteOrderMark))
		switch {
		case len(ahead) == 0:
			return 0, err
		case string(ahead) == byteOrderMark: // Left over from joining files.
			_, _ = s.text.Discard(len(ahead))
		case strings.IndexByte(" \t\r\n\x1a,", ahead[0]) >= 0:
			_, _ = s.readByte()
		case !s.skipComment():
			return ahead[0], nil
		}
	}
}

// skipComment consumes a comment or the line of a Markdown fence, if one starts here.
func (s *splitter) skipComment() bool {
	start := string(peek(s.text, 2))
	if start != "//" && start != "/*" && start != "``" && !strings.HasPrefix(start, "#") {
		return false
	}
	for read := 0; ; read++ {
		before := s.previous
		b, err := s.readByte()
		if err != nil || start != "/*" && (b == '\n' || b == '\r') || start == "/*" && read > 2 && before == '*' && b == '/' {
			return true
		}
	}
}

// readObject returns an object as strict JSON: without comments and trailing commas, and with null
// for Python's NaN and Infinity. At depth 1 it reads the rest of an object that has begun.
func (s *splitter) readObject(depth int) ([]byte, error) {
	if ahead := peek(s.text, 20); depth == 0 && ahead[0] != '{' {
		if bytes.IndexByte(ahead, 0) >= 0 {
			return nil, errNotUTF8
		}
		start, _, _ := bytes.Cut(ahead, []byte("\n"))
		return nil, fmt.Errorf("expected a JSON object, but found %q", bytes.TrimSpace(start))
	}
	var (
		object            []byte
		inString, escaped bool
	)
	for len(object) < maxRecordBytes {
		if !inString && s.skipComment() {
			continue
		}
		b, err := s.readByte()
		if err != nil {
			return nil, err
		}
		if !inString && (b == '}' || b == ']') {
			object = bytes.TrimSuffix(bytes.TrimRight(object, " \t\r\n"), []byte(","))
		}
		object = append(object, b)
		switch {
		case b == 0:
			return nil, errNotUTF8
		case inString && (b == '\n' || b == '\r'):
			return nil, errors.New("the line ends inside a string")
		case escaped:
			escaped = false
		case inString:
			escaped, inString = b == '\\', b != '"'
		case b == '"':
			inString = true
		case b == 'N' || b == 'y':
			for _, notANumber := range []string{"NaN", "-Infinity", "Infinity"} {
				if before, found := bytes.CutSuffix(object, []byte(notANumber)); found {
					object = append(before, "null"...) //nolint:gocritic // before is the start of object.
				}
			}
		case b == '{':
			depth++
		case b == '}':
			if depth--; depth > 0 {
				continue
			}
			if !utf8.Valid(object) {
				return nil, errNotUTF8
			}
			return object, nil
		}
	}
	return nil, errTooLarge
}
