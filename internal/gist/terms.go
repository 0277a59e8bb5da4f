package gist

import (
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// Terms holds a 20-bit hash of each of a text's search terms, negated for a name or a number. It
// recognises a repeat of a text that is no longer there. It is stored, so the hash cannot change.
type Terms []int32

var (
	// name matches a number, or a capitalised word that does not start a sentence.
	name = regexp.MustCompile(`\pN+|[^.!?:\s]\s+\p{Lu}[\pL\pN+#]*(?:\s+\p{Lu}[\pL\pN+#]*)*`)
	// clauseEnd knows the marks of all scripts, and the commonest conjunctions of a few languages.
	clauseEnd = regexp.MustCompile(`[.!?;,]+(?:\s+|$)|[。！？；，、।؟،\n]+\s*|\s[-–—]\s|` +
		`\s(?:and|but|because|while|although|und|aber|weil|et|mais|y|pero|porque|e|ma|mas|и|но|а)\s`)
)

// Names returns the numbers in a text, and the capitalised words that do not start a sentence.
func Names(text string) []string {
	names := name.FindAllString(text, -1)
	for i, found := range names {
		if words := strings.Fields(found); len(words) > 1 {
			// The match starts with the end of the word before.
			names[i] = strings.Join(words[1:], " ")
		}
	}
	return names
}

// Clauses cuts a text into parts that add up to it. Each ends with what parts it from the next.
func Clauses(text string) (clauses []string) {
	start := 0
	for _, end := range clauseEnd.FindAllStringIndex(text, -1) {
		clauses, start = append(clauses, text[start:end[1]]), end[1]
	}
	if start < len(text) {
		clauses = append(clauses, text[start:])
	}
	return clauses
}

// TermsOf returns the terms of a text. It is never nil.
func TermsOf(text string) Terms {
	names, terms := hashes(strings.Join(Names(text), " ")), hashes(text)
	for i, term := range terms {
		if _, named := slices.BinarySearch(names, term); named {
			terms[i] = -term
		}
	}
	return terms
}

func hashes(text string) Terms {
	terms := Terms{}
	for _, term := range lexicon.Terms(text) {
		if term != "user" {
			terms = append(terms, int32(crc32.ChecksumIEEE([]byte(term))>>12)+1)
		}
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

func (t Terms) has(term int32) bool { return slices.Contains(t, term) || slices.Contains(t, -term) }

// Without returns the terms that the others lack.
func (t Terms) Without(others Terms) Terms { return slices.DeleteFunc(slices.Clone(t), others.has) }

// Shared counts the terms that the others have too.
func (t Terms) Shared(others Terms) int { return len(t) - len(t.Without(others)) }

// Names returns the terms of names and numbers.
func (t Terms) Names() Terms {
	return slices.DeleteFunc(slices.Clone(t), func(term int32) bool { return term > 0 })
}
