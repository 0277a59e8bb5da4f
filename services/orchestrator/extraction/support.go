package extraction

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/threadkeep/threadkeep/internal/gist"
)

// This file checks that a fact is made of what the user said. A real quotation proves little: a model
// can attach one to what only the assistant said. No check refuses a fact for words that it cannot read.

const unspacedLetters = `\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}`

var (
	question = regexp.MustCompile(`[^.!?？。\n]*[?？]`)
	// leadingNo is the "No," of a correction, which negates nothing that follows it.
	leadingNo = regexp.MustCompile(`(?i)\bno[,.!;:]`)
	// unit is a number, a word, or one character of a script in which words take endings or no spaces.
	unit      = regexp.MustCompile(`\d+(?:[.,]\d+)*|[` + unspacedLetters + `]|(?:[^\P{L}` + unspacedLetters + `]|\pM)+`)
	thousands = regexp.MustCompile(`(\d)[.,\x{a0}\x{202f}](\d{3})\b`)
	// bareNot is a contraction as people type it.
	bareNot     = regexp.MustCompile(`(?i)\b(do|does|did|is|are|was|were|has|have|had|ca|wo|could|would|should|ai)nt\b`)
	numberWords = strings.Fields(`zero one two three four five six seven eight nine ten eleven twelve`)

	// englishWords are common in English, and are no words of other big languages.
	englishWords = strings.Fields(`the and you your is are with from have this that it our please yes not never what user assistant`)
	englishI     = regexp.MustCompile(`\bI\b|^i\b|(?i)\bmy\b`)

	negators = strings.Fields(`not no never without t  nicht kein keine keinen keinem keiner keines nie niemals nichts ohne
		nunca jamás ni sin ningún ninguna ninguno tampoco  não nem sem nenhum nenhuma  pas jamais aucun aucune sans  non senza nessun nessuna
		niet geen nooit zonder  inte ikke aldrig  nigdy bez  не нет ни никогда без ні немає  değil yok  tidak bukan  không  δεν  لا لم لن ليس  לא אין  नहीं`)
	// negatingPart negates inside a run of Chinese, Japanese, Korean or Thai, and falseNegator only looks as if it did.
	negatingPart = regexp.MustCompile(`[不没沒]|无法|無法|ない|ません|なかっ|(?:^|\s)(?:안|못)|않|없|아니|아닙|아닌|ไม่`)
	falseNegator = regexp.MustCompile(`不错|不錯|不过|不過|不仅|不但|差不多|对不起|不好意思|안녕|안경|안전|안내|안산|안양|아니[요오]?[,.]`)

	agreement = gist.Words(`yes yeah yep correct right exactly sure indeed agreed confirmed absolutely
		ja genau oui sí si sì sim tak evet да так 是 对 對 好 嗯 はい 네 예 응 맞아요 نعم हाँ`)
	// phrasing holds the stems that a note adds to any statement.
	phrasing = gist.Words(`likes wants wishes decided chose chosen should must always assistant uses named called will with on`)
	// roles are capitalised in German, and still no names.
	roles = units(`user nutzer nutzerin benutzer benutzerin anwender assistent usuario usuaria`)
)

// supports reports whether a fact follows from the message. The question that the user answers counts
// too, and the rest of the assistant's message only if it asked something and the user agreed.
func (u batchMessage) supports(text, quote string) bool {
	own := bareNot.ReplaceAllString(leadingNo.ReplaceAllString(u.text, ""), "${1}n't")
	text, quote = bareNot.ReplaceAllString(text, "${1}n't"), bareNot.ReplaceAllString(quote, "${1}n't")
	asked := strings.Join(question.FindAllString(u.previous, -1), " ")
	quoted := gist.Words(quote)
	agreed := asked != "" && len(quoted) > 0 && slices.Contains(agreement, quoted[0]) && !negated(u.text)
	if agreed {
		own, quote = own+"\n"+u.previous, quote+"\n"+u.previous
	}
	const shortAnswer = 3
	english := isEnglish(own) || len(units(own)) <= shortAnswer && isEnglish(asked) && isLatin(own)
	if english && isLatin(text) && (isEnglish(text) || !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })) {
		return keepsNumbers(own, text) && supportsInEnglish(own, asked, text, quote)
	}
	if isEnglish(text) != english || isLatin(text) != isLatin(own) && shared(units(text), units(own)) == 0 {
		// The model may have translated. Only a "not" that vanished, or a word of the assistant's, then shows a fault.
		lostNot := len(gist.Clauses(quote)) == 1 && negated(quote) && !negated(text)
		return keepsNumbers(own, text) && !lostNot && !borrowsName(own, u.previous, text)
	}
	return keepsNumbers(own, text) && shared(units(text), units(own)) > 0 && keepsPolarity(own, text) &&
		!borrowsName(own, u.previous, text) && !swapsName(own, quote, text)
}

// supportsInEnglish wants most of the fact's words, and all its names, to be the user's.
func supportsInEnglish(said, question, text, quote string) bool {
	stems := func(text string) []string { return gist.Words(inDigits(text)) }
	own, all, named := stems(said), stems(text), stems(strings.Join(gist.Names(text), " "))
	words := slices.DeleteFunc(slices.Clone(all), func(word string) bool { return slices.Contains(phrasing, word) })
	named = slices.DeleteFunc(named, isNumber)
	heard := slices.Concat(own, stems(question))
	return countIn(stems(quote), words) > 0 && countIn(heard, words)*2 > len(words) && countIn(own, named) == len(named) && keepsNegations(own, heard, all)
}

