package lexicon

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/russian"
	"golang.org/x/text/unicode/norm"
)

// maxStemmed is the length in bytes above which a word is surely not language.
const maxStemmed = 64

// plainLetters spells out the letters that Unicode does not decompose.
var plainLetters = strings.NewReplacer(
	"ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "þ", "th", "ı", "i", "ς", "σ", "ё", "е", "ـ", "")

// fold removes case, and the accents that people leave out when they type. The
// marks of other scripts, such as Devanagari's vowels, are part of the spelling.
func fold(text string) string {
	text = strings.ToLower(text)
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return text
	}
	optional := false
	bare := strings.Map(func(r rune) rune {
		if !unicode.Is(unicode.Mn, r) {
			optional = unicode.In(r, unicode.Latin, unicode.Greek, unicode.Arabic, unicode.Hebrew)
		} else if optional {
			return -1
		}
		return r
	}, norm.NFD.String(text))
	return plainLetters.Replace(norm.NFC.String(bare))
}

// stem picks a stemmer by script, since a chat message is too short to tell its
// language. The English one also takes the plural off most words of its neighbours.
func stem(word string) string {
	first, _ := utf8.DecodeRuneInString(word)
	if unicode.IsDigit(first) {
		if digits := span(word, unicode.IsDigit); ordinalEndings[word[digits:]] {
			return word[:digits]
		}
	}
	if len(word) > maxStemmed || strings.ContainsFunc(word, unicode.IsDigit) {
		return word
	}
	if base, ok := irregular[word]; ok {
		word = base
	}
	env := snowballstem.NewEnv(word)
	switch {
	case unicode.Is(unicode.Latin, first):
		english.Stem(env)
	case unicode.Is(unicode.Cyrillic, first):
		russian.Stem(env)
	case unicode.Is(unicode.Arabic, first):
		arabic.Stem(env)
	}
	if env.Current() == "" {
		return word
	}
	return env.Current()
}

var ordinalEndings = setOf("st nd rd th")

// stopWords say nothing about a subject. Other languages do without: their
// common words are in so many messages that they earn next to no weight.
var stopWords = setOf(`
	a about also am an and any are as at be because been being both but by can could did do does doing done during each
	ever for from had has have having he her here hers herself him himself his how i if in into is it its itself just many
	me might much my myself no nor not of on or our ours ourselves shall she should so some such than that the their
	theirs them themselves then there these they this those to too us very was we were what when where whether which
	while who whom whose why will with would you your yours yourself
	的 了 是 我 你 您 他 她 它 们 吗 呢 吧 啊 呀 在 和 与 有 这 那 哪 些 什 么 怎 也 都 就 很 过 给 个 一 曾经`)

// acronyms are stop words unless they are in capitals.
var acronyms = setOf("IT US WHO AM OR")

// irregular maps the English forms that no stemmer can undo to their base. A
// question asks "did she buy" of a message that says "bought".
var irregular = func() map[string]string {
	const forms = `
		eat:ate,eaten become:became begin:began,begun blow:blew,blown break:broke,broken bring:brought build:built
		buy:bought catch:caught child:children choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn
		drink:drank,drunk drive:drove,driven fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown
		foot:feet forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given go:went,gone,goes
		grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept knife:knives know:knew,known lead:led
		learn:learnt lend:lent lose:lost make:made man:men mean:meant meet:met mouse:mice pay:paid ride:rode,ridden
		run:ran say:said see:saw,seen seek:sought sell:sold send:sent shelf:shelves shoot:shot show:shown sing:sang,sung
		sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam,swum take:took,taken
		teach:taught tear:tore,torn tell:told think:thought throw:threw,thrown tooth:teeth understand:understood
		wake:woke,woken wear:wore,worn wife:wives win:won woman:women write:wrote,written`
	bases := map[string]string{}
	for entry := range strings.FieldsSeq(forms) {
		base, others, _ := strings.Cut(entry, ":")
		for form := range strings.SplitSeq(others, ",") {
			bases[form] = base
		}
	}
	return bases
}()
