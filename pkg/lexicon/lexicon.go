// Package lexicon turns text into the terms that keyword search matches.
package lexicon

import (
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// Terms returns the terms of a stored text in order, with repeats.
func Terms(text string) []string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r)
	})
	terms := words[:0]
	for _, word := range words {
		if !stopWords[word] {
			terms = append(terms, stem(word))
		}
	}
	return terms
}

// QueryTerms returns the distinct terms of a query, in order of first use.
func QueryTerms(query string) []string {
	var terms []string
	seen := map[string]bool{}
	for _, term := range Terms(query) {
		if !seen[term] {
			seen[term] = true
			terms = append(terms, term)
		}
	}
	return terms
}

func stem(word string) string {
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

var stopWords = setOf(`a an and are as at be been but by d did do does for from had has have he her him his how i if in is
it its ll m me my of on or our re s she so t that the their them they this to us ve was we were what when where which who
why will with would you your`)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
