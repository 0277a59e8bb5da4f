// Package scrub takes secrets and personal details out of text before it is
// indexed, recalled or traced.
//
// It recognises secrets by their shape or by the name beside them, never by
// entropy alone, so hashes, ids and versions stay searchable. Scrubbing is
// idempotent and takes time in proportion to the text: it sits on the path of
// every message, and Go's regexp is too slow for that.
package scrub

import (
	"strings"
	"unicode/utf8"
)

// What stands in place of removed text.
const (
	Redacted = "[REDACTED]"
	Email    = "[EMAIL]"
	Phone    = "[PHONE]"
	Card     = "[CARD]"
)

// Credentials replaces provider keys, tokens, JWTs, private keys and passwords
// with [Redacted]. The name beside a secret stays, so that "which variable
// held the key?" can still be answered.
func Credentials(text string) string {
	return settle(text, credentialAt)
}

// CredentialsKeepingLines is [Credentials] for a text whose lines and pages are counted afterwards.
func CredentialsKeepingLines(text string) string {
	return settle(text, func(text string, i int) match {
		m := credentialAt(text, i)
		if m.found() {
			breaks := strings.Map(func(r rune) rune {
				if r == '\n' || r == '\f' {
					return r
				}
				return -1
			}, text[m.start:m.end])
			// What was replaced in an earlier round is left alone, or the rounds would never end.
			if strings.TrimSpace(text[m.start:m.end]) == m.marker {
				return match{}
			}
			m.marker += breaks
		}
		return m
	})
}

// Personal is [Credentials], and also replaces e-mail addresses, phone numbers
// and payment card numbers.
func Personal(text string) string {
	return settle(text, credentialAt, personalAt)
}

// A match is the range of bytes to remove. The zero match is "nothing here".
type match struct {
	start, end int
	marker     string
}

func (m match) found() bool { return m.end > m.start }

func secret(start, end int) match { return match{start, end, Redacted} }

// A finder reports what the byte at i announces: a word's first letter, or a
// sign such as "=" or "@".
type finder func(text string, i int) match

// settle repeats until nothing changes, because removing one secret can change
// how its neighbour reads. Clean text takes one pass.
func settle(text string, finders ...finder) string {
	for {
		before := text
		for _, find := range finders {
			text = replace(text, find)
		}
		if text == before {
			return text
		}
	}
}

func replace(text string, find finder) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(text); {
		m := find(text, i)
		if !m.found() || m.end <= i {
			i = nextStop(text, i)
			continue
		}
		out.WriteString(text[copied:max(copied, m.start)])
		out.WriteString(m.marker)
		copied, i = m.end, m.end
	}
	if copied == 0 {
		return text
	}
	out.WriteString(text[copied:])
	return out.String()
}

// nextStop steps over a word or a sign. An escape counts as a sign, so that a
// key after "\n" in a log line, or after "%3D" in a URL, starts a word.
func nextStop(text string, i int) int {
	switch c := text[i]; {
	case alnum[c]:
		return alnum.end(text, i)
	case c == '\\' && i+1 < len(text) && strings.IndexByte("nrt", text[i+1]) >= 0:
		return i + 2
	case c == '%' && i+2 < len(text) && digits[text[i+1]] && hex[text[i+2]]:
		return i + 3
	}
	return i + 1
}

func credentialAt(text string, i int) match {
	switch c := text[i]; {
	case c == ':' && strings.HasPrefix(text[i:], "://"):
		return urlSecret(text, i+len("://"))
	case c == ':', c == '=', c == '>':
		return pairedSecret(text, i)
	case c == ',':
		return argumentSecret(text, i)
	case c == '(':
		return setterSecret(text, i)
	case c == '-':
		return first(text, i, privateKey, flagSecret)
	case alnum[c]:
		return first(text, i, prefixedToken, jwt, botToken, announcedSecret)
	case c == "："[0] && strings.HasPrefix(text[i:], "："):
		return pairedSecret(text, i)
	case c >= utf8.RuneSelf && utf8.RuneStart(c):
		return foreignSecret(text, i)
	}
	return match{}
}

func first(text string, i int, finders ...finder) match {
	for _, find := range finders {
		if m := find(text, i); m.found() {
			return m
		}
	}
	return match{}
}
