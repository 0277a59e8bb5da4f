package rank

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// WithSpeakers returns the query as it reads among people of these names. Those
// that it names are taken out of its Subject: a name weighs so much in a vector
// that "What does Ana paint?" would find every "Thanks, Ana!".
func (q Query) WithSpeakers(names []string) Query {
	if !q.Uses(Speaker) {
		return q
	}
	opening := q.Text[:min(len(q.Text), cueBytes)]
	mentions := map[string][2]int{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if start, end := findName(opening, name); end > 0 {
			mentions[name] = [2]int{start, end}
		}
	}
	q.speakers = slices.SortedFunc(maps.Keys(mentions), func(a, b string) int {
		return cmp.Or(mentions[a][0]-mentions[b][0], mentions[b][1]-mentions[a][1], cmp.Compare(a, b))
	})
	if len(q.speakers) == 0 {
		return q
	}

	var subject strings.Builder
	done := 0
	for _, name := range q.speakers {
		start, end := mentions[name][0], mentions[name][1]
		subject.WriteString(q.Text[done:max(start, done)])
		done = max(end, done)
	}
	subject.WriteString(q.Text[done:])
	if len(lexicon.Terms(subject.String())) > 0 {
		q.Subject = q.unframed(subject.String())
	}
	return q
}

// findName returns the bytes of text that hold the name, or its first word, with
// any "'s". end is zero if there are none.
func findName(text, name string) (start, end int) {
	given, _, _ := strings.Cut(name, " ")
	for _, form := range []string{name, given} {
		if utf8.RuneCountInString(form) < 2 {
			continue
		}
		for start := range text {
			end := start + len(form)
			if end > len(text) || !strings.EqualFold(text[start:end], form) || !isWordAt(text, start, end) {
				continue
			}
			// "Will" and "The Bot" are also common words, so case must tell them apart.
			if len(lexicon.Terms(form)) == 0 && (start == 0 || text[start:end] != form) {
				continue
			}
			for _, possessive := range []string{"'s", "’s"} {
				if strings.HasPrefix(text[end:], possessive) {
					return start, end + len(possessive)
				}
			}
			return start, end
		}
	}
	return 0, 0
}

// isWordAt is true anywhere in a script without case, as most of those have no spaces.
func isWordAt(text string, start, end int) bool {
	joins := func(r rune) bool { return unicode.IsUpper(r) || unicode.IsLower(r) || unicode.IsDigit(r) || r == '_' }
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	return !joins(before) && !joins(after)
}
