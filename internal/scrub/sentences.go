package scrub

import (
	"slices"
	"strings"
)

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
	case strings.EqualFold(word, "password"), strings.EqualFold(word, "passphrase"), strings.EqualFold(word, "passcode"),
		strings.EqualFold(word, "passwort"), strings.EqualFold(word, "senha"), word == "passe" && strings.HasSuffix(text[:i], "ot de "):
		return statedSecret(text, end, sensitive)
	case strings.EqualFold(word, "key"), strings.EqualFold(word, "token"), strings.EqualFold(word, "secret"):
		if sensitivityBefore(text, end) == sensitive || len(word) > len("key") {
			return statedSecret(text, end, ambiguous)
		}
	case strings.EqualFold(word, "identified"):
		return identifiedSecret(text, i, end)
	case strings.EqualFold(word, "SecureString"):
		// PowerShell's ConvertTo-SecureString.
		if hasPrefixFold(text[end:], " -String") {
			end += len(" -String")
		}
		if v := valueAt(text, blanks.endWithin(text, end, maxGap)); v.quoted && v.start > end+1 && v.isSecret(sensitive) {
			return secret(v.start, v.end)
		}
	case i > 0 && text[i-1] == '_' && (word == "PASS" || word == "PASSWD" || word == "PWD" || word == "PW"):
		return statedSecret(text, end, sensitivityBefore(text, end))
	}
	return match{}
}

// identifiedSecret finds the password in SQL's IDENTIFIED [WITH plugin] BY '...', and not in "rows are identified by 'id'".
func identifiedSecret(text string, start, end int) match {
	if hasPrefixFold(text[end:], " with ") {
		end = nameBytes.endWithin(text, end+len(" with "), maxName)
	}
	if !hasPrefixFold(text[end:], " by ") {
		return match{}
	}
	before := strings.ToLower(text[max(0, start-maxName):start])
	inSQL := uppers.at(text, start+1) || containsAny(before, "create user ", "alter user ", "'@'")
	inProse := containsAny(before[max(0, len(before)-len(" uniquely ")):], " is ", " are ", " be ", " was ", " were ", "ly ")
	if v := valueAt(text, end+len(" by ")); v.isSecret(sensitive) && (v.quoted && (inSQL || !inProse && v.looksChosen()) || inSQL && v.looksChosen()) {
		return secret(v.start, v.end)
	}
	return match{}
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// foreignOpenings are "the password is" in scripts that no word of ours starts with.
var foreignOpenings = []string{"密码是", "密码为", "密碼是", "パスワードは", "비밀번호는", "пароль ", "Пароль ", "ña es "}

func foreignSecret(text string, i int) match {
	for _, opening := range foreignOpenings {
		if !strings.HasPrefix(text[i:], opening) || opening == "ña es " && !strings.HasSuffix(text[:i], "ontrase") {
			continue
		}
		if v := valueAt(text, blanks.endWithin(text, i+len(opening), maxGap)); v.isSecret(sensitive) && v.looksChosen() {
			return secret(v.start, v.end)
		}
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
		// With nothing between: "aws configure set aws_secret_access_key ...", a Dockerfile's ENV, or .netrc.
		start, level = i+1, min(level, likely)
		name, next := text[nameBytes.startWithin(text, i, maxName):i], valueAt(text, start).String()
		if !strings.Contains(name, "_") && !inCommand(text, i, "machine ") || strings.Contains(strings.TrimRight(next, "="), "=") {
			return match{}
		}
		level = min(level, sensitivityBefore(text, i))
	}
	v := valueAt(text, start)
	if v.isSecret(level) && (v.quoted || v.looksChosen() && !v.isMethod()) {
		return secret(v.start, v.end)
	}
	return match{}
}

var verbs = []string{" is now ", " is: ", " is ", " was ", " ist ", " lautet ", " est ", " é ", " è ", " to "}

// afterVerb steps over " is ", and over " for the staging database is ".
func afterVerb(text string, i int) (int, bool) {
	const maxQualifier = 48
	clause := text[i:min(len(text), i+maxQualifier)]
	qualified := hasPrefixFold(clause, " for ") || hasPrefixFold(clause, " of ") || hasPrefixFold(clause, " on ")
	for _, verb := range verbs {
		// A password is also moved, sent or added to something.
		if verb == " to " && !containsAny(strings.ToLower(text[max(0, i-maxQualifier):i]), "chang", "set ", "setting ", "updat", "rotat") {
			continue
		}
		at := strings.Index(clause, verb)
		if at == 0 || at > 0 && qualified && !strings.ContainsAny(clause[:at], ",;?!\n") {
			return i + at + len(verb), true
		}
	}
	return 0, false
}
