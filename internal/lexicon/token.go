package lexicon

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// joiners hold the words of an identifier, a version, a path or an address together.
	joiners = `_.-+/\:@'’`
	// dividers are the joiners between the parts that people quote alone: a
	// path's file name, an address's host.
	dividers = `/\:@`
)

var (
	plainPunctuation = strings.NewReplacer(",", "", "’", "'")
	// versionPrefix makes v2.14.1 the same as 2.14.1.
	versionPrefix = regexp.MustCompile(`\b[vV](\d+\.\d)`)
)

// tokenEnd is the length of the word at the start of text, with all that is joined to it.
func tokenEnd(text string) int {
	end := span(text, inWord)
	for {
		gap := span(text[end:], func(r rune) bool { return strings.ContainsRune(joiners, r) })
		if gap == 0 && groupsThousands(text, end) {
			gap = 1
		}
		next := span(text[end+gap:], inWord)
		if gap == 0 || next == 0 || isDash(text[end:end+gap]) {
			break
		}
		end += gap + next
	}
	if end == 1 && unicode.IsLetter(rune(text[0])) { // C++, C#, F#
		end += span(text[end:], func(r rune) bool { return r == '+' || r == '#' })
	}
	return end
}

// isDash tells the punctuation of prose from joiners such as "::" and "://".
func isDash(gap string) bool {
	return strings.HasPrefix(gap, "..") || strings.HasPrefix(gap, "--")
}

// groupsThousands reports whether the byte at i is the comma of a number like 1,000.
func groupsThousands(text string, i int) bool {
	return i < len(text) && text[i] == ',' && unicode.IsDigit(rune(text[i-1])) && span(text[i+1:], unicode.IsDigit) == 3
}

func appendToken(terms []string, token string) []string {
	if span(token, inWord) == len(token) {
		return appendWord(terms, token)
	}
	token = withoutClitic(plainPunctuation.Replace(token))
	if strings.HasSuffix(token, "+") || strings.HasSuffix(token, "#") {
		return append(terms, fold(token))
	}
	token = versionPrefix.ReplaceAllString(token, "$1")
	terms = appendIdentifier(terms, token)
	if strings.ContainsAny(token, dividers) {
		for part := range strings.FieldsFuncSeq(token, func(r rune) bool { return strings.ContainsRune(dividers, r) }) {
			terms = appendIdentifier(terms, part)
		}
	}
	for word := range strings.FieldsFuncSeq(token, func(r rune) bool { return !inWord(r) }) {
		terms = appendWord(terms, word)
	}
	return terms
}

// appendIdentifier adds a token whole, unless it is one word or a phrase like "well-known".
func appendIdentifier(terms []string, token string) []string {
	joined := strings.ContainsAny(token, `_.+/\:@`) || strings.Contains(token, "-") && strings.ContainsFunc(token, unicode.IsDigit)
	if !joined {
		return terms
	}
	return append(terms, fold(token))
}

// withoutClitic cuts "Ana's" to "Ana". Nothing is left of "won't", which is no form of "win".
func withoutClitic(token string) string {
	apostrophe := strings.LastIndexByte(token, '\'')
	if apostrophe < 0 {
		return token
	}
	switch strings.ToLower(token[apostrophe+1:]) {
	case "t":
		return ""
	case "s", "d", "m", "ll", "re", "ve":
		return token[:apostrophe]
	default:
		return token
	}
}

// appendWord adds a word and, if it is in camel case, its parts.
func appendWord(terms []string, word string) []string {
	terms = appendStem(terms, word)
	start, previous := 0, utf8.RuneError
	for i, r := range word {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			terms, start = appendStem(terms, word[start:i]), i
		}
		previous = r
	}
	if start > 0 {
		terms = appendStem(terms, word[start:])
	}
	return terms
}

func appendStem(terms []string, word string) []string {
	folded := fold(word)
	if folded == "" || stopWords[folded] && !acronyms[word] {
		return terms
	}
	return append(terms, stem(folded))
}
