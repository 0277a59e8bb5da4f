// Package cleantext replaces what Postgres cannot store, NUL and broken
// Unicode, with U+FFFD, and changes nothing else.
package cleantext

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// String cleans plain text.
func String(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text
	}
	// Map reads each invalid byte as U+FFFD, as encoding/json does.
	return strings.Map(func(r rune) rune {
		if r == 0 {
			return utf8.RuneError
		}
		return r
	}, text)
}

const escapeLength = len(`\u0000`)

// JSON cleans the strings inside a JSON document, whether written as bytes or
// as escapes. It never modifies its argument.
func JSON(document []byte) []byte {
	if !utf8.Valid(document) {
		document = bytes.Map(func(r rune) rune { return r }, document)
	}
	owned := false
	for at := 0; at < len(document); {
		skipped := bytes.IndexByte(document[at:], '\\')
		if skipped < 0 {
			break
		}
		at += skipped
		length, storable := escapeAt(document[at:])
		if !storable {
			if !owned {
				document, owned = bytes.Clone(document), true
			}
			copy(document[at:], `\ufffd`)
		}
		at += length
	}
	return document
}

// escapeAt measures the escape that starts text, taking a surrogate pair as one.
func escapeAt(text []byte) (length int, storable bool) {
	first, ok := unicodeEscape(text)
	if !ok {
		return len(`\n`), true
	}
	if !utf16.IsSurrogate(first) {
		return escapeLength, first != 0
	}
	if second, ok := unicodeEscape(text[escapeLength:]); ok && utf16.DecodeRune(first, second) != utf8.RuneError {
		return 2 * escapeLength, true
	}
	return escapeLength, false
}

func unicodeEscape(text []byte) (rune, bool) {
	if len(text) < escapeLength || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:escapeLength]), 16, 16)
	return rune(unit), err == nil
}
