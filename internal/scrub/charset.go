package scrub

import "strings"

const (
	digitBytes = "0123456789"
	upperBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lowerBytes = "abcdefghijklmnopqrstuvwxyz"
	alnumBytes = digitBytes + upperBytes + lowerBytes
)

var (
	digits     = charsetOf(digitBytes)
	uppers     = charsetOf(upperBytes)
	lowers     = charsetOf(lowerBytes)
	letters    = charsetOf(upperBytes + lowerBytes)
	alnum      = charsetOf(alnumBytes)
	hex        = charsetOf(digitBytes + "abcdefABCDEF")
	upperAlnum = charsetOf(digitBytes + upperBytes)
	urlSafe    = charsetOf(alnumBytes + "_-")
	dotted     = charsetOf(alnumBytes + "_-.")
	base64     = charsetOf(alnumBytes + "+/=")
	token68    = charsetOf(alnumBytes + "_-.~+/=")
	blanks     = charsetOf(" \t")
)

// A charset is a set of bytes.
type charset [256]bool

func charsetOf(members string) *charset {
	var set charset
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

// allBut is every byte except white space and the given ones.
func allBut(others string) *charset {
	set := charsetOf(others + " \t\r\n")
	for i := range set {
		set[i] = !set[i]
	}
	return set
}

// end returns where the run of members that starts at i ends.
func (s *charset) end(text string, i int) int {
	return s.endWithin(text, i, len(text))
}

// endWithin is end, but reads no more than limit bytes. A finder that may
// reject what it has read uses it, or hostile text would take quadratic time.
func (s *charset) endWithin(text string, i, limit int) int {
	for stop := min(len(text), i+limit); i < stop && s[text[i]]; {
		i++
	}
	return i
}

// startWithin returns where the run of members that ends at i starts.
func (s *charset) startWithin(text string, i, limit int) int {
	for stop := max(0, i-limit); i > stop && s[text[i-1]]; {
		i--
	}
	return i
}

func (s *charset) at(text string, i int) bool {
	return i >= 0 && i < len(text) && s[text[i]]
}

func (s *charset) coversAll(text string) bool { return s.end(text, 0) == len(text) }

func (s *charset) count(text string) int {
	n := 0
	for i := range len(text) {
		if s[text[i]] {
			n++
		}
	}
	return n
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// looksGenerated tells a random string from an identifier made of words: it
// has a long unbroken stretch that mixes letters with digits, or that changes
// case more often than camelCase does.
func looksGenerated(text string) bool {
	const minStretch = 8
	for i := 0; i < len(text); i++ {
		end := alnum.end(text, i)
		stretch := text[i:end]
		i = end
		if len(stretch) < minStretch {
			continue
		}
		numerals, capitals := digits.count(stretch), uppers.count(stretch)
		if numerals > 0 && numerals < len(stretch) || capitals*4 > len(stretch) && capitals < len(stretch) {
			return true
		}
	}
	return false
}
