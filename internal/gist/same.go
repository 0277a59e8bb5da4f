package gist

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// finalStop is a sentence's full stop, and not the dot of "git add ." or "cd ..".
var finalStop = regexp.MustCompile(`([^\s./])[.。．]$`)

// Same reports whether two texts are equal but for spacing and a final full stop. Any other
// difference may be a correction: a tense, a sign, a capital letter or the order of two words.
func Same(a, b string) bool { return plain(a) == plain(b) }

func plain(text string) string {
	return finalStop.ReplaceAllString(strings.Join(strings.Fields(norm.NFC.String(text)), " "), "$1")
}

var (
	theUser = regexp.MustCompile(`\b(?:[Tt]he user|[Uu]ser|I|[Mm]y|me)(?:'s)?\b`)
	spelled = strings.NewReplacer("’", "'", "I'm", "I am", "can't", "can not", "won't", "will not", "n't", " not")
	asides  = strings.Fields(`also currently now really do does`)
	verbs   = map[string]string{"am": "is", "has": "have", "prefer": Like, "love": Like, "enjoy": Like}
)

// Wording is equal for a statement in the first person and in the third: "I now live in Oslo" and
// "The user lives in Oslo". Unlike [Of] it keeps order, tense, signs, case and every preposition.
// Its digests are stored, so it cannot change.
func Wording(text string) string {
	text = theUser.ReplaceAllString(spelled.Replace(spelled.Replace(plain(strings.TrimRight(text, "! ")))), "user")
	words := strings.Fields(text)
	for len(words) > 1 && (words[0] == "user" || slices.Contains(asides, words[0])) {
		words = words[1:]
	}
	if len(words) > 1 && !strings.HasPrefix(words[0], "-") {
		verb := strings.ToLower(words[0])
		if len(verb) > len("has") {
			verb = strings.TrimSuffix(verb, "s")
		}
		if usual, ok := verbs[verb]; ok {
			verb = usual
		}
		words[0] = verb
	}
	return strings.Join(words, " ")
}
