package scrub

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const firstCJK = 0x2E80

// A value is the part of text that stands where a secret could, without its quotes.
type value struct {
	text       string
	start, end int
	quoted     bool
}

func (v value) String() string { return v.text[v.start:v.end] }

func valueAt(text string, i int) value {
	for _, pair := range [][2]string{{`\"`, `\"`}, {`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}} {
		if !strings.HasPrefix(text[i:], pair[0]) {
			continue
		}
		i += len(pair[0])
		if end, ok := closingQuote(text, i, pair[1]); ok {
			return value{text, i, end, true}
		}
		break
	}
	end := unquoted.endWithin(text, i, maxValue)
	bare := text[i:end]
	if cut := nextPair(bare); cut >= 0 {
		bare = bare[:cut]
	} else if len(bare) == maxValue && looksGenerated(bare) && token68.coversAll(bare) {
		bare = text[i:token68.end(text, i)]
	}
	// Chinese, Japanese and Korean go on without a space.
	if cut := strings.IndexFunc(bare, func(r rune) bool { return r >= firstCJK }); cut > 0 || cut == 0 && !strings.HasSuffix(text[:i], "=") {
		bare = bare[:cut]
	}
	return value{text, i, i + len(strings.TrimRight(bare, ".,;:?)]}")), false}
}

func closingQuote(text string, i int, quote string) (int, bool) {
	for stop := min(len(text), i+maxValue); i < stop && text[i] != '\n'; i++ {
		if strings.HasPrefix(text[i:], quote) {
			return i, true
		}
		if text[i] == '\\' {
			i++
		}
	}
	return 0, false
}

// nextPair finds where "secret&user=ann" or "secret;Port=5432" moves on. Without
// a further name, "&" and ";" are part of the password.
func nextPair(bare string) int {
	for i := range len(bare) {
		if bare[i] != '&' && bare[i] != ';' && bare[i] != ',' {
			continue
		}
		if end := nameBytes.end(bare, i+1); end > i+1 && strings.HasPrefix(bare[end:], "=") {
			return i
		}
	}
	return -1
}

func (v value) isSecret(level sensitivity) bool {
	const minGenerated = 16
	s := v.String()
	if level == harmless || isPlaceholder(s) || slices.Contains(nonValues, strings.ToLower(s)) || !v.quoted && (isCode(s) || v.isVariable()) {
		return false
	}
	if isPath(s) {
		return false
	}
	body := strings.TrimPrefix(s, "base64:")
	generated := len(body) >= minGenerated && token68.coversAll(body) && looksGenerated(body)
	return level == sensitive || generated || level == likely && v.looksChosen() && looksMixed(s)
}

// looksMixed tells "hunter2" from a setting's value: a number, "30days", "one_of_these" or a sentence.
func looksMixed(s string) bool {
	quantity := digits.at(s, 0) && letters.coversAll(s[digits.end(s, 0):])
	return !quantity && letters.count(s) > 0 && strings.ContainsAny(s, digitBytes+"!@#$%^&") && !strings.ContainsAny(s, " (/")
}

// isPath reports whether s names a file. Base64 may start with a slash too.
func isPath(s string) bool {
	const minBase64 = 20
	if s == "C:" || strings.HasPrefix(s, `C:\`) {
		return true
	}
	rest := strings.TrimLeft(s, "~.")
	return strings.HasPrefix(rest, "/") && pathBytes.coversAll(rest) && (len(s) < minBase64 || !looksGenerated(s) || !base64.coversAll(s))
}

var (
	pathBytes = charsetOf(alnumBytes + "_-./")
	portBytes = charsetOf(digitBytes + ":.")
)

// isVariable reports whether the value is a variable that holds the secret, as in "Secret: clientSecret," and "f(password=new_password)".
func (v value) isVariable() bool {
	name := strings.TrimLeft(v.String(), "*&")
	rest, _ := cutLastWord(name)
	inCode := strings.HasSuffix(v.text[:v.start], " = ") && uppers.count(name) > 0 || strings.ContainsAny(v.text[v.end:min(v.end+1, len(v.text))], ",)")
	return inCode && rest != "" && letters.coversAll(strings.ReplaceAll(name, "_", "")) && judgeName(name) != harmless
}

// isPorts reports whether the value maps a port, as after Docker's -p.
func (v value) isPorts() bool {
	return portBytes.coversAll(v.String()) && strings.Contains(v.String(), ":")
}

// isMethod reports whether the value says how a secret is kept: "Blake2b hashed", "AES-256-encrypted".
func (v value) isMethod() bool {
	phrase := v.String() + v.text[v.end:letters.endWithin(v.text, min(v.end+1, len(v.text)), maxName)]
	return containsAny(phrase, "hashed", "encoded", "encrypted", "protected", "salted", "-based")
}

var wordBytes = func() *charset {
	set := charsetOf(upperBytes + lowerBytes + "-")
	for c := 0x80; c < len(set); c++ {
		set[c] = true
	}
	return set
}()

// isWord reports whether the value could be the next word of a sentence.
func (v value) isWord() bool { return wordBytes.coversAll(v.String()) && !looksGenerated(v.String()) }

// looksChosen reports whether the value has what password rules ask for, and
// is not a quantity as in "the password is 12 characters long".
func (v value) looksChosen() bool {
	const minLen, minNumber = 6, 4
	s := v.String()
	if digits.coversAll(s) {
		return len(s) >= minNumber
	}
	quantity := digits.end(s, 0) > 0 && strings.HasPrefix(s[digits.end(s, 0):], "-")
	return len(s) >= minLen && !quantity && (strings.ContainsAny(strings.TrimRight(s, "!"), digitBytes+"!@#$%^&+=_") ||
		looksGenerated(s) || strings.Count(s, "-") > 2)
}

// endsClause tells "password: swordfish" from "my password: can you reset it?".
func (v value) endsClause() bool {
	rest := strings.TrimLeft(v.text[v.end:], " \t")
	next, _ := utf8.DecodeRuneInString(rest)
	return !unicode.IsLetter(next) && !unicode.IsDigit(next) && next != '\''
}

// isPlaceholder reports whether s only stands for a secret.
func isPlaceholder(s string) bool {
	if strings.Trim(s, "*xX.•…|>-") == "" || strings.HasPrefix(s, Redacted[:len(Redacted)-1]) {
		return true
	}
	if name, ok := strings.CutPrefix(s, "$"); ok && nameBytes.coversAll(name) && (lowers.count(name) == 0 || digits.count(name) == 0) {
		return true
	}
	return slices.ContainsFunc(placeholderOpenings, func(opening string) bool { return hasPrefixFold(s, opening) })
}

var (
	placeholderOpenings = []string{"${", "$(", "{", "<", "%s", "%q", "%v", "%w", "%(", "[]", "0x...", "your_", "your-", "[your"}
	selector            = charsetOf(alnumBytes + "_.")
)

// isCode reports whether s reads a secret from somewhere else: os.Getenv(...), req.body.password.
func isCode(s string) bool {
	end := selector.end(s, 0)
	if end < len(s) {
		// A password may have a bracket too, but then it has digits and no qualified name.
		return letters[s[0]] && (s[end] == '(' || s[end] == '[') && (digits.count(s) == 0 || strings.Contains(s[:end], "."))
	}
	return strings.Contains(s, ".") && sensitivityBefore(s, len(s)) != harmless
}
