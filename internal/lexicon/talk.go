package lexicon

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// smallTalkBytes is the length above which a text surely says something.
const smallTalkBytes = 120

var (
	smallTalk = termsOf(`
		hi hello hey yo morning afternoon evening night good bye goodbye see later soon now cheers welcome please sorry
		thanks thank thx ty lot ok okay alright right sure yes yeah yep yup no nope fine well oh ah hmm wow lol haha
		cool nice great awesome perfect amazing excellent interesting sounds got noted understood know telling
		never mind worries really all glad anything else
		gracias hola adiós vale sí merci bonjour salut oui danke hallo tschüss ja obrigado obrigada olá grazie ciao
		спасибо привет да пока 谢谢 你好 好的 嗯 哈哈 再见 ありがとう こんにちは 👍 🙏 😊 🙂 😂 ❤`)
	talkAboutTalk = termsOf(`
		conversation chat session thread discussion discuss talk say speak mention bring topic subject
		leave left off pick up stop continue carry resume catch remind back again go get let work cover
		last time previous previously earlier before recent recently latest most other day ok okay hi hey please`)
)

func termsOf(words string) map[string]bool { return setOf(strings.Join(Terms(words), " ")) }

// IsSmallTalk reports whether a text is only a greeting, thanks or assent, or has no terms at all.
func IsSmallTalk(text string) bool {
	return len(text) <= smallTalkBytes && !slices.ContainsFunc(Terms(text), func(term string) bool { return !smallTalk[term] })
}

// IsAboutTalk reports whether a term can refer to a conversation itself, and so need not say what it was about.
func IsAboutTalk(term string) bool { return talkAboutTalk[term] }

// NamesIn returns up to limit words that are capitalised inside a sentence.
func NamesIn(text string, limit int) (names []string) {
	inside := false
	for word := range strings.FieldsSeq(text) {
		first, size := utf8.DecodeRuneInString(word)
		second, _ := utf8.DecodeRuneInString(word[size:])
		if inside && unicode.IsUpper(first) && unicode.IsLower(second) {
			if names = append(names, word); len(names) == limit {
				break
			}
		}
		// A name after a comma is mostly the listener's.
		last, _ := utf8.DecodeLastRuneInString(word)
		inside = unicode.IsLetter(last) || unicode.IsDigit(last)
	}
	return names
}
