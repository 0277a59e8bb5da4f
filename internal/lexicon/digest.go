package lexicon

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sort"
	"strings"
	"unicode"
)

// digestTerms is how many terms a digest samples.
const digestTerms = 32

// Digest stands in for a text when candidates are ranked, so that only the hits'
// text has to be read. It is a byte of traits, then the smallest 16-bit hashes of
// the text's terms in ascending order. Texts sample the same terms that way.
type Digest []byte

// Trait is something about the form of a text.
type Trait byte

// The traits. Indexes store these values.
const (
	// Asks marks a text with a question in it.
	Asks Trait = 1 << iota
	// OnlyAsks marks a text whose every sentence is a question.
	OnlyAsks
	// TellsTime marks a text that says when something happens.
	TellsTime
	// TellsNumber marks a text with a quantity in it.
	TellsNumber
	// FirstPerson marks a text in which speakers talk of themselves.
	FirstPerson
	// SecondPerson marks a text that talks of the listener.
	SecondPerson
	// Names marks a text with a capitalised word inside a sentence.
	Names
	// Prefers marks a text that states a taste, a habit or a rule for the future.
	Prefers
)

// DigestOf condenses a text.
func DigestOf(text string) Digest {
	terms := Terms(text)
	hashes := make([]uint16, len(terms))
	for i, term := range terms {
		hashes[i] = uint16(crc32.ChecksumIEEE([]byte(term)) >> 16)
	}
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	digest := Digest{byte(traitsOf(text))}
	for _, hash := range hashes[:min(len(hashes), digestTerms)] {
		digest = binary.BigEndian.AppendUint16(digest, hash)
	}
	return digest
}

// Has reports whether the text has a trait.
func (d Digest) Has(trait Trait) bool { return len(d) > 0 && Trait(d[0])&trait != 0 }

// Overlap estimates the share of each text's terms that the other has too.
func (d Digest) Overlap(other Digest) (ofThis, ofOther float64) {
	i, j, shared := 0, 0, 0
	for i < d.size() && j < other.size() {
		a, b := d.hash(i), other.hash(j)
		if a <= b {
			i++
		}
		if b <= a {
			j++
		}
		if a == b {
			shared++
		}
	}
	// Past the end of a full digest nothing is known; past that of a short one, nothing is shared.
	if i < d.size() && other.size() < digestTerms {
		i = d.size()
	} else if j < other.size() && d.size() < digestTerms {
		j = other.size()
	}
	// One or two terms in common are no evidence about a longer text.
	const leastSample = 4
	return float64(shared) / float64(max(i, min(d.size(), leastSample), 1)), float64(shared) / float64(max(j, min(other.size(), leastSample), 1))
}

// SharesBeyond reports whether two texts have a term in common that a third lacks.
func (d Digest) SharesBeyond(other, third Digest) bool {
	for i := range d.size() {
		if hash := d.hash(i); other.holds(hash) && !third.holds(hash) {
			return true
		}
	}
	return false
}

func (d Digest) holds(hash uint16) bool {
	_, found := sort.Find(d.size(), func(i int) int { return int(hash) - int(d.hash(i)) })
	return found
}

func (d Digest) size() int { return max(len(d)-1, 0) / 2 }

func (d Digest) hash(i int) uint16 { return binary.BigEndian.Uint16(d[1+2*i:]) }

func traitsOf(text string) Trait {
	traits, previous := questionTraits(text), ""
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !inWord(r) }) {
		traits |= traitWords[word]
		if preferenceWords[previous][word] && !IsSmallTalk(text) {
			traits |= Prefers
		}
		previous = word
		if unicode.IsDigit(rune(word[0])) {
			traits |= TellsNumber
		}
	}
	if len(NamesIn(text, 1)) > 0 {
		traits |= Names
	}
	if strings.ContainsAny(text, "我私僕") {
		traits |= FirstPerson
	}
	if strings.ContainsAny(text, "你您") {
		traits |= SecondPerson
	}
	return traits
}

func questionTraits(text string) Trait {
	const questionMarks = "?？؟"
	if !strings.ContainsAny(text, questionMarks) {
		return 0
	}
	body, ended := strings.TrimSpace(text), false
	if trimmed := strings.TrimRight(body, questionMarks+"!"); strings.ContainsAny(body[len(trimmed):], questionMarks) {
		body, ended = trimmed, true
	}
	if !ended || strings.ContainsAny(body, "。！\n") || strings.Contains(body, ". ") || strings.Contains(body, "! ") {
		return Asks
	}
	return Asks | OnlyAsks
}

// preferenceWords lists the words that tell of a preference, by the word before them. None is before a text's first.
var preferenceWords = map[string]map[string]bool{
	"":       setOf("always never"),
	"please": setOf("always never"),
	"i":      setOf("prefer love hate dislike avoid always never usually only"),
	"d":      setOf("prefer rather"),
	"my":     setOf("favourite favorite preference preferred"),
	"m":      setOf("allergic"),
	"am":     setOf("allergic"),
	"now":    setOf("on"),
}

var traitWords = func() map[string]Trait {
	traits := map[string]Trait{}
	for trait, words := range map[Trait]string{
		TellsTime: `yesterday today tonight tomorrow ago last next recently since week weeks weekend month months year years
			monday tuesday wednesday thursday friday saturday sunday
			january february march april june july august september october november december`,
		TellsNumber:  "two three four five six seven eight nine ten eleven twelve twenty thirty hundred thousand twice",
		FirstPerson:  "i my we our",
		SecondPerson: "you your",
	} {
		for word := range strings.FieldsSeq(words) {
			traits[word] |= trait
		}
	}
	return traits
}()