// keepsNegations reports whether a fact neither adds a "not" nor drops one that stood before one of its words.
func keepsNegations(own, heard, words []string) bool {
	if slices.Contains(words, gist.Not) {
		return slices.Contains(heard, gist.Not)
	}
	plain := func(word string) bool {
		for i, said := range own {
			if said == word && (i == 0 || own[i-1] != gist.Not) {
				return true
			}
		}
		return false
	}
	return !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(own, word) && !plain(word) })
}

// keepsPolarity reports whether each clause of a fact is negated just if one of the user's closest clauses is.
func keepsPolarity(own, text string) bool {
	clauses := gist.Clauses(own)
	for _, clause := range gist.Clauses(text) {
		words, best, agrees := slices.DeleteFunc(units(clause), negated), 0, true
		for _, said := range clauses {
			same := negated(said) == negated(clause)
			if overlap := shared(words, units(said)); overlap > best {
				best, agrees = overlap, same
			} else if overlap == best {
				agrees = agrees || same
			}
		}
		if !agrees {
			return false
		}
	}
	return true
}

func negated(text string) bool {
	return negatingPart.MatchString(falseNegator.ReplaceAllString(text, "")) || countIn(negators, units(text)) > 0
}

// keepsNumbers reports whether each number of a fact is the user's, and stands by the words that it stood by.
func keepsNumbers(own, text string) bool {
	said := numbersIn(own)
	if len(said) == 0 {
		// In another language they may be spelled out.
		return !isEnglish(own) || len(numbersIn(text)) == 0
	}
	for _, claimed := range numbersIn(text) {
		same, other := -1, 0
		for _, number := range said {
			if fit := claimed.fit(number); number.value == claimed.value {
				same = max(same, fit)
			} else {
				other = max(other, fit)
			}
		}
		if same < other && (same >= 0 || other > 1 || isEnglish(own)) {
			return false
		}
	}
	return true
}

// numberInClause is a number with the words of its clause on each side.
type numberInClause struct {
	value         string
	before, after []string
}

func numbersIn(text string) (numbers []numberInClause) {
	for _, clause := range gist.Clauses(thousands.ReplaceAllString(thousands.ReplaceAllString(text, "$1$2"), "$1$2")) {
		words := units(inDigits(clause))
		for i, word := range words {
			if isNumber(word) {
				numbers = append(numbers, numberInClause{strings.TrimLeft(strings.ReplaceAll(word, ",", "."), "0"), words[:i], words[i+1:]})
			}
		}
	}
	return numbers
}

// fit scores the words around two numbers. A long word tells more than "is", and neighbours break a tie.
func (n numberInClause) fit(other numberInClause) int {
	last := func(words []string) []string { return words[max(len(words)-1, 0):] }
	first := func(words []string) []string { return words[:min(len(words), 1)] }
	around := func(n numberInClause) []string { return slices.DeleteFunc(slices.Concat(n.before, n.after), isNumber) }
	fit, theirs := shared(last(n.before), last(other.before))+shared(first(n.after), first(other.after)), around(other)
	for _, word := range around(n) {
		fit += shared([]string{word}, theirs) * len(word) * len(word)
	}
	return fit
}

func isNumber(word string) bool { return word != "" && '0' <= word[0] && word[0] <= '9' }

func inDigits(text string) string {
	return unit.ReplaceAllStringFunc(text, func(word string) string {
		if n := slices.Index(numberWords, strings.ToLower(word)); n >= 0 {
			return strconv.Itoa(n)
		}
		return word
	})
}

// foreignNames returns the names in a text that another lacks.
func foreignNames(text, other string) []string {
	known := slices.Concat(units(other), roles)
	return slices.DeleteFunc(units(strings.Join(gist.Names(text), " ")), func(name string) bool {
		return isNumber(name) || shared([]string{name}, known) > 0
	})
}

// borrowsName reports whether a fact has a name that the assistant stated, and the user never did.
func borrowsName(own, previous, text string) bool {
	return shared(foreignNames(text, own), units(question.ReplaceAllString(previous, ""))) > 0
}

// swapsName reports whether a fact has lost a name of its quotation and gained another.
func swapsName(own, quote, text string) bool {
	return len(foreignNames(text, own)) > 0 && len(foreignNames(quote, text)) > 0
}

func isEnglish(text string) bool {
	return isLatin(text) && (englishI.MatchString(text) || countIn(englishWords, units(text)) > 0 || strings.Contains(text, "n't"))
}

// isLatin reports whether most of a text's words are in Latin script.
func isLatin(text string) bool {
	words := slices.DeleteFunc(units(text), isNumber)
	total := len(words)
	latin := slices.DeleteFunc(words, func(word string) bool { return !unicode.Is(unicode.Latin, []rune(word)[0]) })
	return len(latin)*2 >= total
}

func units(text string) []string { return unit.FindAllString(strings.ToLower(text), -1) }

// shared counts the words that are among the others, perhaps with another ending.
func shared(words, others []string) (count int) {
	const minStem, maxEnding = 3, 3
	for _, word := range words {
		a := []rune(word)
		if slices.ContainsFunc(others, func(other string) bool {
			b, stem := []rune(other), 0
			for stem < min(len(a), len(b)) && a[stem] == b[stem] {
				stem++
			}
			return word == other || !isNumber(word) && stem >= max(minStem, min(len(a), len(b))-maxEnding)
		}) {
			count++
		}
	}
	return count
}

// countIn counts the words that are among the others.
func countIn(others, words []string) (count int) {
	for _, word := range words {
		if slices.Contains(others, word) {
			count++
		}
	}
	return count
}
