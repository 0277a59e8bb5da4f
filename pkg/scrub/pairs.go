package scrub

import (
	"slices"
	"strings"
)

// A sensitivity is what a name says about the value beside it.
type sensitivity int

const (
	harmless sensitivity = iota
	// ambiguous names ("token") are also ordinary words, so the value must look generated.
	ambiguous
	// sensitive names ("password", "api_key") make nearly any value a secret.
	sensitive
)

const (
	maxName  = 64
	maxValue = 256
	maxGap   = 8
)

var (
	sensitiveEndings = strings.Fields(`password passwd passphrase passcode passwort secret apikey apitoken
		secretkey accesskey privatekey accountkey masterkey signingkey encryptionkey secretkeybase
		authtoken accesstoken refreshtoken sessiontoken bottoken`)
	// These end too many other words ("compass", "monkey") to count as endings.
	sensitiveWords = strings.Fields(`pass pwd pw`)
	ambiguousWords = strings.Fields(`token key auth authorization credential credentials cookie sessionid sig signature pat`)
	// foreignNames are "password" and "secret key" in scripts that nameBytes does not cover.
	foreignNames = strings.Fields(`密码 密碼 密钥 パスワード 비밀번호 пароль Пароль contraseña Contraseña`)

	// nonValues follow "password:" in schemas, forms and error messages.
	nonValues = strings.Fields(`true false null nil none undefined yes no string str text bytes int bool boolean any
		required optional missing invalid incorrect wrong empty unset hidden redacted unknown changed expired reset
		password secret bearer basic await new self this`)

	nameBytes = charsetOf(alnumBytes + "_-")
	// nameCloser is what may stand between a name and its "=": config["password"] = ...
	nameCloser = charsetOf(" \t\"'`]\\*")
	unquoted   = allBut("\"'`\\")
)

