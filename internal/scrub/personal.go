package scrub

import "strings"

func personalAt(text string, i int) match {
	switch c := text[i]; {
	case c == '@':
		return email(text, i)
	case digits[c], c == '+', c == '(':
		if continuesNumber(text, i-1, -1) || c != '(' && i > 0 && text[i-1] == '/' {
			return match{}
		}
		return first(text, i, card, phone)
	}
	return match{}
}

var (
	mailbox   = charsetOf(alnumBytes + "._%+-")
	hostBytes = charsetOf(alnumBytes + ".-")
)

func email(text string, at int) match {
	const maxMailbox, maxHost = 64, 255
	start := mailbox.startWithin(text, at, maxMailbox)
	host := strings.TrimRight(text[at+1:hostBytes.endWithin(text, at+1, maxHost)], ".-")
	dot := strings.LastIndexByte(host, '.')
	// A top-level domain is letters, which spares "react@18.2.0".
	if start == at || dot < 1 || len(host)-dot < len(".uk") || !letters.coversAll(host[dot+1:]) || text[start:at] == "git" {
		return match{}
	}
	return match{start, at + 1 + len(host), Email}
}

// continuesNumber reports whether the text at i, read in the given direction,
// makes the digits beside it part of an id, a version or a decimal.
func continuesNumber(text string, i, direction int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	return alnum[text[i]] || strings.IndexByte(".-_", text[i]) >= 0 && alnum.at(text, i+direction)
}

// card finds 13 to 19 digits, whole or in groups, that an issuer could have
// given out. Unix times in milliseconds start with 1, which no issuer does.
func card(text string, i int) match {
	const minDigits, maxDigits, minGroup = 13, 19, 3
	if text[i] < '2' || text[i] > '6' {
		return match{}
	}
	var best match
	number := make([]byte, 0, 2*maxDigits)
	for at := i; len(number) < maxDigits; {
		end := digits.endWithin(text, at, maxDigits)
		if end-at < minGroup {
			break
		}
		number = append(number, text[at:end]...)
		if len(number) >= minDigits && len(number) <= maxDigits && !continuesNumber(text, end, 1) && passesLuhn(number) {
			best = match{i, end, Card}
		}
		if end == len(text) || text[end] != ' ' && text[end] != '-' {
			break
		}
		at = end + 1
	}
	return best
}

func passesLuhn(number []byte) bool {
	sum := 0
	for i, c := range number {
		digit := int(c - '0')
		if (len(number)-i)%2 == 0 {
			digit = digit*2%10 + digit*2/10
		}
		sum += digit
	}
	return sum%10 == 0
}

// nationalLayouts are the ways of writing a number without its country code that
// cannot be a date, an address or an amount. "d" is any digit.
var nationalLayouts = []string{
	"(ddd) ddd-dddd", "(ddd)ddd-dddd", "(ddd) ddd dddd", "ddd-ddd-dddd", "ddd.ddd.dddd", "ddd ddd dddd", "1-ddd-ddd-dddd",
	"0dd dddd dddd", "0ddd ddd dddd", "0dddd dddddd", "0dddd ddd ddd", "0ddd ddd ddd", "0d dd dd dd dd",
	"0dd-dddd-dddd", "0d-dddd-dddd", "1dd-dddd-dddd", "1dd dddd dddd",
}

func phone(text string, i int) match {
	if text[i] == '+' {
		return internationalPhone(text, i)
	}
	for _, layout := range nationalLayouts {
		if end := i + len(layout); fitsLayout(text[i:], layout) && !continuesNumber(text, end, 1) {
			return match{i, end, Phone}
		}
	}
	return match{}
}

func fitsLayout(text, layout string) bool {
	if len(text) < len(layout) {
		return false
	}
	for i := range len(layout) {
		if layout[i] == 'd' && !digits[text[i]] || layout[i] != 'd' && layout[i] != text[i] {
			return false
		}
	}
	return true
}

var phoneGap = charsetOf(" -.()")

func internationalPhone(text string, plus int) match {
	const minDigits, maxDigits = 9, 15 // E.164
	var best match
	if !digits.at(text, plus+1) || text[plus+1] == '0' {
		return best
	}
	for at, count := plus+1, 0; digits.at(text, at); {
		end := digits.endWithin(text, at, maxDigits+1)
		if count += end - at; count > maxDigits {
			break
		}
		if count >= minDigits && !continuesNumber(text, end, 1) {
			best = match{plus, end, Phone}
		}
		at = phoneGap.endWithin(text, end, 2)
	}
	return best
}