// sensitivityBefore judges the name that ends at i.
func sensitivityBefore(text string, i int) sensitivity {
	start := nameBytes.startWithin(text, i, maxName)
	name := text[start:i]
	if slices.ContainsFunc(foreignNames, func(n string) bool { return strings.HasSuffix(text[:i], n) }) {
		return sensitive
	}
	word := lastWord(name)
	if word == "key" || word == "token" {
		// Prose writes the name in two words: "API key".
		start = letters.startWithin(text, blanks.startWithin(text, start, 1), maxName)
	}
	joined := strings.ToLower(separators.Replace(text[start:i]))
	isVariable := strings.Contains(name, "_") && lowers.count(name) == 0
	switch {
	case name == "secret", name == "Secret", strings.EqualFold(name, "pass"), name == "PWD":
		return ambiguous
	case slices.Contains(sensitiveWords, word), word == "token" && isVariable,
		slices.ContainsFunc(sensitiveEndings, func(e string) bool { return strings.HasSuffix(joined, e) }):
		return sensitive
	case word == "key" && !isVariable && len(name) > len(word):
		return harmless // cacheKey, idempotency_key
	case slices.Contains(ambiguousWords, word):
		return ambiguous
	}
	return harmless
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// lastWord returns the last word of a snake_case, kebab-case or camelCase name, in lower case.
func lastWord(name string) string {
	start := lowers.startWithin(name, len(name), maxName)
	if start == len(name) {
		start = uppers.startWithin(name, start, maxName)
	} else if uppers.at(name, start-1) {
		start--
	}
	return strings.ToLower(name[start:])
}

// pairedSecret finds the value in name=value, "name": "value", name => value
// and <name>value</name>, given the position of the sign.
func pairedSecret(text string, sign int) match {
	nameEnd := nameCloser.startWithin(text, sign, maxGap)
	level := sensitivityBefore(text, nameEnd)
	if level == harmless {
		return match{}
	}
	rest := text[sign:]
	start := sign + 1
	switch {
	case strings.HasPrefix(rest, "=="), strings.HasPrefix(rest, "::"):
		return match{}
	case rest[0] == '>':
		return elementSecret(text, sign, level)
	case strings.HasPrefix(rest, ":="), strings.HasPrefix(rest, "=>"):
		start++
	case strings.HasPrefix(rest, ":** "): // a bold label in Markdown
		start += len("**")
	case strings.HasPrefix(rest, "："):
		start = sign + len("：")
	}
	valueStart := blanks.end(text, start)
	// A tight "=" is configuration. Anything looser may be prose or code.
	tight := rest[0] == '=' && nameEnd == sign && valueStart == start
	v := valueAt(text, valueStart)
	if v.isSecret(level) && (v.quoted || tight || !v.isWord() || v.endsClause()) {
		return secret(v.start, v.end)
	}
	return match{}
}

func elementSecret(text string, sign int, level sensitivity) match {
	open := nameBytes.startWithin(text, sign, maxName)
	if open == 0 || text[open-1] != '<' {
		return match{}
	}
	inner, _, closed := strings.Cut(text[sign+1:min(len(text), sign+maxValue)], "</"+text[open:sign])
	if v := (value{text, sign + 1, sign + 1 + len(inner), true}); closed && v.isSecret(level) {
		return secret(v.start, v.end)
	}
	return match{}
}

// flagSecret finds the value in "--password value" and the password in curl's "-u user:password".
func flagSecret(text string, i int) match {
	if i > 0 && !blanks[text[i-1]] {
		return match{}
	}
	flagEnd := nameBytes.endWithin(text, i, maxName)
	if !blanks.at(text, flagEnd) {
		return match{}
	}
	flag, v := text[i:flagEnd], valueAt(text, flagEnd+1)
	switch {
	case flag == "-u" || flag == "--user":
		user, password, _ := strings.Cut(v.String(), ":")
		if strings.Contains(text[max(0, i-maxValue):i], "curl ") && !isPlaceholder(password) {
			return secret(v.start+len(user)+1, v.end)
		}
	case strings.HasPrefix(flag, "--") && !strings.HasPrefix(v.String(), "-"):
		if v.isSecret(sensitivityBefore(text, flagEnd)) && (v.quoted || !v.isWord() || v.endsClause()) {
			return secret(v.start, v.end)
		}
	}
	return match{}
}

// announcedSecret finds what the word at i introduces without a sign:
// "Bearer ...", "my password is ...", SQL's "PASSWORD '...'".
func announcedSecret(text string, i int) match {
	const minToken = 12
	end := alnum.end(text, i)
	word := text[i:end]
	switch {
	case strings.EqualFold(word, "bearer"), word == "Basic", word == "Token":
		start := blanks.end(text, end)
		sample := text[start:token68.endWithin(text, start, sampleLen)]
		inHeader := strings.HasSuffix(strings.ToLower(text[max(0, i-len("authorization: ")):i]), "authorization: ")
		if start > end && len(sample) >= minToken && looksGenerated(sample) || inHeader && !isPlaceholder(sample) && sample != "token" {
			return secret(start, tokenEnd(text, start, token68))
		}
	case strings.EqualFold(word, "password"), strings.EqualFold(word, "passphrase"), strings.EqualFold(word, "passcode"):
		return statedSecret(text, end, sensitive)
	case strings.EqualFold(word, "key"), strings.EqualFold(word, "token"), strings.EqualFold(word, "secret"):
		if sensitivityBefore(text, end) == sensitive || len(word) > len("key") {
			return statedSecret(text, end, ambiguous)
		}
	case word == "IDENTIFIED" && strings.HasPrefix(text[end:], " BY "):
		return statedSecret(text, end+len(" BY"), sensitive)
	}
	return match{}
}

// statedSecret reads on from a name in a sentence. "The password is wrong" must
// survive, so the value has to be quoted or be no word.
func statedSecret(text string, i int, level sensitivity) match {
	if !blanks.at(text, i) {
		return match{}
	}
	if v := valueAt(text, i+1); v.quoted && v.isSecret(level) && !strings.Contains(v.String(), " ") {
		return secret(v.start, v.end)
	}
	start, ok := afterVerb(text, i)
	if !ok {
		return match{}
	}
	v := valueAt(text, start)
	if v.isSecret(level) && (v.quoted || v.looksChosen()) {
		return secret(v.start, v.end)
	}
	return match{}
}

var verbs = []string{" is now ", " is: ", " is ", " was ", " to "}

// afterVerb steps over " is ", and over " for the staging database is ".
func afterVerb(text string, i int) (int, bool) {
	const maxQualifier = 48
	clause := text[i:min(len(text), i+maxQualifier)]
	qualified := hasPrefixFold(clause, " for ") || hasPrefixFold(clause, " of ") || hasPrefixFold(clause, " on ")
	for _, verb := range verbs {
		at := strings.Index(clause, verb)
		if at == 0 || at > 0 && qualified && !strings.ContainsAny(clause[:at], ",;?!\n") {
			return i + at + len(verb), true
		}
	}
	return 0, false
}
